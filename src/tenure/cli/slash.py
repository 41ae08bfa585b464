"""The chat's state, and the commands that show and change it. A command's docstring is its help."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import cast, get_args

from tenure.agents.rights import held_to
from tenure.app import launch, locating, preparing
from tenure.app.live import Launched, Surface
from tenure.app.skills import catalog_at
from tenure.app.system import System
from tenure.cli import markdown, undo, view
from tenure.cli.front import Front, see_through
from tenure.cli.memory import browsing
from tenure.cli.running import exit_code
from tenure.cli.skills.library import listing
from tenure.cli.terminal import inert, paint, table
from tenure.core.errors import InputError, TenureError
from tenure.core.events import Attached, CallFinished, Event, Replied, RunEnded, RunStarted, Spent
from tenure.core.model import Usage
from tenure.core.paths import expanded
from tenure.core.runs import NOT_THE_USERS, Mode, RunSettings
from tenure.core.text import one_line


@dataclass
class Chat:
    system: System
    front: Front
    settings: RunSettings
    session: str | None = None
    attached: list[Attached] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    code: int = 0  # of the first turn that went wrong
    over: bool = False

    @property
    def usage(self) -> Usage:
        """A fork's past was paid for by its parent."""
        own = takewhile(lambda event: not (isinstance(event, RunStarted) and event.forked), reversed(self.events))
        return sum((event.usage for event in own if isinstance(event, Replied | Spent)), Usage())

    async def send(self, text: str, *more: Attached) -> None:
        """If the message is refused, its attachments wait for the next."""
        attached = [*self.attached, *more]
        launched = await launch.start(self.system, self.front.surface, text, self.settings, self.session, attached)
        self.attached = []
        await self.follow(launched)

    async def follow(self, launched: Launched) -> None:
        self.session = launched.run.context.session
        launched, result = await see_through(self.system, self.front, launched)
        self.events, self.code = list(launched.run.context.events), self.code or exit_code(result)
        if result.stop_reason == "interrupted" and not self.front.surface.approver:  # nobody is there to go on
            self.over, self.code = True, exit_code(result)
        lines = view.outcome(replace(result, forms=()), "/resume, or just say what you want next")
        if lines := lines + [paint(f"Waiting for a form: /canvas {each.id}", "yellow") for each in result.forms]:
            self.show("\n".join(lines))

    def show(self, text: str) -> None:
        self.front.say(text + "\n")


def enter_session(chat: Chat, session: str) -> None:
    locating.agent_of(chat.system, session)  # refuses one that does not exist
    chat.session, chat.events = session, [record.event for record in chat.system.journal.records(session=session)]
    for last in chat.system.journal.runs(session=session, limit=1):
        chat.show(paint(f"Continuing from {view.moment(last.updated)}: {one_line(last.task)}", "dim"))
    if isinstance(end := chat.events[-1], RunEnded) and end.output:
        chat.show(markdown.render(end.output, 80))
    elif last.status != "done":
        chat.show(paint("That turn is unfinished. /resume carries it on.", "yellow"))


async def _help(chat: Chat, _: str) -> None:
    """List the commands and keys."""
    chat.show(table(["Command", ""], descriptions().items()))
    chat.show(
        "Enter sends; Alt-Enter, or \\ and Enter, starts a new line. Up and Ctrl-R search history. Tab completes paths."
    )
    chat.show("While it works, type to steer it. Ctrl-C stops the turn and keeps the conversation.")


async def _new(chat: Chat, _: str) -> None:
    """Start a new conversation."""
    chat.session, chat.events, chat.attached = None, [], []
    chat.show(paint("New conversation.", "dim"))


async def _sessions(chat: Chat, session: str) -> None:
    """List this folder's conversations, or go to one: /sessions ID"""
    if session:
        if (agent := locating.agent_of(chat.system, session)) != chat.settings.agent:
            raise InputError(f"That conversation is with {agent}. Open it with: tenure --session {session}")
        enter_session(chat, session)
        return
    found = chat.system.journal.runs(
        workspace=chat.settings.workspace, last_of_session=True, without=NOT_THE_USERS, joined=True, limit=15
    )
    own = [each for each in found if each.settings.agent == chat.settings.agent]
    rows = [(each.session, view.moment(each.updated), one_line(each.task, 60)) for each in own]
    chat.show(table(["Session", "When", "Last message"], rows) if rows else "There are none here yet.")


async def _resume(chat: Chat, _: str) -> None:
    """Carry on the turn that was stopped, failed or left waiting, in the present mode and model."""
    last = locating.last_run(chat.system, chat.session) if chat.session else None
    if not last or last.status == "done":
        raise InputError("This conversation has no unfinished turn. /sessions lists the others.")
    change = await preparing.changes(chat.system, model=chat.settings.model, mode=chat.settings.mode)
    await chat.follow(await launch.resume(chat.system, chat.front.surface, last.id, change=change))


async def _undo(chat: Chat, option: str) -> None:
    """Take back the latest turn's changes to files: /undo [--force|--dry-run]"""
    chat.show(await asyncio.to_thread(undo.in_chat, chat.system, chat.settings.workspace, chat.session, option))


async def _model(chat: Chat, name: str) -> None:
    """Show the model, or switch: /model PROVIDER:NAME"""
    if name:
        async with chat.front.suspended():
            name = (await chat.system.models.open(name)).name
        address = chat.system.models.address_to_store(name)
        chat.settings = replace(chat.settings, model=name, base_url=address, one_off_model=True)
    chat.show(f"Model: {inert(chat.settings.model)}")


