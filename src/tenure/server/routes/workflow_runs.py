"""Runs of workflows. Workers carry them on, so each route returns at once."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app.services.workflows import control, naming, reports, showing, starting
from tenure.app.services.workflows.library import Definition
from tenure.app.services.workflows.reports import Logged, Report
from tenure.app.services.workflows.showing import WorkflowRun
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import Mode
from tenure.server.access import Me
from tenure.server.routes.workflows import MOST_VERSIONS
from tenure.server.shapes import Body
from tenure.workflows.definition import Workflow
from tenure.workflows.planner import Verdict

router = APIRouter(prefix="/api/workflow-runs", tags=["workflows"])


class WorkflowLimits(Body):
    mode: Mode | None = None
    budget: float | None = Field(None, ge=0, le=1e9, description="US dollars, for all the tasks together.")
    budget_tokens: int | None = Field(None, ge=1, le=10**15)


class NewWorkflowRun(WorkflowLimits):
    workflow: str | None = Field(None, description="The name of a stored one.")
    version: int | None = Field(None, ge=1, le=MOST_VERSIONS)
    source: str | None = Field(None, description="YAML, in place of `workflow`.")
    inputs: dict[str, Any] = Field({})
    model: str | None = None
    allow: list[str] = Field([], max_length=200, description="Rules that hold for this run.")
    grant: bool = Field(False, description="Approve the rules that it lists under `allow`, for this run.")


class Settlement(Body):
    task: str = Field(description="Its id; for an item, ID[N].")
    verdict: Verdict
    output: str = Field("", max_length=1_000_000)


@router.get("")
def list_workflow_runs(
    me: Me, workflow: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 20
) -> list[WorkflowRun]:
    """The latest to change comes first."""
    return showing.runs(me, workflow, limit)


@router.post("", status_code=202)
async def start_workflow(me: Me, body: NewWorkflowRun) -> Report:
    found = await asyncio.to_thread(_meant, me, body)
    run = await starting.start(
        me,
        found,
        body.inputs,
        workspace=me.workspace,
        mode=body.mode,
        model=body.model,
        allowed=(*body.allow, *found.ungranted * body.grant),
        budget=body.budget,
        budget_tokens=body.budget_tokens,
    )
    return await asyncio.to_thread(reports.status, me, run)


@router.get("/{workflow_run}")
def workflow_status(me: Me, workflow_run: str) -> Report:
    return reports.status(me, naming.named(me, workflow_run))


@router.get("/{workflow_run}/log")
def workflow_log(me: Me, workflow_run: str) -> list[Logged]:
    """Every attempt, oldest first."""
    return reports.log(me, naming.named(me, workflow_run))


@router.get("/{workflow_run}/workflow")
def workflow_of_run(me: Me, workflow_run: str) -> Workflow:
    """As it was when the run began."""
    return showing.workflow_of(me, naming.named(me, workflow_run))


@router.post("/{workflow_run}/cancel")
async def cancel_workflow(me: Me, workflow_run: str) -> Report:
    await control.cancel(me, run := await asyncio.to_thread(naming.named, me, workflow_run))
    return await asyncio.to_thread(reports.status, me, run)


@router.post("/{workflow_run}/rerun", status_code=202)
async def rerun_workflow(me: Me, workflow_run: str, body: WorkflowLimits) -> Report:
    """Go on from what failed or was stopped, and keep what is done."""
    run = await asyncio.to_thread(naming.named, me, workflow_run)
    await control.rerun(me, run, mode=body.mode, budget=body.budget, budget_tokens=body.budget_tokens)
    return await asyncio.to_thread(reports.status, me, run)


@router.post("/{workflow_run}/settle", status_code=202)
async def settle_task(me: Me, workflow_run: str, body: Settlement) -> Report:
    """Say what to make of a task whose outcome a crash left unknown."""
    run = await asyncio.to_thread(naming.named, me, workflow_run)
    await control.settle(me, run, body.task, body.verdict, body.output)
    return await asyncio.to_thread(reports.status, me, run)


def _meant(me: System, body: NewWorkflowRun) -> Definition:
    if body.workflow is not None and body.source is None:
        return starting.stored(me, body.workflow, body.version)
    if body.source is not None and body.workflow is None:
        return starting.from_text(me, body.source, me.workspace)
    raise InputError("Give one of `workflow`, the name of a stored one, and `source`, its YAML.")
