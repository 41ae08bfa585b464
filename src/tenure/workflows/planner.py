"""Decides what happens next in a run of a workflow. It starts nothing and stores nothing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from tenure.workflows import graph, templates
from tenure.workflows.definition import MOST_ITEMS, Task, Workflow
from tenure.workflows.steps import ENDED, OPEN, WHOLE, Entry, Key, Outcome, Status, Step
from tenure.workflows.values import TemplateError, as_list

Verdict = Literal["again", "done", "failed"]


@dataclass
class Board:
    """A run's steps, and what has changed since they were read."""

    workflow: Workflow
    inputs: Mapping[str, Any]
    steps: dict[Key, Step]
    now: float
    stored_outputs: Callable[[str], Mapping[int, Any]] = lambda _: {}  # of one task, by item
    hold: Literal["", "paused", "cancelled"] = ""  # then nothing starts
    changed: set[Key] = field(default_factory=set)
    outputs: dict[Key, Any] = field(default_factory=dict)
    items: dict[Key, Any] = field(default_factory=dict)
    log: list[Entry] = field(default_factory=list)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self.workflow.tasks}

    def whole(self, task: str) -> Step:
        return self.steps.get((task, WHOLE)) or Step(task)

    def parts(self, task: str) -> list[Step]:
        return [self.steps[task, item] for item in range(self.whole(task).items or 0)]

    def output(self, task: str) -> Any:
        found = {**self.stored_outputs(task), **{item: each for (id, item), each in self.outputs.items() if id == task}}
        count = self.whole(task).items
        return found.get(WHOLE) if count is None else [found.get(item) for item in range(count)]

    def scope(self, task: Task) -> dict[str, Any]:
        """What its templates can name."""
        wholes = {id: self.whole(id) for id in task.uses}
        known = {
            id: {"output": self.output(id), "status": step.status, "error": step.error} for id, step in wholes.items()
        }
        return {"inputs": self.inputs, "tasks": known}

    def is_fed_taint(self, task: Task) -> bool:
        return any(self.whole(id).tainted for id in task.uses)

    def put(self, step: Step, what: str = "", detail: str = "", **changes: Any) -> None:
        """`what` is for the log."""
        new = replace(step, **changes)
        if new.status in ENDED and step.status not in ENDED:
            new = replace(new, ended=self.now, due=0, approvals=(), stopping="")
        if new != self.steps.get(new.key):
            self.steps[new.key] = new
            self.changed.add(new.key)
            if what:
                self.log.append(Entry(self.now, new.name, what, new.attempts, detail or new.error))

    def note(self, what: str, detail: str = "") -> None:
        """Of the workflow as a whole."""
        self.log.append(Entry(self.now, "", what, detail=detail))

    @property
    def is_stopping(self) -> bool:
        failed = (step for step in self.steps.values() if step.status == "failed")
        return self.hold == "cancelled" or any(self.tasks[step.task].on_failure == "stop" for step in failed)

    @property
    def status(self) -> Status:
        steps = [step for step in self.steps.values() if step.items is None]
        if self.hold == "cancelled":
            return "cancelled"
        if any(self.whole(id).status not in ENDED for id in self.tasks):
            at_work = any(step.status == "running" or (step.status == "pending" and step.due) for step in steps)
            return "stopped" if self.hold else "running" if at_work else "waiting"
        failed = [step for step in steps if step.status == "failed" and self.tasks[step.task].on_failure != "continue"]
        return "done" if not failed else "stopped" if all(step.limited for step in failed) else "failed"

    @property
    def due(self) -> float | None:
        """When the passing of time next changes something."""
        return None if self.hold else min((step.due for step in self.steps.values() if step.due), default=None)


def advance(board: Board) -> None:
    """Take every step that needs no work: conditions, fan-outs, failures passed on, and the choice of what starts."""
    if board.hold == "paused":
        return
    edges = graph.needs(board.workflow)
    stopping = board.is_stopping
    for stage in () if stopping else graph.stages(edges):
        for id in stage:
            if (id, WHOLE) not in board.steps:
                _open(board, board.tasks[id], [board.whole(each) for each in edges[id]])
            _gather(board, id)
    if stopping or board.is_stopping:
        _wind_down(board)
    else:
        _start(board)


