"""Turns a specialist's checked and reviewed work into cases."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tenure.agents.checks import declared, inputs
from tenure.app.agents.assigning import inputs_folder, inputs_of
from tenure.app.learning.bank import bank
from tenure.app.system import System
from tenure.core.checks import TRIAL
from tenure.core.errors import TenureError
from tenure.core.events import Assigned, CallStarted, RunEnded
from tenure.core.progress import Notice
from tenure.core.runs import CASE_SESSIONS
from tenure.core.sandbox import under
from tenure.kernel.run import Run
from tenure.kernel.steps import Step
from tenure.learning.cases import Case
from tenure.learning.outcomes import case_of
from tenure.sandbox.boundary import real


class Recorder:
    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        assigned = run.state.assigned
        if not (assigned and isinstance(step, RunEnded)) or step.stop_reason in ("approval", "declined"):
            return
        if assigned.no_credit == TRIAL or run.context.session.startswith(CASE_SESSIONS):
            return
        case = replace(case_of([*run.context.events, step]), run=run.context.run)
        try:
            if assigned.checks or case.passed is False:
                await asyncio.to_thread(_keep, self._system, assigned, case)
        except (TenureError, OSError) as error:  # the work is done, and must not be lost for this
            run.show(Notice(f"This task could not be kept as a case. {error}"))


def record_sitting(system: System, case: Case, outcome: Case) -> None:
    """How a scored run went on a case that it was given. Blocks."""
    bank(system, outcome.agent).add([_of_task(case, outcome)])


def record_review(system: System, run: str, good: bool, correction: str = "", expected: str | None = None) -> None:
    """Only `expected` can judge another attempt: a good answer need not be the only good one. Blocks."""
    events = [record.event for record in system.journal.history(run)]
    assigned = next((each for each in reversed(events) if isinstance(each, Assigned)), None)
    case = replace(case_of(events), run=run, reviewed=True)
    if not assigned or assigned.no_credit == TRIAL or not system.staff.find(case.agent):
        return
    own = bank(system, case.agent)
    kept = next((each for each in own.for_owner() if each.run == run), None)
    case = _of_task(kept, case) if kept else _with_inputs(system, assigned, case)
    if not good and (case.passed or case.solution):  # its checks, and any answer that they expect, are wrong
        seen = case.solution or case.answer
        case = replace(case, unsound=True, expected=None, answer=seen, solution="", check_output="")
    if case.passed is None or not good:
        case = replace(case, passed=good, transient="")
    own.add([replace(case, correction=correction.strip(), expected=case.expected if expected is None else expected)])


def _keep(system: System, assigned: Assigned, case: Case) -> None:
    bank(system, case.agent).add([_with_inputs(system, assigned, case)])


def _of_task(task: Case, outcome: Case) -> Case:
    names = ("input", "files", "attached", "expected", "checks", "source", "incomplete")
    return replace(outcome, **{name: getattr(task, name) for name in names})


def _with_inputs(system: System, assigned: Assigned, case: Case) -> Case:
    files, standing = inputs_of(system, case.run), system.staff.get(case.agent).position.checks
    by_name = {PurePosixPath(name).name: name for name in files} | {name: name for name in files}
    attached = [by_name.get(name) or by_name.get(PurePosixPath(name).name) for name in case.attached]
    gone = not inputs_folder(system, case.run).is_dir()
    lost = None in attached or (gone and bool(assigned.inputs or any(each.is_program for each in assigned.checks)))
    return replace(
        case,
        files=files,
        attached=tuple(filter(None, attached)),
        checks=tuple(each for each in case.checks if each not in standing),
        incomplete=case.incomplete or lost or _leaned_on_more(system, assigned, case.run, files),
    )


def _leaned_on_more(system: System, assigned: Assigned, run: str, files: Collection[str]) -> bool:
    """Whether the run or its test suite used files that were there before it, and that were not kept."""
    records, settings = system.journal.records(run=run), system.journal.run(run).settings
    place, known = real(settings.place), set(files)
    for call in (each.event for each in records if isinstance(each.event, CallStarted)):
        for path in (Path(each) for each in call.paths if under(each, place)):
            name = path.relative_to(place).as_posix()
            old = call.tool == "edit_file" or (path.is_file() and path.stat().st_mtime < records[0].at)
            if old and name not in known and call.tool != "write_file":
                return True
            known.add(name)
    if not (programs := [each for each in assigned.checks if each.is_program]) or not place.is_dir():
        return False
    boundary = system.boundary(settings, "")
    is_a_suite = any(declared.reliance(each, boundary).implied for each in programs)
    return is_a_suite and inputs.small_tree(boundary, boundary.workspace) is None
