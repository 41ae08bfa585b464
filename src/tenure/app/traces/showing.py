"""Runs as the command line and the API show them. It blocks."""

from dataclasses import dataclass
from typing import Any

from tenure.app.locating import state_of
from tenure.app.result import Result, result_of
from tenure.app.system import System
from tenure.app.traces import export, tree
from tenure.core.model import Usage
from tenure.core.runs import CASE_SESSIONS, CHORE_SESSIONS, RECORD_SESSIONS, Parent, Status
from tenure.kernel.state import State
from tenure.store.journal import RunInfo


@dataclass(frozen=True, kw_only=True)
class Listed(RunInfo):
    run: str  # the same as `id`
    state: str  # its status; or, if that is running and no process has it, queued or dead
    killed: bool
    queued: bool


@dataclass(frozen=True, kw_only=True)
class Shown(Result):
    id: str  # the same as `run`
    task: str
    state: str
    killed: bool
    started: float
    opening: list[tree.Incident]
    steps: list[tree.Step]
    seconds: float
    idle_seconds: float
    parent: Parent | None
    children: list[tree.Child]
    total_usage: Usage
    events: list[dict[str, Any]]


def listed(
    system: System,
    limit: int,
    session: str | None = None,
    every: bool = False,
    status: Status | None = None,
    before: str | None = None,
) -> list[Listed]:
    """Newest first. Runs on cases, and Tenure's own chores, are left out unless `every` is set."""
    hidden = [] if session else [RECORD_SESSIONS, *(() if every else (CASE_SESSIONS, CHORE_SESSIONS))]
    runs = system.journal.runs(
        session=session, status=[status] if status else (), without=hidden, before=before, limit=limit
    )
    return [
        Listed(**vars(info), run=info.id, state=state, killed=state == "dead", queued=state == "queued")
        for info, state in ((info, state_of(system, info)) for info in runs)
    ]


def shown(system: System, info: RunInfo) -> Shown:
    records, children = system.journal.records(run=info.id), tree.children_of(system, info.id)
    result = result_of(info.id, info.session, info.settings.model, State.of(record.event for record in records))
    state = state_of(system, info) if result.status == "running" else result.status
    return Shown(
        **vars(result),
        **vars(tree.tree_of(records)),
        id=info.id,
        task=info.task,
        state=state,
        killed=state == "dead",
        started=records[0].at,
        parent=info.parent,
        children=children,
        total_usage=result.usage + tree.usage_of(children),
        events=export.events_of(records),
    )
