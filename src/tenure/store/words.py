"""The full-text index of memories. It changes in the same transaction as they do.

A token is a hash of an owner, a space and a term. So a look-up reads only what that owner has in that space, nobody
else's words sway a score, and no query reaches the database as syntax.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from sqlalchemy import Connection, select, text

from tenure.core import terms
from tenure.core.memory import Memory, space_of
from tenure.store.memory_rows import from_row
from tenure.store.schema.memory import memories
from tenure.store.schema.retrieval import vectors, withdrawals, word_totals

SIZE_BITS = 6
SPEAKER, DATE = "@", "#"  # prefixes of the terms that don't come from a memory's text; a date is MM-DD
_BATCH = 5000
_INSERT = {
    "sqlite": "INSERT INTO memory_words (rowid, tokens) VALUES (?, ?)",
    "postgresql": "INSERT INTO memory_words VALUES (%s, string_to_array(%s, ' '))",
}
_JOINED = {"sqlite": "group_concat(entry)", "postgresql": "string_agg(CAST(entry AS text), ',')"}
_statement = lru_cache(256)(text)
_TALLY = text(
    "INSERT INTO word_totals VALUES (:owner, :space, :memories, :characters, :version) "
    "ON CONFLICT (owner, space) DO UPDATE SET memories = word_totals.memories + excluded.memories, "
    "characters = word_totals.characters + excluded.characters"
)


def entry(key: int, characters: int) -> int:
    """A memory's number in the index. Its low bits tell the text's size, so that BM25 needs no look at the row."""
    return key << SIZE_BITS | min(round(3 * math.log2(characters + 1)), 2**SIZE_BITS - 1)


def sizes() -> list[float]:
    """The number of characters that each value of an entry's low bits stands for."""
    return [2 ** (bits / 3) for bits in range(2**SIZE_BITS)]


def enter(connection: Connection, owner: str, added: Sequence[Memory]) -> None:
    """Call once their rows are stored."""
    hashed = cache(partial(token, owner))
    rows = []
    for each in added:
        space = space_of(each.folder)
        rows.append((entry(each.key, len(each.text)), " ".join([hashed(space, term) for term in _terms(each)])))
    if rows:
        connection.exec_driver_sql(_INSERT[connection.dialect.name], rows)
    _tally(connection, owner, added, 1)


def remove(connection: Connection, owner: str, gone: Sequence[Memory]) -> None:
    """Call for those that are about to be superseded or deleted, while their rows are as they were."""
    if not gone:
        return
    _drop(connection, gone)
    _tally(connection, owner, gone, -1)
    for start in range(0, len(gone), _BATCH):
        keys = [each.key for each in gone[start : start + _BATCH]]
        connection.execute(vectors.delete().where(vectors.c.key.in_(keys)))
    connection.execute(withdrawals.insert(), [{"owner": owner, "key": each.key} for each in gone])


def purge(connection: Connection) -> None:
    """Leave no trace in the index's own storage of what was removed."""
    if connection.dialect.name == "sqlite":  # FTS5 only notes a deletion, until its segments are merged
        connection.exec_driver_sql("INSERT INTO memory_words (memory_words) VALUES ('optimize')")


def rebuild(connection: Connection, owner: str) -> None:
    if connection.dialect.name == "sqlite":  # or else a damaged segment would fail the deletions
        connection.exec_driver_sql("INSERT INTO memory_words (memory_words) VALUES ('rebuild')")
    connection.execute(word_totals.delete().filter_by(owner=owner))
    live = memories.select().where(memories.c.owner == owner, memories.c.state != "superseded")
    keys = sorted(connection.scalars(live.with_only_columns(memories.c.key)))
    for start in range(0, len(keys), _BATCH):
        rows = connection.execute(memories.select().where(memories.c.key.in_(keys[start : start + _BATCH])))
        batch = [from_row(row) for row in rows]
        _drop(connection, batch)
        enter(connection, owner, batch)


