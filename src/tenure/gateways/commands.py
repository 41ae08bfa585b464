"""What a paired sender can ask of Tenure itself. Each command returns its reply, and none reaches a model."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable

from tenure.app import approvals, control, conversations, locating
from tenure.app.approvals import Answer
from tenure.app.users import approving
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT
from tenure.gateways import asking, delivering, kinds
from tenure.gateways.contract import Incoming
from tenure.gateways.remarks import say
from tenure.gateways.turns import Turn

LATEST = 10


def command_in(message: Incoming) -> tuple[str, str] | None:
    """Its name and its argument. Any other text is a task, though it begins with a slash."""
    found = re.match(r"[/!]([A-Za-z]+)(?:[ \t]+([^\n]*))?(?:\r?\n|$)", message.text.strip())
    return (found[1].lower(), (found[2] or "").strip(" `\r")) if found and found[1].lower() in _COMMANDS else None


async def obey(turn: Turn, name: str, argument: str) -> None:
    private = name in ("sessions", "resume", "approvals") or (name == "new" and argument)
    reply = say("private_only") if private and turn.message.place.group else await _COMMANDS[name](turn, argument)
    await asyncio.to_thread(turn.box.say, f"reply {turn.id}", reply)


def means(argument: str, run: str) -> bool:
    """A Stop button names its run, so that an old one cannot stop a later task."""
    return argument == run or not re.fullmatch("[0-9a-f]{12}", argument)


async def _help(turn: Turn, _: str) -> str:
    return say("help")


async def _stop(turn: Turn, run: str) -> str:
    last = await asyncio.to_thread(turn.last_run)
    if not last or last.status not in approvals.OPEN or not means(run, last.id):
        return say("nothing_to_stop")
    await control.kill(turn.me, last)
    return "" if last.settings.service == turn.service else say("stopped")  # its own end says so


async def _new(turn: Turn, agent: str) -> str:
    if (agent := agent.lower()) not in ("", ASSISTANT, "auto"):
        agent = (await asyncio.to_thread(turn.me.staff.get, agent)).position.name
    await _check_idle(turn)
    await turn.note(session="", agent=agent, heard=time.time())
    usual = "" if turn.message.place.group else kinds.option(turn.line.record, "agent")
    return say("fresh", agent=agent or usual or ASSISTANT)


async def _status(turn: Turn, _: str) -> str:
    destination = delivering.destination(turn.line.record.name, turn.message.place)
    lines = [say("status", user=turn.chat.owner, destination=destination)]
    if last := await asyncio.to_thread(turn.last_run):
        state = await asyncio.to_thread(locating.state_of, turn.me, last)
        lines.append(say("status_session", agent=last.settings.agent, state=state, session=last.session))
    return "\n\n".join(lines)


async def _sessions(turn: Turn, _: str) -> str:
    found = await asyncio.to_thread(conversations.listed, turn.me, LATEST)
    return "\n".join(f"- `/resume {e.id}` {e.title} ({e.status})" for e in found if e.run) or say("no_sessions")


async def _resume(turn: Turn, id: str) -> str:
    if not (id and (found := await asyncio.to_thread(conversations.find, turn.me, id.lower())).run):
        return say("which_session")
    await _check_idle(turn)
    await turn.note(session=found.id)
    if found.status == "waiting":
        await asyncio.to_thread(_offer_waiting, turn, found.id)
    return say("resumed", title=found.title, workspace=found.workspace)


async def _approvals(turn: Turn, _: str) -> str:
    return "" if await asyncio.to_thread(_offer_waiting, turn) else say("no_approvals")


def _answering(approved: bool, always: bool = False) -> Callable[[Turn, str], Awaitable[str]]:
    async def answer(turn: Turn, argument: str) -> str:
        id, _, reason = argument.partition(" ")
        if not id:
            return say("which_approval")
        given = Answer(approved, reason.strip(), always)
        run = await asking.answer(turn.line, turn.me, turn.box, turn.chat.sender, id.lower(), given)
        info = await asyncio.to_thread(turn.me.journal.find, run)
        if not info or info.settings.service != turn.service:
            return say("elsewhere", verdict=asking.verdict(given), run=run)
        await turn.note(run=run)
        return ""

    return answer


def _offer_waiting(turn: Turn, session: str = "") -> int:
    found = [each for each in approving.waiting_for(turn.me) if session in ("", each.run.session)][-LATEST:]
    for each in found:
        asking.offer(turn.box, turn.id, turn.chat.sender, each.request, each.owner * (each.owner != turn.chat.owner))
    return len(found)


async def _check_idle(turn: Turn) -> None:
    """Or /stop could no longer reach what is at work."""
    last = await asyncio.to_thread(turn.last_run)
    if last and last.status == "running" and last.settings.service == turn.service:
        raise InputError(say("busy"))


_COMMANDS: dict[str, Callable[[Turn, str], Awaitable[str]]] = {
    "help": _help,
    "start": _help,  # Telegram sends it for whoever opens the chat
    "stop": _stop,
    "new": _new,
    "status": _status,
    "sessions": _sessions,
    "resume": _resume,
    "approvals": _approvals,
    "approve": _answering(True),
    "always": _answering(True, always=True),
    "deny": _answering(False),
}
