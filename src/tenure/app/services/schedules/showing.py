"""Schedules as the commands print them and the API returns them. Times are ISO, in the schedule's zone."""

from dataclasses import dataclass, fields
from typing import Any
from zoneinfo import ZoneInfo

from tenure.app.services import notifying
from tenure.app.services.schedules import keeping
from tenure.app.system import System
from tenure.core.runs import Mode
from tenure.store.outbox import Notification
from tenure.store.schedules import Firing, Missed, Outcome, Overlap, Schedule
from tenure.triggers import slots, zones


@dataclass(frozen=True, kw_only=True)
class ShownSchedule:
    id: str
    name: str
    schedule: str
    timezone: str
    enabled: bool
    state: str
    why: str
    next: str | None
    upcoming: list[str]
    task: str
    workflow: str
    inputs: dict[str, Any]
    learn: bool
    evolve: str
    agent: str
    mode: Mode | None
    allow: list[str]
    model: str | None
    budget: float | None
    deliver: str
    overlap: Overlap
    missed: Missed
    grace: int  # seconds
    workspace: str


@dataclass(frozen=True, kw_only=True)
class ListedSchedule(ShownSchedule):
    last: Outcome | None


@dataclass(frozen=True)
class Delivery:
    id: str
    destination: str
    state: str
    attempts: int
    error: str


@dataclass(frozen=True, kw_only=True)
class Slot:
    slot: str
    through: str
    slots: int
    outcome: Outcome
    detail: str
    run: str | None
    session: str | None
    delivery: Delivery | None


def shown(schedule: Schedule) -> ShownSchedule:
    plan, coming = schedule.plan, [_iso(schedule, each) for each in slots.upcoming(schedule, 3)]
    return ShownSchedule(
        id=schedule.id,
        name=schedule.name,
        schedule=plan.when,
        timezone=plan.zone,
        enabled=schedule.state == "active",
        state=schedule.state,
        why=schedule.why,
        next=coming[0] if coming else None,
        upcoming=coming,
        **{each.name: getattr(plan, each.name) for each in fields(ShownSchedule) if each.name in vars(plan)},
    )


def listed(schedule: Schedule, last: Firing | None) -> ListedSchedule:
    return ListedSchedule(**vars(shown(schedule)), last=last.outcome if last else None)


def slot(schedule: Schedule, firing: Firing, sent: Notification | None) -> Slot:
    return Slot(
        slot=_iso(schedule, firing.slot),
        through=_iso(schedule, firing.through),
        slots=firing.slots,
        outcome=firing.outcome,
        detail=firing.detail,
        run=firing.run or None,
        session=(sent and sent.session) or None,
        delivery=Delivery(sent.id, sent.destination, sent.state, sent.attempts, sent.error) if sent else None,
    )


def with_latest(system: System) -> list[tuple[Schedule, Firing | None]]:
    """Blocks."""
    store = keeping.store(system)
    return [(each, next(iter(store.history(each.id, 1)), None)) for each in store.find()]


def history(system: System, schedule: Schedule, limit: int) -> list[tuple[Firing, Notification | None]]:
    """Newest first. Blocks."""
    found = keeping.store(system).history(schedule.id, limit)
    sent = {each.id: each for each in notifying.outbox(system).find([each.notification for each in found])}
    return [(each, sent.get(each.notification)) for each in found]


def _iso(schedule: Schedule, at: float) -> str:
    return zones.local(at, ZoneInfo(schedule.plan.zone)).isoformat()
