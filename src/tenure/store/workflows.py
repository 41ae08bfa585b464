"""One owner's workflows, in all their versions."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.locks import number
from tenure.store.schema.workflows import workflows


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    definition: str
    source: str
    granted: str
    at: float  # Unix time
    removed: bool


@dataclass(frozen=True)
class Definitions:
    database: Database
    owner: str

    def add(self, name: str, definition: str, source: str, granted: str | None) -> int:
        """Returns its version, which is new only if something has changed. `granted` is None if nobody was asked."""
        key = {"owner": self.owner, "name": name}
        with self.database.write(durable=True, lock=number(f"workflow {name}")) as connection:
            last = connection.execute(workflows.select().filter_by(**key).order_by(workflows.c.version.desc())).first()
            if last and not last.removed and last.definition == definition and granted in (None, last.granted):
                connection.execute(
                    workflows.update().filter_by(**key, version=last.version), {"source": storable(source)}
                )
                return int(last.version)
            version = last.version + 1 if last else 1
            row = {"definition": definition, "source": storable(source), "granted": granted or "[]"}
            connection.execute(workflows.insert(), {**key, **row, "version": version, "at": time.time_ns() // 1000})
        return version

    def history(self, name: str) -> list[Version]:
        """Oldest first."""
        return self._versions(workflows.c.name == storable(name))

    def current(self) -> list[Version]:
        other = workflows.alias()
        last = select(func.max(other.c.version)).where(other.c.owner == self.owner, other.c.name == workflows.c.name)
        return self._versions(workflows.c.version == last.scalar_subquery(), workflows.c.removed.is_(None))

    def remove(self, name: str) -> None:
        with self.database.write(durable=True) as connection:
            chosen = workflows.update().filter_by(owner=self.owner, name=name, removed=None)
            connection.execute(chosen.values(removed=time.time_ns() // 1000))

    def _versions(self, *where: ColumnElement[bool]) -> list[Version]:
        query = workflows.select().where(workflows.c.owner == self.owner, *where).order_by("name", "version")
        with self.database.read() as connection:
            return [
                Version(row.name, row.version, row.definition, row.source, row.granted, row.at / 1e6, bool(row.removed))
                for row in connection.execute(query)
            ]
