"""Takes jobs from the line, each for one turn, and takes over from workers that have died."""

import asyncio
import contextvars
import logging
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from tenure.app.live import TURN, Turn
from tenure.app.services import jobs
from tenure.app.services.engine import Engine
from tenure.app.system import System
from tenure.app.users import quotas
from tenure.core.errors import DatabaseAwayError, TenureError, describe, is_full
from tenure.core.threads import in_daemon
from tenure.store.jobs import Entry, Line, Offer

T = TypeVar("T")
Duty = Callable[[], Coroutine[Any, Any, None]]
log = logging.getLogger(__name__)

AWAY = "The database is away. Waiting for it."
LOOK_SECONDS = 0.5  # between looks for jobs that other processes have submitted
EXPECTED_SECONDS = 10  # for the engine to start a turn
RETRY_SECONDS = (1, 5, 25, 125)  # after each failure of a job but the last
MOST_ORPHANED = 20  # a job under which so many workers have died is taken to be the cause
BARRED_SECONDS, FULL_SECONDS = 30, 2  # between looks at the job of a user who is disabled, or at their quota of runs
_START_RUNS = ("run", "schedule", "workflow", "inbox", "hook")
KEPT_SECONDS = {"done": 7 * 86400, "failed": 30 * 86400}


class Worker:
    def __init__(self, system: System, offer: Offer) -> None:
        self.system, self.offer, self.id = system, offer, system.presence.id
        self._line = Line(system.database)
        self._loop = asyncio.get_running_loop()
        self._expected: dict[str, float] = {}  # turns that were begun, and when; each takes one place
        self._attending: set[str] = set()  # and so do these
        self._turns: dict[Turn, asyncio.Task[None]] = {}
        self._served: dict[str, float] = {}
        self._abandoned: set[str] = set()
        self._taking = True
        self._engine: Engine

    async def open(self) -> None:
        system = self.system
        await asyncio.to_thread(system.presence.join, self.offer, system.journal.chain.key_id)
        system.locks.worker = system.database.worker = self.id
        try:
            self._engine = await in_daemon(partial(Engine, system.database, self.id, self._attend_from_thread))
        except BaseException:
            self._retire()
            raise

    async def close(self, seconds: float) -> None:
        """Give its jobs so long to finish, and hand back the rest."""
        self._taking = False
        try:
            if self._turns:
                await asyncio.wait(self._turns.values(), timeout=seconds)
        finally:
            await self._drop_all()
            with suppress(TimeoutError):  # the database may be away; the others then find this worker dead
                async with asyncio.timeout(5):
                    while self._attending:
                        await asyncio.sleep(0.01)
                    await asyncio.to_thread(self._retire)
            await in_daemon(self._engine.close)

    @property
    def load(self) -> int:
        return len(self._turns)

    async def dispatch(self) -> None:
        """Begin a turn for each job that it has room for, and then wait until there may be more."""
        system = self.system
        system.bell.clear()
        if system.presence.written_off:
            system.announce("The other workers took this one for dead. It drops what it had, and joins again.")
            await self._drop_all()
            await asyncio.to_thread(system.presence.join, self.offer, system.journal.chain.key_id)
        # One that was begun just before a pause may have been given to another worker.
        self._expected = {turn: at for turn, at in self._expected.items() if time.monotonic() - at < EXPECTED_SECONDS}
        if self._taking and (room := self.offer.concurrency - len(self._expected) - len(self._attending)) > 0:
            for _ in range(await asyncio.to_thread(self._line.ready, self.offer, room)):
                self._expected[turn := secrets.token_hex(12)] = time.monotonic()
                await in_daemon(partial(self._engine.begin, turn))
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_SECONDS):
                await system.bell.wait()

    async def report(self) -> None:
        """Its jobs wait in silence for a database that is full or locked."""
        if trouble := self.system.presence.trouble:
            raise type(trouble)(*trouble.args)

    async def take_over(self) -> None:
        presence = self.system.presence
        for peer in await asyncio.to_thread(presence.to_write_off):
            await asyncio.to_thread(presence.write_off, peer.id)
            await in_daemon(partial(self._engine.recover, peer.id))
            if await asyncio.to_thread(presence.forget, peer.id) and peer.offer:
                self.system.announce(f"Worker {peer.id} on {peer.machine} is gone. Its jobs are taken over.")

    async def sweep(self) -> None:
        """Free the jobs that no turn came back for since the last sweep, as after a restore from a backup."""
        found = await asyncio.to_thread(self._line.abandoned)
        for entry in found:
            if entry.turn in self._abandoned:
                await self._free(entry)
        self._abandoned = {entry.turn for entry in found}

    async def prune(self) -> None:
        for state, seconds in KEPT_SECONDS.items():
            await asyncio.to_thread(self._line.prune, state, seconds)
        await in_daemon(self._engine.prune)

    def _retire(self) -> None:
        self.system.locks.worker = self.system.database.worker = ""
        self.system.presence.retire()

    def _attend_from_thread(self, turn: str) -> None:
        # In an empty context, so that nothing that a job does counts as part of the engine's step.
        contextvars.Context().run(asyncio.run_coroutine_threadsafe, self._attend(turn), self._loop).result()

    async def _attend(self, turn: str) -> None:
        """A turn that this worker did not begin comes from a dead one. Its job goes back to its place in the line."""
        if turn in self._attending:
            return
        self._attending.add(turn)
        entry = None
        try:
            if self._expected.pop(turn, None) is None:
                if entry := await _insist(partial(self._line.held, turn)):
                    await self._free(entry)
            elif entry := await self._take(turn):
                self._served[entry.owner] = time.monotonic()
                await self._work(entry)
        except Exception:
            log.exception("a turn failed")
        finally:
            self._attending.discard(turn)
            if entry:
                self.system.bell.set()

    async def _take(self, turn: str) -> Entry | None:
        try:
            take = partial(self._line.take, self.offer, self.id, turn, dict(self._served))
            return await asyncio.to_thread(take) if self._taking else None
        except DatabaseAwayError:  # it may have been stored all the same
            return await _insist(partial(self._line.held, turn))

    async def _free(self, entry: Entry) -> None:
        fatal = entry.orphaned + 1 >= MOST_ORPHANED
        state, error = ("failed", f"{MOST_ORPHANED} workers died while they had it.") if fatal else ("waiting", "")
        await _insist(partial(self._line.settle, entry, state, error=error, orphaned=True))

    async def _work(self, entry: Entry) -> None:
        turn, state, after, error = Turn(entry.job), "waiting", 0.0, ""
        TURN.set(turn)
        task = self._turns[turn] = asyncio.create_task(self._handle(entry))
        if not self._taking:
            task.cancel()
        await asyncio.wait([task])
        del self._turns[turn]
        fault = None if task.cancelled() else task.exception()
        if turn.dropped or (task.cancelled() and not self._taking):
            pass
        elif isinstance(fault, jobs.LaterError | DatabaseAwayError) or is_full(fault):
            after = fault.seconds if isinstance(fault, jobs.LaterError) else 1
        elif fault or task.cancelled():
            log.debug("a job failed", exc_info=fault)
            error = self.system.redact(describe(fault))[:2000] if fault else "It was cancelled."
            after = RETRY_SECONDS[entry.failures] if entry.failures < len(RETRY_SECONDS) else 0
            state, then = ("waiting", f"It is tried again in {after} s") if after else ("failed", "It is given up")
            self.system.announce(f"Job {entry.job.id} failed. {then}. {error}")
        else:
            state = "done"
        await _insist(partial(self._line.settle, entry, state, after=after, error=error))

    async def _handle(self, entry: Entry) -> None:
        if system := await asyncio.to_thread(self._admit, entry):
            await jobs.load(jobs.HANDLERS[entry.job.kind])(system, entry.job)

    def _admit(self, entry: Entry) -> System | None:
        """None if its owner is gone. One who may not work now, or has no room for another run, takes no place."""
        if (account := self.system.directory.get(entry.owner)).removed:
            return None
        if not account.works:
            raise jobs.LaterError(BARRED_SECONDS)
        system = self.system.acting_for(entry.owner)
        if entry.job.kind in _START_RUNS and quotas.is_full(system):
            raise jobs.LaterError(FULL_SECONDS)
        return system

    async def _drop_all(self) -> None:
        """Their runs are left as a crash would leave them: nobody stopped them, and another worker carries them on."""
        tasks: list[asyncio.Task[Any]] = [each for turn, task in self._turns.items() for each in (*turn.drop(), task)]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait([asyncio.gather(*tasks, return_exceptions=True)], timeout=5)


async def repeat(system: System, duty: Duty, seconds: float, faults: dict[Duty, str] | None = None) -> None:
    """For ever, whatever goes wrong. A fault is told once while it lasts, among the duties that share `faults`."""
    faults = {} if faults is None else faults
    while True:
        try:
            await duty()
        except Exception as fault:
            log.debug("a worker's duty failed", exc_info=True)
            away = isinstance(fault, DatabaseAwayError)
            # A server that is down words it in many ways. A full disk or a lock is for a person to mend.
            lost = away and system.database.shared and "disk space" not in str(fault)
            text = AWAY if lost else system.redact(describe(fault))[:2000]
            if text not in faults.values():
                system.announce(text)
            faults[duty] = text
            await asyncio.sleep(1 if away else max(seconds, 1))
        else:
            faults.pop(duty, None)
            await asyncio.sleep(seconds)


async def _insist(work: Callable[[], T]) -> T:
    while True:
        try:
            return await asyncio.to_thread(work)
        except TenureError:
            log.debug("the line of jobs could not be reached", exc_info=True)
            await asyncio.sleep(0.5)
