"""The contract, with a server that skips start-up."""

import os
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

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
