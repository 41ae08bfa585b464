"""Checks what a person asks of a schedule, and turns it into a plan. All of this blocks, and stores nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args
from zoneinfo import ZoneInfo

from tenure.app import preparing
from tenure.app.services import notifying
from tenure.app.system import System
from tenure.app.users.confinement import check_mode
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT, Mode
from tenure.core.text import one_line, valid_unicode
from tenure.core.tools import SUPPLIED
from tenure.policy.rules import Pattern
from tenure.providers.catalog import check_name
from tenure.store.schedules import Missed, Overlap, Plan
from tenure.triggers import phrases
from tenure.triggers.zones import zone_named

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


def check_learner(system: System, agent: str) -> None:
    if agent == ASSISTANT:
        raise InputError("Only a specialist learns. Name one with --agent.")
    if (tier := system.staff.get(agent).standing.tier) != "autonomous":
        raise InputError(f"Only an Autonomous specialist learns on a schedule, and {agent} is {tier.capitalize()}.")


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
