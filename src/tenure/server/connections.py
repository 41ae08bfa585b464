"""Streams and sockets outlast the check that let them in, so they are checked again, and can be cut."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tenure.app.system import System
from tenure.app.users import tokens
from tenure.server.errors import RefusedError

FLUSH_SECONDS = 0.2
MOST = 1000  # requests under way for one user, streams included


class Connections:
    def __init__(self, system: System) -> None:
        self._system = system
        self._open = defaultdict[str, set[asyncio.Timeout]](set)
        self.lasting: dict[asyncio.Timeout, tuple[str, str]] = {}  # each one's secret, and the role that it had

    @asynccontextmanager
    async def held(self, user: str) -> AsyncIterator[asyncio.Timeout]:
        """Add what it gives to `lasting` once the request proves to be a stream."""
        if len(self._open[user]) >= MOST:
            raise RefusedError(429, f"You have {MOST:,} requests under way. Close some.", {"Retry-After": "5"})
        try:
            async with asyncio.timeout(None) as cutter:
                self._open[user].add(cutter)
                try:
                    yield cutter
                finally:
                    self._open[user].discard(cutter)
                    self.lasting.pop(cutter, None)
        except TimeoutError:
            if not cutter.expired():
                raise

    async def recheck(self) -> None:
        def lapsed(shown: set[tuple[str, str]]) -> set[tuple[str, str]]:
            callers = ((each, tokens.authenticate(self._system, each[0])) for each in shown)
            return {each for each, caller in callers if not caller or caller.account.role != each[1]}

        if self.lasting:
            over = await asyncio.to_thread(lapsed, set(self.lasting.values()))
            for cutter in [cutter for cutter, shown in self.lasting.items() if shown in over]:
                _cut(cutter, 0)

    def close(self, seconds: float) -> None:
        """Streams get a moment to send what the runs ended with, and other requests so long."""
        for cutter in set[asyncio.Timeout]().union(*self._open.values()):
            _cut(cutter, FLUSH_SECONDS if cutter in self.lasting else seconds)


def _cut(cutter: asyncio.Timeout, seconds: float) -> None:
    if not cutter.expired():
        cutter.reschedule(asyncio.get_running_loop().time() + seconds)
