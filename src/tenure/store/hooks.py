"""One owner's record of what hooks have done."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import Connection, Row, func, or_, select

from tenure.core.text import storable
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema.hooks import firings, marks, pauses

UNDER_WAY = ("queued", "running")
OPEN = (*UNDER_WAY, "waiting")


@dataclass(frozen=True, kw_only=True)
class Firing:
    id: str
    source: str
    hook: str
    event: str
    action: str
    workspace: str
    data: Mapping[str, Any] = field(default_factory=dict)  # the event; dropped once the action has ended
    chain: tuple[str, ...] = ()  # the hooks that led to it, and then its own
    state: str = "queued"
    detail: str = ""
    run: str = ""  # or the workflow's run, or the notification
    untrusted: bool = False
    plan: bool = False
    writes: bool = False  # it may be what changes files while it lasts
    created: float = field(default_factory=time.time)
    started: float | None = None
    ended: float | None = None


_COLUMNS = [firings.c[each.name] for each in fields(Firing)]


@dataclass(frozen=True)
class Turn:
    """One hook's rows, in a transaction that no other process has at the same time."""

    connection: Connection
    key: Mapping[str, str]
    after: list[Callable[[], None]] = field(default_factory=list)  # called once it is committed

    def has(self, id: str) -> bool:
        return bool(self.connection.scalar(select(firings.c.id).filter_by(owner=self.key["owner"], id=id)))

    def add(self, firing: Firing) -> None:
        row = {**vars(firing), "data": json.dumps(firing.data, default=str), "chain": json.dumps(firing.chain)}
        self.connection.execute(firings.insert(), {**row, **self.key, "detail": storable(firing.detail)})

    def pause(self) -> tuple[str, float]:
        """Why it is paused, if it is, and when that last changed."""
        row = self.connection.execute(select(pauses.c.reason, pauses.c.since).filter_by(**self.key)).first()
        return (row.reason, row.since) if row else ("", 0)

    def set_pause(self, reason: str) -> None:
        self.connection.execute(pauses.delete().filter_by(**self.key))
        self.connection.execute(pauses.insert(), {**self.key, "reason": reason, "since": time.time()})

    def count(self, since: float = 0, states: Collection[str] | None = None) -> int:
        """By default, of all that were not skipped."""
        state = firings.c.state != "skipped" if states is None else firings.c.state.in_(states)
        chosen = select(func.count()).select_from(firings).filter_by(**self.key)
        return self.connection.scalar(chosen.where(firings.c.created > since, state)) or 0

    def outcomes(self, since: float, limit: int) -> list[str]:
        """The latest first."""
        chosen = select(firings.c.state).filter_by(**self.key).order_by(firings.c.created.desc()).limit(limit)
        return list(self.connection.scalars(chosen.where(firings.c.created > since, firings.c.state != "skipped")))

    def claim(self, stamps: Mapping[str, str]) -> list[str]:
        """Those paths whose stamps no process has claimed yet."""
        known = select(marks.c.path, marks.c.stamp).filter_by(**self.key).where(marks.c.path.in_(stamps))
        seen = {row.path: row.stamp for row in self.connection.execute(known)}
        if new := [path for path, stamp in stamps.items() if seen.get(path) != stamp]:
            self.connection.execute(marks.delete().filter_by(**self.key).where(marks.c.path.in_(new)))
            rows = [{**self.key, "path": path, "stamp": stamps[path], "seen": time.time()} for path in new]
            self.connection.execute(marks.insert(), rows)
        return new

    def writers(self, since: float) -> list[Firing]:
        """The actions, of any hook, that may have changed files since then."""
        lasted = or_(firings.c.ended >= since, firings.c.state.in_(UNDER_WAY))
        chosen = select(*_COLUMNS).filter_by(owner=self.key["owner"], writes=True)
        return list(map(_firing, self.connection.execute(chosen.where(lasted, firings.c.started.is_not(None)))))


@dataclass(frozen=True)
class HookLog:
    database: Database
    owner: str

    @contextmanager
    def turn(self, source: str, hook: str) -> Iterator[Turn]:
        with self.database.write(lock=locks.number(ascii((self.owner, source, hook)))) as connection:
            yield (turn := Turn(connection, {"owner": self.owner, "source": source, "hook": hook}))
        for each in turn.after:
            each()

    def get(self, id: str) -> Firing | None:
        return next(iter(self.find(id=id)), None)

    def find(self, limit: int | None = None, states: Collection[str] = (), **equal: str) -> list[Firing]:
        """The latest first."""
        chosen = select(*_COLUMNS).filter_by(owner=self.owner, **equal).order_by(firings.c.created.desc())
        chosen = chosen.where(firings.c.state.in_(states)) if states else chosen
        with self.database.read() as connection:
            return list(map(_firing, connection.execute(chosen.limit(limit))))

    def move(self, id: str, state: str, *, among: Collection[str] = OPEN, **changes: Any) -> bool:
        """False if it is in another state by now."""
        changes |= {} if state in OPEN else {"data": "{}", "ended": changes.get("ended") or time.time()}
        changes |= {"detail": storable(changes["detail"])} if "detail" in changes else {}
        update = firings.update().filter_by(owner=self.owner, id=id).where(firings.c.state.in_(among))
        with self.database.write() as connection:
            return bool(connection.execute(update.values(state=state, **changes)).rowcount)

    def paused(self) -> dict[tuple[str, str], str]:
        """The reasons, by source and name."""
        with self.database.read() as connection:
            rows = connection.execute(select(pauses).filter_by(owner=self.owner).where(pauses.c.reason != ""))
            return {(row.source, row.hook): row.reason for row in rows}

    def prune(self, before: float) -> None:
        with self.database.write() as connection:
            connection.execute(firings.delete().filter_by(owner=self.owner).where(firings.c.ended < before))
            connection.execute(marks.delete().filter_by(owner=self.owner).where(marks.c.seen < before))


def _firing(row: Row[Any]) -> Firing:
    return Firing(**{**row._asdict(), "data": json.loads(row.data), "chain": tuple(json.loads(row.chain))})
