"""A user's conversations, wherever they began. Every function blocks."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tenure.app import locating
from tenure.app.canvas.plugin import canvases
from tenure.app.system import System
from tenure.app.users.confinement import check_mode
from tenure.core import events as ev
from tenure.core.errors import InputError, NotFoundError
from tenure.core.runs import ASSISTANT, Mode
from tenure.core.text import one_line
from tenure.memory import episodes, extraction, paths
from tenure.store.conversations import Conversations, Row
from tenure.store.journal import Record

AROUND = 60  # characters shown before a match


@dataclass(frozen=True)
class Conversation:
    id: str  # of its session
    title: str
    agent: str
    mode: str
    status: str  # new, or the state of its latest run
    run: str | None
    updated: float
    workspace: str
    excerpt: str = ""  # what a search found in it


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    run: str
    at: float
    text: str
    files: list[str] = field(default_factory=list)  # that a user attached
    sender: str = ""  # the run that wrote a user message, if it was no person
    tool: str = ""
    arguments: str = ""  # as the model wrote them
    outcome: str = ""
    display: dict[str, Any] = field(default_factory=dict)


def rows_of(system: System) -> Conversations:
    return Conversations(system.database, system.principal.user)


def begin(system: System, title: str = "", agent: str | None = None, mode: Mode | None = None) -> Conversation:
    check_mode(system, mode)
    id = secrets.token_hex(6)
    rows_of(system).begin(id, _title(system, title), _agent(system, agent) if agent else "", mode or "")
    return find(system, id)


def find(system: System, id: str) -> Conversation:
    return described(system, row_of(system, id))


def row_of(system: System, id: str) -> Row:
    if row := rows_of(system).find(id):
        return row
    raise NotFoundError(f"There is no conversation {id[:80]!r}.")


def listed(system: System, limit: int, before: float | None = None) -> list[Conversation]:
    return [described(system, row) for row in rows_of(system).listed(limit, before)]


def search(system: System, query: str, limit: int, before: float | None = None) -> list[Conversation]:
    """Those whose title, or one of whose messages, holds every word."""
    rows, words = rows_of(system), query.lower().split()
    hits = {id: "" for id, title in rows.titles().items() if _excerpt(title, words)}
    found = {row.id: row for row in rows.listed(limit, before, hits)}
    wanted = len(found) + limit
    with closing(rows.said(words)) as said:
        for session, event in said:
            if session not in hits and (excerpt := _excerpt(_words_of(event), words)):
                hits[session] = excerpt
                found |= {row.id: row for row in rows.listed(1, before, [session])}
                if len(found) >= wanted:
                    break
    latest = sorted(found.values(), key=lambda row: -row.updated)[:limit]
    return [replace(described(system, row), excerpt=hits[row.id]) for row in latest]


def change(system: System, id: str, title: str | None, agent: str | None, mode: Mode | None) -> Conversation:
    """The agent and the mode hold from the next message on."""
    check_mode(system, mode)
    row, values = row_of(system, id), dict[str, str]({"mode": mode} if mode else {})
    if title is not None:
        values["title"] = _title(system, title)
    if agent:
        values["agent"] = _agent(system, agent)
        if row.last and (had := system.journal.run(row.last).settings.agent) not in (ASSISTANT, values["agent"]):
            raise InputError(f"This conversation may hold {had}'s private memory and skills. Start a new one.")
    if values:
        rows_of(system).change(id, **values)
    return find(system, id)


def delete(system: System, id: str) -> None:
    """It leaves the list, the search and the agents' recall. Its runs stay in the journal, which is the audit trail."""
    row_of(system, id)
    if reached := {record.run: record.seq for record in system.journal.records(session=id) if record.session == id}:
        keeper = system.memory
        with keeper.memories.changing() as changing:
            folders = [each for each in changing.folders(paths.SESSIONS) if each.rpartition("/")[2] == id]
            changing.delete(turns := [each for folder in folders for each in changing.inside(folder)])
            for reader in (episodes.READER, extraction.READER):
                keeper.trail.advance(reader, reached, changing.connection)
        if turns:
            keeper.retriever.forget([each.key for each in turns])
    canvases(system).clear(id)
    rows_of(system).delete(id)


def messages(records: Sequence[Record]) -> Iterator[Message]:
    files, arguments = defaultdict[str, list[str]](list), dict[str, str]()
    for record in records:
        if isinstance(record.event, ev.Attached):
            files[record.run].append(record.event.name)
    for record in records:
        run, at = record.run, record.at
        match event := record.event:
            case ev.RunStarted(forked=False):
                yield Message("user", run, at, event.task, files[run])
            case ev.Steered():
                yield Message("user", run, at, event.text, sender=event.sender)
            case ev.Replied(message=said):
                arguments = {call.id: call.arguments for call in said.calls}
                if said.text.strip():
                    yield Message("assistant", run, at, said.text)
            case ev.CallFinished():
                given = arguments.get(event.call_id, "")
                yield Message("tool", run, at, event.text, [], "", event.tool, given, event.outcome, event.display)


def described(system: System, row: Row) -> Conversation:
    if not (row.first and row.last):
        mode = row.mode or system.mode_at(system.workspace)
        title, workspace = row.title or "New conversation", str(system.workspace)
        return Conversation(row.id, title, row.agent or ASSISTANT, mode, "new", None, row.updated, workspace)
    last = system.journal.run(row.last)
    title = row.title or one_line((last if row.first == row.last else system.journal.run(row.first)).task)
    agent, mode = agent_of(row, last.settings.agent), row.mode or last.settings.mode
    state = locating.state_of(system, last)
    return Conversation(row.id, title, agent, mode, state, last.id, row.updated, last.settings.workspace)


def agent_of(row: Row, latest: str) -> str:
    """Once a specialist has spoken, it stays."""
    return latest if latest != ASSISTANT else row.agent or ASSISTANT


def _agent(system: System, name: str) -> str:
    plain = name.strip().lower()
    return plain if plain in (ASSISTANT, "auto") else system.staff.get(name).position.name


def _title(system: System, title: str) -> str:
    return system.redact(" ".join(title.split()))


def _words_of(event: ev.Event) -> str:
    if isinstance(event, ev.Replied):
        return event.message.text
    return event.task if isinstance(event, ev.RunStarted) else event.text if isinstance(event, ev.Steered) else ""


def _excerpt(text: str, words: Sequence[str]) -> str:
    folded = text.lower()
    if not all(word in folded for word in words):
        return ""
    start = max(folded.index(words[0]) - AROUND, 0)
    return "…" * bool(start) + one_line(text[start:], 3 * AROUND)
