"""What an owner does with schedules. Each change is journalled, and all of this blocks."""

import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from tenure.app.direct import put_on_record
from tenure.app.services.schedules.planning import Wishes, planned
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError, NotFoundError
from tenure.core.events import Administered
from tenure.core.text import valid_unicode
from tenure.store.schedules import Change, Plan, Schedule, Schedules
from tenure.triggers import slots
from tenure.triggers.zones import spelled

LONGEST_NAME = 64


def store(system: System) -> Schedules:
    return Schedules(system.database, system.principal.user)


def get(system: System, name: str) -> Schedule:
    """By its name or id."""
    found = store(system).find()
    for each in found:
        if name.strip().lower() in (each.id, each.name):
            return each
    hint = did_you_mean(name, [each.name for each in found]) if found else "`tenure cron add` makes one."
    raise NotFoundError(f"There is no schedule {name!r}. {hint}")


def draft(system: System, wishes: Wishes, workspace: Path, now: float) -> Schedule:
    """Checks everything, and stores nothing."""
    if valid_unicode(str(workspace)) != str(workspace):
        raise InputError(f"The path of the workspace {workspace} is not valid UTF-8. Rename the folder.")
    blank = Plan(workspace=str(workspace), machine=system.machine)
    plan = planned(system, blank, replace(wishes, when=wishes.when or ""), now)
    name = _free_name(system, plan) if wishes.name is None else _name(system, wishes.name)
    return slots.from_now(Schedule(secrets.token_hex(4), name, plan, now), now)


def add(system: System, new: Schedule) -> Schedule:
    with system.database.together():
        if not store(system).add(new):
            raise InputError(f"There is a schedule named {new.name} already. Choose another name, or edit that one.")
        journal(system, new, "added")
    return new


def edit(system: System, name: str, wishes: Wishes, now: float) -> Schedule:
    """The next run stays where it is, unless the times change."""
    if wishes == Wishes():
        raise InputError("Say what to change, such as --schedule or --task.")
    had = get(system, name)
    plan = planned(system, had.plan, wishes, now)
    name = had.name if wishes.name is None else _name(system, wishes.name, had.id)

    def apply(change: Change) -> None:
        if change.schedule.plan != had.plan:
            raise InputError(f"{had.name} has just been changed by someone else. Look at it, and edit it again.")
        new = replace(change.schedule, name=name, plan=plan)
        if (plan.timing, plan.zone) != (had.plan.timing, had.plan.zone) and new.state != "paused":
            _account(change, now, "Its times were changed before a worker took it up.")
            new = slots.from_now(new, now)
        change.put(new)

    return _change(system, had, "edited", apply)


def pause(system: System, name: str, now: float) -> Schedule:
    """A run that is under way goes on."""
    if (had := get(system, name)).state == "finished":
        raise InputError(f"{had.name} has no runs left to pause.")
    return _change(system, had, "paused", lambda change: halt(change, now, change.schedule.why))


def resume(system: System, name: str, now: float) -> Schedule:
    """The slots that passed while it was paused are not missed."""

    def apply(change: Change) -> None:
        if change.schedule.state != "active":
            change.put(slots.from_now(replace(change.schedule, why="", failures=0), now))
        if change.schedule.state == "finished":
            raise InputError(
                f"Its time has passed. Set another: tenure cron edit {change.schedule.name} --schedule ..."
            )

    return _change(system, get(system, name), "resumed", apply)


def remove(system: System, name: str) -> Schedule:
    return _change(system, get(system, name), "removed", Change.remove)


def halt(change: Change, now: float, why: str) -> None:
    _account(change, now, "It was paused before a worker took it up.")
    for queued in change.latest(None, ["queued", "due"]):
        change.record(replace(queued, outcome="skipped", detail="The schedule was paused.", since=now))
    change.put(replace(change.schedule, state="paused", next=None, why=why))


def journal(system: System, schedule: Schedule, action: str) -> None:
    detail = "; ".join(f"{label}: {value}" for label, value in facts(system, schedule).items())
    done = Administered(schedule.plan.agent, f"schedule {action}", detail, system.principal.user)
    put_on_record(system, f"Schedule {schedule.name}: {action}", done)


def facts(system: System, schedule: Schedule, coming: int = 0) -> dict[str, str]:
    """All that an owner approves, for people to read."""
    plan = schedule.plan
    found = {
        "Name": schedule.name,
        "Schedule": f"{plan.when} ({plan.zone})",
        "Next": ", ".join(spelled(each, ZoneInfo(plan.zone)) for each in slots.upcoming(schedule, coming)),
        "Paused": schedule.why,
        "Task": subject(plan) if plan.learn else plan.task,
        "Workflow": " ".join([plan.workflow, *(f"{key}={value}" for key, value in plan.inputs.items())]),
        "Agent": "" if plan.workflow else plan.agent + f", no higher than {plan.tier}" * bool(plan.tier),
        "Workspace": plan.workspace,
        "Mode": plan.mode or "as its tier allows",
        "Grants": ", ".join(plan.allow) or "none",
        "Model": plan.model or "",
        "Budget": "" if plan.budget is None else f"${plan.budget:g} a run",
        "Deliver to": plan.deliver or system.config.notifications.to,
    }
    return {label: value for label, value in found.items() if value}


def subject(plan: Plan) -> str:
    learning = f"{plan.agent} evolves {plan.evolve}" if plan.evolve else f"{plan.agent} learns"
    return plan.task or (f"workflow {plan.workflow}" if plan.workflow else learning)


def _change(system: System, had: Schedule, action: str, apply: Callable[[Change], None]) -> Schedule:
    with system.database.together():
        with store(system).changing(had.id) as change:
            if not change:
                raise InputError(f"{had.name} has just been removed.")
            apply(change)
        journal(system, change.schedule, action)
    return change.schedule


def _account(change: Change, now: float, why: str) -> None:
    for missed in slots.gone_by(change.schedule, now, why):
        change.record(missed)


def _name(system: System, given: str, own: str = "") -> str:
    name = "-".join(given.lower().split())
    if not re.fullmatch(rf"\w[\w.-]{{0,{LONGEST_NAME - 1}}}", name):
        raise InputError(f"A schedule's name has up to {LONGEST_NAME} letters, digits, dots and dashes.")
    if any(name in (each.name, each.id) and each.id != own for each in store(system).find()):
        raise InputError(f"There is a schedule named {name} already. Choose another name, or edit that one.")
    return name


def _free_name(system: System, plan: Plan) -> str:
    workflow = re.sub(r"(?i).*/|\.(ya?ml|py)$", "", plan.workflow or "")
    words = re.findall(r"\w+", (workflow or subject(plan))[:200].lower())
    stem, taken = "-".join(words[:4])[:32].rstrip("-") or "task", {each.name for each in store(system).find()}
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
