"""One owner's journal, page by page, for those who copy it elsewhere."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, and_, case, desc, func, select, text, union

from tenure.core.errors import TenureError
from tenure.core.plugins import Entry
from tenure.store.codec import decode
from tenure.store.database import Database
from tenure.store.schema import cursors, events, owners, runs

PAGE = 100
_ADVANCE = text(
    "INSERT INTO cursors (owner, reader, run, seq) VALUES (:owner, :reader, :run, :seq) "
    "ON CONFLICT (owner, reader, run) DO UPDATE SET seq = excluded.seq WHERE cursors.seq < excluded.seq"
)


def all_owners(database: Database) -> list[str]:
    """Whoever has a journal, even if they are no longer a user."""
    with database.read() as connection:
        return sorted(connection.scalars(union(*(select(table.c.owner) for table in (owners, runs)))))


@dataclass(frozen=True)
class StoredTrail:
    """No transaction outlasts a page, so a slow reader holds nothing up."""

    database: Database
    owner: str

    def runs(self, since: float = 0) -> Iterator[str]:
        """The runs with an event at or after `since`, oldest first."""
        query = select(runs.c.id, runs.c.number).where(runs.c.owner == self.owner, runs.c.updated >= round(since * 1e6))
        after = 0
        while rows := self._page(query.where(runs.c.number > after).order_by(runs.c.number)):
            yield from (row.id for row in rows)
            after = rows[-1].number

    def latest(self, until: int, limit: int) -> list[tuple[int, str]]:
        """The runs that had begun by then, each with the time of its last event up to then, the latest first."""
        last = select(func.max(events.c.at)).where(events.c.run == runs.c.id, events.c.at <= until).scalar_subquery()
        at = case((runs.c.updated <= until, runs.c.updated), else_=last)
        query = select(at.label("last"), runs.c.id).where(runs.c.owner == self.owner, at.is_not(None))
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(desc("last"), runs.c.id.desc()).limit(limit))
            return [(row.last, row.id) for row in rows]

    def entries(self, run: str, after: int = 0) -> Iterator[Entry]:
        query = select(events, runs.c.session).join(runs).where(runs.c.owner == self.owner, runs.c.id == run)
        while rows := self._page(query.where(events.c.seq > after).order_by(events.c.seq)):
            yield from map(self._entry, rows)
            if len(rows) < PAGE:
                return
            after = rows[-1].seq

    def behind(self, reader: str, among: Collection[str] | None = None) -> dict[str, int]:
        cursor = and_(cursors.c.owner == runs.c.owner, cursors.c.reader == reader, cursors.c.run == runs.c.id)
        reached = func.coalesce(cursors.c.seq, 0)
        query = select(runs.c.id, reached).outerjoin(cursors, cursor).order_by(runs.c.number)
        query = query.where(runs.c.owner == self.owner, runs.c.length > reached)
        with self.database.read() as connection:
            rows = connection.execute(query if among is None else query.where(runs.c.id.in_(among)))
            return {run: seq for run, seq in rows}  # noqa: C416

    def advance(self, reader: str, reached: Mapping[str, int], within: Connection | None = None) -> None:
        rows = [{"owner": self.owner, "reader": reader, "run": run, "seq": seq} for run, seq in reached.items()]
        with nullcontext(within) if within else self.database.write() as connection:
            if rows:
                connection.execute(_ADVANCE, rows)

    def _page(self, query: Any) -> list[Any]:
        with self.database.read() as connection:
            return list(connection.execute(query.limit(PAGE)))

    def _entry(self, row: Any) -> Entry:
        try:
            event = decode(row.kind, row.version, row.payload)
        except TenureError:
            event = None
        return Entry(self.owner, row.session, row.run, row.seq, row.at, row.kind, row.link, event)
