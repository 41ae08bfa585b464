"""One gateway's messages: those that came and wait to be handled, and those that wait to be sent."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Table, func, select

from tenure.core.text import map_text, storable
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema.gateways import gateways, inbox, outbox

UNSENT = ("pending", "sending")
LONG_TEXT = "message.md"  # the file that a text too long for messages goes in


@dataclass(frozen=True)
class Arrival:
    id: str
    body: str  # JSON
    run: str  # that it was passed to, while that was at work


@dataclass(frozen=True, kw_only=True)
class Piece:
    """As much as the platform takes in one message."""

    id: str
    owner: str  # empty if it is for a stranger
    batch: str  # shared by the pieces of one text
    chat: str
    thread: str
    purpose: str  # say, notice, or what it asks of whom
    body: str  # JSON
    state: Literal["pending", "sending", "sent", "failed"] = "pending"
    attempts: int = 0
    doubts: int = 0  # attempts whose outcome is unknown
    due: float = 0  # of the next attempt; once it is sent, when that was
    remote: str = ""  # the platform's id
    error: str = ""
    number: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Post:
    database: Database
    gateway: str

    def arrive(self, bodies: Mapping[str, str], cursor: str | None) -> None:
        """By id; one that came before is left out. The cursor moves in the same transaction."""
        with self.database.write(durable=True, lock=locks.number(f"in {self.gateway}")) as connection:
            for number, (id, body) in enumerate(bodies.items(), self._next(connection, inbox, ["waiting"])):
                row = {"id": id, "gateway": self.gateway, "state": "waiting", "body": body, "run": "", "number": number}
                connection.execute(self.database.insert(inbox).on_conflict_do_nothing(), row)
            if cursor is not None:
                connection.execute(gateways.update().filter_by(name=self.gateway).values(cursor=storable(cursor)))

    def waiting(self) -> list[str]:
        """Oldest first."""
        chosen = select(inbox.c.id).filter_by(gateway=self.gateway, state="waiting").order_by("number")
        with self.database.read() as connection:
            return list(connection.scalars(chosen))

    def arrival(self, id: str) -> Arrival | None:
        chosen = select(inbox.c.id, inbox.c.body, inbox.c.run).filter_by(id=id, state="waiting")
        with self.database.read() as connection:
            return Arrival(*row) if (row := connection.execute(chosen).first()) else None

    def pass_to(self, id: str, run: str) -> None:
        with self.database.write(durable=True) as connection:
            connection.execute(inbox.update().filter_by(id=id).values(run=run))

    def settle(self, id: str) -> None:
        """Only its id is still of use."""
        with self.database.write() as connection:
            connection.execute(inbox.update().filter_by(id=id).values(state="done", body=""))

    def add(self, pieces: Sequence[tuple[Piece, bytes | None]]) -> None:
        """One batch, with each piece's file. Does nothing if that batch is known."""
        with self.database.write(durable=True, lock=locks.number(f"out {self.gateway}")) as connection:
            if connection.execute(select(outbox.c.id).filter_by(batch=pieces[0][0].batch)).first():
                return
            for number, (piece, data) in enumerate(pieces, self._next(connection, outbox, UNSENT)):
                row = vars(map_text(piece, storable)) | {"gateway": self.gateway, "data": data, "number": number}
                connection.execute(outbox.insert(), row)

    def heads(self) -> list[Piece]:
        """The next piece for each chat."""
        unsent = (outbox.c.gateway == self.gateway, outbox.c.state.in_(UNSENT))
        firsts = select(func.min(outbox.c.number)).where(*unsent).group_by(outbox.c.chat).correlate(None)
        return self._pieces(*unsent, outbox.c.number.in_(firsts))

    def pieces(self, **only: str) -> list[Piece]:
        """Oldest first."""
        return self._pieces(*(outbox.c[name] == storable(value) for name, value in only.items()))

    def data(self, piece: Piece) -> bytes:
        with self.database.read() as connection:
            return connection.scalar(select(outbox.c.data).filter_by(id=piece.id)) or b""

    def move(self, was: Piece, **changes: Any) -> Piece | None:
        """None if it has been moved on, or removed, since it was read."""
        same = outbox.update().filter_by(id=was.id, state=was.state, attempts=was.attempts)
        values = map_text(changes, storable) | ({"data": None} if changes.get("state") == "sent" else {})
        with self.database.write(durable=True) as connection:
            return replace(was, **changes) if connection.execute(same.values(values)).rowcount else None

    def counts(self) -> dict[str, int]:
        """Of the pieces in each state, and of the arrivals that are `waiting`."""
        out = select(outbox.c.state, func.count()).filter_by(gateway=self.gateway).group_by(outbox.c.state)
        with self.database.read() as connection:
            counted = {row[0]: row[1] for row in connection.execute(out)}
        return counted | {"waiting": len(self.waiting())}

    def prune(self, before: float) -> None:
        with self.database.write() as connection:
            for table, over in ((inbox, ["done"]), (outbox, ["sent", "failed"])):
                old = table.delete().where(table.c.state.in_(over), table.c.number < int(before * 1e6))
                connection.execute(old.filter_by(gateway=self.gateway))

    def _next(self, connection: Connection, table: Table, states: Sequence[str]) -> int:
        """So that order holds when a clock is set back."""
        last = select(func.max(table.c.number)).filter_by(gateway=self.gateway).where(table.c.state.in_(states))
        return max(time.time_ns() // 1000, int(connection.scalar(last) or 0) + 1)

    def _pieces(self, *where: ColumnElement[bool]) -> list[Piece]:
        chosen = select(*(outbox.c[each.name] for each in fields(Piece))).filter_by(gateway=self.gateway)
        with self.database.read() as connection:
            return [Piece(**row) for row in connection.execute(chosen.where(*where).order_by("number")).mappings()]
