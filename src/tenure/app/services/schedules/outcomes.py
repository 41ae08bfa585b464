"""Records how a firing came out. Its notification, and what follows for the schedule, are stored along with that."""

import asyncio
import time
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from tenure.app import approvals
from tenure.app.result import Result
from tenure.app.services import jobs, notifying
from tenure.app.services.schedules import keeping
from tenure.app.services.schedules.plugin import found_nothing, say
from tenure.app.system import System
from tenure.app.task_calls import worded
from tenure.core.events import ApprovalRequested
from tenure.core.text import one_line
from tenure.store.outbox import Notification
from tenure.store.schedules import OPEN, Change, Firing, Outcome
from tenure.triggers.zones import spelled

MOST_FAILURES = 3  # in a row
LOOK_SECONDS = 60


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    text: str = ""  # for its owner
    detail: str = ""  # for the history
    session: str = ""
    hopeless: bool = False  # the next run would fail as well
    look_in: float | None = None


def trouble(outcome: Outcome, cause: str) -> Report:
    return Report(outcome, cause, one_line(cause, 300))


def of_run(system: System, result: Result) -> Report:
    """Blocks."""
    state = approvals.state_of(system, result.run)
    if result.status == "waiting":
        return waiting_for(result.approvals)
    if result.status != "done":
        cut_short = result.stop_reason in ("interrupted", "superseded")
        report = trouble("interrupted" if cut_short else "failed", result.error or f"It was {result.stop_reason}.")
        text = f"{report.text}\n\n{say('inspect', run=result.run)}"
        return replace(report, text=text, hopeless=bool(state.ended and state.ended.cause == "auth"))
    if found_nothing(state) and not result.changes:
        return Report("nothing_to_report", detail=state.result.summary if state.result else "")
    parts = [result.output, *(f"Warning: {each}" for each in result.warnings), result.changes]
    return Report("done", "\n\n".join(filter(None, parts)), session=result.session)


def waiting_for(requests: tuple[ApprovalRequested, ...]) -> Report:
    text = "\n\n".join(say("approval", id=each.id, call=worded(each.tool, each.summary)) for each in requests)
    return Report("waiting", text, f"For approval {', '.join(each.id for each in requests)}.")


async def ended(system: System, id: str, result: Result) -> None:
    firing = await asyncio.to_thread(keeping.store(system).firing, id)
    if firing and firing.run == result.run:  # a fork has the same settings
        await settle(system, firing, await asyncio.to_thread(of_run, system, result), time.time())


async def settle(system: System, firing: Firing, report: Report, now: float) -> None:
    for each in await asyncio.to_thread(_settle, system, firing, report, now):
        await notifying.deliver(system, each)


def dispatch(system: System, change: Change, firing: Firing, now: float, not_before: float = 0) -> Firing:
    """The claim and its job are stored together, so neither is ever found without the other."""
    plan, firing = change.schedule.plan, replace(firing, outcome="due", since=now, look=now + LOOK_SECONDS)
    change.record(firing)
    job = jobs.Job("schedule", job_id(firing), {"firing": firing.id}, plan.workspace, not_before, machine=plan.machine)
    change.submit(job)
    return firing


def job_id(firing: Firing) -> str:
    return f"schedule:{firing.id}"


def letter(system: System, change: Change, firing: Firing, report: Report) -> Notification:
    """A result goes where the schedule says. All else is for its owner."""
    schedule, key = change.schedule, f"schedule:{firing.id}:{report.outcome}:{report.detail}"
    if report.outcome == "done":
        return notifying.compose(system, key, schedule.name, report.text, schedule.plan.deliver, report.session)
    title = say(f"title_{report.outcome}", name=schedule.name)
    text = say("slot", at=spelled(firing.slot, ZoneInfo(schedule.plan.zone)), text=report.text)
    return notifying.compose(system, key, title, text)


def _settle(system: System, was: Firing, report: Report, now: float) -> list[Notification]:
    """A run's end may be told more than once. One that failed may be resumed, and end again."""
    report = replace(report, detail=system.redact(report.detail))
    with system.database.together(), keeping.store(system).changing(was.schedule) as change:
        if not change or not (firing := change.firing(was.id)) or firing.outcome in ("done", "nothing_to_report"):
            return []
        if report.outcome == "missed" and firing.outcome != "due":
            return []
        look = report.look_in and now + report.look_in
        if (firing.outcome, firing.detail) == (report.outcome, report.detail):
            change.record(replace(firing, look=look))
            return []
        if firing.outcome not in OPEN and report.outcome == "interrupted":
            return []
        sent = [letter(system, change, firing, report)] if report.text else []
        came = replace(firing, outcome=report.outcome, detail=report.detail, since=now, look=look)
        change.record(replace(came, notification=sent[0].id if sent else ""))
        if paused := _count(change, firing, report, now):
            told = say("paused", why=paused, name=change.schedule.name)
            title = say("title_paused", name=change.schedule.name)
            sent.append(notifying.compose(system, f"schedule:{firing.id}:paused:{now}", title, told))
        for each in sent:
            change.post(each)
        under_way = change.latest(2, OPEN)
        if [each.outcome for each in under_way] == ["queued"]:
            dispatch(system, change, under_way[0], now)
        if paused:
            keeping.journal(system, change.schedule, "paused")
    system.bell.set()
    return sent


def _count(change: Change, firing: Firing, report: Report, now: float) -> str:
    """Returns why the schedule is paused, if this pauses it."""
    if report.outcome in ("done", "nothing_to_report"):
        change.put(replace(change.schedule, failures=0))
    if report.outcome != "failed" or firing.outcome == "failed":
        return ""
    change.put(replace(change.schedule, failures=change.schedule.failures + 1))
    if change.schedule.state != "active" or not (report.hopeless or change.schedule.failures >= MOST_FAILURES):
        return ""
    why = say("refused") if report.hopeless else say("failing", count=change.schedule.failures)
    keeping.halt(change, now, why)
    return why
