"""The tasks that wait for one specialist."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import select

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.schema.agents import agent_inbox, agent_inbox_files


@dataclass(frozen=True)
class Item:
    id: str
    task: str
    workspace: str
    at: float  # Unix time


@dataclass(frozen=True)
class Inbox:
    database: Database
    owner: str
    agent: str

    def add(self, id: str, task: str, workspace: str, files: Mapping[str, bytes]) -> Item:
        key, now = {"owner": self.owner, "id": id}, time.time_ns() // 1000
        row = {"agent": self.agent, "task": storable(task), "workspace": workspace, "at": now}
        with self.database.write(durable=True) as connection:
            connection.execute(agent_inbox.insert(), {**key, **row})
            for name, data in files.items():
                connection.execute(agent_inbox_files.insert(), {**key, "name": storable(name), "data": data})
        return Item(id, storable(task), workspace, now / 1e6)

    def items(self) -> list[Item]:
        """Oldest first."""
        chosen = agent_inbox.select().filter_by(owner=self.owner, agent=self.agent).order_by("at", "id")
        with self.database.read() as connection:
            return [Item(row.id, row.task, row.workspace, row.at / 1e6) for row in connection.execute(chosen)]

    def files(self, id: str) -> dict[str, bytes]:
        chosen = select(agent_inbox_files.c.name, agent_inbox_files.c.data).filter_by(owner=self.owner, id=id)
        with self.database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(chosen.order_by("name"))}

    def remove(self, id: str) -> bool:
        key = {"owner": self.owner, "id": storable(id)}
        with self.database.write() as connection:
            if not connection.execute(agent_inbox.delete().filter_by(**key, agent=self.agent)).rowcount:
                return False
            connection.execute(agent_inbox_files.delete().filter_by(**key))
        return True
