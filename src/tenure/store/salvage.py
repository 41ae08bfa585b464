"""SQLite files that cannot be trusted: one that is damaged, and one that came in an archive."""

import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from tenure.core.errors import InputError, TenureError

DERIVED = ("word_totals", "vectors", "withdrawals", "processes", "leases")  # nothing is lost with these
_OWN = "name NOT LIKE 'sqlite!_%' ESCAPE '!' AND name NOT LIKE 'memory!_words!_%' ESCAPE '!'"


def inspect(path: Path) -> None:
    """Before anything is run in it: it must be sound, be Tenure's, and hold no code."""
    try:
        with _opened(path) as file:
            if found := file.execute("SELECT type FROM sqlite_master WHERE type NOT IN ('table', 'index')").fetchone():
                raise InputError(f"its database has a {found[0]}, which Tenure's never has")
            if (verdict := file.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            if not file.execute("SELECT version_num FROM alembic_version").fetchone():
                raise sqlite3.DatabaseError("it has no version")
    except (sqlite3.DatabaseError, UnicodeError) as error:
        raise InputError(f"its database is damaged ({' '.join(str(error).split())[:200]})") from None


def salvage(damaged: Path, fresh: Path) -> list[str]:
    """Copy every row that can be read, and make each index anew. Returns the tables that have lost rows."""
    fresh.touch(0o600)
    with _opened(damaged) as old, _opened(fresh) as new:
        try:
            parts = old.execute(f"SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL AND {_OWN}").fetchall()
            old.execute("SELECT version_num FROM alembic_version NOT INDEXED").fetchone()
        except (sqlite3.DatabaseError, UnicodeError) as error:
            _unless_damage(error)
            raise TenureError(f"{damaged} is past repair ({error}). Use `tenure restore` with a backup.") from None
        try:
            new.execute("BEGIN")
            for _, _, statement in parts:
                new.execute(statement)
            tables = [name for kind, name, _ in parts if kind == "table" and name != "memory_words"]
            torn = {name for name in tables if not _copy(old, new, name)}
            for name, row, _, _ in new.execute("PRAGMA foreign_key_check").fetchall():
                new.execute(f'DELETE FROM "{name}" WHERE rowid = ?', (row,))
                torn.add(name)
            if "vectors" in torn:  # only those after the last would be made again
                new.execute("DELETE FROM vectors")
            for name, last in _counters(old):
                new.execute("DELETE FROM sqlite_sequence WHERE name = ? AND seq < ?", (name, last))
                if not new.execute("SELECT 1 FROM sqlite_sequence WHERE name = ?", (name,)).fetchone():
                    new.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, last))
            new.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise TenureError(f"The repair of {damaged} failed: {error}. Nothing was changed.") from None
    return sorted(torn - {*DERIVED})


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    """False if some rows could not be had."""
    query = f'SELECT rowid, * FROM "{table}" NOT INDEXED WHERE rowid > ? ORDER BY rowid LIMIT ?'

    def read(after: int, most: int = 1) -> list[Any] | None:
        try:
            rows = old.execute(query, (after, most)).fetchall()
        except (sqlite3.DatabaseError, UnicodeError) as error:
            _unless_damage(error)
            return None
        return None if rows and rows[-1][0] <= after else rows

    whole, after = True, -1
    while True:
        if (rows := read(after, 100)) is None and (rows := read(after)) is None:
            whole, rows = False, _past_damage(read, after)
        if not rows:
            return whole
        for row in rows:
            try:
                new.execute(f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(row[1:]))})', row[1:])
            except sqlite3.IntegrityError:
                whole = False
        after = rows[-1][0]


def _past_damage(read: Callable[[int], list[Any] | None], after: int) -> list[Any] | None:
    """The next row that can be read: looked for one by one across a page's worth, and then by halves."""
    bad = after
    for step in (*range(1, 1024), *(2**power for power in range(10, 62))):
        if (good := after + step) < 2**63 and read(good) is not None:
            return read(bad + bisect_left(range(bad, good), True, key=lambda at: read(at) is not None))
        bad = good
    return None


def _counters(old: sqlite3.Connection) -> list[Any]:
    with suppress(sqlite3.DatabaseError):
        return old.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    return []


def _unless_damage(error: Exception) -> None:
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN):
        raise TenureError(f"The database cannot be read: {error}. Close any program that has it open.")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA trusted_schema=OFF")
        connection.execute("PRAGMA cell_size_check=ON")
        yield connection
