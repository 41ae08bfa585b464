"""The only way to add to a run's journal."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, bindparam, func, select, text

from tenure.core.errors import DatabaseAwayError, RunLostError, TenureError
from tenure.core.events import CallStarted, Event, RunEnded, RunResumed, RunStarted
from tenure.core.runs import TRANSITIONS, Status
from tenure.store import locks, schema
from tenure.store.chain import Chain, digest
from tenure.store.codec import encode
from tenure.store.database import Database

_COUNT_RUN = text(
    "INSERT INTO owners (owner, runs, seal) VALUES (:owner, 1, '') "
    "ON CONFLICT (owner) DO UPDATE SET runs = owners.runs + 1"
)
_ADD_EVENTS = schema.events.insert()
_ADVANCE = schema.runs.update().where(
    schema.runs.c.id == bindparam("run"),
    schema.runs.c.epoch == bindparam("held"),
    schema.runs.c.length == bindparam("had"),
)


OUTAGE_SECONDS = 60  # for which a worker keeps what it could not store, such as the result of a call

Errand = Callable[[Connection], object]


@dataclass(frozen=True)
class Head:
    """Where a run's journal ends."""

    epoch: int = 1
    length: int = 0
    link: str = ""
    status: Status = "running"


@dataclass
class Writer:
    """A hold on one run, good until another process claims it. A new run's row is stored with its first event."""

    database: Database
    chain: Chain
    owner: str
    run: str
    session: str
    head: Head
    known: int = 0  # the events that its session had before a new run
    dropped: Callable[[], bool] = lambda: False  # its worker has let the run go
    errands: Callable[[Sequence[Event], int], Sequence[Errand]] = lambda *_: ()  # what else to store with some events
    _unsure: Head | None = None  # where the journal ends if the last try was stored

    def append(self, events: Sequence[Event]) -> None:
        """Store all of the events or none."""
        deadline, self._unsure = time.monotonic() + OUTAGE_SECONDS * bool(self.database.worker), None
        while not self.dropped():
            try:
                self.head = self._stored() or self._append(events)
                return
            except DatabaseAwayError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.25)
        raise RunLostError(f"This worker has handed run {self.run} back.")

    def _stored(self) -> Head | None:
        """A commit can succeed though its answer is lost."""
        if not (head := self._unsure):
            return None
        with self.database.read() as connection:
            found = connection.scalar(select(schema.events.c.link).filter_by(run=self.run, seq=head.length))
        return head if found == head.link else None

    def _append(self, events: Sequence[Event]) -> Head:
        # Only the loss of an intent could repeat an effect, so only an intent waits for the disk.
        durable = any(isinstance(event, CallStarted) and not event.repeatable for event in events)
        now = time.time_ns() // 1000
        with self.database.write(
            durable=durable, lock=None if self.head.length else locks.number(self.session)
        ) as connection:
            head = self._create(connection, events[0], now) if isinstance(events[0], RunStarted) else self.head
            rows = []
            for event in events:
                rows.append(self._row(event, head, now))
                head = Head(head.epoch, head.length + 1, rows[-1]["link"], self._status_after(event, head.status))
            seal = self.chain.run_seal(head.link, head.status)
            change = {"length": head.length, "status": head.status, "seal": seal, "updated": now}
            held = {"run": self.run, "held": head.epoch, "had": self.head.length}
            if not connection.execute(_ADVANCE, held | change).rowcount:
                raise RunLostError(f"Another process has taken over run {self.run}, so this one stops.")
            connection.execute(_ADD_EVENTS, rows)
            for errand in self.errands(events, head.length):
                errand(connection)
            self._unsure = head
        return head

    def _create(self, connection: Connection, started: RunStarted, now: int) -> Head:
        earlier = select(func.sum(schema.runs.c.length)).filter_by(owner=self.owner, session=self.session)
        if (connection.scalar(earlier) or 0) != self.known:
            raise RunLostError(f"Another process has just carried on session {self.session}. Try again.")
        mine = schema.owners.c.owner == self.owner
        connection.execute(_COUNT_RUN, {"owner": self.owner})
        _, number, seal = connection.execute(schema.owners.select().where(mine)).one()
        # Sealing a count that was tampered with would hide that for good.
        if seal == (self.chain.owner_seal(self.owner, number - 1) if number > 1 else ""):
            connection.execute(
                schema.owners.update().where(mine).values(seal=self.chain.owner_seal(self.owner, number))
            )
        row: dict[str, Any] = {"id": self.run, "owner": self.owner, "number": number, "session": self.session}
        row |= {"workspace": started.settings.workspace, "key_id": self.chain.key_id, "epoch": self.head.epoch}
        row["parent"] = started.parent.run if started.parent else None
        connection.execute(schema.runs.insert(), {**row, "status": "running", "length": 0, "seal": "", "updated": now})
        return replace(self.head, link=self.chain.origin(self.owner, number, self.run, self.session))

    def _row(self, event: Event, head: Head, now: int) -> dict[str, Any]:
        payload, salt = encode(event), secrets.token_hex(16)
        chained: dict[str, Any] = {"seq": head.length + 1, "at": now, "kind": event.kind, "version": event.version}
        chained["digest"] = digest(salt, payload)
        link = self.chain.link(head.link, **chained)
        return {"run": self.run, "owner": self.owner, "payload": payload, "salt": salt, "link": link, **chained}

    def _status_after(self, event: Event, status: Status) -> Status:
        after = event.status if isinstance(event, RunEnded) else "running"
        if after not in TRANSITIONS[status] or (status != "running" and not isinstance(event, RunResumed)):
            raise TenureError(f"Run {self.run} is {status}, and cannot take a {event.kind} event.")
        return after
