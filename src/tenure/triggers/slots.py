"""What becomes of the slots that have come: the policies for lateness and overlap."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from zoneinfo import ZoneInfo

from tenure.store.schedules import Firing, Plan, Schedule
from tenure.triggers.timing import MOST_COUNTED, Timing
from tenure.triggers.zones import spelled


def timing_of(plan: Plan) -> Timing:
    return Timing(tuple(plan.timing["crons"]), plan.timing["at"], plan.timing["every"])


def upcoming(schedule: Schedule, count: int) -> list[int]:
    if schedule.next is None or not count:
        return []
    later = timing_of(schedule.plan).slots(ZoneInfo(schedule.plan.zone), schedule.next)
    return [schedule.next, *islice(later, count - 1)]


def from_now(schedule: Schedule, now: float) -> Schedule:
    slot = timing_of(schedule.plan).next(ZoneInfo(schedule.plan.zone), now)
    return replace(schedule, next=slot, state="active" if slot else "finished")


def too_late(plan: Plan, due: float, now: float) -> bool:
    return plan.missed == "skip" and now - due > plan.grace


def gone_by(schedule: Schedule, now: float, why: str) -> list[Firing]:
    """One record for all the slots up to `now` that are not yet accounted for."""
    if schedule.next is None or schedule.next > now:
        return []
    first, timing = schedule.next, timing_of(schedule.plan)
    passed = timing.passed(ZoneInfo(schedule.plan.zone), first, now)
    why += " There were more than were counted." * (bool(timing.crons) and passed.count == MOST_COUNTED)
    return [Firing(f"{schedule.id}-{first}", schedule.id, "missed", first, passed.latest, now, passed.count, why)]


def claims(schedule: Schedule, under_way: Sequence[Firing], last: Firing | None, now: float) -> list[Firing]:
    """The records for a schedule that is due, oldest first. Only its latest slot may run."""
    plan, zone = schedule.plan, ZoneInfo(schedule.plan.zone)
    slot = timing_of(plan).passed(zone, schedule.next or 0, now).latest
    if too_late(plan, slot, now):
        return gone_by(schedule, now, "No worker was running within the grace period.")
    missed = gone_by(schedule, slot - 1, "No worker was running. Only the latest slot is caught up.")
    claim = Firing(f"{schedule.id}-{slot}", schedule.id, "due", slot, slot, now)
    if not under_way or plan.overlap == "allow":
        return [*missed, claim]
    if plan.overlap == "queue" and all(each.outcome != "queued" for each in under_way):
        return [*missed, replace(claim, outcome="queued")]
    ahead = under_way[-1]
    why = f"The run of {spelled(ahead.slot, zone)} was {'waiting' if ahead.outcome == 'waiting' else 'not over'}."
    if last and not missed and (last.outcome, last.detail) == ("skipped", why):
        return [replace(last, through=slot, slots=last.slots + 1)]
    return [*missed, replace(claim, outcome="skipped", detail=why)]
