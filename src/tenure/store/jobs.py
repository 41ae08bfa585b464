"""The line of jobs. A job is waiting, running, done or failed; a running one is held for one turn of one worker."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.schema.jobs import jobs, processes

OPEN = ("waiting", "running")
_TAKING = 0x6A6F6273


@dataclass(frozen=True)
class Job:
    kind: str
    id: str
    arguments: Any = field(default_factory=dict)  # JSON
    workspace: str = ""  # only a worker that has this folder takes it
    not_before: float = 0  # Unix time
    group: str = ""
    machine: str = ""  # where the workspace is; by default, where the job is submitted
    run: str = ""  # the run that it will carry on, which shows as queued meanwhile


@dataclass(frozen=True)
class Entry:
    owner: str
    job: Job
    state: str
    worker: str
    turn: str
    error: str
    failures: int
    orphaned: int  # how often its worker died
    updated: float


@dataclass(frozen=True)
class Offer:
    """What a worker takes."""

    kinds: Collection[str]
    machine: str
    workspaces: Collection[str] = ()  # folders on shared disks
    group: str | None = None
    concurrency: int = 1

    def conditions(self) -> list[ColumnElement[bool]]:
        within = (
            func.substr(jobs.c.workspace + "/", 1, len(stem)) == stem
            for stem in (each.rstrip("/") + "/" for each in self.workspaces)
        )
        has_it = or_(jobs.c.workspace == "", jobs.c.machine.in_(("", self.machine)), *within)
        return [jobs.c.kind.in_(self.kinds), has_it, *([] if self.group is None else [jobs.c.group == self.group])]


@dataclass(frozen=True)
class Depth:
    owner: str
    kind: str
    state: str  # ready, later, running or failed
    jobs: int


@dataclass(frozen=True)
class Jobs:
    """One owner's."""

    database: Database
    owner: str

    def add(self, job: Job, connection: Connection | None = None) -> bool:
        """False if its id is known. With a `connection`, it is stored along with whatever else that writes."""
        if connection is None:
            with self.database.write() as own:
                return self.add(job, own)
        now = _now()
        row: dict[str, Any] = {name: storable(getattr(job, name)) for name in ("id", "kind", "workspace", "group")}
        row |= {"owner": self.owner, "arguments": json.dumps(job.arguments), "run": job.run}
        row |= {"machine": job.machine if self.database.shared else "", "state": "waiting"}
        row |= {"worker": "", "turn": "", "error": "", "failures": 0, "orphaned": 0}
        row |= {"queued": now, "due": int(job.not_before * 1e6), "updated": now}
        adding = self.database.insert(jobs).values(row).on_conflict_do_nothing().returning(jobs.c.id)
        return connection.execute(adding).first() is not None

    def withdraw(self, id: str) -> None:
        """If it is still waiting."""
        with self.database.write() as connection:
            connection.execute(jobs.delete().filter_by(owner=self.owner, id=storable(id), state="waiting"))

    def spare(self, run: str, connection: Connection) -> None:
        """A run has ended, so no worker need come for it."""
        connection.execute(jobs.delete().filter_by(owner=self.owner, run=run, kind="run", state="waiting"))

    def find(self, id: str) -> Entry | None:
        return next(iter(_entries(self.database, jobs.c.owner == self.owner, jobs.c.id == storable(id))), None)

    def of_kind(self, kind: str) -> list[Entry]:
        """Oldest first."""
        return _entries(self.database, jobs.c.owner == self.owner, jobs.c.kind == kind)

    def call_off(self, id: str) -> bool:
        """Make it done, if it is open. A handler that is at work on it must notice for itself."""
        chosen = jobs.update().filter_by(owner=self.owner, id=storable(id)).where(jobs.c.state.in_(OPEN))
        with self.database.write() as connection:
            return bool(connection.execute(chosen.values(state="done", arguments="null", updated=_now())).rowcount)

    def will_carry(self, run: str) -> bool:
        query = select(jobs.c.id).filter_by(owner=self.owner, run=run).where(jobs.c.state.in_(OPEN))
        with self.database.read() as connection:
            return connection.execute(query).first() is not None

    def retry(self, id: str | None = None) -> int:
        """Put failed jobs back in line: all, or the one that is named."""
        chosen = jobs.update().filter_by(owner=self.owner, state="failed", **{} if id is None else {"id": storable(id)})
        with self.database.write() as connection:
            return connection.execute(chosen.values(state="waiting", failures=0, orphaned=0, due=0)).rowcount