def rebuild_all(connection: Connection) -> None:
    connection.execute(text("DELETE FROM memory_words"))
    connection.execute(word_totals.delete())
    live = memories.select().where(memories.c.state != "superseded").order_by(memories.c.key).limit(_BATCH)
    for owner in connection.scalars(select(memories.c.owner).distinct()).all():
        after = -1
        while rows := connection.execute(live.where(memories.c.owner == owner, memories.c.key > after)).all():
            enter(connection, owner, [from_row(row) for row in rows])
            after = rows[-1].key


def frequencies(connection: Connection, groups: Sequence[Sequence[str]], most: int | None) -> list[int]:
    """For each group, how many entries hold one of its tokens. Counting stops at `most`."""
    conditions, values = _conditions(connection, [[each] for each in groups])
    limit = "" if most is None else f"LIMIT {most:d}"
    counts = [
        f"(SELECT count(*) FROM (SELECT 1 FROM memory_words WHERE {each} {limit}) AS found)" for each in conditions
    ]
    return list(connection.execute(_statement(f"SELECT {', '.join(counts)}"), values).one()) if groups else []


def entries(
    connection: Connection, groups: Sequence[Sequence[str]], most: int | None, rows: str, given: Mapping[str, Any]
) -> list[int]:
    """Those that hold a token of every group. If there is a `most`, the newest.

    `rows` is a further condition on their memories, or empty, and `given` has its values.
    """
    [condition], values = _conditions(connection, [groups])
    found = f"SELECT rowid AS entry FROM memory_words WHERE {condition}"
    if rows:
        found += f" AND (SELECT {rows} FROM memories WHERE key = memory_words.rowid >> {SIZE_BITS})"
        values |= given
    if most is not None:  # with a bare rowid, PostgreSQL may walk every owner's entries from the newest down
        found += f" ORDER BY rowid{' + 0' * (connection.dialect.name != 'sqlite')} DESC LIMIT {most:d}"
    joined = connection.scalar(_statement(f"SELECT {_JOINED[connection.dialect.name]} FROM ({found}) AS found"), values)
    return list(json.loads(f"[{joined or ''}]"))  # many times faster than a row for each


def token(owner: str, space: str, term: str) -> str:
    return hashlib.blake2b(f"{owner}\0{space}\0{term}".encode(errors="replace"), digest_size=7).hexdigest()


def _conditions(connection: Connection, queries: Sequence[Sequence[Sequence[str]]]) -> tuple[list[str], dict[str, Any]]:
    """A condition for each query, and the values of all. A query asks for a token of every one of its groups."""
    conditions = []
    values: dict[str, Any] = {}
    for number, groups in enumerate(queries):
        if connection.dialect.name == "sqlite":
            values[f"q{number}"] = " AND ".join(f"({' OR '.join(each)})" for each in groups)
            conditions.append(f"memory_words MATCH :q{number}")
        else:
            own = {f"q{number}_{at}": list(each) for at, each in enumerate(groups)}
            conditions.append(" AND ".join(f"tokens && CAST(:{name} AS text[])" for name in own))
            values |= own
    return conditions, values


def _terms(memory: Memory) -> list[str]:
    found = terms.terms(memory.text) + terms.ideographs(memory.text)
    if memory.speaker:
        found += [SPEAKER + term for term in terms.terms(memory.speaker)]
    if memory.time:
        found.append(DATE + memory.time[5:10])
    return found


def _drop(connection: Connection, gone: Sequence[Memory]) -> None:
    numbers = [{"entry": entry(each.key, len(each.text))} for each in gone]
    connection.execute(text("DELETE FROM memory_words WHERE rowid = :entry"), numbers)


def _tally(connection: Connection, owner: str, changed: Sequence[Memory], sign: int) -> None:
    counts: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    for each in changed:
        space = space_of(each.folder)
        counts[space] += sign
        characters[space] += sign * len(each.text)
    for space, count in counts.items():
        row = {"memories": count, "characters": characters[space], "version": terms.VERSION}
        connection.execute(_TALLY, {"owner": owner, "space": space, **row})
