"""What an owner does with schedules. Each change is journalled, and all of this blocks."""

import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args
from zoneinfo import ZoneInfo

from tenure.app import preparing
from tenure.app.direct import put_on_record
from tenure.app.services import notifying
from tenure.app.system import System
from tenure.app.users.confinement import check_mode
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError, NotFoundError
from tenure.core.events import Administered
from tenure.core.runs import ASSISTANT, Mode
from tenure.core.text import one_line, valid_unicode
from tenure.core.tools import SUPPLIED
from tenure.policy.rules import Pattern
from tenure.providers.catalog import check_name
from tenure.store.schedules import Change, Missed, Overlap, Plan, Schedule, Schedules
from tenure.triggers import phrases, slots
from tenure.triggers.zones import spelled, zone_named

LONGEST_NAME = 64
LEAST_GRACE = 10  # seconds


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """As a person gives them. What is left out stays as it is, or has its default."""

    when: str | None = None
    zone: str | None = None
    name: str | None = None
    task: str | None = None
    workflow: str | None = None
    learn: bool = False
    evolve: str | None = None
    inputs: Mapping[str, Any] | None = None
    agent: str | None = None
    mode: str | None = None
    allow: list[str] | None = None
    model: str | None = None
    budget: float | None = None
    no_budget: bool = False
    deliver: str | None = None
    overlap: str | None = None
    missed: str | None = None
    grace: str | None = None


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


def check_learner(system: System, agent: str) -> None:
    if agent == ASSISTANT:
        raise InputError("Only a specialist learns. Name one with --agent.")
    if (tier := system.staff.get(agent).standing.tier) != "autonomous":
        raise InputError(f"Only an Autonomous specialist learns on a schedule, and {agent} is {tier.capitalize()}.")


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


def planned(system: System, had: Plan, wishes: Wishes, now: float) -> Plan:
    plan = _with_work(system, _with_times(system, had, wishes, now), wishes)
    given: dict[str, Any] = {
        name: _choice(name, word, get_args(kind))
        for name, kind in (("mode", Mode), ("overlap", Overlap), ("missed", Missed))
        if (word := getattr(wishes, name)) is not None
    }
    if wishes.allow is not None:
        given["allow"] = [_rule(system, each) for each in wishes.allow if each.strip()]
    if wishes.model is not None:
        given["model"] = wishes.model.strip() or None
        if given["model"]:
            check_name(given["model"])
    if wishes.budget is not None or wishes.no_budget:
        preparing.check_budget(wishes.budget, None)
        given["budget"] = wishes.budget
    if wishes.deliver is not None:
        given["deliver"] = notifying.destination(system, wishes.deliver, Path(plan.workspace))
    if not given.get("deliver", plan.deliver):
        notifying.destination(system, system.config.notifications.to, system.home)
    if wishes.grace is not None:
        given["grace"] = _grace(wishes.grace)
    plan = replace(plan, **given)
    return _completed(system, plan, wishes)


def _completed(system: System, plan: Plan, wishes: Wishes) -> Plan:
    if plan.learn and (plan.allow or plan.model):
        raise InputError("A specialist learns on its own model, and needs no grants. Leave out --model and --allow.")
    if plan.workflow and (plan.agent != ASSISTANT or plan.model):
        raise InputError("A workflow names its own agents. Leave out --agent and --model.")
    check_mode(system, plan.mode if plan.agent == ASSISTANT else None)
    if system.confined:
        system.boundary(system.settings(Path(plan.workspace), ""), "")  # refuses a folder that is not theirs
    if wishes.workflow or wishes.inputs:
        from tenure.app.services.schedules import flows

        plan = flows.adopt(system, plan, wishes.workflow or None)
    usual = system.settings(Path(plan.workspace), "").mode
    if plan.mode is None and (plan.agent == ASSISTANT or system.mode_is_given or usual == "plan"):
        plan = replace(plan, mode=usual)
    return plan


