"""Turns a specialist's checked and reviewed work into cases."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from tenure.app.agents.assigning import inputs_folder, inputs_of
from tenure.app.learning.bank import bank
from tenure.app.system import System
from tenure.core.errors import TenureError
from tenure.core.events import Assigned, Event, RunEnded
from tenure.core.progress import Notice
from tenure.kernel.run import Run
from tenure.kernel.steps import Step
from tenure.learning.cases import TRIAL, Case
from tenure.learning.outcomes import case_of


class Recorder:
    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        assigned = run.state.assigned
        if not (assigned and isinstance(step, RunEnded)) or step.stop_reason in ("approval", "declined"):
            return
        case = case_of([*run.context.events, step])
        if assigned.no_credit != TRIAL and (assigned.checks or case.passed is False):
            try:
                await asyncio.to_thread(_keep, self._system, run.context.run, assigned, case)
            except (TenureError, OSError) as error:  # the work is done, and must not be lost for this
                run.show(Notice(f"This task could not be kept as a case. {error}"))


def record_review(system: System, run: str, good: bool, correction: str = "", expected: str | None = None) -> None:
    """Only `expected` can judge another attempt: a good answer need not be the only good one. Blocks."""
    events: Sequence[Event] = [record.event for record in system.journal.history(run)]
    case = case_of(events)
    assigned = next((each for each in reversed(events) if isinstance(each, Assigned)), None)
    if not assigned or assigned.no_credit == TRIAL:
        return
    seen = next((each.output for each in reversed(events) if isinstance(each, RunEnded)), "") or case.answer
    if not good and (case.passed or case.solution):  # its checks, and any answer that they expect, are wrong
        case = replace(case, unsound=True, expected=None, answer=seen, solution="", check_output="")
    if case.passed is None or not good:
        case = replace(case, passed=good, transient="")
    expected = case.expected if expected is None else expected
    _keep(system, run, assigned, replace(case, reviewed=True, correction=correction.strip(), expected=expected))


def _keep(system: System, run: str, assigned: Assigned, case: Case) -> None:
    files, standing = inputs_of(system, run), system.staff.get(case.agent).position.checks
    by_name = {PurePosixPath(name).name: name for name in files} | {name: name for name in files}
    attached = [by_name.get(name) or by_name.get(PurePosixPath(name).name) for name in case.attached]
    lost = None in attached or not (inputs_folder(system, run).is_dir() and files.keys() >= set(assigned.inputs))
    whole = replace(
        case,
        run=run,
        files=files,
        attached=tuple(filter(None, attached)),
        checks=tuple(each for each in case.checks if each not in standing),
        incomplete=case.incomplete or lost,
    )
    bank(system, case.agent).add([whole])
