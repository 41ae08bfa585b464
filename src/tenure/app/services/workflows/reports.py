"""How runs of workflows stand, as plain data. Every function here blocks."""

from dataclasses import dataclass, replace
from typing import Any

from tenure.app import approvals
from tenure.app.services.workflows import records
from tenure.app.services.workflows.records import Standing, attempt_id
from tenure.app.system import System
from tenure.core.events import ApprovalRequested
from tenure.core.model import Usage
from tenure.core.runs import StopReason
from tenure.store.workflow_runs import Sheet
from tenure.workflows import graph
from tenure.workflows.planner import Board
from tenure.workflows.steps import Entry, Status, Step, StepStatus

_REASONS: dict[Status, StopReason] = {
    "done": "answered",
    "waiting": "approval",
    "failed": "call_failed",
    "stopped": "budget",
    "cancelled": "interrupted",
}


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    status: StepStatus
    output: Any
    attempts: int
    error: str
    run: str | None  # of its latest attempt
    started: float | None  # Unix time
    ended: float | None
    tainted: bool
    needs: tuple[str, ...] = ()
    items: tuple["TaskReport", ...] | None = None  # if it fanned out; their outputs are listed in its own


@dataclass(frozen=True, kw_only=True)
class Report:
    run: str
    name: str
    version: int | None
    status: Status
    tasks: dict[str, TaskReport]
    output: Any  # of the last task that is done, approvals, notifications and remembering aside
    error: str
    approvals: tuple[ApprovalRequested, ...]
    unknown: tuple[str, ...]  # the steps that wait to be told whether they had their effect
    inputs: dict[str, Any]
    workspace: str
    usage: Usage
    created: float
    updated: float
    interrupted: bool  # it stays as it is until it is resumed
    # These two complete the fields of a plain run's result, since `resume` and `approve` may print either.
    stop_reason: StopReason | None
    session: None = None


@dataclass(frozen=True)
class Logged:
    at: float
    step: str
    what: str
    attempt: int
    detail: str
    run: str | None  # the attempt's own


def status(system: System, run: str) -> Report:
    report, asked = records.look(system, run, _report)
    states = (approvals.state_of(system, each) for each in dict.fromkeys(map(approvals.run_of, asked)))
    pending = tuple(request for state in states for request in state.pending)
    return replace(report, approvals=pending, usage=system.meter.used(pool=f"workflow-{run}"))


def log(system: System, run: str) -> list[Logged]:
    def read(standing: Standing, sheet: Sheet) -> list[Logged]:
        steps = {step.name: step for step in standing.board.steps.values() if step.items is None}

        def own_run(entry: Entry) -> str | None:
            return attempt_id(run, steps[entry.step], entry.attempt) if entry.attempt and entry.step in steps else None

        return [Logged(**vars(entry), run=own_run(entry)) for entry in records.entries(sheet)]

    return records.look(system, run, read)


def shown_status(board: Board, step: Step) -> StepStatus:
    """A task that fans out waits when all that is left of it does."""
    parts = {each.status for each in board.parts(step.task)} if step.items and step.status == "running" else set()
    return "waiting" if "waiting" in parts and "running" not in parts else step.status


def _report(standing: Standing, _: Sheet) -> tuple[Report, list[str]]:
    head, plan, board = standing.head, standing.plan, standing.board

    def of_step(step: Step) -> TaskReport:
        return TaskReport(
            status=shown_status(board, step),
            output=None,
            attempts=step.attempts,
            error=step.error,
            run=attempt_id(head.id, step) if step.attempts and step.items is None else None,
            started=step.started or None,
            ended=step.ended or None,
            tainted=step.tainted,
        )

    edges, tasks = graph.needs(plan.workflow), {}
    for id in edges:
        whole, parts = board.whole(id), board.parts(id)
        tasks[id] = replace(
            of_step(whole),
            output=board.output(id),
            attempts=sum(each.attempts for each in parts or [whole]),
            needs=edges[id],
            items=None if whole.items is None else tuple(map(of_step, parts)),
        )
    done = [id for stage in graph.stages(edges) for id in stage if tasks[id].status == "done"]
    telling = [id for id in done if board.tasks[id].type not in ("approval", "notify") and not _saves(board, id)]
    failed = [id for id in tasks if tasks[id].status == "failed" and board.tasks[id].on_failure != "continue"]
    steps = sorted((step for step in board.steps.values() if step.status == "waiting"), key=lambda step: step.key)
    report = Report(
        run=head.id,
        name=head.name,
        version=plan.version,
        status=board.status,
        tasks=tasks,
        output=tasks[telling[-1]].output if telling else None,
        error=f"{failed[0]}: {tasks[failed[0]].error}" if failed else "",
        approvals=(),
        unknown=tuple(step.name for step in steps if step.unknown),
        inputs=dict(plan.inputs),
        workspace=plan.settings.workspace,
        usage=Usage(),
        created=head.created,
        updated=head.updated,
        interrupted=head.hold == "paused" and board.status == "stopped",
        stop_reason="interrupted" if head.hold and board.status == "stopped" else _REASONS.get(board.status),
    )
    return report, [each for step in steps for each in step.approvals]


def _saves(board: Board, id: str) -> bool:
    return (board.tasks[id].type, board.tasks[id].target) == ("memory", "remember")
