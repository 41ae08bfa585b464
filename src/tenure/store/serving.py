"""What lets the server pick up where it left off: the runs it carries, requests it answered, and clients' histories."""

import time
from dataclasses import dataclass

from sqlalchemy import func, select

from tenure.store.database import Database
from tenure.store.schema import owners, runs
from tenure.store.schema.server import carried, histories, requests

REQUEST_SECONDS = 86400
HISTORY_SECONDS = 90 * 86400


@dataclass(frozen=True)
class Carried:
    """Every owner's, on one machine."""

    database: Database
    machine: str

    def add(self, owner: str, run: str) -> None:
        values = {"machine": self.machine, "at": _now()}
        adding = self.database.insert(carried).values(owner=owner, run=run, **values)
        with self.database.write() as connection:
            connection.execute(adding.on_conflict_do_update(index_elements=["owner", "run"], set_=values))

    def remove(self, owner: str, run: str) -> None:
        with self.database.write() as connection:
            connection.execute(carried.delete().filter_by(owner=owner, run=run))

    def all(self) -> list[tuple[str, str, float]]:
        """Each one's owner, run and Unix time."""
        with self.database.read() as connection:
            rows = connection.execute(carried.select().filter_by(machine=self.machine))
            return [(row.owner, row.run, row.at / 1e6) for row in rows]


@dataclass(frozen=True)
class Earlier:
    fingerprint: str
    answer: bytes | None


@dataclass(frozen=True)
class Requests:
    database: Database
    owner: str

    def claim(self, key: str, fingerprint: str) -> Earlier | None:
        """None if the key is new, and now taken."""
        adding = self.database.insert(requests).values(owner=self.owner, key=key, fingerprint=fingerprint, at=_now())
        with self.database.write(durable=True) as connection:
            if connection.execute(adding.on_conflict_do_nothing().returning(requests.c.key)).first():
                return None
            found = select(requests.c.fingerprint, requests.c.answer).filter_by(owner=self.owner, key=key)
            return Earlier(*connection.execute(found).first() or (fingerprint, None))

    def settle(self, key: str, answer: bytes) -> None:
        with self.database.write() as connection:
            connection.execute(requests.update().filter_by(owner=self.owner, key=key).values(answer=answer))

    def release(self, key: str) -> None:
        with self.database.write() as connection:
            connection.execute(requests.delete().filter_by(owner=self.owner, key=key))


@dataclass(frozen=True)
class Histories:
    database: Database
    owner: str

    def keep(self, digest: str, run: str) -> None:
        values = {"run": run, "at": _now()}
        adding = self.database.insert(histories).values(owner=self.owner, digest=digest, **values)
        with self.database.write() as connection:
            connection.execute(adding.on_conflict_do_update(index_elements=["owner", "digest"], set_=values))

    def take(self, digest: str) -> str | None:
        """Only one request gets to go on from a run."""
        taking = histories.delete().filter_by(owner=self.owner, digest=digest).returning(histories.c.run)
        with self.database.write() as connection:
            run: str | None = connection.scalar(taking)
        return run


def open_runs(database: Database) -> dict[str, int]:
    """Of all owners, by status."""
    counting = select(func.count()).where(runs.c.owner.in_(select(owners.c.owner)))
    with database.read() as connection:
        return {each: connection.scalar(counting.where(runs.c.status == each)) or 0 for each in ("running", "waiting")}


def prune(database: Database) -> None:
    with database.write() as connection:
        connection.execute(requests.delete().where(requests.c.at < _now() - REQUEST_SECONDS * 10**6))
        connection.execute(histories.delete().where(histories.c.at < _now() - HISTORY_SECONDS * 10**6))


def _now() -> int:
    return time.time_ns() // 1000