def _with_times(system: System, plan: Plan, wishes: Wishes, now: float) -> Plan:
    if wishes.when is None and wishes.zone is None:
        return plan
    zone = ZoneInfo(plan.zone) if plan.zone and wishes.zone is None else zone_named(wishes.zone, system.environ)
    if wishes.when is None:
        return replace(plan, zone=zone.key)
    timing = phrases.parse(wishes.when, zone, now)
    stored = vars(timing) | {"crons": list(timing.crons)}
    return replace(plan, when=one_line(wishes.when, phrases.LONGEST), timing=stored, zone=zone.key)


def _with_work(system: System, plan: Plan, wishes: Wishes) -> Plan:
    named = (wishes.task is not None) + bool(wishes.workflow) + wishes.learn + bool(wishes.evolve)
    if named > 1 or not (named or plan.task or plan.workflow or plan.learn):
        raise InputError("Give one of a task, --workflow NAME, --learn and --evolve SKILL.")
    if named:
        inputs = plan.inputs if wishes.workflow == plan.workflow else {}
        plan = replace(plan, task="", workflow=wishes.workflow or "", copy="", inputs=inputs)
        plan = replace(plan, learn=wishes.learn or bool(wishes.evolve), evolve=wishes.evolve or "")
    if wishes.task is not None:
        preparing.check_text(wishes.task)
        system.secrets.refresh()
        plan = replace(plan, task=system.redact(valid_unicode(wishes.task)), untrusted=False)
    if wishes.agent is not None:
        plan = replace(plan, agent=_agent(system, wishes.agent, plan.task))
    if plan.learn and (named or wishes.agent):
        check_learner(system, plan.agent)
        if plan.evolve:
            from tenure.app.learning import studbook

            plan = replace(plan, evolve=studbook.subject(system, plan.agent, plan.evolve)[1].version.name)
    if wishes.inputs and not plan.workflow:
        raise InputError("--input is for a workflow.")
    return replace(plan, inputs={**plan.inputs, **(wishes.inputs or {})})


def _agent(system: System, name: str, task: str) -> str:
    from tenure.app.agents.appointing import available

    return ASSISTANT if name.strip().lower() == ASSISTANT else available(system, name, task).position.name


def _choice(name: str, word: str, choices: tuple[str, ...]) -> str:
    if (plain := word.strip().lower().replace("_", "-")) not in choices:
        raise InputError(f"--{name} cannot be {word!r}. Use one of: {', '.join(choices)}.")
    return plain


def _rule(system: System, text: str) -> str:
    try:
        pattern = Pattern.parse(text)
    except ValueError as error:
        raise InputError(f"--allow: {error}.") from None
    if "*" not in pattern.tool and not pattern.tool.startswith(SUPPLIED) and pattern.tool not in system.toolbox.tools:
        hint = did_you_mean(pattern.tool, system.toolbox.tools)
        system.announce(f"Warning: no tool here is named `{pattern.tool}`, so that grant does nothing yet. {hint}")
    return str(pattern)


def _grace(text: str) -> int:
    try:
        if (seconds := phrases.span(text) or 0) >= LEAST_GRACE:
            return seconds
    except ValueError as error:
        raise InputError(f"--grace: {error}.") from None
    raise InputError(f"--grace is a length of time from {LEAST_GRACE}s up, such as 30m or 2h.")


def _name(system: System, given: str, own: str = "") -> str:
    name = "-".join(given.lower().split())
    if not re.fullmatch(rf"\w[\w.-]{{0,{LONGEST_NAME - 1}}}", name):
        raise InputError(f"A schedule's name has up to {LONGEST_NAME} letters, digits, dots and dashes.")
    if any(name in (each.name, each.id) and each.id != own for each in store(system).find()):
        raise InputError(f"There is a schedule named {name} already. Choose another name, or edit that one.")
    return name


def _free_name(system: System, plan: Plan) -> str:
    words = re.findall(r"\w+", (plan.workflow or subject(plan))[:200].lower())
    stem, taken = "-".join(words[:4])[:32].rstrip("-") or "task", {each.name for each in store(system).find()}
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
