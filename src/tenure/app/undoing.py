"""Takes back what a run did to its workspace."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from tenure.app.system import System
from tenure.app.users.confinement import check_may_act
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT
from tenure.store import locks
from tenure.store.journal import RunInfo
from tenure.undo import Limits, notes
from tenure.undo.plan import Change, changes_of
from tenure.undo.restore import Report, Restoration
from tenure.undo.steps import Recorder, Step, mark_undone, steps_of
from tenure.undo.store import Store, names_in


@dataclass(frozen=True)
class Undone:
    run: RunInfo
    report: Report
    dry_run: bool
    earlier: str | None  # the run that comes next in walking back

    @property
    def complete(self) -> bool:
        return not (self.report.conflicts or self.report.failed or self.report.unsaved)


def undo(
    system: System,
    workspace: Path,
    run: str | None = None,
    *,
    session: str | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Undone:
    """Undo `run`, wherever it ran, or else the latest run in `workspace`, and `session`, with changes left to undo."""
    check_may_act(system)
    nothing = _nothing_to_undo(system, workspace, run, session)
    known = [system.journal.run(run)] if run else system.journal.runs(workspace=str(workspace), limit=1)
    if not known:
        raise nothing
    _ = system.plugins  # which reports a mistake in the limits, with its line
    limits = Limits.model_validate(system.config.plugins.get("undo") or {})
    boundary = system.context(replace(known[0].settings, desk=None), known[0].id, known[0].session).boundary
    recorder = Recorder(store := Store.of(system.home, boundary.workspace), boundary, limits)
    with store.locked():
        if live := recorder.close_abandoned():
            raise InputError(f"Run {live[0]} is at work in {boundary.workspace}. Wait for it, or stop it first.")
        steps = sorted(
            (step for name in names_in(store.runs) for step in steps_of(store, name)), key=attrgetter("started")
        )
        lines = ((each, _line(system, each[0])) for each in _undoable(system, steps))
        waiting = ((each, line) for each, line in lines if session in (None, *line.values()))
        info, changes = next((each for each, line in waiting if run in (None, *line)), (None, []))
        if info is None:
            raise nothing
        began = min(step.started for step in steps if step.run == info.id)
        copies = system.home / "undo" / "kept" / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        with locks.hold(system.locks, info.session):
            report = Restoration(recorder, began, copies, force, dry_run).apply(changes)
            if not dry_run:
                _record(system, store, info, steps, report)
        return Undone(info, report, dry_run, next((each.id for (each, _), _ in waiting), None))


def _line(system: System, info: RunInfo) -> dict[str, str]:
    """A run's changes also belong to those that delegated it. Each one's session, by run."""
    return {info.id: info.session} | {
        each.run: system.journal.run(each.run).session for each in info.settings.ancestors
    }


def _undoable(system: System, steps: list[Step]) -> Iterator[tuple[RunInfo, list[Change]]]:
    """The run that changed something last comes first."""
    for run in dict.fromkeys(step.run for step in reversed(steps)):
        try:
            info = system.journal.run(run)
        except InputError:  # it is in another database, or is another user's
            continue
        if changes := changes_of(run, steps):
            yield info, changes


def _record(system: System, store: Store, info: RunInfo, steps: list[Step], report: Report) -> None:
    left = report.conflicts | report.failed
    if report.restored or report.removed:
        fates = {"Put back": report.restored, "Removed": report.removed, "Not undone": [*left, *report.unsaved]}
        for session in _line(system, info).values():
            notes.add(system.home, session, info.task, fates)
        if info.settings.agent != ASSISTANT:
            from tenure.app.agents.scoring import undone

            if change := undone(system, info.id, info.settings.agent):
                system.announce(f"{change.agent} is now {change.tier.title()}: {change.why}.")
    mark_undone(store, info.id, {path for step in steps if step.run == info.id for path in step.changes} - set(left))


def _nothing_to_undo(system: System, workspace: Path, run: str | None, session: str | None) -> InputError:
    if "undo" in system.config.disable:
        return InputError("There is nothing to undo: config.yaml lists `undo` under `disable`.")
    if run:
        return InputError(f"Run {run} has nothing to undo: it changed no files, was undone already, or is too old.")
    if session:
        return InputError("This conversation has no changes left to undo.")
    return InputError(f"No run in {workspace} has changes left to undo. For a run elsewhere: tenure undo RUN")