async def _mode(chat: Chat, mode: str) -> None:
    """Show the mode, or switch: /mode plan|default|accept-edits|auto"""
    if mode and mode.lower() not in get_args(Mode):
        raise InputError("The modes are plan, default, accept-edits and auto.")
    chat.settings = replace(chat.settings, mode=cast(Mode, mode.lower()) or chat.settings.mode)
    if specialist := chat.system.staff.find(chat.settings.agent):
        chat.settings = held_to(specialist.position, chat.settings)
    chat.show(f"Mode: {chat.settings.mode}")


async def _file(chat: Chat, name: str) -> None:
    """Attach text, a PDF or an image to your next message: /file PATH"""
    if not name:
        raise InputError("Name the file: /file PATH")
    async with chat.front.suspended():
        chat.attached += await asyncio.to_thread(preparing.attach, chat.system, [expanded(name.strip("'\""))])
    chat.show(paint(f"Your next message carries {', '.join(each.name for each in chat.attached)}.", "dim"))


async def _memory(chat: Chat, query: str) -> None:
    """Show the profile and the latest memories, or search them: /memory [QUERY]"""
    chat.show(await asyncio.to_thread(browsing.in_chat, chat.system, query))


async def _cost(chat: Chat, _: str) -> None:
    """Show what this conversation has used."""
    chat.show(f"Model calls: {chat.usage.model_calls} · tokens: {view.spend(chat.usage)}")


async def _tasks(chat: Chat, _: str) -> None:
    """Show the task list."""
    lists = [
        event.display["tasks"] for event in chat.events if isinstance(event, CallFinished) and "tasks" in event.display
    ]
    chat.show("\n".join(view.task_list(lists[-1])) if lists else "There is no task list.")


async def _canvas(chat: Chat, id: str) -> None:
    """Show the canvas, or one block in full; a form is then filled in: /canvas [BLOCK]"""
    from tenure.app.canvas import board
    from tenure.canvas.text import render
    from tenure.cli.filling import fill

    session = chat.session or ""
    found = [board.get(chat.system, session, id)] if id else board.blocks(chat.system, session)
    if not (id and found[0].content.type == "form") or found[0].state.submission:
        parts = [f"[{each.id}] {render(each, whole=bool(id))}" for each in found]
        chat.show(inert("\n\n".join(parts)) or "The canvas is empty.")
    elif launched := await fill(chat.system, chat.front, session, id):
        await chat.follow(launched)


async def _tools(chat: Chat, _: str) -> None:
    """List the tools."""
    tools = chat.system.toolbox_for(chat.settings).tools.values()
    chat.show(table(["Tool", ""], [(tool.name, one_line(tool.spec.description, 60)) for tool in tools]))


async def _skills(chat: Chat, words: str) -> None:
    """List the skills, or search them: /skills WORDS"""
    workspace = Path(chat.settings.workspace)
    chat.show(listing(await asyncio.to_thread(catalog_at, chat.system, workspace, chat.settings.agent), words))


async def _mcp(chat: Chat, _: str) -> None:
    """List the MCP servers."""
    from tenure.cli.mcp import described

    chat.show(await asyncio.to_thread(described, chat.system, Path(chat.settings.workspace)))


async def _resource(chat: Chat, words: str) -> None:
    """List an MCP server's resources, or attach one to your next message: /resource SERVER [URI]"""
    if attached := await _from_server(chat, "resources", words):
        chat.attached.append(attached)
        chat.show(paint(f"Your next message carries {', '.join(each.name for each in chat.attached)}.", "dim"))


async def _prompt(chat: Chat, words: str) -> None:
    """List an MCP server's prompts, or send one: /prompt SERVER [NAME] [ARGUMENT=VALUE]..."""
    if prompt := await _from_server(chat, "prompts", words):
        await chat.send(f"Do as the attached prompt says: {prompt.name}", prompt)


async def _from_server(chat: Chat, kind: str, words: str) -> Attached | None:
    """A list is only shown."""
    from tenure.app.mcp import managing
    from tenure.cli.mcp import as_text, asking_for

    try:
        server, *rest = shlex.split(words)
    except ValueError:
        raise InputError(f"Name the server, and close any quote: /{kind[:-1]} SERVER. /mcp lists them.") from None
    settings = chat.system.settings(Path(chat.settings.workspace), chat.settings.model)
    surface, asked = Surface(approver=chat.front.surface.approver), asking_for(kind, "".join(rest[:1]), rest[1:])
    launched = await managing.perform(chat.system, surface, replace(settings, mode=chat.settings.mode), server, *asked)
    result, made = await launched.finish(), launched.run.state.result
    if not (made and result.status == "done"):
        raise TenureError(result.error or "\n".join(view.outcome(result, "")))
    if not rest:
        chat.show(as_text(inert(made.text), made.display))
    return Attached(f"{rest[0]} from {server}", made.text, made.images) if rest else None


async def names_a_skill(chat: Chat, word: str) -> bool:
    """Then the line is a message, which asks for that skill."""
    if word in COMMANDS or "skills" not in chat.system.plugins:
        return False
    catalog = await asyncio.to_thread(catalog_at, chat.system, Path(chat.settings.workspace), chat.settings.agent)
    return word[1:] in catalog.entries


async def _exit(chat: Chat, _: str) -> None:
    """Leave. The conversation is kept."""
    chat.over = True


COMMANDS: dict[str, Callable[[Chat, str], Awaitable[None]]] = {
    command.__name__.replace("_", "/"): command
    for command in (
        _help,
        _new,
        _sessions,
        _resume,
        _undo,
        _model,
        _mode,
        _file,
        _memory,
        _cost,
        _tasks,
        _canvas,
        _tools,
        _skills,
        _mcp,
        _resource,
        _prompt,
        _exit,
    )
} | {"/quit": _exit}


def descriptions() -> dict[str, str]:
    return {name: command.__doc__ or "" for name, command in COMMANDS.items()}
