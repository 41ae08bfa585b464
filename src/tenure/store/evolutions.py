"""The latest evolution of one agent's skill."""

import time
from dataclasses import dataclass

from sqlalchemy import select

from tenure.store.database import Database
from tenure.store.schema.evolutions import evolutions, variants


@dataclass(frozen=True)
class Studbook:
    database: Database
    owner: str
    agent: str
    skill: str

    @property
    def key(self) -> dict[str, str]:
        return {"owner": self.owner, "agent": self.agent, "skill": self.skill}

    def read(self) -> tuple[str | None, list[str]]:
        """Its plan, and its variants in order."""
        with self.database.read() as connection:
            plan = connection.scalar(select(evolutions.c.plan).filter_by(**self.key))
            chosen = select(variants.c.body).filter_by(**self.key).order_by(variants.c.number)
            return plan, list(connection.scalars(chosen))

    def put_plan(self, plan: str, *, afresh: bool = False) -> None:
        with self.database.write() as connection:
            for table in (evolutions, variants) if afresh else (evolutions,):
                connection.execute(table.delete().filter_by(**self.key))
            connection.execute(evolutions.insert(), {**self.key, "plan": plan, "updated": time.time_ns() // 1000})

    def put_variant(self, number: int, body: str) -> None:
        with self.database.write() as connection:
            connection.execute(variants.delete().filter_by(**self.key, number=number))
            connection.execute(variants.insert(), {**self.key, "number": number, "body": body})
