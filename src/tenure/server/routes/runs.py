"""Runs: what `tenure run`, `runs`, `ps`, `kill`, `send`, `resume` and `undo` do."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app import approvals, control, conversations, launch, locating, preparing, undoing
from tenure.app.result import Result
from tenure.app.services.workflows import control as workflows
from tenure.app.services.workflows import naming
from tenure.app.structured import shape_of
from tenure.app.system import System
from tenure.app.traces import export, past, showing
from tenure.app.traces import fork as forking
from tenure.app.traces import replay as replaying
from tenure.app.traces import why as tracing
from tenure.core.errors import ConflictError
from tenure.core.events import Cited
from tenure.core.runs import Mode, Status
from tenure.server import running, streams
from tenure.server.access import Here, Me
from tenure.server.shapes import Body, Limit, Name, Text, Uploads, Wait
from tenure.store.journal import RunInfo
from tenure.undo.restore import Report

router = APIRouter(prefix="/api", tags=["runs"])


class Limits(Body):
    mode: Mode | None = None
    max_steps: int | None = Field(None, ge=1, le=100_000)
    budget: float | None = Field(None, ge=0, le=1e9, description="US dollars.")
    wait: Wait = False


class Resuming(Limits):
    budget_tokens: int | None = Field(None, ge=1, le=10**15)


class Task(Resuming):
    task: Text
    agent: Name | None = None
    session: Name | None = Field(None, description="A conversation to go on with. It keeps the agent and mode.")
    uploads: Uploads = ()
    answer_schema: dict[str, Any] | None = Field(None, alias="schema", description="A JSON Schema for the answer.")


class Forking(Limits):
    step: int | None = Field(None, ge=0, le=10**6, description="The last to keep; by default, that before the answer.")
    message: Text | None = None


class Steering(Body):
    text: Text


class Undoing(Body):
    force: bool = Field(False, description="Also files edited since. Copies of them are kept.")
    dry_run: bool = False


@dataclass(frozen=True)
class Reasons:
    run: str
    actions: list[tracing.Why]
    cites: list[Cited]


@dataclass(frozen=True)
class Delivery:
    run: str
    delivered: bool  # if not, it gets the message when it is carried on


@dataclass(kw_only=True)
class Undone(Report):
    run: str
    complete: bool
    dry_run: bool


@router.get("/runs")
def listed(
    me: Me,
    session: str | None = None,
    status: Status | None = None,
    limit: Limit = 50,
    before: Annotated[str | None, Query(description="The last run that you have.")] = None,
    every: Annotated[bool, Query(alias="all", description="Also runs on cases, and Tenure's own chores.")] = False,
) -> list[showing.Listed]:
    """List runs, newest first."""
    return showing.listed(me, limit, session, every, status, before and me.journal.run(before).id)


@router.post("/runs", status_code=201)
async def start(me: Me, site: Here, given: Task) -> Result:
    """Start a task in your workspace. It goes on in the background."""
    shape = None if given.answer_schema is None else shape_of(given.answer_schema)
    limited = await preparing.changes(
        me, max_steps=given.max_steps, budget=given.budget, budget_tokens=given.budget_tokens
    )
    if given.session:
        await asyncio.to_thread(conversations.change, me, given.session, None, given.agent, given.mode)
    session = given.session or (await asyncio.to_thread(conversations.begin, me, "", given.agent, given.mode)).id
    try:
        sent = await site.running.say(me, session, given.task, given.uploads, change=limited, shape=shape, steer=False)
    except Exception:
        if not given.session:
            await asyncio.to_thread(conversations.delete, me, session)
        raise
    return await running.result(me, sent.run, given.wait)


@router.get("/processes")
def processes(me: Me) -> list[control.Process]:
    """The runs that are at work or waiting, each with its children and its cost."""
    return control.processes(me)


@router.get("/runs/{run}")
def show(me: Me, run: str) -> showing.Shown:
    """A run's result, its steps with their times and costs, and its journal. `last` is the latest run."""
    return showing.shown(me, past.find(me, run))


