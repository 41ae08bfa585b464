"""One owner's canvases: a few blocks for each conversation."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, select

from tenure.core.text import storable
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema import runs
from tenure.store.schema.canvas import blocks


class Head(NamedTuple):
    """Enough to tell whether a block has changed."""

    id: str
    revision: int
    waiter: str  # empty unless that run is open


class Stored(NamedTuple):
    id: str
    revision: int
    waiter: str
    title: str
    state: str
    content: str


@dataclass(frozen=True)
class OpenForm:
    """A form for which a run waits."""

    session: str
    id: str
    title: str
    run: str
    since: float  # Unix time


@dataclass(frozen=True)
class Sheet:
    """One conversation's blocks, within a transaction."""

    connection: Connection
    owner: str
    session: str

    def heads(self) -> list[Head]:
        """Oldest first."""
        rows = self.connection.execute(_heads_of_one(), {"owner": self.owner, "session": self.session})
        return [Head(*row) for row in rows]

    def get(self, id: str) -> Stored | None:
        query = _heads(self.owner, blocks.c.title, blocks.c.state, blocks.c.content)
        query = query.where(blocks.c.session == self.session, blocks.c.id == storable(id))
        return Stored(*row) if (row := self.connection.execute(query).first()) else None

    def add(self, block: Stored) -> None:
        place = {"owner": self.owner, "session": self.session, "created": time.time_ns() // 1000}
        self.connection.execute(blocks.insert(), block._asdict() | place)

    def change(self, id: str, **columns: object) -> None:
        self.connection.execute(blocks.update().filter_by(owner=self.owner, session=self.session, id=id), columns)

    def remove(self, id: str) -> None:
        self.connection.execute(blocks.delete().filter_by(owner=self.owner, session=self.session, id=id))


@dataclass(frozen=True)
class Canvases:
    database: Database
    owner: str

    @contextmanager
    def reading(self, session: str) -> Iterator[Sheet]:
        with self.database.read() as connection:
            yield Sheet(connection, self.owner, storable(session))

    @contextmanager
    def changing(self, session: str) -> Iterator[Sheet]:
        with self.database.write(lock=locks.number(f"canvas {storable(session)}")) as connection:
            yield Sheet(connection, self.owner, storable(session))

    def heads(self, sessions: Collection[str]) -> dict[str, list[Head]]:
        found: dict[str, list[Head]] = {session: [] for session in sessions}
        with self.database.read() as connection:
            for row in connection.execute(_heads(self.owner, blocks.c.session).where(blocks.c.session.in_(found))):
                found[row.session].append(Head(row[0], row[1], row[2]))
        return found

    def sessions(self) -> list[str]:
        with self.database.read() as connection:
            return list(connection.scalars(select(blocks.c.session).filter_by(owner=self.owner).distinct()))

    def awaited(self, session: str | None = None) -> list[OpenForm]:
        """Oldest first."""
        query = select(blocks.c.session, blocks.c.id, blocks.c.title, runs.c.id, runs.c.updated)
        query = query.join_from(blocks, runs, runs.c.id == blocks.c.waiter).order_by(runs.c.updated, blocks.c.created)
        query = query.where(blocks.c.owner == self.owner, runs.c.status == "waiting")
        with self.database.read() as connection:
            rows = connection.execute(query if session is None else query.where(blocks.c.session == session))
            return [OpenForm(row[0], row[1], row[2], row[3], row[4] / 1e6) for row in rows]

    def clear(self, session: str) -> None:
        with self.changing(session) as sheet:
            sheet.connection.execute(blocks.delete().filter_by(owner=self.owner, session=sheet.session))


@cache  # every step of a run asks, and building the query takes longer than running it
def _heads_of_one() -> Select[*tuple[Any, ...]]:
    return _heads(bindparam("owner")).where(blocks.c.session == bindparam("session"))


def _heads(owner: object, *more: Any) -> Select[*tuple[Any, ...]]:
    is_open = (runs.c.id == blocks.c.waiter) & ((runs.c.status == "running") | (runs.c.status == "waiting"))
    query = select(blocks.c.id, blocks.c.revision, func.coalesce(runs.c.id, ""), *more)
    query = query.select_from(blocks.outerjoin(runs, is_open)).where(blocks.c.owner == owner)
    return query.order_by(blocks.c.created, blocks.c.id)
