"""Does what a claimed slot is for. Any of it may be called again for the same slot."""

import asyncio
import hashlib
import secrets
import time
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from tenure.agents.rights import common
from tenure.agents.terms import Terms
from tenure.app import launch, locating, preparing
from tenure.app.live import Launched, Surface
from tenure.app.services import jobs
from tenure.app.services.carrying import carry, recorded
from tenure.app.services.schedules import keeping, outcomes
from tenure.app.services.schedules.outcomes import LOOK_SECONDS, Report, trouble
from tenure.app.services.schedules.plugin import NAME, say
from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, InputError, TenureError
from tenure.core.events import Recalled, RunEnded
from tenure.core.runs import ASSISTANT, SCHEDULE_SERVICE, SCHEDULE_SESSIONS, RunSettings, lowest
from tenure.store.locks import BusyError
from tenure.store.schedules import OPEN, Firing, Plan, Schedule
from tenure.triggers import slots
from tenure.triggers.zones import spelled

WORKFLOW_RUNS = "w"  # how their ids begin


async def handle(system: System, job: jobs.Job) -> None:
    if firing := await asyncio.to_thread(keeping.store(system).firing, job.arguments["firing"]):
        try:
            await fire(system, firing, time.time())
        except BusyError:  # the specialist is learning elsewhere
            raise jobs.LaterError(LOOK_SECONDS) from None


async def catch_up(system: System, schedule: Schedule, now: float) -> None:
    """Record what has ended with nobody there to see it."""
    for firing in await asyncio.to_thread(keeping.store(system).history, schedule.id, 2, ["running", "waiting"]):
        if report := await standing(system, firing, now):
            await outcomes.settle(system, firing, report, now)


async def run_now(system: System, name: str, surface: Surface) -> Firing:
    """A firing outside the schedule's times, in this process. If one is under way already, that is seen through."""
    await catch_up(system, schedule := await asyncio.to_thread(keeping.get, system, name), time.time())
    firing, store = await asyncio.to_thread(_claim_now, system, schedule, time.time()), keeping.store(system)
    try:
        await fire(system, firing, time.time(), surface)
    except asyncio.CancelledError:
        firing = store.firing(firing.id) or firing
        if not system.journal.find(firing.run):  # a run records its own end; but no worker should now begin one
            await outcomes.settle(system, firing, Report("interrupted", detail="Interrupted."), time.time())
        raise
    return await asyncio.to_thread(store.firing, firing.id) or firing


async def queue_now(system: System, schedule: Schedule) -> Firing:
    """The same, but left to a worker."""
    await catch_up(system, schedule, time.time())
    firing = await asyncio.to_thread(_claim_now, system, schedule, time.time(), 0)
    system.bell.set()
    return firing


def _claim_now(system: System, schedule: Schedule, now: float, head_start: float = LOOK_SECONDS) -> Firing:
    with system.database.together(), keeping.store(system).changing(schedule.id) as change:
        if not change:
            raise InputError(f"{schedule.name} has just been removed.")
        ahead = change.latest(1, ["due"] if schedule.plan.overlap == "allow" else ["due", "running", "waiting"])
        if ahead and ahead[0].outcome == "waiting":
            raise InputError(f"The last run of {schedule.name} is still waiting. `tenure approvals` shows for what.")
        if ahead:
            return replace(ahead[0], since=now)
        new = Firing(f"{schedule.id}-now-{secrets.token_hex(4)}", schedule.id, "due", now, now, now)
        firing = outcomes.dispatch(system, change, new, now, not_before=now + head_start)  # in case this process dies
        keeping.journal(system, schedule, "run")
    return firing


async def fire(system: System, firing: Firing, now: float, surface: Surface | None = None) -> None:
    """With a `surface`, someone waits for it, so nothing is left to a worker."""
    if firing.outcome not in ("due", "running"):
        return
    report = await standing(system, firing, now)
    unfinished = not report or (surface and report.outcome == "running")
    if unfinished and (begun := await asyncio.to_thread(_mark_begun, system, firing, now)):
        try:
            report = await _work(system, *begun, surface)
        except (BusyError, DatabaseAwayError):
            raise
        except TenureError as error:
            report = trouble("failed", str(error))
    if report:
        await outcomes.settle(system, firing, report, max(now, time.time()))


