"""Reads and changes a stored run. Every function here blocks."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from tenure.app.services.workflows.naming import runs_of
from tenure.app.system import System
from tenure.core.errors import InputError, TenureError
from tenure.core.runs import RunSettings
from tenure.core.text import map_text
from tenure.store.workflow_runs import Head, Sheet
from tenure.workflows import planner
from tenure.workflows.definition import Workflow
from tenure.workflows.planner import Board
from tenure.workflows.steps import Entry, Step

T = TypeVar("T")

LEASE_SECONDS = 15  # after which workers take over from a terminal that has gone silent


@dataclass(frozen=True)
class Plan:
    """What a run began with, and keeps. Stored ones must load for ever: add fields only with defaults."""

    workflow: Workflow
    inputs: dict[str, Any]
    settings: RunSettings  # for the tasks that need no model
    agents: dict[str, RunSettings] = field(default_factory=dict)  # for the others, by task
    version: int | None = None  # if it is a stored workflow
    machine: str = ""  # that has its workspace
    service: str = ""  # KIND:ID of what started it


@dataclass(frozen=True)
class Standing:
    """A run at one moment."""

    head: Head
    plan: Plan
    board: Board

    @property
    def at_work(self) -> list[Step]:
        steps = () if self.head.hold == "paused" else self.board.steps.values()
        return [step for step in steps if step.status == "running" and step.has_run]


def attempt_id(run: str, step: Step, attempt: int | None = None) -> str:
    """The id of an attempt's own run; by default of the latest."""
    return hashlib.sha256(f"{run}/{step.task}/{step.item}/{attempt or step.attempts}".encode()).hexdigest()[:12]


def encode(value: object) -> str:
    return json.dumps(value, default=vars, separators=(",", ":"))


def decode(kind: type[T], text: str) -> T:
    try:
        return cast(T, _adapter(cast(Any, kind)).validate_python(json.loads(text)))
    except ValueError as error:
        raise TenureError("A stored workflow is damaged, or a later Tenure wrote it. Upgrade Tenure.") from error


def look(system: System, run: str, use: Callable[[Standing, Sheet], T]) -> T:
    """Outputs can be read only within `use`."""
    with runs_of(system).reading(run) as sheet:
        return use(_standing(sheet), sheet)


def read(system: System, run: str) -> Standing:
    return look(system, run, lambda standing, _: standing)


def create(system: System, run: str, plan: Plan, leased: bool) -> Standing:
    """Changes nothing if the run exists."""
    with runs_of(system).changing(run, durable=True) as sheet:
        if sheet.head():
            return _standing(sheet)
        sheet.create(plan.workflow.name, encode(plan))
        (standing := _standing(sheet)).board.note("started")
        return _save(sheet, standing, leased)


def change(
    system: System, run: str, edit: Callable[[Standing, Sheet], object] = lambda *_: None, leased: bool | None = None
) -> Standing:
    """Make an edit, and take every step that follows. `leased` takes or renews the lease, or ends it."""
    with runs_of(system).changing(run) as sheet:
        edit(standing := _standing(sheet), sheet)
        return _save(sheet, standing, leased)


def handed_over(system: System, standing: Standing) -> None:
    """Its jobs are submitted, so no worker need look at it until something is due."""
    with runs_of(system).changing(standing.head.id) as sheet:
        if (now := sheet.head()) and (now.revision, now.lease) == (standing.head.revision, standing.head.lease):
            sheet.update(due=standing.board.due)


def entries(sheet: Sheet, after: int = 0) -> list[Entry]:
    """The log since a revision."""
    return [entry for _, text in sheet.log(after) for entry in decode(list[Entry], text)]


def erase_in_runs(system: System, erase: Callable[[str], str]) -> None:
    """For forgetting: inputs, items, outputs and errors. Definitions stay as they were written."""

    def change(column: str, text: str) -> str:
        def within(holder: dict[str, Any], key: str) -> dict[str, Any]:
            return holder | {key: map_text(holder[key], erase)}

        old = json.loads(text)
        if column == "entries":
            new: Any = [within(each, "detail") for each in old]
        else:
            key = {"plan": "inputs", "body": "error"}.get(column)
            new = within(old, key) if key else map_text(old, erase)
        return text if new == old else encode(new)

    runs_of(system).amend(change)


def _standing(sheet: Sheet) -> Standing:
    if not (head := sheet.head()):
        raise InputError(f"There is no workflow run {sheet.run[:80]!r}. `tenure workflow runs` lists them.")

    def outputs(task: str) -> dict[int, Any]:
        return {item: json.loads(text) for item, text in sheet.outputs(task).items()}

    plan, steps = _plan(sheet.plan()), {step.key: step for step in map(_step, sheet.steps())}
    return Standing(head, plan, Board(plan.workflow, plan.inputs, steps, time.time(), outputs, cast(Any, head.hold)))


def _save(sheet: Sheet, standing: Standing, leased: bool | None) -> Standing:
    head, board = standing.head, standing.board
    planner.advance(board)
    if (status := board.status) not in (head.status, "running", "waiting"):
        board.note(status)
    for key in board.changed:
        if key not in board.steps:
            sheet.drop_step(*key)
            continue
        more = {
            name: encode(new[key]) for name, new in (("output", board.outputs), ("value", board.items)) if key in new
        }
        sheet.put_step(key[0], key[1], body=encode(board.steps[key]), **more)
    values: dict[str, Any] = {"status": status, "hold": board.hold, "lease": head.lease}
    if board.changed or board.log or (status, board.hold) != (head.status, head.hold):
        values |= {"revision": head.revision + 1, "updated": board.now}
    if board.log:
        sheet.add_to_log(head.revision + 1, encode(board.log))
    if leased is not None:
        values |= {"lease": board.now + LEASE_SECONDS if leased else 0}
    now = Standing(replace(head, **values), standing.plan, board)
    due = board.now if now.at_work else board.due
    sheet.update(**values, due=due and max(due, now.head.lease))
    return now


@lru_cache(32)
def _plan(text: str) -> Plan:
    return decode(Plan, text)


@lru_cache(4096)
def _step(text: str) -> Step:
    return decode(Step, text)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
