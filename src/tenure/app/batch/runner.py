"""Runs a batch. It keeps no state of its own: each row's session is named after the row, so the journal knows it."""

import asyncio
import hashlib
import itertools
import json
import re
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tenure.app import launch
from tenure.app.approvals import state_of
from tenure.app.batch.tasks import Task
from tenure.app.live import Surface
from tenure.app.result import Result, result_of
from tenure.app.structured import Shape
from tenure.app.system import System
from tenure.core.errors import InputError, RunLostError
from tenure.core.events import ApprovalRequested
from tenure.core.model import Usage
from tenure.core.runs import BATCH_SESSIONS, RunSettings, Status, StopReason, lowest
from tenure.kernel.run import Run
from tenure.store import locks

MOST_AHEAD = 1_000  # rows whose results wait in memory for a slow one before them
MOST_FAULTS_IN_A_ROW = 3
_FAULTS = ("model_error", "internal_error")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    row: int
    line: int
    id: str | int | None
    status: Status | Literal["pending"]
    stop_reason: StopReason | Literal["bad_row"] | None = None
    output: str = ""
    data: Any = None
    error: str = ""
    warnings: tuple[str, ...] = ()
    approvals: tuple[ApprovalRequested, ...] = ()
    run: str | None = None
    session: str | None = None
    usage: Usage = field(default_factory=Usage)
    reused: bool = False  # it was done before this command began


def batch_name(system: System, file: str, template: str | None, settings: RunSettings) -> str:
    """Covers what would make an answer another one. Limits may change within a batch, and modes other than plan."""
    parts = [system.principal.user, settings.workspace, file, template, settings.model, settings.agent]
    text = json.dumps([*parts, settings.schema, settings.tools, settings.mode == "plan"], sort_keys=True)
    return BATCH_SESSIONS + hashlib.sha256(text.encode()).hexdigest()[:12]


@contextmanager
def alone(system: System, name: str) -> Iterator[None]:
    if locks.is_held(system.locks, name):
        raise InputError("This batch is already running in another process. Wait for it, or stop it first.")
    with locks.hold(system.locks, name):
        yield


def latest_round(system: System, name: str, fresh: bool) -> tuple[str, dict[str, str]]:
    """The id of the batch, and the run of each session in it. Each fresh start is a round of its own."""
    latest: tuple[str, dict[str, str]] = (f"{name}.1", {})
    for number in itertools.count(1):
        runs = system.journal.first_runs(f"{name}.{number}-")
        if runs or fresh:
            latest = (f"{name}.{number}", runs)
        if not runs:
            break
    return latest


def seconds_apart(rate: str | None) -> float:
    if rate is None:
        return 0
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(?:/ ?(s|m|h)(?:ec|econd|in|inute|r|our)?)?", rate.strip().lower())
    if not found or not float(found[1]):
        raise InputError("A rate is a number of rows a minute, or has its unit: 2/s, 60/m, 1000/h.")
    return {"s": 1, "m": 60, "h": 3600}[found[2] or "m"] / float(found[1])


