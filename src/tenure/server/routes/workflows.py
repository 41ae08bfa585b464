"""Stored workflows."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app.services.workflows import library, showing, starting
from tenure.app.services.workflows.showing import Drawing, ShownWorkflow, WrittenWorkflow
from tenure.app.yamlfile import LineError
from tenure.core.errors import ConflictError, InputError
from tenure.server.access import Me
from tenure.server.shapes import Body

router = APIRouter(prefix="/api/workflows", tags=["workflows"])

MOST_VERSIONS = 10**8
Version = Annotated[int | None, Query(ge=1, le=MOST_VERSIONS, description="By default, the latest.")]


class WorkflowText(Body):
    source: str = Field(description="YAML.")


class NewWorkflow(WorkflowText):
    grant: bool = Field(False, description="Approve the rules that it lists under `allow`.")
    replaces: int | None = Field(
        None, ge=0, description="Refuse unless this is the current version. 0: unless the name is free."
    )


@dataclass(frozen=True)
class CheckedWorkflow:
    workflow: ShownWorkflow | None = None
    graph: Drawing | None = None
    problem: str = ""
    line: int | None = None


@dataclass(frozen=True)
class WorkflowChanges:
    diff: str  # unified


@dataclass(frozen=True)
class RemovedWorkflow:
    name: str
    removed: bool = True


@router.get("")
def list_workflows(me: Me) -> list[ShownWorkflow]:
    return list(map(showing.shown, library.current(me)))


@router.post("", status_code=201)
def store_workflow(me: Me, body: NewWorkflow) -> ShownWorkflow:
    """Store it under its name. If it has changed, it becomes a new version."""
    found = starting.from_text(me, body.source, me.workspace)
    name = found.workflow.name
    current = next((each.version for each in library.current(me) if each.workflow.name == name), 0)
    if body.replaces == 0 and current:
        raise ConflictError(f"There is a workflow named {name} already. Choose another name, or edit that one.")
    if body.replaces not in (None, current):
        fate = f"is at version {current} now" if current else "was removed"
        raise ConflictError(f"{name} {fate}. Look at its versions, and make your change again.")
    rules = found.ungranted if body.grant and not library.holds(me, found) else ()
    return showing.shown(library.add(me, found, rules or None))


@router.post("/check")
def check_workflow(me: Me, body: WorkflowText) -> CheckedWorkflow:
    """Its first fault, with the line; or else the workflow and its graph. Nothing is stored."""
    try:
        found = starting.from_text(me, body.source, me.workspace)
    except LineError as fault:
        return CheckedWorkflow(problem=me.redact(fault.problem), line=fault.line)
    except InputError as fault:
        return CheckedWorkflow(problem=me.redact(str(fault)))
    return CheckedWorkflow(showing.shown(found), showing.drawing(found.workflow))


@router.get("/{workflow}")
def get_workflow(me: Me, workflow: str, version: Version = None) -> WrittenWorkflow:
    return showing.written(library.get(me, workflow, version))


@router.get("/{workflow}/graph")
def draw_workflow(me: Me, workflow: str, version: Version = None) -> Drawing:
    return showing.drawing(library.get(me, workflow, version).workflow)


@router.get("/{workflow}/history")
def workflow_history(me: Me, workflow: str) -> list[ShownWorkflow]:
    """Oldest first."""
    return list(map(showing.shown, library.history(me, workflow)))


@router.get("/{workflow}/changes")
def workflow_changes(me: Me, workflow: str, version: Version = None) -> WorkflowChanges:
    """What a version changed in the text of the one before."""
    return WorkflowChanges(library.changes(me, workflow, version))


@router.delete("/{workflow}")
def remove_workflow(me: Me, workflow: str) -> RemovedWorkflow:
    """Its history stays, and runs that have begun go on."""
    return RemovedWorkflow(library.remove(me, workflow))
