"""`delegate`: chooses the child, works out its rights, and starts it exactly once."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from tenure.agents import rights
from tenure.app import launch, preparing
from tenure.app.agents import appointing, children
from tenure.app.agents.plugins import How
from tenure.app.agents.prompts import say
from tenure.app.live import TURN, Launched
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ParkedError, ToolError
from tenure.core.runs import ASSISTANT, CHILD_SESSIONS, Parent, RunSettings
from tenure.core.text import one_line
from tenure.core.tools import ToolResult
from tenure.tools.web.links import passed_on


@dataclass(frozen=True)
class Order:
    agent: str
    task: str
    how: How = "wait"
    worktree: bool = False
    host: str | None = None


def assess(system: System, context: Context, agent: str, task: str, host: str | None) -> Effects:
    # It names the workspace so that it waits for the changes that come before it in the reply.
    own = Effects(
        effect=Effect.NONE,
        concurrent=True,
        idempotent=True,
        paths=(context.workspace,),
        summary=one_line(f"{agent}: {task}"),
    )
    if not host:
        return own
    from tenure.app.hosts import places

    there = places(system).host(host)
    reason = f"the workspace is copied to {there.name} ({there}), and commands run there"
    return replace(own, effect=Effect.EXTERNAL, hosts=(there.address,), paths=(), network=True, reason=reason)


async def delegate(system: System, context: Context, order: Order) -> ToolResult:
    """A call that is made again, after a crash or an approval, takes up the child that it had."""
    parent = system.live.runs[context.run]
    child = await start_child(system, parent, context.call, order)
    if child.reports_later:
        more = say("started_teammate", run=child.run) * (child.how == "teammate")
        return ToolResult(say("started", agent=child.agent, run=child.run) + more, {"note": f"run {child.run}"})
    try:
        report = await children.outcome(system, parent, child)
    except asyncio.CancelledError:  # it has stopped by now, and the model should know how far it got
        report = await children.report(system, child)
    if report is None:
        raise ParkedError
    return report


async def start_child(system: System, parent: Launched, call: str, order: Order) -> ev.Delegated:
    run, context = parent.run, parent.run.context
    async with parent.starting:
        child = next((each for each in run.state.children.values() if each.call_id == call), None)
        if child and children.find(system, child.run):
            return child
        _check_limits(system, parent, order, new=child is None)
        earlier = next((each for each in delegated(context) if each.run == order.agent.strip()), None)
        name = child.agent if child else earlier.agent if earlier else _chosen(system, context, order)
        _check_pair(system, context, name, order, earlier)
        settings = await _settings(system, context, name, order)
        await children.room(system, parent)
        session = earlier.session if earlier else CHILD_SESSIONS + secrets.token_hex(6)
        child = child or ev.Delegated(call, secrets.token_hex(6), session, name, order.how)
        starting = asyncio.create_task(_start(system, parent, child, settings, order, earlier))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:  # or else it would start with nobody to stop it
            await asyncio.gather(starting, return_exceptions=True)
            raise
    return child


def delegated(context: Context) -> list[ev.Delegated]:
    """In this conversation, newest first. Those in the past of a fork are its parent's."""
    own = takewhile(lambda each: not (isinstance(each, ev.RunStarted) and each.forked), reversed(context.events))
    return [each for each in own if isinstance(each, ev.Delegated)]


def _check_limits(system: System, parent: Launched, order: Order, *, new: bool) -> None:
    limits, settings = system.config.delegation, parent.run.context.settings
    preparing.check_text(order.task)
    if len(settings.ancestors) >= limits.depth:
        raise ToolError(f"Work can be delegated {limits.depth} deep at most (delegation.depth). Do this yourself.")
    if new and len(parent.run.state.children) >= limits.children:
        raise ToolError(f"A run may delegate {limits.children} times at most (delegation.children). Do this yourself.")


def _chosen(system: System, context: Context, order: Order) -> str:
    name = order.agent.strip().lower()
    if name in ("self", context.settings.agent):
        return context.settings.agent
    return name if name == ASSISTANT else appointing.available(system, name, order.task).position.name


def _check_pair(system: System, context: Context, name: str, order: Order, earlier: ev.Delegated | None) -> None:
    me = context.settings.agent
    if me != ASSISTANT and name == ASSISTANT:
        raise ToolError("A specialist cannot delegate to the assistant. To return your task, use hand_back.")
    if order.how == "fork" and me not in (ASSISTANT, name):
        raise ToolError(f"A fork would show {name} your private memory and skills. Put what it needs in the task.")
    if earlier and order.how == "fork":
        raise ToolError(f"Run {earlier.run} has a conversation of its own, so it cannot be a fork of yours.")
    last = system.journal.runs(session=earlier.session, limit=1) if earlier else []
    if last and last[0].status in ("running", "waiting"):
        raise ToolError(f"{name} is still at work, as run {last[0].id}. Wait for its report, or use the message tool.")


async def _settings(system: System, context: Context, name: str, order: Order) -> RunSettings:
    above = context.settings
    if name == above.agent:
        own = replace(above, budget_usd=None, budget_tokens=None)
    else:
        specialist = appointing.available(system, name)
        if specialist.position.model or above.agent != ASSISTANT:
            base = await preparing.prepare_base(system, Path(above.workspace), specialist.position.model)
        else:  # the model in use, which the process that resumes this run may not have as its default
            base = system.settings(Path(above.workspace), above.model)
            base = replace(base, base_url=above.base_url, one_off_model=above.one_off_model)
        own = appointing.appoint(system, specialist, replace(base, mode="default"), mode_is_named=False)
    host = order.host.lower() if order.host else own.host
    return rights.under(context, replace(own, host=host, links=passed_on(context, order.task)))


async def _start(
    system: System,
    parent: Launched,
    child: ev.Delegated,
    settings: RunSettings,
    order: Order,
    earlier: ev.Delegated | None,
) -> None:
    run, surface = parent.run, children.surface_for(parent, child)
    own = list(takewhile(lambda each: not isinstance(each, ev.RunStarted), reversed(run.context.events)))
    place = Parent(run.context.run, sum(isinstance(each, ev.Continued) for each in own), child.call_id)
    past = list(run.context.events)
    task = say("teammate", task=order.task) if order.how == "teammate" and not earlier else order.task
    if earlier and (before := children.find(system, earlier.run)):
        settings = replace(settings, desk=before.settings.desk, host=before.settings.host)

    async def claim() -> None:
        """Only once nothing can refuse the task: a child on record is one that must be heard from."""
        if child.run not in run.state.children:
            await run.record(child)

    birth = launch.Birth(child.run, child.session, place, order.worktree, claim)
    if order.how == "fork":
        birth = replace(birth, parent=replace(place, through=len(own) + 1))
        started = ev.RunStarted(task, settings, birth.parent)
        await launch.branch(system, surface, past, started, say("fork", task=task), birth)
    else:
        queued = order.how == "background" and TURN.get() is not None  # then any worker may take it
        await launch.start(
            system, surface, task, settings, earlier.session if earlier else None, birth=birth, queued=queued
        )
