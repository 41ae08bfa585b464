"""What every worker does once a second: claim the slots that have come, and see to firings that have gone quiet."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from tenure.app.services import jobs
from tenure.app.services.schedules import firing as firings
from tenure.app.services.schedules import keeping, outcomes
from tenure.app.services.schedules.outcomes import LOOK_SECONDS, Report
from tenure.app.services.schedules.plugin import say
from tenure.app.system import System
from tenure.store.schedules import OPEN, Change, Firing
from tenure.triggers import slots

KEPT = 1000  # records of each schedule


async def tick(system: System, now: float | None = None) -> None:
    """Firings come first, so that one that is long dead does not cost the next slot its turn."""
    store, now, fault = keeping.store(system), now or time.time(), None
    quiet, due = await asyncio.to_thread(lambda: (store.to_look_at(now), store.find(due_by=now)))
    steps: list[Callable[[], Awaitable[None]]] = [partial(_look_at, system, each, now) for each in quiet]
    for each in due:
        steps += [
            partial(firings.catch_up, system, each, now),
            partial(asyncio.to_thread, _claim, system, each.id, now),
        ]
    for step in steps:
        try:
            await step()
        except Exception as error:  # one schedule must not hold up the others
            fault = fault or error
    if due:
        system.bell.set()
    if fault:
        raise fault


def _claim(system: System, id: str, now: float) -> None:
    """Its notifications are left to the outbox's own tick."""
    with keeping.store(system).changing(id) as change:
        if not change or change.schedule.next is None or change.schedule.next > now:
            return
        under_way, last = change.latest(None, OPEN), next(iter(change.latest(1)), None)
        *earlier, latest = slots.claims(change.schedule, under_way, last, now)
        change.put(slots.from_now(change.schedule, now))
        if (known := change.firing(latest.id)) and known.outcome != "skipped":  # the clock was set back
            return
        for each in earlier:
            change.record(each)
        if latest.outcome == "due":
            outcomes.dispatch(system, change, latest, now)
        else:
            change.record(_told(system, change, latest, under_way))
        change.prune(KEPT)


def _told(system: System, change: Change, firing: Firing, under_way: list[Firing]) -> Firing:
    held_up = firing.outcome == "skipped" and firing.slots == 1 and under_way[-1].outcome == "waiting"
    if not (held_up or firing.outcome == "missed"):
        return firing
    text = say("held_up" if held_up else "missed", why=firing.detail, name=change.schedule.name)
    change.post(sent := outcomes.letter(system, change, firing, Report(firing.outcome, text)))
    return replace(firing, notification=sent.id)


async def _look_at(system: System, firing: Firing, now: float) -> None:
    if not await asyncio.to_thread(_take_turn, system, firing, now):
        return
    report = await firings.standing(system, firing, now)
    if not report and (job := await asyncio.to_thread(jobs.jobs_of(system).find, outcomes.job_id(firing))):
        report = outcomes.trouble("failed", job.error) if job.state == "failed" else None
    if report:
        await outcomes.settle(system, firing, report, now)


def _take_turn(system: System, firing: Firing, now: float) -> bool:
    with keeping.store(system).changing(firing.schedule) as change:
        if change and change.firing(firing.id) == firing:
            change.record(replace(firing, look=now + LOOK_SECONDS))
            return True
    return False
