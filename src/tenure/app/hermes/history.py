"""Hermes's conversations, as past turns that can be searched."""

import datetime
import json
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tenure.app.hermes.source import Source, listed, mapping
from tenure.core.errors import InputError
from tenure.core.memory import Memory
from tenure.core.text import one_line
from tenure.memory import episodes, paths

Row = dict[str, Any]

BATCH = 2000  # turns in one transaction
_SUMMARY, _PARTS = "[CONTEXT COMPACTION", "\0json:"
_BRINGS_IN = re.compile(r"web_|browser|mcp_|x_search|delegate")  # tools whose results anybody may have written


def carry(source: Source) -> None:
    if not (path := source.folder / "state.db").exists():
        return
    with source.reading(path.name), _opened(path) as database:
        sessions = [dict(row) for row in database.execute("SELECT * FROM sessions ORDER BY started_at")]
        parents = {each.get("parent_session_id"): set[int]() for each in sessions}
        new, grown, waiting = 0, 0, list[Memory]()
        for session in sessions:
            rows = database.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", [session["id"]])
            said = _originals([dict(row) for row in rows], parents.get(session.get("parent_session_id")) or set())
            if session["id"] in parents:
                parents[session["id"]] = set(map(_digest, said))
            if turns := list(_turns(source, session, said)):
                new, grown = new + len(turns), grown + 1
                waiting += [] if source.report.dry_run else turns
            if len(waiting) >= BATCH:
                _store(source, waiting)
        _store(source, waiting)
        if sessions:
            name = f"{grown or len(sessions):,} conversation{'s' * ((grown or len(sessions)) != 1)}"
            source.tell("history", name, f"{new:,} turns, without the tools' output", present=not new)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Even a reader would make or change the two files of a write-ahead log, unless told otherwise."""
    with ExitStack() as held:
        try:
            how = "immutable=1"
            if Path(f"{path}-wal").exists():
                how = "readonly_shm=1"
                if not Path(f"{path}-shm").exists():  # so nobody has it open, and a copy is whole
                    folder, how = held.enter_context(tempfile.TemporaryDirectory()), ""
                    shutil.copyfile(f"{path}-wal", Path(folder, f"{path.name}-wal"))
                    path = shutil.copyfile(path, Path(folder, path.name))
            database = held.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&{how}", uri=True)))
            database.row_factory, database.text_factory = sqlite3.Row, lambda data: data.decode(errors="replace")
            database.execute("BEGIN")  # one snapshot, while Hermes goes on writing
            yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"{path} cannot be read: {error}.") from None


def _originals(rows: Sequence[Row], inherited: set[int]) -> list[Row]:
    """Compaction writes the messages that it keeps a second time, on either side of its summary."""
    rows = [each for each in rows if each.get("role") in ("user", "assistant")]
    rows = [each for each in rows if each.get("active", 1) or each.get("compacted")]  # the others were undone
    first = dict.fromkeys(inherited, -1)
    for place, row in enumerate(rows):
        first.setdefault(_digest(row), place)
    copies = {place for place, row in enumerate(rows) if _text(row).startswith(_SUMMARY)}
    for summary in sorted(copies):
        for step in (-1, 1):
            place = summary + step
            while 0 <= place < len(rows) and first[_digest(rows[place])] < min(place, summary):
                copies.add(place)
                place += step
    return [row for place, row in enumerate(rows) if place not in copies]


def _digest(row: Row) -> int:
    return hash((row["role"], row.get("content"), *_calls(row)))


def _turns(source: Source, session: Row, rows: Sequence[Row]) -> Iterator[Memory]:
    """Those after the last that an earlier import took."""
    thread = "hermes-" + re.sub(r"[^\w.@-]", "_", str(session["id"]))[:100]
    folder = f"{paths.SESSIONS}/{source.agent}/{thread}"
    with source.system.memory.memories.reading() as shelf:
        had = max((int(each.name.rpartition("-")[2].partition(".")[0]) for each in shelf.inside(folder)), default=0)
    had = max(had, source.ledger.had(folder))
    source.ledger.note(folder, upto=rows[-1]["id"] if rows else 0)
    tainted = session.get("chat_type") not in (None, "", "dm", "private")  # others spoke there too
    for row in rows:
        calls, by_user = _calls(row), row["role"] == "user"
        said = [(episodes.USER if by_user else source.agent, _text(row)), (episodes.CALLS, "\n".join(calls))]
        if row["id"] > had:
            at = _moment(row.get("timestamp"))
            turn = Memory(folder=folder, name="", text="", thread=thread, created=at, used=at, tainted=tainted)
            turn = replace(turn, time=datetime.datetime.fromtimestamp(at).isoformat(timespec="seconds"))
            parts = [(who, part) for who, text in said if text for part in episodes.parts(source.redact(text))]
            for number, (speaker, part) in enumerate(parts):
                yield replace(turn, name=f"{thread}-{row['id']}.{number}", text=part, speaker=speaker)
        tainted |= any(map(_BRINGS_IN.match, calls))


def _store(source: Source, turns: list[Memory]) -> None:
    if turns:
        with source.system.memory.memories.changing() as change:
            change.add(turns)
        source.system.memory.added = True
        turns.clear()


def _text(row: Row) -> str:
    text = str(row.get("content") or "")
    if text.startswith(_PARTS):
        parts = listed(_json(text.removeprefix(_PARTS)))
        text = "\n".join(each if isinstance(each, str) else str(mapping(each).get("text") or "") for each in parts)
    return paths.storable(text)


def _calls(row: Row) -> list[str]:
    called = (mapping(mapping(each).get("function")) for each in listed(_json(row.get("tool_calls"))))
    return [paths.storable(f"{each.get('name')}: {one_line(str(each.get('arguments')), 200)}") for each in called]


def _json(text: object) -> object:
    try:
        return json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None


def _moment(stamp: object) -> float:
    return float(stamp) if isinstance(stamp, int | float) and 0 < stamp < 1e11 else 0.0