def settle(board: Board, key: Key, attempt: int, outcome: Outcome) -> None:
    """Take in how an attempt came out. Saying it twice, or late, changes nothing."""
    step = board.steps.get(key)
    if not (step and step.has_run and step.attempts == attempt):
        return
    step = replace(step, tainted=outcome.tainted, resumable=outcome.resumable)
    if outcome.kind == "done":
        board.outputs[key] = outcome.output
        board.put(step, "done", status="done", error="")
    elif step.stopping and outcome.kind == "waiting":
        board.put(step, status="running", turn=step.turn + 1)
    elif step.stopping == "cancel":
        board.put(step, "cancelled", status="cancelled", error="", unknown=outcome.kind == "unknown")
    elif step.stopping == "timeout":
        _fail(board, step, f"It took longer than its timeout of {board.tasks[step.task].timeout:g} s.", retry=True)
    else:
        _come_out(board, step, outcome)


def wake(board: Board) -> None:
    """Go on after an interruption, and have every open attempt looked at again."""
    if board.hold == "paused":
        board.hold = ""
        board.note("resumed")
    for step in list(board.steps.values()):
        if step.has_run:
            board.put(step, status="running", turn=step.turn + 1, due=0)


def decide(board: Board, key: Key, verdict: Verdict, output: Any, by: str) -> None:
    """A person's word on a call whose outcome is unknown."""
    step = replace(board.steps[key], unknown=False, error="")
    if verdict == "again":
        board.put(step, "to run again", f"{by} said so.", status="pending")
    elif verdict == "done":
        board.outputs[key] = output
        board.put(step, "done", f"{by} counted it done.", status="done")
    else:
        board.put(step, "failed", status="failed", error=f"{by} counted it failed.")


def reopen(board: Board) -> None:
    """Make ready to go on from what failed or was cancelled."""
    after = graph.upstream(graph.needs(board.workflow))
    begun = {step.task for step in board.steps.values() if step.attempts}
    # A failure that others have built on stays as it is.
    spent = {each for id in begun for each in after[id]}
    forgotten, board.hold = [], ""
    for step in list(board.steps.values()):
        if step.task in spent or not (step.blocked or step.status in ("failed", "cancelled")):
            continue
        fresh = replace(step, failures=0, ended=0, blocked=False, limited=False)
        if step.unknown:
            board.put(fresh, "outcome unknown", status="waiting")
        elif step.items is not None:
            board.put(fresh, status="running", error="")
        elif step.attempts or step.item != WHOLE:
            board.put(fresh, status="pending", error="")
        else:
            forgotten.append(step.key)
    # What a condition skipped is weighed again, as it may have been about the failure.
    again = {task for task, _ in (*board.changed, *forgotten)}
    skipped = (step for step in board.steps.values() if step.status == "skipped" and step.item == WHOLE)
    forgotten += [
        step.key for step in skipped if not step.blocked and step.task not in spent and after[step.task] & again
    ]
    for key in forgotten:
        del board.steps[key]
        board.changed.add(key)


def _come_out(board: Board, step: Step, outcome: Outcome) -> None:
    if outcome.kind == "waiting":
        what = "waiting" * (step.approvals != outcome.approvals)
        asks = {"approvals": outcome.approvals, "due": outcome.expires}
        board.put(step, what, f"for {', '.join(outcome.approvals)}", status="waiting", **asks)
    elif outcome.kind == "interrupted":
        board.put(step, status="running", turn=step.turn + 1, approvals=(), due=0)
    elif outcome.kind == "repeat" or (outcome.kind == "unknown" and board.tasks[step.task].idempotent):
        board.put(step, "interrupted", "It may safely run again.", status="pending", approvals=(), due=0)
    elif outcome.kind == "unknown":
        error = "It was cut short, and may or may not have had its effect."
        board.put(step, "outcome unknown", status="waiting", unknown=True, error=error, approvals=(), due=0)
    else:
        _fail(board, replace(step, limited=outcome.kind == "limited"), outcome.error, retry=outcome.kind == "failed")


def _fail(board: Board, step: Step, error: str, *, retry: bool) -> None:
    policy = board.tasks[step.task].retry
    step = replace(step, failures=step.failures + 1, error=error, stopping="", approvals=())
    if retry and step.failures < policy.attempts:
        wait = policy.wait_after(step.failures)
        board.put(step, "failed", f"{error} Next attempt in {wait:g} s.", status="pending", due=board.now + wait)
    else:
        board.put(step, "failed", status="failed")


