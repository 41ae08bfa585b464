"""Tasks and workflows that run at set times."""

import asyncio
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app.services.schedules import firing, keeping, planning, showing
from tenure.app.services.schedules.showing import ListedSchedule, ShownSchedule, Slot
from tenure.app.services.workflows import library
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import Mode
from tenure.server.access import Me
from tenure.server.shapes import Body
from tenure.store.schedules import Missed, Overlap
from tenure.triggers import preview, zones

router = APIRouter(prefix="/api/schedules", tags=["schedules"])

_WHEN = 'Such as "every weekday at 9am", "every 2h", "tomorrow at 9" or "0 9 * * MON-FRI".'
_ZONE = "An IANA name; by default the server's."


class ScheduleTimes(Body):
    schedule: str = Field(description=_WHEN)
    timezone: str | None = Field(None, description=_ZONE)
    after: str | None = Field(None, description="An ISO time; by default, now.")
    count: int = Field(5, ge=1, le=100)


class ScheduleSettings(Body):
    timezone: str | None = Field(None, description=_ZONE)
    name: str | None = None
    task: str | None = None
    workflow: str | None = Field(None, description="The name of a stored one, in place of a task.")
    inputs: dict[str, Any] | None = None
    learn: bool = False
    evolve: str | None = None
    agent: str | None = None
    mode: Mode | None = None
    allow: list[str] | None = Field(None, max_length=200)
    model: str | None = None
    budget: float | None = Field(None, ge=0, le=1e9, description="US dollars for each run; null for no limit.")
    deliver: str | None = Field(None, description="A destination. A file must be in the workspace.")
    overlap: Overlap | None = None
    missed: Missed | None = None
    grace: str | None = Field(None, description="Such as 30m or 4h.")


class NewSchedule(ScheduleSettings):
    schedule: str = Field(description=_WHEN)


class ScheduleChange(ScheduleSettings):
    schedule: str | None = Field(None, description=_WHEN)


@dataclass(frozen=True)
class Preview:
    times: list[str]  # ISO
    problem: str = ""


@dataclass(frozen=True)
class RemovedSchedule:
    id: str
    name: str
    removed: bool = True


@router.get("")
def list_schedules(me: Me) -> list[ListedSchedule]:
    return [showing.listed(*each) for each in showing.with_latest(me)]


@router.post("", status_code=201)
def add_schedule(me: Me, body: NewSchedule) -> ShownSchedule:
    draft = keeping.draft(me, _wishes(me, body, me.workspace), me.workspace, time.time())
    return showing.shown(keeping.add(me, draft))


@router.post("/preview")
def preview_schedule(me: Me, body: ScheduleTimes) -> Preview:
    """When it would run, or why it cannot be read. Nothing is stored."""
    try:
        zone = zones.zone_named(body.timezone, me.environ)
        found = preview.coming(body.schedule, zone, body.after, body.count)
    except InputError as fault:
        return Preview([], str(fault))
    return Preview([zones.local(each, zone).isoformat() for each in found])


@router.get("/{schedule}")
def get_schedule(me: Me, schedule: str) -> ShownSchedule:
    return showing.shown(keeping.get(me, schedule))


@router.patch("/{schedule}")
def edit_schedule(me: Me, schedule: str, body: ScheduleChange) -> ShownSchedule:
    """What is left out stays. The next run moves only if the times change."""
    had = keeping.get(me, schedule)
    return showing.shown(keeping.edit(me, had.id, _wishes(me, body, Path(had.plan.workspace)), time.time()))


@router.delete("/{schedule}")
def remove_schedule(me: Me, schedule: str) -> RemovedSchedule:
    gone = keeping.remove(me, schedule)
    return RemovedSchedule(gone.id, gone.name)


@router.post("/{schedule}/pause")
def pause_schedule(me: Me, schedule: str) -> ShownSchedule:
    return showing.shown(keeping.pause(me, schedule, time.time()))


@router.post("/{schedule}/resume")
def resume_schedule(me: Me, schedule: str) -> ShownSchedule:
    return showing.shown(keeping.resume(me, schedule, time.time()))


@router.post("/{schedule}/run", status_code=202)
async def run_schedule(me: Me, schedule: str) -> Slot:
    """Run it now, unless a run is under way. Its history shows what comes of it."""
    found = await asyncio.to_thread(keeping.get, me, schedule)
    return showing.slot(found, await firing.queue_now(me, found), None)


@router.get("/{schedule}/history")
def schedule_history(me: Me, schedule: str, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> list[Slot]:
    """Newest first."""
    found = keeping.get(me, schedule)
    return [showing.slot(found, *each) for each in showing.history(me, found, limit)]


def _wishes(me: System, body: NewSchedule | ScheduleChange, workspace: Path) -> planning.Wishes:
    given = body.model_dump(exclude={"schedule", "timezone"})
    if body.workflow:  # the command would also take a file
        given["workflow"] = library.get(me, body.workflow).workflow.name
    kind, _, address = (each.strip() for each in (body.deliver or "").partition(":"))
    if kind.lower() == "file" and not _is_inside(address, workspace):
        raise InputError("Name a file in your workspace to append to, as in file:digest.md")
    no_budget = body.budget is None and "budget" in body.model_fields_set
    return planning.Wishes(**given, when=body.schedule, zone=body.timezone, no_budget=no_budget)


def _is_inside(name: str, workspace: Path) -> bool:
    if not name.isprintable() or name.startswith("~") or len(name.encode()) > 255:
        return False
    return Path(os.path.realpath(workspace / name)).is_relative_to(workspace.resolve())