async def standing(system: System, firing: Firing, now: float) -> Report | None:
    """What can be said of a firing without doing its work. A run that died too long ago is closed."""
    found = await asyncio.to_thread(keeping.store(system).find, id=firing.schedule)
    if not found or firing.outcome not in OPEN:
        return None
    plan = found[0].plan
    if firing.outcome == "due":
        why = "No worker took it up within the grace period."
        late = Report("missed", say("missed", why=why, name=found[0].name), why)
        return late if slots.too_late(plan, firing.since, now) else None
    if firing.run.startswith(WORKFLOW_RUNS):
        from tenure.app.services.schedules import flows

        return await asyncio.to_thread(flows.standing, system, plan, firing.run)
    if not (info := await asyncio.to_thread(system.journal.find, firing.run)):
        return None
    if slots.too_late(plan, info.updated, now) and await asyncio.to_thread(locating.is_dead, system, info):
        await launch.close(system, info, RunEnded("interrupted", error=say("died")))
        info = await asyncio.to_thread(system.journal.run, info.id)
    if info.status == "running":
        return None
    return await asyncio.to_thread(outcomes.of_run, system, await recorded(system, info))


def _mark_begun(system: System, was: Firing, now: float) -> tuple[Schedule, Firing] | None:
    with keeping.store(system).changing(was.schedule) as change:
        if not change or not (firing := change.firing(was.id)) or firing.outcome not in ("due", "running"):
            return None
        plan, digest = change.schedule.plan, hashlib.sha256(firing.id.encode()).hexdigest()
        run = firing.run or ("" if plan.learn else (WORKFLOW_RUNS * bool(plan.workflow) + digest)[:12])
        change.record(firing := replace(firing, outcome="running", run=run, since=now))
        return change.schedule, firing


async def _work(system: System, schedule: Schedule, firing: Firing, surface: Surface | None) -> Report | None:
    if not firing.run:
        from tenure.app.services.schedules import learning

        return await learning.work(system, schedule)
    if firing.run.startswith(WORKFLOW_RUNS):
        from tenure.app.services.schedules import flows

        return await flows.start(system, schedule.plan, firing, here=surface is not None)
    result = await carry(system, firing.run, lambda: _begin(system, schedule, firing, surface or Surface()), surface)
    return await asyncio.to_thread(outcomes.of_run, system, result)


async def _begin(system: System, schedule: Schedule, firing: Firing, surface: Surface) -> Launched:
    plan, zone = schedule.plan, ZoneInfo(schedule.plan.zone)
    reported = await asyncio.to_thread(keeping.store(system).history, schedule.id, 1, ["done"])
    last = say("reported", at=spelled(reported[0].since, zone)) if reported else say("never_reported")
    note = say("unattended", name=schedule.name, when=plan.when, now=spelled(firing.since, zone), last=last)
    own = bool(plan.proposed_in) and plan.agent != ASSISTANT
    return await launch.start(
        system,
        surface,
        plan.task,
        replace(await _settings(system, plan), service=SCHEDULE_SERVICE + firing.id),
        opening=[Recalled(note, plugin=NAME)],
        new_session=SCHEDULE_SESSIONS + firing.run,
        new_run=firing.run,
        terms=Terms(no_credit="it set itself the task") if own else None,
    )


async def _settings(system: System, plan: Plan) -> RunSettings:
    """The mode is the one that was approved, whatever this worker's own may be."""
    settings = await preparing.prepare(
        system, Path(plan.workspace), model=plan.model, agent=plan.agent, budget=plan.budget
    )
    tools = common(None if plan.only_tools is None else tuple(plan.only_tools), settings.only_tools)
    return replace(
        settings,
        mode=system.staff.mode_for(plan.agent, plan.mode),
        tier=lowest(settings.tier, plan.tier),
        allowed=tuple(plan.allow),
        only_tools=tools,
        untrusted_task=plan.untrusted,
    )