def _open(board: Board, task: Task, before: list[Step]) -> None:
    if any(step.status not in ENDED for step in before):
        return
    step = Step(task.id, tainted=board.is_fed_taint(task))
    for each in before:
        if each.blocked or (each.status == "failed" and board.tasks[each.task].on_failure != "continue"):
            board.put(step, "skipped", status="skipped", blocked=True, error=f"It needs {each.task}.")
            return
    try:
        _weigh(board, task, step)
    except TemplateError as error:
        board.put(step, "failed", status="failed", error=f"Cannot fill in its `if` or `for_each`: {error}")


def _weigh(board: Board, task: Task, step: Step) -> None:
    scope = board.scope(task) if task.condition or task.for_each is not None else {}
    of_items = any(name == "item" for name, *_ in templates.references(task.condition))

    def holds(scope: Mapping[str, Any]) -> bool:
        return not task.condition or templates.holds(task.condition, scope)

    if not (of_items or holds(scope)):
        board.put(step, "skipped", "Its condition is false.", status="skipped")
    elif task.for_each is None:
        board.put(step)
    else:
        items = as_list(templates.render_all(task.for_each, scope))
        if len(items) > MOST_ITEMS:
            raise TemplateError(f"it gives {len(items):,} items, and the limit is {MOST_ITEMS:,}.")
        items = [item for item in items if not of_items or holds({**scope, "item": item})]
        board.put(step, "fanned out", f"{len(items)} items", status="running", items=len(items), started=board.now)
        for index, item in enumerate(items):
            board.items[task.id, index] = item
            board.put(Step(task.id, index))


def _gather(board: Board, task: str) -> None:
    whole = board.whole(task)
    if whole.items is None or whole.status in ENDED:
        return
    parts = board.parts(task)
    whole = replace(whole, attempts=sum(step.attempts for step in parts))
    if all(step.status in ENDED for step in parts):
        failed = [step for step in parts if step.status == "failed"]
        status = "failed" if failed else "done" if all(step.status == "done" for step in parts) else "cancelled"
        error = f"{len(failed)} of {len(parts)} items failed. {failed[0].name}: {failed[0].error}" if failed else ""
        board.put(whole, status, status=status, error=error, tainted=any(each.tainted for each in (whole, *parts)))


def _wind_down(board: Board) -> None:
    """After a failure what is at work may finish, but nobody is asked about work that has become pointless."""
    cancelled = board.hold == "cancelled"
    for step in [*map(board.whole, board.tasks), *(each for each in board.steps.values() if each.item != WHOLE)]:
        if step.status == "pending" and step.failures and not cancelled:
            board.put(step, "failed", status="failed")
        elif step.status == "pending":
            status = "cancelled" if cancelled else "skipped"
            board.put(step, status * (step.item == WHOLE), status=status, blocked=True)
        elif step.status == "waiting" and step.unknown:
            board.put(step, "cancelled", status="cancelled")
        elif step.has_run and not step.stopping and (cancelled or step.status == "waiting"):
            board.put(step, status="running", stopping="cancel", turn=step.turn + 1, due=0)
    for id in board.tasks:
        _gather(board, id)


def _start(board: Board) -> None:
    for step in list(board.steps.values()):
        if step.due and step.due <= board.now:
            expired: dict[str, Any] = {"status": "running", "turn": step.turn + 1} if step.status == "waiting" else {}
            board.put(step, due=0, **expired)
    # A parked call keeps its place, since an approval can set it going in any process.
    asks = {task.id for task in board.workflow.tasks if task.type == "approval"}
    taken = sum(step.has_run and step.task not in asks for step in board.steps.values())
    for step in list(_ready(board)):
        if step.task in asks or taken < board.workflow.max_concurrent_tasks:
            taken += step.task not in asks
            begun: dict[str, Any] = {
                "attempts": step.attempts + (not step.resumable),
                "turn": step.turn + 1,
                "started": step.started or board.now,
            }
            board.put(step, "resumed" if step.resumable else "started", status="running", error="", **begun)


def _ready(board: Board) -> Iterator[Step]:
    for id in board.tasks:
        if (whole := board.steps.get((id, WHOLE))) and whole.status in (*OPEN, "pending"):
            steps = [whole] if whole.items is None else board.parts(id)
            yield from (step for step in steps if step.status == "pending" and not step.due)
