"""What an agent may do with schedules. One that it proposes never has more rights than the run that proposed it."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

from tenure.agents.rights import strictest
from tenure.app.services import working
from tenure.app.services.schedules import keeping, planning
from tenure.app.services.schedules.plugin import say
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.runs import ASSISTANT
from tenure.core.text import one_line
from tenure.core.tools import ToolResult
from tenure.policy.taint import taint
from tenure.store.schedules import Schedule
from tenure.triggers import slots
from tenure.triggers.zones import spelled

LEAST_INTERVAL = 60  # seconds


@dataclass(frozen=True)
class Proposal:
    when: str
    task: str
    name: str | None
    zone: str | None
    mode: str | None
    allow: list[str] | None


def assess(system: System, context: Context, proposal: Proposal) -> Effects:
    new = _draft(system, context, proposal)
    # A task's own lines are indented, so that none can pass for one of the others.
    facts = keeping.facts(system, new, 3).items()
    text = "\n".join(f"{label}: " + "\n    ".join(value.splitlines()) for label, value in facts)
    return Effects(effect=Effect.NONE, summary=f"{new.name}, {new.plan.when}", preview=lambda: text)


def accept(system: System, context: Context, proposal: Proposal) -> ToolResult:
    new = slots.from_now(_draft(system, context, proposal), time.time())
    if new.next is None:
        raise ToolError("Its time passed before it was approved, so it was not made.")
    keeping.add(system, new)
    at, warning = spelled(new.next, ZoneInfo(new.plan.zone)), working.warning(system)
    return ToolResult(say("added", name=new.name, at=at, warning=warning).strip(), {"note": warning or f"next {at}"})


def listing(system: System, context: Context) -> ToolResult:
    found, lines = _visible(system, context), []
    for each in found:
        state = f"next {spelled(each.next, ZoneInfo(each.plan.zone))}" if each.next else each.state
        lines.append(f"{each.name} ({each.plan.when}; {state}): {one_line(keeping.subject(each.plan), 300)}")
    return ToolResult("\n".join(lines) or "There are none.", untrusted=any(each.plan.untrusted for each in found))


def find(system: System, context: Context, name: str) -> Schedule:
    for each in _visible(system, context):
        if name.strip().lower() in (each.name, each.id):
            return each
    raise ToolError("There is no such schedule. list_schedules gives their names.")


def pause(system: System, context: Context, name: str) -> str:
    paused = keeping.pause(system, find(system, context, name).id, time.time())
    return f"Paused. The user can resume it with: tenure cron resume {paused.name}"


def _visible(system: System, context: Context) -> list[Schedule]:
    """A specialist, and whoever works for one, sees only its own."""
    agents = {context.settings.agent, *context.principal.chain} - {ASSISTANT}
    return [each for each in keeping.store(system).find() if agents <= {each.plan.agent}]


def _draft(system: System, context: Context, proposal: Proposal) -> Schedule:
    settings = context.settings
    if settings.ancestors:
        raise ToolError("A delegated run cannot propose a schedule. Suggest it in your answer.")
    wishes = planning.Wishes(
        when=proposal.when,
        task=proposal.task,
        name=proposal.name,
        zone=proposal.zone,
        mode=proposal.mode or settings.mode,
        allow=proposal.allow,
        agent=settings.agent,
        model=settings.model if settings.one_off_model else None,
        budget=settings.budget_usd,
    )
    new = keeping.draft(system, wishes, Path(settings.workspace), _proposed_at(system, context))
    if strictest(new.plan.mode, settings.mode) != new.plan.mode:
        raise ToolError(f"A schedule cannot have a freer mode than yours, which is {settings.mode}.")
    if 0 < slots.timing_of(new.plan).every < LEAST_INTERVAL:
        raise ToolError("A schedule that you propose runs at most once a minute.")
    tools = None if settings.only_tools is None else list(settings.only_tools)
    plan = replace(new.plan, proposed_in=context.run, tier=settings.tier, only_tools=tools)
    return replace(new, plan=replace(plan, untrusted=bool(taint(context))))


def _proposed_at(system: System, context: Context) -> float:
    """An approval covers what was shown, so "in an hour" must mean the same whenever it is answered."""
    replies = (entry.at / 1e6 for entry in system.trail.entries(context.run) if entry.kind == "replied")
    return max(replies, default=time.time())
