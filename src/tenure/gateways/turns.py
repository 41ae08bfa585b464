"""Makes a run of a message, or passes it to the run that is at work. Either may be tried again, and happens once."""

import asyncio
import io
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from tenure.app import conversations, launch, locating, preparing, uploads
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.app.users.confinement import check_may_act
from tenure.core.errors import InputError, NotFoundError
from tenure.core.events import Attached, Event, Recalled, Steered
from tenure.core.runs import ASSISTANT, CHAT_SERVICE, GROUP_SESSIONS, Mode, RunSettings
from tenure.gateways import kinds
from tenure.gateways.contract import Attachment, GatewayError, Incoming
from tenure.gateways.line import Line
from tenure.gateways.posting import NOTICE, Mailbox, outgoing
from tenure.gateways.remarks import say
from tenure.store.gateways import Chat, Chats
from tenure.store.journal import RunInfo
from tenure.store.mail import Letter

MOST_FILES, LARGEST_FILE = 10, 20_000_000
LONGEST_QUOTE, LONGEST_HISTORY = 100_000, 30_000  # characters
FETCH_WAITS, FETCH_SECONDS = (0.5, 3, 0), 120

Outcome = Literal["done", "passed", "waits"]  # one that is passed waits for the run to take it; others may go first


@dataclass(frozen=True)
class Turn:
    """A message from a paired sender."""

    line: Line
    me: System
    chat: Chat
    id: str  # in the inbox
    message: Incoming

    @cached_property
    def box(self) -> Mailbox:
        return Mailbox(self.me, self.line.record, self.chat.owner, self.message.place)

    @property
    def service(self) -> str:
        return CHAT_SERVICE + self.chat.id

    def last_run(self) -> RunInfo | None:
        """Of its conversation. One that went on in private never goes back to a group. Blocks."""
        row = conversations.rows_of(self.me).find(self.chat.session) if self.chat.session else None
        last = self.me.journal.run(row.last) if row and row.last else None
        return None if last and self.message.place.group and last.settings.service != self.service else last

    async def note(self, **values: object) -> None:
        await asyncio.to_thread(Chats(self.line.system.database).change, self.chat.id, None, **values)


async def take(turn: Turn, passed_to: str) -> Outcome:
    me, run = turn.me, turn.id[:12]
    check_may_act(me)
    if not (turn.message.text.strip() or turn.message.quote or turn.message.attachments):
        await asyncio.to_thread(turn.box.say, f"reply {turn.id}", say("unreadable"))
        return "done"
    if begun := await asyncio.to_thread(me.journal.find, run):
        await turn.note(session=begun.session, run=run)
        return "done"
    if passed_to and (outcome := await asyncio.to_thread(_fate, turn, passed_to)):
        return outcome
    last = await asyncio.to_thread(turn.last_run)
    if not last or await asyncio.to_thread(locating.state_of, me, last) not in ("running", "queued"):
        await _start(turn, run, last)
        return "done"
    if last.settings.service != turn.service or turn.message.quote:  # its answer, or the quote's taint, would be lost
        return "waits"
    await _steer(turn, last)
    return "passed"


def withdraw(me: System, id: str) -> None:
    """Take back a message that a run was passed and has not read. Blocks."""
    me.mail.remove(Letter("", id=id))


def _fate(turn: Turn, run: str) -> Outcome | None:
    """None if that run stopped without it."""
    if not (running := turn.me.journal.run(run).status == "running"):
        withdraw(turn.me, turn.id)
    elif any(each.id == turn.id for each in turn.me.mail.waiting([run])):
        return "passed"
    if any(isinstance(e.event, Steered) and e.event.mail == turn.id for e in turn.me.journal.records(run=run)):
        return "done"
    return "waits" if running else None


async def _steer(turn: Turn, live: RunInfo) -> None:
    preparing.check_text(text := _words(turn))
    async with _files(turn, Path(live.settings.place)) as files:
        text = say("steered_files", text=text, names=", ".join(each.name for each in files)) if files else text
        letter = Letter(live.id, turn.me.redact(text), untrusted=bool(files), id=turn.id)
        await asyncio.to_thread(turn.line.post.pass_to, turn.id, live.id)
        await asyncio.to_thread(turn.me.mail.send, letter)


