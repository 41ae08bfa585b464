"""One agent's candidates and their results, and the live outcomes of the versions on a shelf."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import select, text

from tenure.store.database import Database
from tenure.store.schema.trials import candidate_results, candidates, skill_outcomes
from tenure.store.skills import Files, Shelf, fetch_files, keep_files

Sides = Mapping[str, Mapping[str, Files]]  # by side, then by skill

_RESULT = text(
    "INSERT INTO candidate_results (owner, candidate, key, result, created) "
    "VALUES (:owner, :candidate, :key, :result, :created) ON CONFLICT DO NOTHING"
)
_OUTCOME = text(
    "INSERT INTO skill_outcomes (owner, shelf, name, version, run, passed, created) "
    "VALUES (:owner, :shelf, :name, :version, :run, :passed, :created) "
    "ON CONFLICT (owner, shelf, name, version, run) DO UPDATE SET passed = skill_outcomes.passed AND excluded.passed"
)


@dataclass(frozen=True)
class Docket:
    database: Database
    owner: str
    agent: str

    @property
    def _key(self) -> dict[str, str]:
        return {"owner": self.owner, "agent": self.agent}

    def add(self, id: str, state: str, judgement: str, sides: Sides) -> None:
        with self.database.write() as connection:
            listed = {
                side: {name: keep_files(connection, self.owner, files) for name, files in skills.items()}
                for side, skills in sides.items()
            }
            row = {"id": id, "state": state, "judgement": judgement, "files": json.dumps(listed), "created": _now()}
            connection.execute(candidates.insert(), self._key | row)

    def update(self, id: str, was: str, state: str, judgement: str) -> bool:
        """False if its state is no longer what it `was`."""
        change = candidates.update().filter_by(**self._key, id=id, state=was).values(state=state, judgement=judgement)
        with self.database.write() as connection:
            return bool(connection.execute(change).rowcount)

    def judgements(self, states: Collection[str] = ()) -> list[str]:
        """Oldest first."""
        chosen = select(candidates.c.judgement).filter_by(**self._key).order_by(candidates.c.created)
        with self.database.read() as connection:
            return list(connection.scalars(chosen.where(candidates.c.state.in_(states)) if states else chosen))

    def files(self, id: str, side: str) -> dict[str, Files]:
        with self.database.read() as connection:
            listed = json.loads(
                connection.execute(select(candidates.c.files).filter_by(**self._key, id=id)).scalar_one()
            )
            return {name: fetch_files(connection, self.owner, each) for name, each in listed[side].items()}

    def add_result(self, id: str, key: str, result: str) -> None:
        """The first for a key stands."""
        row = {"owner": self.owner, "candidate": id, "key": key, "result": result, "created": _now()}
        with self.database.write() as connection:
            connection.execute(_RESULT, row)

    def results(self, id: str) -> list[str]:
        chosen = select(candidate_results.c.result).filter_by(owner=self.owner, candidate=id)
        with self.database.read() as connection:
            return list(connection.scalars(chosen.order_by(candidate_results.c.created)))


def add_outcome(shelf: Shelf, name: str, version: int, run: str, passed: bool) -> None:
    """A run counts once, and a failure outweighs its success."""
    row = {"name": name, "version": version, "run": run, "passed": passed, "created": _now()}
    with shelf.database.write() as connection:
        connection.execute(_OUTCOME, {**shelf.key, **row})


def outcomes(shelf: Shelf, name: str, version: int) -> dict[str, bool]:
    """By run, oldest first."""
    chosen = select(skill_outcomes.c.run, skill_outcomes.c.passed).filter_by(**shelf.key, name=name, version=version)
    with shelf.database.read() as connection:
        return {row.run: row.passed for row in connection.execute(chosen.order_by(skill_outcomes.c.created))}


def _now() -> int:
    return time.time_ns() // 1000
