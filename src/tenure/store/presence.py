"""Which processes are alive, on any machine, and what they hold.

Workers always show themselves. Other processes do so only on PostgreSQL, and only once they hold something.
"""

import json
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, func, literal, literal_column, select

from tenure.core.errors import DatabaseAwayError, TenureError
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.jobs import Offer
from tenure.store.schema.jobs import leases, processes

log = logging.getLogger(__name__)

BEATS = 8  # in the time after which a silent process counts as dead


@dataclass(frozen=True)
class Peer:
    id: str
    machine: str
    pid: int
    key_id: str
    offer: Offer | None  # None if it is no worker
    started: float
    silent: float  # seconds
    state: str  # live, silent, or dead: written off, or its lock on this machine has dropped


class Presence:
    def __init__(self, database: Database, folder: Path, owner: str, machine: str, patience: float) -> None:
        self.id = secrets.token_hex(6)
        self.offer: Offer | None = None
        self.trouble: TenureError | None = None  # why its last heartbeat could not be stored
        self.written_off = False  # the last beat found that the others had given this worker up
        self.patience = patience
        self._database, self._folder, self._owner, self._machine = database, folder, owner, machine
        self._key_id = ""
        self._steady_since = self._last_beat = 0.0
        self._held: set[str] = set()
        self._unreleased: set[str] = set()
        self._mutex = threading.RLock()
        self._beating: ExitStack | None = None

    def join(self, offer: Offer, key_id: str) -> None:
        """As a worker: for the first time, or again once all that it had when it was written off is dropped."""
        with self._mutex:
            self.offer, self._key_id = offer, key_id
            self._appear()
            self._register()
            self.written_off = False

    def retire(self) -> None:
        """It is a worker no longer."""
        with self._mutex:
            self.offer = None
            with suppress(TenureError), self._database.write() as connection:
                connection.execute(processes.update().filter_by(id=self.id).values(offer=""))

    def close(self) -> None:
        if beating := self._beating:
            self._beating = None
            beating.close()
            with suppress(TenureError):
                self.forget(self.id, written_off=False)

    def peers(self, *where: ColumnElement[bool]) -> list[Peer]:
        with self._database.read() as connection:
            return self._peers(connection, *where)

    def is_gone(self, process: str) -> bool:
        """Whether it has been written off, so that its locks on this machine count for nothing."""
        return process != self.id and all(each.state == "dead" for each in self.peers(processes.c.id == process))

    def to_write_off(self) -> list[Peer]:
        """Silence counts only if this process was heard all the while: not after a sleep, or an outage for all."""
        now = time.time()
        steady = now - self._last_beat < self.patience / 2 and now - self._steady_since > self.patience
        counted = ("dead", "silent") if steady else ("dead",)
        return [each for each in self.peers(processes.c.id != self.id) if each.state in counted]

    def write_off(self, process: str) -> None:
        self._database.cut_off(process)
        with self._database.write() as connection:
            connection.execute(processes.update().filter_by(id=process).values(written_off=True))

    def forget(self, process: str, *, written_off: bool = True) -> bool:
        """False if it has joined again meanwhile, or another has done this."""
        with self._database.write() as connection:
            if found := connection.execute(processes.delete().filter_by(id=process, written_off=written_off)).rowcount:
                connection.execute(leases.delete().filter_by(process=process))
        if locks.was_dropped(self._folder, _lock_of(process)):
            (self._folder / _lock_of(process)).unlink(missing_ok=True)
        return bool(found)

    def holder(self, name: str) -> Peer | None:
        """The other process that has a lease, if it lives."""
        with self._database.read() as connection:
            return self._holder(connection, name)

    @contextmanager
    def lease(self, name: str) -> Iterator[None]:
        """The caller has the lock of that name on this machine."""
        with self._mutex:
            if not self._beating:
                self._register()
                self._appear()
            with self._database.write(lock=locks.number(name)) as connection:
                if other := self._holder(connection, name):
                    raise locks.busy(name, f"{other.pid} on {other.machine}")
                taking = self._database.insert(leases).values(name=name, owner=self._owner, process=self.id)
                connection.execute(taking.on_conflict_do_update(index_elements=["name"], set_={"process": self.id}))
            self._unreleased.discard(name)
            self._held.add(name)
        try:
            yield
        finally:
            with self._mutex, suppress(DatabaseAwayError):  # a later beat tries again
                self._held.discard(name)
                self._unreleased.add(name)
                self._release()

    def _release(self) -> None:
        if self._unreleased:
            with self._database.write() as connection:
                connection.execute(
                    leases.delete().where(leases.c.name.in_(self._unreleased)).filter_by(process=self.id)
                )
            self._unreleased.clear()

    def _holder(self, connection: Connection, name: str) -> Peer | None:
        holding = processes.c.id.in_(select(leases.c.process).filter_by(name=name))
        return next((e for e in self._peers(connection, holding) if e.state == "live" and e.id != self.id), None)

    def _appear(self) -> None:
        if self._beating:
            return
        self._beating, stop = ExitStack(), threading.Event()
        self._beating.enter_context(locks.hold(self._folder, _lock_of(self.id)))
        self._beating.callback(stop.set)
        threading.Thread(target=self._keep_beating, args=(stop.wait,), daemon=True, name="heartbeat").start()

    def _register(self) -> None:
        row: dict[str, Any] = {"offer": json.dumps(asdict(self.offer)) if self.offer else "", "key_id": self._key_id}
        row |= {"written_off": False, "beat": self._clock()}
        own = {"id": self.id, "owner": self._owner, "machine": self._machine, "pid": os.getpid()}
        adding = self._database.insert(processes).values(**row, **own, started=self._clock())
        with self._database.write() as connection:
            connection.execute(adding.on_conflict_do_update(index_elements=["id"], set_=row))
            for name in self._held:  # those that nobody has taken while it was written off
                taking = self._database.insert(leases).values(name=name, owner=self._owner, process=self.id)
                connection.execute(taking.on_conflict_do_nothing())
        self._steady_since = self._last_beat = time.time()

    def _keep_beating(self, stopped: Callable[[float], bool]) -> None:
        """In a thread, so that a busy event loop is not taken for a dead one."""
        while not stopped(self.patience / BEATS):
            try:
                with self._mutex:
                    self._beat()
                self.trouble = None
            except TenureError as error:
                self.trouble = error
                log.debug("a heartbeat failed", exc_info=True)

    def _beat(self) -> None:
        beating = processes.update().filter_by(id=self.id, written_off=False).values(beat=self._clock())
        with self._database.write() as connection:
            heard = connection.execute(beating).rowcount
        if time.time() - self._last_beat > self.patience / 2:
            self._steady_since = time.time()
        self._last_beat = time.time()
        if not heard and self.offer:
            self.written_off = True
        elif not heard and self._beating:
            self._register()
        self._release()

    def _peers(self, connection: Connection, *where: ColumnElement[bool]) -> list[Peer]:
        heard: ColumnElement[int] = processes.c.beat
        if self._database.shared:  # nobody could be heard while the server was down
            heard = func.greatest(heard, _microseconds("pg_postmaster_start_time()"))
        query = select(processes, (self._clock() - heard).label("silent")).where(*where).order_by(processes.c.started)
        return [self._peer(row) for row in connection.execute(query)]

    def _peer(self, row: Any) -> Peer:
        dead, silent = row.written_off or locks.was_dropped(self._folder, _lock_of(row.id)), row.silent / 1e6
        state = "dead" if dead else "silent" if silent > self.patience else "live"
        given = json.loads(row.offer or "{}")  # a later release may offer more
        offer = Offer(**{key: given[key] for key in Offer.__annotations__ if key in given}) if given else None
        return Peer(row.id, row.machine, row.pid, row.key_id, offer, row.started / 1e6, silent, state)

    def _clock(self) -> ColumnElement[int]:
        """One clock for all, since machines' own differ."""
        return _microseconds("clock_timestamp()") if self._database.shared else literal(time.time_ns() // 1000)


def _microseconds(moment: str) -> ColumnElement[int]:
    return literal_column(f"CAST(EXTRACT(EPOCH FROM {moment}) * 1000000 AS BIGINT)", BigInteger)


def _lock_of(process: str) -> str:
    return f"process-{process}"
