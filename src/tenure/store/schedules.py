"""One owner's schedules, and what came of each of their slots. Times are Unix seconds."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from sqlalchemy import Connection, Select, select

from tenure.core.runs import ASSISTANT, Mode, Tier
from tenure.core.text import map_text, storable
from tenure.store.database import Database
from tenure.store.jobs import Job, Jobs
from tenure.store.outbox import Notification, Outbox
from tenure.store.schema.schedules import firings, schedules

Overlap = Literal["skip", "queue", "allow"]
Missed = Literal["skip", "run"]
Outcome = Literal[
    "queued", "due", "running", "waiting", "done", "nothing_to_report", "failed", "skipped", "missed", "interrupted"
]
OPEN: tuple[Outcome, ...] = ("queued", "due", "running", "waiting")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What its owner approved."""

    when: str = ""  # as it was written
    timing: dict[str, Any] = field(default_factory=dict)  # as it was read
    zone: str = ""
    workspace: str
    machine: str = ""
    task: str = ""  # or else
    workflow: str = ""  # or else
    learn: bool = False
    evolve: str = ""  # the skill, if that is how it learns
    inputs: dict[str, Any] = field(default_factory=dict)
    copy: str = ""  # the workflow, if it was given as a file
    agent: str = ASSISTANT
    mode: Mode | None = None  # none for a specialist whose tier decides
    allow: list[str] = field(default_factory=list)
    model: str | None = None
    budget: float | None = None  # US dollars for each run
    deliver: str = ""
    overlap: Overlap = "skip"
    missed: Missed = "skip"
    grace: int = 4 * 3600
    # One that an agent proposed keeps the limits of the run that did.
    proposed_in: str = ""
    tier: Tier | None = None
    only_tools: list[str] | None = None
    untrusted: bool = False


@dataclass(frozen=True)
class Schedule:
    id: str
    name: str
    plan: Plan
    created: float
    next: int | None = None
    state: Literal["active", "paused", "finished"] = "active"
    why: str = ""  # it was paused, if not by its owner
    failures: int = 0  # in a row


@dataclass(frozen=True)
class Firing:
    """One slot, or a row of them that were skipped or missed."""

    id: str
    schedule: str
    outcome: Outcome
    slot: float
    through: float  # the last of the row
    since: float  # when it came to this outcome
    slots: int = 1
    detail: str = ""
    run: str = ""
    notification: str = ""
    look: float | None = None  # when a worker should see how it stands


@dataclass(frozen=True)
class Schedules:
    database: Database
    owner: str

    def add(self, new: Schedule) -> bool:
        """False if its name is taken."""
        adding = self.database.insert(schedules).values(_row(new) | {"owner": self.owner}).on_conflict_do_nothing()
        with self.database.write(durable=True) as connection:
            return connection.execute(adding.returning(schedules.c.id)).first() is not None

    def find(self, *, id: str | None = None, due_by: float | None = None) -> list[Schedule]:
        """Oldest first."""
        chosen = _select(Schedule, self.owner).order_by("created")
        chosen = chosen if id is None else chosen.filter_by(id=id)
        chosen = chosen if due_by is None else chosen.where(schedules.c.next <= due_by)
        with self.database.read() as connection:
            return _schedules(connection, chosen)

    def history(self, schedule: str, limit: int, outcomes: Collection[Outcome] = ()) -> list[Firing]:
        """Newest first."""
        with self.database.read() as connection:
            return _firings(connection, _latest(self.owner, schedule, outcomes).limit(limit))

    def firing(self, id: str) -> Firing | None:
        with self.database.read() as connection:
            return next(iter(_firings(connection, _select(Firing, self.owner).filter_by(id=id))), None)

    def to_look_at(self, now: float) -> list[Firing]:
        with self.database.read() as connection:
            return _firings(connection, _select(Firing, self.owner).where(firings.c.look <= now).order_by("look"))

    @contextmanager
    def changing(self, id: str) -> Iterator["Change | None"]:
        """One transaction, and one at a time for each schedule. None if it has been removed."""
        with self.database.write(durable=True) as connection:
            found = _schedules(connection, _select(Schedule, self.owner).filter_by(id=id).with_for_update())
            yield Change(self, connection, found[0]) if found else None


@dataclass
class Change:
    _store: Schedules
    _connection: Connection
    schedule: Schedule

    def latest(self, limit: int | None, outcomes: Collection[Outcome] = ()) -> list[Firing]:
        return _firings(self._connection, _latest(self._store.owner, self.schedule.id, outcomes).limit(limit))

    def firing(self, id: str) -> Firing | None:
        return next(iter(_firings(self._connection, _select(Firing, self._store.owner).filter_by(id=id))), None)

    def put(self, schedule: Schedule) -> None:
        mine = schedules.update().filter_by(owner=self._store.owner, id=schedule.id)
        self._connection.execute(mine.values(_row(schedule)))
        self.schedule = schedule

    def record(self, firing: Firing) -> None:
        row = vars(map_text(firing, storable))
        adding = self._store.database.insert(firings).values(row | {"owner": self._store.owner})
        self._connection.execute(adding.on_conflict_do_update(index_elements=["owner", "id"], set_=row))

    def prune(self, keep: int) -> None:
        """What is under way stays too, and so does the last report, of which each run is told."""
        owner, id = self._store.owner, self.schedule.id
        if oldest := _firings(self._connection, _latest(owner, id, ()).offset(keep).limit(1)):
            spared = [each.id for each in self.latest(1, ["done"])]
            old = firings.c.slot <= oldest[0].slot, firings.c.outcome.not_in(OPEN), firings.c.id.not_in(spared)
            self._connection.execute(firings.delete().filter_by(owner=owner, schedule=id).where(*old))

    def submit(self, job: Job) -> None:
        Jobs(self._store.database, self._store.owner).add(job, self._connection)

    def post(self, notification: Notification) -> None:
        Outbox(self._store.database, self._store.owner).post(self._connection, notification)

    def remove(self) -> None:
        self._connection.execute(firings.delete().filter_by(owner=self._store.owner, schedule=self.schedule.id))
        self._connection.execute(schedules.delete().filter_by(owner=self._store.owner, id=self.schedule.id))


def _row(schedule: Schedule) -> dict[str, Any]:
    return map_text(vars(schedule) | {"plan": json.dumps(asdict(schedule.plan))}, storable)


def _select(kind: type[Schedule | Firing], owner: str) -> Select[Any]:
    table = schedules if kind is Schedule else firings
    return select(*(table.c[each.name] for each in fields(kind))).filter_by(owner=owner)


def _latest(owner: str, schedule: str, outcomes: Collection[Outcome]) -> Select[Any]:
    chosen = _select(Firing, owner).filter_by(schedule=schedule).order_by(firings.c.slot.desc())
    return chosen.where(firings.c.outcome.in_(outcomes)) if outcomes else chosen


def _schedules(connection: Connection, chosen: Select[Any]) -> list[Schedule]:
    rows = connection.execute(chosen).mappings()
    return [Schedule(**{**row, "plan": Plan(**json.loads(row["plan"]))}) for row in rows]


def _firings(connection: Connection, chosen: Select[Any]) -> list[Firing]:
    return [Firing(**row) for row in connection.execute(chosen).mappings()]
