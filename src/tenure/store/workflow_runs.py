"""One owner's runs of workflows. All that changes in one run changes in one transaction at a time."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, and_, select

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.locks import number
from tenure.store.schema.workflows import workflow_log, workflow_runs, workflow_steps

_HEAD = [column for column in workflow_runs.c if column.name != "plan"]


@dataclass(frozen=True)
class Head:
    id: str
    name: str
    status: str
    hold: str
    revision: int
    created: float  # Unix time, as are the next two
    updated: float
    lease: float  # until then, a terminal or a program carries it on itself


@dataclass(frozen=True)
class Sheet:
    """One run, within a transaction."""

    connection: Connection
    owner: str
    run: str

    def head(self) -> Head | None:
        row = self.connection.execute(select(*_HEAD).filter_by(owner=self.owner, id=self.run)).first()
        return _head(row) if row else None

    def plan(self) -> str:
        query = select(workflow_runs.c.plan).filter_by(owner=self.owner, id=self.run)
        return str(self.connection.execute(query).scalar_one())

    def steps(self) -> list[str]:
        return list(self.connection.scalars(select(workflow_steps.c.body).where(self._own(workflow_steps))))

    def outputs(self, task: str) -> dict[int, str]:
        columns = workflow_steps.c
        query = select(columns.item, columns.output).where(self._own(workflow_steps), columns.task == task)
        return {row.item: row.output for row in self.connection.execute(query) if row.output is not None}

    def value(self, task: str, item: int) -> str | None:
        query = select(workflow_steps.c.value).where(self._own(workflow_steps)).filter_by(task=task, item=item)
        found: str | None = self.connection.scalar(query)
        return found

    def log(self, after: int = 0) -> list[tuple[int, str]]:
        columns = workflow_log.c
        query = select(columns.revision, columns.entries).where(self._own(workflow_log), columns.revision > after)
        return [(row.revision, row.entries) for row in self.connection.execute(query.order_by("revision"))]

    def create(self, name: str, plan: str) -> None:
        now, empty = time.time_ns() // 1000, {"hold": "", "revision": 0, "lease": 0}
        row = {"name": name, "plan": plan, "status": "running", "created": now, "updated": now}
        self.connection.execute(workflow_runs.insert(), {"owner": self.owner, "id": self.run, **row, **empty})

    def update(self, **values: Any) -> None:
        """`updated`, `lease` and `due` are given in seconds."""
        values |= {name: int(values[name] * 1e6) for name in ("updated", "lease", "due") if values.get(name)}
        self.connection.execute(workflow_runs.update().filter_by(owner=self.owner, id=self.run).values(values))

    def put_step(self, task: str, item: int, **values: str | None) -> None:
        chosen = workflow_steps.update().where(self._own(workflow_steps)).filter_by(task=task, item=item)
        if not self.connection.execute(chosen.values(values)).rowcount:
            key = {"owner": self.owner, "run": self.run, "task": task, "item": item}
            self.connection.execute(workflow_steps.insert(), {**key, **values})

    def drop_step(self, task: str, item: int) -> None:
        self.connection.execute(
            workflow_steps.delete().where(self._own(workflow_steps)).filter_by(task=task, item=item)
        )

    def add_to_log(self, revision: int, entries: str) -> None:
        row = {"owner": self.owner, "run": self.run, "revision": revision, "entries": entries}
        self.connection.execute(workflow_log.insert(), row)

    def _own(self, table: Table) -> ColumnElement[bool]:
        return and_(table.c.owner == self.owner, table.c.run == self.run)


@dataclass(frozen=True)
class WorkflowRuns:
    database: Database
    owner: str

    @contextmanager
    def reading(self, run: str) -> Iterator[Sheet]:
        with self.database.read() as connection:
            yield Sheet(connection, self.owner, storable(run))

    @contextmanager
    def changing(self, run: str, *, durable: bool = False) -> Iterator[Sheet]:
        with self.database.write(durable=durable, lock=number(f"workflow run {storable(run)}")) as connection:
            yield Sheet(connection, self.owner, storable(run))

    def has(self, run: str) -> bool:
        with self.reading(run) as sheet:
            return sheet.head() is not None

    def put_off(self, run: str, seconds: float) -> None:
        with self.changing(run) as sheet:
            sheet.update(due=time.time() + seconds)

    def amend(self, change: Callable[[str, str], str]) -> None:
        """`change` is given each stored piece of JSON, after the name of its column."""
        places = {workflow_runs: ("plan",), workflow_steps: ("body", "value", "output"), workflow_log: ("entries",)}
        for table, name in ((table, name) for table, names in places.items() for name in names):
            query = select(*table.primary_key, table.c[name]).filter_by(owner=self.owner)
            with self.database.read() as connection:
                rows = connection.execute(query.where(table.c[name].is_not(None)).execution_options(yield_per=100))
                changed = [(row._asdict(), new) for row in rows if (new := change(name, row[-1])) != row[-1]]
            for old, new in changed:
                with self.database.write() as connection:
                    connection.execute(table.update().filter_by(**old).values({name: new}))

    def heads(self, *, name: str = "", start: str = "", status: Collection[str] = (), limit: int = 50) -> list[Head]:
        """The latest to change comes first. `start` is how the ids begin."""
        columns = workflow_runs.c
        where = [columns.owner == self.owner, columns.id.startswith(storable(start), autoescape=True)]
        where += [columns.name == storable(name)] * bool(name) + [columns.status.in_(status)] * bool(status)
        query = select(*_HEAD).where(*where).order_by(columns.updated.desc()).limit(limit)
        with self.database.read() as connection:
            return [_head(row) for row in connection.execute(query)]

    def due(self, limit: int) -> list[str]:
        columns = workflow_runs.c
        query = select(columns.id).where(columns.owner == self.owner, columns.due <= time.time_ns() // 1000)
        with self.database.read() as connection:
            return list(connection.scalars(query.order_by(columns.due).limit(limit)))


def _head(row: Any) -> Head:
    times = (row.created / 1e6, row.updated / 1e6, row.lease / 1e6)
    return Head(row.id, row.name, row.status, row.hold, row.revision, *times)
