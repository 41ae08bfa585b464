"""One owner's sessions as conversations: each one's latest run, with what the person chose for it."""

import time
from collections.abc import Collection, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, and_, exists, func, or_, select

from tenure.core.errors import TenureError
from tenure.core.events import Event, Replied, RunStarted, Steered
from tenure.core.runs import NO_CONVERSATIONS, NOT_THE_USERS, SCHEDULE_SESSIONS
from tenure.core.text import storable
from tenure.store.codec import decode
from tenure.store.database import Database
from tenure.store.schema import events, runs
from tenure.store.schema.server import conversations

PAGE = 200


@dataclass(frozen=True)
class Row:
    id: str
    title: str
    agent: str
    mode: str
    updated: float  # Unix time
    first: str | None = None  # its first run
    last: str | None = None


@dataclass(frozen=True)
class Conversations:
    database: Database
    owner: str

    def begin(self, id: str, title: str, agent: str, mode: str) -> None:
        self._put(id, {"title": storable(title), "agent": agent, "mode": mode, "begun": time.time_ns() // 1000})

    def change(self, id: str, **values: str | None) -> None:
        self._put(id, {name: value and storable(value) for name, value in values.items()})

    def delete(self, id: str) -> None:
        """It comes back if another run is added to it, as from the terminal."""
        last = select(func.coalesce(func.max(runs.c.number), 0)).filter_by(owner=self.owner, session=id)
        self._put(id, {"title": "", "begun": None, "deleted": last.scalar_subquery()})

    def find(self, id: str) -> Row | None:
        """Also one that is not listed, such as a schedule's or a child's."""
        if (id := storable(id)).startswith(NO_CONVERSATIONS):
            return None
        return next(
            iter(self._with_runs([runs.c.session == id], 1) or self._empty([conversations.c.id == id], 1)), None
        )

    def listed(self, limit: int, before: float | None = None, among: Collection[str] | None = None) -> list[Row]:
        """The latest first."""
        joined = runs.c.session.startswith(SCHEDULE_SESSIONS) & (runs.c.session != SCHEDULE_SESSIONS + runs.c.id)
        begun: list[ColumnElement[bool]] = [and_(*(~runs.c.session.startswith(e) for e in NOT_THE_USERS)) | joined]
        empty: list[ColumnElement[bool]] = []
        if before is not None:
            begun.append(runs.c.updated < round(before * 1e6))
            empty.append(conversations.c.begun < round(before * 1e6))
        if among is not None:
            begun.append(runs.c.session.in_(among))
            empty.append(conversations.c.id.in_(among))
        rows = [*self._with_runs(begun, limit), *self._empty(empty, limit)]
        return sorted(rows, key=lambda row: -row.updated)[:limit]

    def titles(self) -> dict[str, str]:
        query = select(conversations.c.id, conversations.c.title).filter_by(owner=self.owner)
        with self.database.read() as connection:
            return {row.id: row.title for row in connection.execute(query.where(conversations.c.title != ""))}

    def said(self, words: Sequence[str]) -> Generator[tuple[str, Event]]:
        """Messages that may hold all the words, with their sessions; the newest run's first."""
        plain = [each.lower() for each in words if each.isascii() and each.isprintable() and not {'"', "\\"} & {*each}]
        query = select(runs.c.session, events.c.kind, events.c.version, events.c.payload).join_from(runs, events)
        query = query.where(
            runs.c.owner == self.owner,
            events.c.kind.in_([RunStarted.kind, Steered.kind, Replied.kind]),
            *(events.c.payload.icontains(each, autoescape=True) for each in plain),
        )
        query = query.order_by(runs.c.number.desc()).execution_options(yield_per=PAGE)
        with self.database.read() as connection, connection.execute(query) as rows:
            for row in rows:
                with suppress(TenureError):
                    yield row.session, decode(row.kind, row.version, row.payload)

    def _with_runs(self, where: list[ColumnElement[bool]], limit: int) -> list[Row]:
        other, chosen = runs.alias(), conversations.c
        same = (other.c.owner == runs.c.owner, other.c.session == runs.c.session)
        first = select(other.c.id).where(*same).order_by(other.c.number).limit(1).scalar_subquery()
        query = select(runs.c.session, chosen.title, chosen.agent, chosen.mode, runs.c.updated, first, runs.c.id)
        query = query.outerjoin_from(
            runs, conversations, (chosen.owner == runs.c.owner) & (chosen.id == runs.c.session)
        )
        query = query.where(
            runs.c.owner == self.owner,
            ~exists().where(*same, other.c.number > runs.c.number),
            or_(chosen.deleted.is_(None), chosen.deleted < runs.c.number),
            *where,
        )
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.updated.desc()).limit(limit)).all()
        return [Row(row[0], row[1] or "", row[2] or "", row[3] or "", row[4] / 1e6, row[5], row[6]) for row in rows]

    def _empty(self, where: list[ColumnElement[bool]], limit: int) -> list[Row]:
        has_runs = exists().where(runs.c.owner == self.owner, runs.c.session == conversations.c.id)
        query = conversations.select().filter_by(owner=self.owner).where(conversations.c.begun > 0, ~has_runs, *where)
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(conversations.c.begun.desc()).limit(limit)).all()
        return [Row(row.id, row.title, row.agent, row.mode, row.begun / 1e6) for row in rows]

    def _put(self, id: str, values: dict[str, Any]) -> None:
        row = {"owner": self.owner, "id": id, "title": "", "agent": "", "mode": ""} | values
        putting = self.database.insert(conversations).values(row)
        with self.database.write() as connection:
            connection.execute(putting.on_conflict_do_update(index_elements=["owner", "id"], set_=values))
