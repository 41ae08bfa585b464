"""What memory needs done while nobody waits: indexing, archiving, extracting facts and embedding."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from tenure.app import extracting
from tenure.app.live import Launched
from tenure.app.result import Result
from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, TenureError, is_full
from tenure.core.runs import RunSettings
from tenure.core.threads import in_daemon
from tenure.memory import episodes, facts, paths
from tenure.store import locks

T = TypeVar("T")
log = logging.getLogger(__name__)

QUIET_SECONDS, PAUSE_SECONDS = 3, 60  # before a round, and between two


class Chores:
    """For a process that stays up. Nothing new begins while a person is waiting for an answer."""

    def __init__(self, system: System, tell: Callable[[str], None]) -> None:
        self._system, self._tell = system, tell
        self._idle, self._over = asyncio.Event(), False
        self._settings: RunSettings | None = None
        self._open: Collection[str] = ()
        self._seen: set[str] = set()
        self._done_once: set[str] = set()
        self._live: Launched | None = None
        self._busy = threading.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._work())
        try:
            yield
        finally:
            self._over = True
            task.cancel()
            await asyncio.wait([task])
            await self._wind_up()

    async def one_round(self, settings: RunSettings | None) -> None:
        """In place of `running`, for a process that sees to many users in turn."""
        self._settings = settings
        self._idle.set()
        try:
            if "memory" in await asyncio.to_thread(lambda: self._system.server.plugins):
                await self._round()
        except asyncio.CancelledError:
            self._over = True
            await self._wind_up()
            raise

    async def _wind_up(self) -> None:
        if self._live:
            self._live.run.interrupt()
            await asyncio.wait([self._live.done])
        await asyncio.to_thread(self._busy.acquire)

    async def during(self, waiting: Awaitable[T], settings: RunSettings | None, open_sessions: Collection[str]) -> T:
        """A conversation that was open before, and is not now, is finished."""
        self._settings, self._open = settings, open_sessions
        self._seen.update(open_sessions)
        timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._idle.set)
        try:
            return await waiting
        finally:
            timer.cancel()
            self._idle.clear()

    async def _work(self) -> None:
        while "memory" in self._system.plugins:
            await self._round()
            await self._pause()

    async def _round(self) -> None:
        for chore in (self._index, self._extract, self._embed):
            await self._idle.wait()
            try:
                if chore.__name__ not in self._done_once:
                    await chore()
            except Exception as error:  # told once; trying again would fail, or cost, every minute
                log.debug("a chore failed", exc_info=error)
                if isinstance(error, DatabaseAwayError) or is_full(error):  # which pass
                    return
                self._done_once.add(chore.__name__)
                self._tell(self._system.redact(f"Memory's upkeep is paused until the next start. {error}"))

    async def _pause(self) -> None:
        """Ends early when the user has had a turn."""
        for _ in range(PAUSE_SECONDS * 5):
            if not self._idle.is_set():
                return
            await asyncio.sleep(0.2)

    async def _index(self) -> None:
        keeper = self._system.memory
        if self._first("archive"):
            await self._in_thread(lambda: facts.archive(keeper))
        await self._in_thread(lambda: episodes.catch_up(keeper, stop=self._stop))

    async def _extract(self) -> None:
        system, settings = self._system, self._settings
        if not (settings and extracting.is_on(system.server)):  # which spares loading an idle user's tools
            return

        async def follow(launched: Launched) -> Result:
            self._live = launched
            return await asyncio.shield(launched.done)

        with suppress(locks.BusyError), locks.hold(system.locks, "extraction"):  # another chat may be at it
            waiting = await self._in_thread(lambda: extracting.finished(system, settings, self._seen.__contains__))
            sessions = (each for each in waiting if not (self._stop() or each in self._open))
            saved, trouble = await extracting.extract(system, settings, sessions, follow)
            if saved:
                self._tell(f"Noted from earlier conversations: {len(saved)}. /memory shows them.")
            if trouble:
                raise TenureError(trouble)

    async def _embed(self) -> None:
        keeper = self._system.memory
        with keeper.memories.reading() as shelf:
            worth_it = bool(paths.lasting(shelf.spaces()))
        if worth_it and self._settings and self._first("obtain") and await self._in_thread(self._lacks_a_model):
            self._tell("Fetching the models for memory search in the background.")
            if failure := await in_daemon(lambda: keeper.retriever.obtain(quiet=True)):
                self._tell(failure)
        await self._in_thread(lambda: keeper.retriever.catch_up(stop=self._stop))

    def _lacks_a_model(self) -> bool:
        config, status = self._system.config.memory, self._system.memory.retriever.status()
        return bool(config.embedder) and not (status.embedder and (status.reranker or not config.reranker))

    def _first(self, name: str) -> bool:
        first = name not in self._done_once
        self._done_once.add(name)
        return first

    def _stop(self) -> bool:
        return self._over or not self._idle.is_set()

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """The end waits for it, since it uses the database."""

        def guarded() -> T:
            if not self._busy.acquire(blocking=False):
                raise TenureError("It is closing.")
            try:
                return work()
            finally:
                self._busy.release()

        return await asyncio.to_thread(guarded)