@dataclass
class Batch:
    system: System
    surface: Surface
    id: str
    earlier: dict[str, str]  # run by session
    settings: RunSettings
    shape: Shape | None
    parallel: int
    interval: float  # seconds between the starts of rows
    report: Callable[[Outcome], None]  # called as each row ends, in any order
    queued: bool = False  # its rows are left to the workers
    halted: str = ""  # why no more rows are started
    interrupted: bool = False
    _faults: int = 0
    _last_fault: str = ""
    _next_start: float = 0
    _live: set[Run] = field(default_factory=set)
    _working: set[asyncio.Task[Outcome]] = field(default_factory=set)
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def interrupt(self) -> None:
        self.interrupted, self.halted = True, "Interrupted."
        self._changed.set()
        for run in self._live:
            run.interrupt()

    async def outcomes(self, tasks: Iterable[Task]) -> AsyncGenerator[Outcome, None]:
        """One for every row, in order, even after the batch has halted."""
        queue: deque[Outcome | asyncio.Task[Outcome]] = deque()
        try:
            for task in tasks:
                queue.append(await self._begin(task))
                while queue and (isinstance(queue[0], Outcome) or queue[0].done() or len(queue) > MOST_AHEAD):
                    yield await _ready(queue.popleft())
            while queue:
                yield await _ready(queue.popleft())
        finally:
            if not all(work.done() for work in self._working):
                # The results have nowhere to go, but the runs must still end in good order
                self.interrupt()
                await asyncio.wait(self._working)

    async def _begin(self, task: Task) -> Outcome | asyncio.Task[Outcome]:
        await asyncio.sleep(0)  # a long stretch of finished rows must not keep signals waiting
        session = f"{self.id}-{task.key}"
        outcome = Outcome(row=task.row, line=task.line, id=task.id, status="pending")
        if task.problem:
            outcome = replace(outcome, status="failed", stop_reason="bad_row", error=task.problem)
        elif run := self.earlier.get(session):
            outcome = _with(outcome, result_of(run, session, self.settings.model, state_of(self.system, run)))
            outcome = replace(outcome, reused=outcome.status == "done")
        if not (task.problem or outcome.reused):
            await self._turn()
            if not self.halted:
                work = asyncio.create_task(self._work(task, session, outcome))
                self._working.add(work)
                work.add_done_callback(self._ended)
                return work
            if outcome.status != "waiting":
                outcome = replace(outcome, status="pending")
        self.report(outcome)
        return outcome

    async def _turn(self) -> None:
        """Wait until another row may start, or none will."""
        while not self.halted:
            # Rows that fail are quick, so only those still under way can tell whether every row would.
            doubtful = self._faults >= MOST_FAULTS_IN_A_ROW
            full = len(self._working) >= (1 if doubtful else self.parallel)
            wait = self._next_start - time.monotonic()
            if doubtful and not full:
                self.halted = f"{self._faults} rows in a row failed. {self._last_fault}"
            elif not full and wait <= 0:
                self._next_start = time.monotonic() + self.interval
                return
            else:
                self._changed.clear()
                timer = None if full else asyncio.get_running_loop().call_later(wait, self._changed.set)
                await self._changed.wait()
                if timer:
                    timer.cancel()

    def _ended(self, work: asyncio.Task[Outcome]) -> None:
        self._working.discard(work)
        if not work.cancelled() and (error := work.exception()):
            self.halted = str(error)  # it is raised when its turn in the output comes
        self._changed.set()

    async def _work(self, task: Task, session: str, before: Outcome) -> Outcome:
        cause = ""
        try:
            result, cause = await self._run(task, session, before.run)
            outcome = _with(before, result)
        except (locks.BusyError, RunLostError) as error:
            outcome = replace(before, status="running", stop_reason=None, error=str(error))
        except InputError as error:
            outcome = replace(
                before, status="failed", stop_reason="internal_error", error=self.system.redact(str(error))
            )
        if outcome.stop_reason == "budget" and cause == "run":
            outcome = replace(outcome, error=f"{outcome.error} Or run the batch with a larger --row-budget.")
        elif outcome.stop_reason == "budget" or cause in ("auth", "quota"):
            self.halted = self.halted or outcome.error
        elif outcome.stop_reason in _FAULTS:
            # A row that fails every time must not keep a rerun from the rows after it.
            self._faults, self._last_fault = self._faults + (before.stop_reason not in _FAULTS), outcome.error
        elif outcome.usage.model_calls > before.usage.model_calls:
            self._faults = 0
        self.report(outcome)
        return outcome

    async def _run(self, task: Task, session: str, run: str | None) -> tuple[Result, str]:
        system, surface, settings = self.system, self.surface, self.settings
        launched = await (
            launch.resume(
                system, surface, run, shape=self.shape, change=lambda had: _like(had, settings), queued=self.queued
            )
            if run
            else launch.start(
                system, surface, task.text, settings, shape=self.shape, new_session=session, queued=self.queued
            )
        )
        if self.queued:
            from tenure.app.services.following import follow

            result = await follow(system, (await launched.done).run, surface, lambda: self.interrupted)
            ended = state_of(system, result.run).ended
            return result, ended.cause if ended else ""
        self._live.add(launched.run)
        try:
            if self.interrupted:
                launched.run.interrupt()
            result, ended = await launched.done, launched.run.state.ended
            return result, ended.cause if ended else ""
        finally:
            self._live.discard(launched.run)
            with suppress(OSError):  # unless the row left something there
                launched.run.context.boundary.scratch.rmdir()


async def _ready(item: Outcome | asyncio.Task[Outcome]) -> Outcome:
    return item if isinstance(item, Outcome) else await item


def _with(outcome: Outcome, result: Result) -> Outcome:
    return replace(outcome, **{name: value for name, value in vars(result).items() if name in vars(outcome)})


def _like(had: RunSettings, settings: RunSettings) -> RunSettings:
    """A row goes on with the batch's limits as they are now, in the place and at the tier that it had."""
    return replace(settings, desk=had.desk, guarded=had.guarded, tier=lowest(had.tier, settings.tier))