@router.get("/runs/{run}/events", response_class=streams.Events)
async def events(me: Me, site: Here, run: str, after: streams.After, follow: streams.Follow = True) -> streams.Events:
    """Its events, live, until it ends or waits for a person."""
    info = await asyncio.to_thread(past.find, me, run)
    return await streams.following(site.hub, me, info.session, after, follow, info.id)


@router.get("/runs/{run}/why")
def why(
    me: Me, run: str, target: Annotated[str | None, Query(description="A step or a call, such as 3 or 3.1.")] = None
) -> Reasons:
    """Trace actions to the message, model, prompt, rule and approver behind them. By default, all but reads."""
    info = past.find(me, run)
    return Reasons(info.id, tracing.why(me, info, target or None), tracing.cited_in(me, info))


@router.get("/runs/{run}/export")
def trajectory(me: Me, run: str, events: bool = False) -> dict[str, Any]:
    """The run as a trajectory in the chat format, or with `events` as its journal."""
    return (export.raw if events else export.trajectory)(me, past.find(me, run))


@router.get("/runs/{run}/replay")
def replay(me: Me, run: str) -> replaying.Replay:
    """Go through it again with no model and no effects, and report what would differ today."""
    return replaying.replay(me, past.find(me, run))


@router.post("/runs/{run}/kill")
async def kill(me: Me, run: str) -> Result:
    """Stop it and its children, in whichever process they are. A workflow's task cancels the workflow."""
    await running.stop(me, info := await asyncio.to_thread(_open, me, run))
    return await running.result(me, info.id, False)


@router.post("/runs/{run}/send")
async def send(me: Me, run: str, given: Steering) -> Delivery:
    """Steer it. The model reads the message at its next step."""
    info = await asyncio.to_thread(_open, me, run)
    return Delivery(info.id, await control.send(me, info, given.text))


@router.post("/runs/{run}/resume")
async def resume(me: Me, site: Here, run: str, given: Resuming | None = None) -> Result:
    """Carry on one that was killed, stopped or failed, with its settings unless others are given."""
    given, info = given or Resuming.model_construct(), await asyncio.to_thread(past.find, me, run)
    limits: dict[str, Any] = given.model_dump(exclude={"wait"}, exclude_none=True)
    if flow := await asyncio.to_thread(naming.behind, me, info.id):
        workflows.check_unchanged(max_steps=given.max_steps)
        await workflows.rerun(me, flow, mode=given.mode, budget=given.budget, budget_tokens=given.budget_tokens)
        return await running.result(me, info.id, False)
    if info.status in approvals.OPEN and not limits:
        info = await asyncio.to_thread(locating.outermost, me, info)
    change = await preparing.changes(me, **limits)
    await running.let_go(me, info)
    await site.running.carry(me, partial(launch.resume, me, run_id=info.id, change=change), info.id)
    return await running.result(me, info.id, given.wait)


@router.post("/runs/{run}/fork", status_code=201)
async def fork(me: Me, site: Here, run: str, given: Forking | None = None) -> Result:
    """Carry on from one of its steps, in a new conversation. Files are not rewound."""
    given, info = given or Forking.model_construct(), await asyncio.to_thread(past.find, me, run)
    launched = await site.running.carry(me, partial(forking.fork, me, info=info, **given.model_dump(exclude={"wait"})))
    return await running.result(me, launched.run.context.run, given.wait)


@router.post("/runs/{run}/undo")
def undo(me: Me, run: str, given: Undoing | None = None) -> Undone:
    """Take back its changes to files."""
    given, info = given or Undoing.model_construct(), past.find(me, run)
    undone = undoing.undo(me, me.workspace, info.id, force=given.force, dry_run=given.dry_run)
    return Undone(run=undone.run.id, complete=undone.complete, dry_run=given.dry_run, **vars(undone.report))


def _open(me: System, run: str) -> RunInfo:
    if (info := past.find(me, run)).status not in approvals.OPEN:
        raise ConflictError(f"Run {info.id} is {info.status} already.")
    return info
