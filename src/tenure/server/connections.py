"""Streams and sockets outlast the check that let them in, so they are checked again, and can be cut."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from tenure.app.system import System
from tenure.app.users import tokens
from tenure.server.errors import RefusedError

MOST = 1000  # requests under way for one user, streams included


class Connections:
    def __init__(self, system: System) -> None:
        self._system = system
        self._counts = Counter[str]()
        self.lasting: dict[asyncio.Timeout, tuple[str, str]] = {}  # each one's secret, and the role that it had

    @asynccontextmanager
    async def held(self, user: str) -> AsyncIterator[asyncio.Timeout]:
        """Add what it gives to `lasting` once the request proves to be a stream."""
        if self._counts[user] >= MOST:
            raise RefusedError(429, f"You have {MOST:,} requests under way. Close some.", {"Retry-After": "5"})
        self._counts[user] += 1
        try:
            async with asyncio.timeout(None) as cutter:
                try:
                    yield cutter
                finally:
                    self.lasting.pop(cutter, None)
        except TimeoutError:
            if not cutter.expired():
                raise
        finally:
            self._counts[user] -= 1

    async def recheck(self) -> None:
        def lapsed(shown: set[tuple[str, str]]) -> set[tuple[str, str]]:
            callers = ((each, tokens.authenticate(self._system, each[0])) for each in shown)
            return {each for each, caller in callers if not caller or caller.account.role != each[1]}

        if self.lasting:
            over = await asyncio.to_thread(lapsed, set(self.lasting.values()))
            self.cut(cutter for cutter, shown in self.lasting.items() if shown in over)

    def cut(self, chosen: Iterable[asyncio.Timeout]) -> None:
        for cutter in list(chosen):
            del self.lasting[cutter]
            cutter.reschedule(0)
