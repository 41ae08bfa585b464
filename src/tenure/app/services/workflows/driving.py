"""Carries a workflow on in this process, for a terminal or a program. It needs no worker, and may run beside any."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from tenure.app.live import Surface
from tenure.app.services.workflows import attempts, queueing, records
from tenure.app.services.workflows.naming import lock_name
from tenure.app.services.workflows.records import LEASE_SECONDS, Standing
from tenure.app.system import System
from tenure.store import locks
from tenure.store.workflow_runs import Sheet
from tenure.workflows import planner
from tenure.workflows.steps import Entry, Key

LOOK_SECONDS = 0.2  # between looks for what other processes have changed

Watch = Callable[[Standing, list[Entry]], None]


@dataclass
class Driver:
    """While it holds a run's lease, workers leave the run's new tasks to it."""

    system: System
    surface: Surface = field(default_factory=Surface)
    watch: Watch = lambda *_: None
    seen: int = 0  # the revision up to which the log has been shown
    _work: dict[tuple[Key, int], asyncio.Task[Standing]] = field(default_factory=dict)

    async def drive(self, run: str, first: Callable[[], Awaitable[object]] | None = None) -> None:
        """Until the run has ended, or waits for a person. `first` is done once the lease is taken.

        Cancelling this stops the run in good order, and it then stays so until it is resumed.
        """
        with ExitStack() as held:
            with suppress(locks.BusyError):  # another terminal has it too, which does no harm
                held.enter_context(locks.hold(self.system.locks, lock_name(run)))
            try:
                if first:
                    await self._change(run)
                    await first()
                await self._change(run, lambda standing, _: planner.wake(standing.board))
                await self._follow(run)
            except asyncio.CancelledError:
                await self._change(run, _pause)
                raise
            finally:
                await self._leave(run)

    async def _follow(self, run: str) -> None:
        while True:
            standing = await self._look(run)
            now, due = time.time(), standing.board.due
            if (due and due <= now) or standing.head.lease - now < LEASE_SECONDS * 2 / 3:
                await self._change(run)
                continue
            for step in standing.at_work:
                if (step.key, step.attempts) not in self._work:
                    seeing = attempts.see_through(self.system, run, step.key, step.attempts, self.surface)
                    self._work[step.key, step.attempts] = asyncio.create_task(seeing)
            if not self._work and standing.head.status != "running":
                return
            pause = min(LOOK_SECONDS, due - now) if due else LOOK_SECONDS
            if not self._work:
                await asyncio.sleep(pause)
                continue
            await asyncio.wait(self._work.values(), timeout=pause, return_when=asyncio.FIRST_COMPLETED)
            for key in [key for key, task in self._work.items() if task.done()]:
                self._work.pop(key).result()

    async def _look(self, run: str) -> Standing:
        def look(standing: Standing, sheet: Sheet) -> tuple[Standing, list[Entry]]:
            return standing, records.entries(sheet, self.seen) if standing.head.revision > self.seen else []

        standing, news = await asyncio.to_thread(records.look, self.system, run, look)
        self.seen = standing.head.revision
        self.watch(standing, news)
        return standing

    async def _change(self, run: str, edit: Callable[[Standing, Sheet], None] = lambda *_: None) -> None:
        await asyncio.to_thread(records.change, self.system, run, edit, leased=True)

    async def _leave(self, run: str) -> None:
        for task in self._work.values():
            task.cancel()
        await asyncio.gather(*self._work.values(), return_exceptions=True)
        self._work.clear()
        await queueing.hand_over(self.system, await asyncio.to_thread(records.change, self.system, run, leased=False))
        await self._look(run)


def _pause(standing: Standing, _: Sheet) -> None:
    if standing.head.status in ("running", "waiting"):
        standing.board.hold = "paused"
