"""The work that was drawn for review, and what a person made of it."""

import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, select, text

from tenure.store.database import Database
from tenure.store.schema.agents import agent_reviews

Mark = Literal["good", "bad"]

_ADD = (
    "INSERT INTO agent_reviews (owner, run, agent, verdict, person, at) "
    "VALUES (:owner, :run, :agent, :verdict, :person, :at) ON CONFLICT (owner, run) DO "
)


@dataclass(frozen=True)
class Reviews:
    database: Database
    owner: str

    def draw(self, agent: str, run: str) -> None:
        with self.database.write() as connection:
            self._add(connection, "NOTHING", agent, run, "", "")

    def waiting(self, agent: str | None = None) -> list[str]:
        """Runs, oldest first."""
        chosen = select(agent_reviews.c.run).filter_by(owner=self.owner, verdict="").order_by(agent_reviews.c.at)
        with self.database.read() as connection:
            return list(connection.scalars(chosen.filter_by(agent=agent) if agent else chosen))

    def mark(self, connection: Connection, agent: str, run: str, verdict: Mark, person: str) -> bool:
        """In the transaction that enters it in the ledger. False if it would take back a bad mark."""
        update = "UPDATE SET verdict = excluded.verdict, person = excluded.person "
        update += "WHERE agent_reviews.verdict <> 'bad' OR excluded.verdict = 'bad'"
        return self._add(connection, update, agent, run, verdict, person)

    def _add(self, connection: Connection, otherwise: str, agent: str, run: str, verdict: str, person: str) -> bool:
        row = {"owner": self.owner, "run": run, "agent": agent, "verdict": verdict, "person": person}
        return bool(connection.execute(text(_ADD + otherwise), {**row, "at": time.time_ns() // 1000}).rowcount)
