"""One server: what its routes share, and what it does in the background."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from starlette.requests import HTTPConnection

from tenure.app import uploads
from tenure.app.services.worker import Duty, repeat
from tenure.app.system import System
from tenure.server.connections import Connections
from tenure.server.hub import Hub
from tenure.server.metrics import Metrics
from tenure.server.running import Running
from tenure.store import serving

LOOK_SECONDS = 0.3  # between looks at the conversations that are followed
CHANGES_SECONDS = 1
SWEEP_SECONDS = 3
PRUNE_SECONDS = 600


class Site:
    def __init__(self, system: System, url: str) -> None:
        """`system` is the owner's, and `url` is where the server listens."""
        self.system, self.config = system, system.config.server
        self.url = self.config.public_url or url
        # Browsers send a cookie to every port of a host, so each home has a name of its own for it.
        self.cookie = f"tenure-{system.journal.chain.key_id}"
        self.hub = Hub()
        self.running = Running(system)
        self.connections = Connections(system)
        self.metrics = Metrics(self)
        self.running.ended = self.metrics.ended

    def link(self, request: HTTPConnection, path: str) -> str:
        """For a person to open."""
        return (self.config.public_url or str(request.base_url).rstrip("/")) + path

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        duties: list[tuple[Duty, float]] = [
            (self.hub.look_at_conversations, LOOK_SECONDS),
            (self.hub.look_for_changes, CHANGES_SECONDS),
            (self.running.take_up, SWEEP_SECONDS),
            (self.connections.recheck, SWEEP_SECONDS),
            (partial(asyncio.to_thread, serving.prune, self.system.database), PRUNE_SECONDS),
            (partial(asyncio.to_thread, uploads.prune, self.system.home), PRUNE_SECONDS),
        ]
        faults: dict[Duty, str] = {}
        tasks = [asyncio.create_task(repeat(self.system, duty, seconds, faults)) for duty, seconds in duties]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=5)