@dataclass(frozen=True)
class Line:
    """Every owner's, as the workers see them."""

    database: Database

    def ready(self, offer: Offer, most: int) -> int:
        with self.database.read() as connection:
            return len(connection.execute(select(jobs.c.id).where(*_ready(offer)).limit(most)).all())

    def take(self, offer: Offer, worker: str, turn: str, served: Mapping[str, float]) -> Entry | None:
        """The oldest job of the owner who has the fewest running, and among those was `served` longest ago."""
        with self.database.write(lock=_TAKING) as connection:
            if not connection.execute(select(processes.c.id).filter_by(id=worker, written_off=False)).first():
                return None
            owners = connection.scalars(select(jobs.c.owner).where(*_ready(offer)).distinct()).all()
            if not owners:
                return None
            counting = select(jobs.c.owner, func.count()).filter_by(state="running").group_by(jobs.c.owner)
            busy = {row[0]: row[1] for row in connection.execute(counting)} if owners[1:] else {}
            owner = min(owners, key=lambda each: (busy.get(each, 0), served.get(each, 0)))
            oldest = select(jobs.c.id).where(jobs.c.owner == owner, *_ready(offer)).order_by(jobs.c.queued).limit(1)
            taking = jobs.update().filter_by(owner=owner, id=connection.scalar(oldest), state="waiting")
            taking = taking.values(state="running", worker=worker, turn=turn, updated=_now())
            row = connection.execute(taking.returning(jobs)).first()
        return _entry(row) if row else None

    def held(self, turn: str) -> Entry | None:
        return next(iter(_entries(self.database, jobs.c.state == "running", jobs.c.turn == turn)), None)

    def settle(self, entry: Entry, state: str, *, after: float = 0, error: str = "", orphaned: bool = False) -> None:
        """End a turn, unless it is over already. An `error` counts as a failure."""
        change: dict[str, Any] = {"state": state, "updated": _now(), "due": _now() + int(after * 1e6) if after else 0}
        if orphaned:
            change |= {"orphaned": entry.orphaned + 1, "error": storable(error)}
        elif error:
            change |= {"failures": entry.failures + 1, "error": storable(error)}
        if state == "done":  # only its id is still of use
            change |= {"arguments": "null", "error": ""}
        mine = jobs.update().filter_by(owner=entry.owner, id=entry.job.id, state="running", turn=entry.turn)
        with self.database.write() as connection:
            connection.execute(mine.values(change))

    def abandoned(self) -> list[Entry]:
        """Running, in the hands of a worker that is no longer known."""
        return _entries(self.database, jobs.c.state == "running", jobs.c.worker.not_in(select(processes.c.id)))

    def depths(self) -> list[Depth]:
        states = {state: [jobs.c.state == state] for state in ("running", "failed")}
        states["ready"] = [jobs.c.state == "waiting", jobs.c.due <= _now()]
        states["later"] = [jobs.c.state == "waiting", jobs.c.due > _now()]
        counting = select(jobs.c.owner, jobs.c.kind, func.count()).group_by(jobs.c.owner, jobs.c.kind)
        with self.database.read() as connection:
            return [
                Depth(owner, kind, state, count)
                for state, where in states.items()
                for owner, kind, count in connection.execute(counting.where(*where))
            ]

    def loads(self) -> dict[str, int]:
        """How many jobs each worker holds."""
        counting = select(jobs.c.worker, func.count()).filter_by(state="running").group_by(jobs.c.worker)
        with self.database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(counting)}

    def unwanted(self, offers: Collection[Offer], most: int) -> list[Entry]:
        """Waiting, and taken by none of these."""
        refused = (~and_(*each.conditions()) for each in offers)
        return _entries(self.database, jobs.c.state == "waiting", *refused, most=most)

    def failed(self, most: int) -> list[Entry]:
        return _entries(self.database, jobs.c.state == "failed", most=most)

    def prune(self, state: str, seconds: float) -> None:
        with self.database.write() as connection:
            connection.execute(jobs.delete().where(jobs.c.state == state, jobs.c.updated < _now() - seconds * 1e6))


def _ready(offer: Offer) -> list[ColumnElement[bool]]:
    return [jobs.c.state == "waiting", jobs.c.due <= _now(), *offer.conditions()]


def _entries(database: Database, *where: ColumnElement[bool], most: int | None = None) -> list[Entry]:
    with database.read() as connection:
        return [_entry(row) for row in connection.execute(select(jobs).where(*where).order_by("queued").limit(most))]


def _entry(row: Any) -> Entry:
    job = Job(
        row.kind, row.id, json.loads(row.arguments), row.workspace, row.due / 1e6, row.group, row.machine, row.run
    )
    return Entry(
        row.owner, job, row.state, row.worker, row.turn, row.error, row.failures, row.orphaned, row.updated / 1e6
    )


def _now() -> int:
    return time.time_ns() // 1000
