"""`message`: between a run, its children and their siblings, and nobody else."""

import asyncio
from contextlib import suppress

from tenure.app import preparing
from tenure.app.agents import children, delegating
from tenure.app.agents.prompts import say
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.errors import ToolError
from tenure.core.runs import TIERS
from tenure.core.tools import ToolResult
from tenure.policy.taint import taint
from tenure.store.mail import Letter

LONGEST_WAIT = 300  # seconds


async def message(system: System, context: Context, to: str, text: str, wait: bool) -> ToolResult:
    preparing.check_text(text)
    me, to = system.live.runs[context.run], to.strip().lower()
    target, mine = _addressee(system, context, to)
    words = say("message", agent=context.settings.agent, run=context.run, text=text)
    untrusted = bool(taint(context)) or _outranks(system, target, context)
    if not await _send(system, Letter(target, system.redact(words), sender=context.run, untrusted=untrusted)):
        if not mine:
            raise ToolError(f"{to} has finished. Tell the lead instead, in a message or in your answer.")
        woken = await delegating.start_child(system, me, context.call, delegating.Order(target, text, "teammate"))
        return ToolResult(say("started", agent=woken.agent, run=woken.run), {"note": f"run {woken.run}"})
    if not wait:
        return ToolResult("Sent.")
    with suppress(TimeoutError):
        async with asyncio.timeout(LONGEST_WAIT):
            while not me.run.state.steered and _can_reply(system, target, context.run):
                await asyncio.sleep(0.05)
    return ToolResult("Sent. A message has come, and follows." if me.run.state.steered else "Sent. No reply has come.")


def _addressee(system: System, context: Context, to: str) -> tuple[str, bool]:
    """The run, and whether it is the caller's child."""
    lead = context.settings.ancestors[-1].run if context.settings.ancestors else None
    if lead and to in ("lead", "parent", lead):
        return lead, False
    own = delegating.delegated(context)
    above = reversed(system.journal.records(run=lead)) if lead else ()
    team = [r.event for r in above if isinstance(r.event, ev.Delegated) and r.event.how == "teammate"]
    known = [each for each in (*own, *team) if each.session != context.session]
    if named := next((each for each in known if to in (each.run, each.agent)), None):
        latest = next(each for each in known if each.session == named.session)
        return latest.run, named in own
    names = ["lead"] * bool(lead) + [f"{each.run} ({each.agent})" for each in known]
    raise ToolError(f"There is no {to!r} to write to. You can reach: {', '.join(names) or 'nobody'}.")


async def _send(system: System, letter: Letter) -> bool:
    """False if that run is over."""
    if launched := system.live.runs.get(letter.run):
        if await launched.run.steer(ev.Steered(letter.text, letter.sender, untrusted=letter.untrusted)):
            return True
        await asyncio.wait([launched.done])
    info = children.find(system, letter.run)
    if not info or info.status not in ("running", "waiting"):
        return False
    await asyncio.to_thread(system.mail.send, letter)
    return True


def _outranks(system: System, run: str, context: Context) -> bool:
    """Then a message is outside content to it, so that it does not lend its grants to the sender."""
    theirs, own = info.settings.tier if (info := children.find(system, run)) else None, context.settings.tier
    return bool(theirs and own and TIERS.index(theirs) > TIERS.index(own))


def _can_reply(system: System, run: str, asker: str) -> bool:
    """Not one that has ended, waits for a person or for the asker's report, or has read it and ended its turn."""
    if not (launched := system.live.runs.get(run)):
        return False
    state = launched.run.state
    blocked = asker in state.children and not state.children[asker].reports_later
    idle = state.awaited == {asker} and state.reply and not (state.reply.message.calls or state.steered)
    return not (blocked or idle or (state.pending and not launched.surface.approver))