async def _start(turn: Turn, run: str, last: RunInfo | None) -> None:
    text, now = _words(turn), time.time()
    preparing.check_text(text)
    settings = await _settings(turn, last, text)
    opening: list[Event] = [*await asyncio.to_thread(_delivered, turn, last is None)]
    opening += [Attached("quoted", turn.message.quote[:LONGEST_QUOTE])] * bool(turn.message.quote)
    async with _files(turn, Path(settings.workspace)) as files:
        launched = await launch.start(
            turn.me,
            Surface(),
            text,
            settings,
            last.session if last else None,
            [*opening, *files],
            new_session=GROUP_SESSIONS * turn.message.place.group + turn.id[12:],
            new_run=run,
            queued=True,
        )
    await turn.note(session=(await launched.done).session, run=run, heard=now)


def _words(turn: Turn) -> str:
    return turn.message.text.strip() or say("no_words")


async def _settings(turn: Turn, last: RunInfo | None, text: str) -> RunSettings:
    me, record = turn.me, turn.line.record
    agent, mode = turn.chat.agent or kinds.option(record, "agent") or ASSISTANT, kinds.option(record, "mode")
    if turn.message.place.group:
        # All that it says is public, so it starts with nothing private: see also `app.publicly`.
        (workspace := me.home / "work" / "groups" / turn.chat.id).mkdir(0o700, parents=True, exist_ok=True)
        tools = tuple(kinds.option(record, "group_tools").split())
        settings = await preparing.prepare(me, workspace)
        return replace(settings, mode=cast(Mode, mode or "default"), only_tools=tools, service=turn.service)
    workspace = me.workspace if me.confined else Path(kinds.option(record, "workspace") or me.workspace)
    if last:
        row = await asyncio.to_thread(conversations.row_of, me, last.session)
        agent, mode = conversations.agent_of(row, last.settings.agent), mode or row.mode
        workspace = Path(last.settings.workspace)
    settings = await preparing.prepare(me, workspace, agent=agent, task=text, mode=cast(Mode, mode) or None)
    return replace(settings, service=turn.service)


def _delivered(turn: Turn, new: bool) -> list[Recalled]:
    """What was delivered here since the last turn, and the message that a new thread hangs from."""
    place, post = turn.message.place, turn.line.post
    here = {"chat": place.chat, "state": "sent"} | ({} if place.group else {"owner": turn.chat.owner})
    notices = post.pieces(**here, purpose=NOTICE)
    found = {each.id: each for each in notices if each.due > turn.chat.heard and each.thread in ("", place.thread)}
    for root in post.pieces(**here, remote=place.thread) if new and place.thread else ():
        found |= {each.id: each for each in post.pieces(batch=root.batch) if each.owner}
    text = "\n\n".join(outgoing(each).text for each in sorted(found.values(), key=lambda each: each.number)).strip()
    return [Recalled(say("delivered", text=text[-LONGEST_HISTORY:]), untrusted=True, plugin="gateways")] * bool(text)


@asynccontextmanager
async def _files(turn: Turn, workspace: Path) -> AsyncIterator[list[Attached]]:
    """They stay in the workspace unless the message is refused, or has to be tried again."""
    if len(given := turn.message.attachments) > MOST_FILES:
        raise InputError(f"A message can have {MOST_FILES} files at most.")
    kept: list[str] = []
    try:
        for each in given:
            data = io.BytesIO(await _fetched(turn.line, each))
            kept.append((await asyncio.to_thread(uploads.keep, turn.me, each.name, data)).id)
        async with uploads.delivering(turn.me, [uploads.path_of(turn.me, id) for id in kept], workspace) as attached:
            yield attached
    finally:
        for id in kept:
            with suppress(NotFoundError):  # it was delivered
                uploads.remove(turn.me, id)


async def _fetched(line: Line, attachment: Attachment) -> bytes:
    why = f"it is larger than {LARGEST_FILE // 10**6} MB"
    for wait in FETCH_WAITS if attachment.size <= LARGEST_FILE else ():
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                return await line.gateway.download(attachment, LARGEST_FILE)
        except Exception as error:
            why = kinds.explained(line.system, error)
            if isinstance(error, GatewayError) and error.fault == "refused":
                break
        await asyncio.sleep(wait)
    raise InputError(f"{attachment.name[:80]!r} could not be fetched: {why}. Nothing was run.")
