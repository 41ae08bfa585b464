"""One owner's notifications, and how far the delivery of each has come."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from sqlalchemy import Connection, Select, func, select

from tenure.core.text import map_text, storable
from tenure.store.database import Database
from tenure.store.schema.schedules import notifications


@dataclass(frozen=True)
class Notification:
    id: str  # the same at every attempt
    title: str
    text: str
    destination: str
    session: str  # the conversation in which its reader can answer
    created: float  # Unix time
    state: Literal["pending", "delivered", "failed"] = "pending"
    attempts: int = 0
    due: float | None = None  # of the next attempt
    error: str = ""  # of the latest
    unread: bool = False


@dataclass(frozen=True)
class Outbox:
    database: Database
    owner: str

    def add(self, new: Notification) -> None:
        with self.database.write(durable=True) as connection:
            self.post(connection, new)

    def post(self, connection: Connection, new: Notification) -> None:
        """Does nothing if there is one with that id."""
        adding = self.database.insert(notifications).on_conflict_do_nothing()
        connection.execute(adding, vars(map_text(new, storable)) | {"owner": self.owner})

    def find(self, ids: Collection[str]) -> list[Notification]:
        return self._read(self._all.where(notifications.c.id.in_([storable(each) for each in ids])))

    def latest(self, limit: int) -> list[Notification]:
        """Oldest first."""
        return self._read(self._all.order_by(notifications.c.created.desc()).limit(limit))[::-1]

    def unread(self, limit: int) -> list[Notification]:
        return self._read(self._all.filter_by(unread=True).order_by("created").limit(limit))

    def due(self, now: float, limit: int) -> list[Notification]:
        return self._read(self._all.where(notifications.c.due <= now).order_by("due").limit(limit))

    def count_unread(self) -> int:
        with self.database.read() as connection:
            counted = select(func.count()).select_from(notifications).filter_by(owner=self.owner, unread=True)
            return connection.execute(counted).scalar_one()

    def mark_read(self, ids: Collection[str] | None = None) -> int:
        """Without `ids`, all."""
        change = notifications.update().filter_by(owner=self.owner, unread=True).values(unread=False)
        with self.database.write() as connection:
            return connection.execute(change if ids is None else change.where(notifications.c.id.in_(ids))).rowcount

    def clear(self) -> int:
        """Delete those that are read, and on their way nowhere."""
        with self.database.write() as connection:
            return connection.execute(
                notifications.delete().filter_by(owner=self.owner, unread=False, due=None)
            ).rowcount

    def move(self, was: Notification, alert: Notification | None = None, **changes: Any) -> Notification | None:
        """None if another process has moved it on since it was read."""
        same = notifications.update().filter_by(owner=self.owner, id=was.id, state=was.state, attempts=was.attempts)
        with self.database.write(durable=True) as connection:
            if not connection.execute(same.values(map_text(changes, storable))).rowcount:
                return None
            if alert:
                self.post(connection, alert)
        return replace(was, **changes)

    @property
    def _all(self) -> Select[Any]:
        return select(*(notifications.c[each.name] for each in fields(Notification))).filter_by(owner=self.owner)

    def _read(self, chosen: Select[Any]) -> list[Notification]:
        with self.database.read() as connection:
            return [Notification(**row) for row in connection.execute(chosen).mappings()]
