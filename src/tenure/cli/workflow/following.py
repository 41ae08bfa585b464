"""Carries a workflow on from the terminal, for `workflow run` and for `resume`, `approve`, `deny` and `kill`."""

import gc
import sys
from collections.abc import Awaitable, Callable
from functools import partial

from tenure.app import launch
from tenure.app.approvals import Answer
from tenure.app.services.workflows import control, records, reports
from tenure.app.services.workflows.driving import Driver
from tenure.app.system import System
from tenure.cli import command
from tenure.cli.stopping import unless_stopped
from tenure.cli.terminal import announce, err, inert, out, out_json
from tenure.cli.workflow import view
from tenure.cli.workflow.progress import Progress
from tenure.core.errors import DatabaseAwayError
from tenure.core.runs import Mode
from tenure.core.text import valid_unicode
from tenure.workflows.values import as_text

EXIT_CODES = {"done": 0, "waiting": command.WAITING, "stopped": command.STOPPED, "cancelled": command.INTERRUPTED}


class Follower:
    def __init__(self, system: System, as_json: bool, queue: bool = False) -> None:
        self._system, self._as_json, self._queue = system, as_json, queue
        self._progress = Progress(as_json)
        self._driver = Driver(system, self._progress.surface, self._progress.show)
        self.leased = None if queue else True

    def skip_the_past(self, run: str) -> None:
        self._driver.seen = records.read(self._system, run).head.revision

    async def rerun(self, run: str, mode: Mode | None, budget: float | None, tokens: int | None) -> int:
        self.skip_the_past(run)
        await control.rerun(self._system, run, mode=mode, budget=budget, budget_tokens=tokens, leased=self.leased)
        return await self.follow(run)

    async def answer(self, run: str, approval: str, answer: Answer) -> int:
        self.skip_the_past(run)
        return await self.follow(run, partial(launch.answer, self._system, self._driver.surface, approval, answer))

    async def follow(self, run: str, first: Callable[[], Awaitable[object]] | None = None) -> int:
        if self._queue:
            return self._queued(run)
        gc.freeze()  # what was imported stays, so spare the collector a look at it
        try:
            await unless_stopped(self._driver.drive(run, first))
        except DatabaseAwayError as error:
            raise DatabaseAwayError(f"{error} Then go on with: tenure resume {run}") from None
        finally:
            self._progress.clear()
        report = reports.status(self._system, run)
        if self._as_json:
            out_json(report)
        else:
            if report.status == "done" and (text := as_text(report.output)):
                print(inert(text) if sys.stdout.isatty() else valid_unicode(text), flush=True)
            err("\n".join(view.outcome(report)))
        return command.INTERRUPTED if report.interrupted else EXIT_CODES.get(report.status, command.FAILED)

    def _queued(self, run: str) -> int:
        from tenure.app.services.working import warning

        if text := warning(self._system):
            announce(text)
        said = f"Queued as {run}. Follow it with: tenure workflow status {run}"
        out_json(reports.status(self._system, run)) if self._as_json else out(said)
        return 0


async def cancel(system: System, run: str, as_json: bool) -> int:
    await control.cancel(system, run)
    out_json(reports.status(system, run)) if as_json else out(f"Workflow run {run} is cancelled.")
    return 0
