"""Copies a whole database into another, of either kind. The schema says which tables there are."""

import hashlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Integer, Table, func, select, text

from tenure.core.errors import ConflictError, TenureError
from tenure.store import words
from tenure.store.database import Database
from tenure.store.schema import metadata

# Processes belong to the database that they joined, and the index of words is made anew.
NOT_COPIED = ("processes", "leases", "word_totals")
BATCH_ROWS, BATCH_BYTES = 500, 8_000_000

Row = dict[str, Any]
Tally = tuple[int, int]  # the count of some rows and the sum of their hashes, which no order changes


def copy(source: Database, target: Database, *, replace: bool = False) -> dict[str, int]:
    """One snapshot, in one transaction, which commits only if every table reads back the same. Returns their sizes."""
    tables = [each for each in metadata.sorted_tables if each.name not in NOT_COPIED]
    tallies = {each.name: (0, 0) for each in tables}
    with target.write(durable=True) as connection, closing(_snapshot(source, tables)) as snapshot:
        _make_room(connection, target, replace)
        for table, pairs in groupby(snapshot, lambda pair: pair[0]):
            for batch in _batches(row for _, row in pairs):
                connection.execute(table.insert(), batch)
                tallies[table.name] = _tally(batch, tallies[table.name])
        for table in tables:
            if _tally(_rows(connection, table)) != tallies[table.name]:
                raise TenureError(f"The table {table.name} is not the same in {target.name}, so nothing was copied.")
        _carry_counters(source, connection)
        words.rebuild_all(connection)
    return {name: count for name, (count, _) in tallies.items()}


def _snapshot(source: Database, tables: Iterable[Table]) -> Generator[tuple[Table, Row]]:
    """A generator, so that a failure is laid to the database in which it happened."""
    with source.read() as connection:
        for table in tables:
            yield from ((table, row) for row in _rows(connection, table))


def _rows(connection: Connection, table: Table) -> Iterator[Row]:
    whole = [column.name for column in table.c if isinstance(column.type, Integer)]
    with connection.execute(table.select().execution_options(yield_per=50)) as rows:
        for row in map(dict, rows.mappings()):
            # SQLite keeps a fraction that PostgreSQL would have rounded.
            yield row | {name: round(row[name]) for name in whole if isinstance(row[name], float)}


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row.values() if isinstance(value, str | bytes))
        if len(batch) >= BATCH_ROWS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _tally(rows: Iterable[Row], start: Tally = (0, 0)) -> Tally:
    count, total = start
    for row in rows:
        count, total = count + 1, total + int.from_bytes(hashlib.sha256(repr([*row.values()]).encode()).digest())
    return count, total


def _make_room(connection: Connection, target: Database, replace: bool) -> None:
    if target.shared:
        names = ", ".join(each.name for each in metadata.sorted_tables)
        connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
        connection.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
    for table in reversed(metadata.sorted_tables):
        if replace:
            connection.execute(table.delete())
        elif table.name not in NOT_COPIED and connection.execute(table.select().limit(1)).first():
            raise ConflictError(f"{target.name} is in use already: it has {table.name}. Give an empty database.")


def _carry_counters(source: Database, connection: Connection) -> None:
    """A key is never used twice, also if its row is gone: the vector indexes go by it."""
    for table in metadata.sorted_tables:
        if (column := table.autoincrement_column) is None:
            continue
        names = {"table": table.name, "column": column.name}
        with source.read() as reading:
            last = reading.scalar(text(_LAST_KEY[reading.dialect.name]), names) or 0
        if last := max(last, connection.scalar(select(func.max(column))) or 0):
            for statement in _SET_KEY[connection.dialect.name]:
                connection.execute(text(statement), names | {"last": last})


_LAST_KEY = {
    "sqlite": "SELECT seq FROM sqlite_sequence WHERE name = :table",
    "postgresql": "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))",
}
_SET_KEY = {
    "sqlite": ("DELETE FROM sqlite_sequence WHERE name = :table", "INSERT INTO sqlite_sequence VALUES (:table, :last)"),
    # A sequence is not rolled back, so it must never go down.
    "postgresql": (
        "SELECT setval(name, greatest(:last, pg_sequence_last_value(name))) "
        "FROM pg_get_serial_sequence(:table, :column) AS name",
    ),
}
