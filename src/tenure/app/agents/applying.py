"""The tool that carries the changes on a desk over to the folder that it stands in for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.runs import CALL_SESSIONS, RunSettings
from tenure.core.sandbox import Boundary
from tenure.core.tools import Tool, ToolResult, tool
from tenure.store import locks
from tenure.store.journal import RunInfo

if TYPE_CHECKING:  # the tool is made for every run, and few use it
    from tenure.agents.desks.baseline import Baseline, Change
    from tenure.app.system import System

_MOST_NAMED = 20


@dataclass(frozen=True)
class _Job:
    settings: RunSettings  # of the run whose desk it is
    baseline: "Baseline"
    target: Boundary
    changes: list["Change"]
    writes: list["Change"]


def tools(system: "System") -> list[Tool]:
    def assess(context: Context, run: str = "") -> Effects:
        from tenure.agents.desks.diffs import diff_of

        with _job(system, context, run) as job:
            return Effects(
                effect=Effect.WRITE,
                paths=tuple(job.target.workspace / change.path for change in job.changes),
                summary=f"{run}: " * bool(run) + _named(job.changes, 3),
                reason=f"it changes files in {job.target.workspace}",
                preview=lambda: diff_of(job.writes),
            )

    @tool(effect=assess, rare=True)
    def apply_changes(context: Context, run: str = "") -> ToolResult:
        """Apply the changes that a delegated run left in its copy or worktree to your files: all of them, or none.

        Without `run`, apply the changes in your own copy to the real files.
        """
        from tenure.agents.desks.applying import carry_out
        from tenure.agents.desks.diffs import diff_of
        from tenure.app.agents import desks

        with _job(system, context, run) as job:
            allowed, paths = context.effects, [change.path for change in job.changes]
            same_paths = tuple(job.target.workspace / path for path in paths) == allowed.paths
            # A background job may have gone on writing while a person read the diff.
            if not (same_paths and allowed.preview and allowed.preview() == diff_of(job.writes)):
                raise ToolError("Nothing was applied: the changes are no longer those that were allowed. Ask again.")
            carry_out(job.writes, job.target, job.baseline.boundary.workspace)
            job.baseline.advance(job.changes)
            if run:
                desks.discard(system, job.settings, keep_branch=True)
        text = f"Applied the changes to {_named(job.changes, _MOST_NAMED)} in {job.target.workspace}."
        return ToolResult(text, {"diff": diff_of(job.writes, desks.LONGEST_DIFF), "paths": paths})

    return [apply_changes]


@contextmanager
def _job(system: "System", context: Context, run: str) -> Iterator[_Job]:
    """Another run's session cannot start while this lasts."""
    from tenure.app.agents import desks

    if not run:
        if not context.settings.desk:
            raise ToolError("You work on the real files already. To apply a delegated run's changes, name the `run`.")
        if context.settings.ancestors and not desks.is_sessions_own(system, context.settings, context.session):
            raise ToolError("This copy belongs to the run that delegated to you, which decides what becomes of it.")
        yield _planned(system, context, context.settings, desks.origin_of(system, context.settings))
        return
    child = desks.run_with_desk(system, _child(system, context, run.strip()).id)
    desks.check_idle(system, child)
    with locks.hold(system.locks, child.session):
        yield _planned(system, context, child.settings, context.boundary)


def _planned(system: "System", context: Context, settings: RunSettings, target: Boundary) -> _Job:
    from tenure.agents.desks.applying import plan
    from tenure.app.agents import desks

    if not (baseline := desks.baseline_of(system, settings)) or not (changes := baseline.changes()):
        raise ToolError("There are no changes to apply: none were made, or they were applied or discarded.")
    try:
        writes = plan(changes, target, (*context.settings.guarded, *settings.guarded))
    except ToolError as error:
        raise ToolError(f"{error} The work is still in {settings.place}.") from None
    return _Job(settings, baseline, target, changes, writes)


def _child(system: "System", context: Context, run: str) -> RunInfo:
    """A person's command may name any run in its workspace."""
    info, caller = system.journal.run(run), context.settings
    if caller.direct and context.session.startswith(CALL_SESSIONS) and not caller.tier:
        allowed = info.settings.workspace == caller.workspace
    else:
        above = info.settings.ancestors
        allowed = bool(above) and system.journal.run(above[-1].run).session == context.session
    if not allowed:
        raise ToolError(f"Run {info.id} was not delegated by this conversation, so its changes are not yours to apply.")
    return info


def _named(changes: list["Change"], most: int) -> str:
    from tenure.agents.desks.diffs import shown

    names = ", ".join(shown(change.path) for change in changes[:most])
    return names + f" and {len(changes) - most:,} more" * (len(changes) > most)
