"""The contract, with a server that skips start-up."""

import asyncio
import json
import os
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from tenure.gateways import managing
from tenure.store.gateways_post import Post
from tenure.testing import GatewayContract
from tests import forks


class Forked(GatewayContract):
    @contextmanager
    def spawn(self, arguments, environ, folder, log):
        log.write_text("")
        with mock.patch.dict(os.environ, environ, clear=True), chdir(folder):
            process = forks.fork(forks.command, arguments, [Path(os.devnull), log.with_suffix(".out"), log])
        try:
            yield process.pid
        finally:
            process.kill()
            process.join()

    @property
    def post(self):
        return Post(self.bench.system.database, "chat")

    def add(self, kind, name, options, secrets):
        system = self.bench.system
        asyncio.run(managing.add(system, managing.draft(system, kind, name, options), secrets))


@contextmanager
def refusing(bench, chosen, error, times=1):
    """The platform raises that for the first so many requests whose fields, as JSON, are `chosen`. Gives those."""
    met = []

    def on_request(request):
        if len(met) < times and chosen(json.dumps(request.fields)):
            met.append(request)
            raise error

    bench.platform.on_request = on_request
    try:
        yield met
    finally:
        bench.platform.on_request = lambda _: None
