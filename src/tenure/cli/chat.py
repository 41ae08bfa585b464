"""A conversation: messages become runs, and lines that start with a slash are commands."""

import re
from pathlib import Path

from tenure.app import mcp, preparing, trusting
from tenure.app.chores import Chores
from tenure.app.hazards import hazard
from tenure.app.system import System
from tenure.app.users.confinement import may_choose_auto, why_barred
from tenure.app.yamlfile import did_you_mean
from tenure.cli import slash, view
from tenure.cli.command import BAD_INPUT, FAILED
from tenure.cli.front import Front, open_front
from tenure.cli.slash import Chat
from tenure.cli.terminal import inert, paint
from tenure.core.errors import InputError, TenureError
from tenure.store.outbox import Outbox


async def converse(
    system: System, workspace: Path, session: str | None, agent: str | None, budget: float | None, as_json: bool
) -> int:
    preparing.check_set_up(system)
    await preparing.prepare(system, workspace, agent=agent)  # a download shows its progress before the screen opens
    async with open_front(system, as_json, slash.descriptions()) as front:
        front.say(f"{paint('Tenure', 'bold')} in {inert(str(workspace))}. {paint('/help lists commands.', 'dim')}\n")
        if new := Outbox(system.database, system.principal.user).count_unread():
            front.say(paint(f"{new} new notification{'s' * (new > 1)}: `tenure notifications` shows them.\n", "yellow"))
        may_choose = front.surface.approver and not (system.mode_is_given or why_barred(system))
        unasked = may_choose and not system.workspaces.standing(workspace)
        if unasked and not await _offer_trust(system, front, workspace):
            return 0
        chat = Chat(system, front, await preparing.prepare(system, workspace, agent=agent, budget=budget))
        if session:
            slash.enter_session(chat, session)
        chores = Chores(system, lambda text: chat.show(paint(text, "dim")))
        async with chores.running():
            await _go_on(chat, chores, as_json)
        if chat.session:
            front.say(paint(f"To come back: tenure --session {chat.session}", "dim"))
        return 0 if front.surface.approver else chat.code


async def _go_on(chat: Chat, chores: Chores, as_json: bool) -> None:
    while not chat.over:
        spent = f" · {view.spend(chat.usage)}" if chat.usage.model_calls else ""
        chat.front.status = f"{chat.settings.model} · {chat.settings.mode}{spent}"
        if (text := await chores.during(chat.front.read(), chat.settings, [chat.session or ""])) is None:
            break
        try:
            await _take(chat, text.strip())
        except TenureError as error:
            if as_json:
                raise
            chat.code = chat.code or (BAD_INPUT if isinstance(error, InputError) else FAILED)
            chat.show(paint(chat.system.redact(str(error)), "red"))


async def _take(chat: Chat, text: str) -> None:
    command = re.fullmatch(r"(/[a-z]+)(?:\s+(.*))?", text, re.DOTALL)
    if command and not await slash.names_a_skill(chat, command[1]):
        if command[1] not in slash.COMMANDS:
            raise InputError(f"There is no {command[1]}. {did_you_mean(command[1], slash.COMMANDS)}")
        await slash.COMMANDS[command[1]](chat, command[2] or "")
    elif text:
        await chat.send(text)


async def _offer_trust(system: System, front: Front, workspace: Path) -> bool:
    """False if the user left instead of answering."""
    trusted = await _confirm(front, "Do you trust the files in this folder? Text in them can steer the model.")
    own = trusting.offer(system, workspace) if trusted else None
    runs = own and await _confirm(front, f"{inert(own.listing())}\nLet this folder's own hooks and config run?")
    if own and runs is None:
        return False
    offer = "Work here in auto mode? Edits and sandboxed commands then need no questions, and /undo takes them back."
    fits = trusted and may_choose_auto(system)
    auto = fits and not (system.sandbox.gap or hazard(workspace)) and await _confirm(front, offer)
    if trusted is None or auto is None:
        return False
    if trusted:
        trusting.trust(system, workspace, "auto" if auto else None, own if runs else None)
    else:
        trusting.distrust(system, workspace)
    return not trusted or await _offer_servers(system, front, workspace)


async def _offer_servers(system: System, front: Front, workspace: Path) -> bool:
    if not ((workspace / mcp.FILE).exists() and (own := system.mcp.book.own(workspace)) and own.servers):
        return True
    from tenure.app.mcp import managing

    if answer := await _confirm(front, f"{inert(own.listing())}\nLet these run?"):
        managing.trust(system, own)
    return answer is not None


async def _confirm(front: Front, question: str) -> bool | None:
    while True:
        front.say(f"{question} {paint('(y/n)', 'dim')}")
        answer = await front.read()
        if answer is None or answer.strip().lower() in ("y", "yes", "n", "no"):
            return None if answer is None else answer.strip().lower().startswith("y")
        front.say("Answer y or n first.")
