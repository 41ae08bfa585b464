"""The few looks across all owners. They tell whom to ask, and never what anybody stored."""

import json
from collections.abc import Collection

from sqlalchemy import Table, func, or_, select

from tenure.core.events import ApprovalRequested
from tenure.store.database import Database
from tenure.store.schema import agents, cases, events, memory, runs, schedules, workflows


def asking_for(database: Database, roles: Collection[str]) -> list[str]:
    """The owners of open runs that have, or may have, put a question to one of these roles."""
    marks = (f'"role":{json.dumps(role, ensure_ascii=False)}' for role in roles)
    asked = select(events.c.run).where(events.c.run == runs.c.id, events.c.kind == ApprovalRequested.kind)
    asked = asked.where(or_(*(events.c.payload.contains(mark, autoescape=True) for mark in marks)))
    query = select(runs.c.owner).where(runs.c.status.in_(("running", "waiting")), asked.exists()).distinct()
    with database.read() as connection:
        return sorted(connection.scalars(query))


def owner_of(database: Database, run: str) -> str | None:
    with database.read() as connection:
        owner: str | None = connection.scalar(select(runs.c.owner).filter_by(id=run))
    return owner


def with_work_due(database: Database, subject: str, now: float) -> list[str]:
    """The owners who have workflows, schedules or notifications that a worker should look at."""
    due = {
        "workflows": [(workflows.workflow_runs.c.due, now * 1e6)],
        "schedules": [(schedules.schedules.c.next, now), (schedules.firings.c.look, now)],
        "notifications": [(schedules.notifications.c.due, now)],
    }
    with database.read() as connection:
        queries = (select(column.table.c.owner).where(column <= moment) for column, moment in due[subject])
        return sorted({owner for query in queries for owner in connection.scalars(query)})


def with_inboxes(database: Database) -> list[str]:
    return _owners(database, agents.agent_inbox)


def with_cases(database: Database) -> list[str]:
    return _owners(database, cases.cases)


def last_active(database: Database) -> dict[str, float]:
    """By owner, the Unix time of their latest event or memory."""
    found: dict[str, float] = {}
    with database.read() as connection:
        for column in (runs.c.updated, memory.memories.c.created):
            whose = column.table.c.owner
            for owner, at in connection.execute(select(whose, func.max(column)).group_by(whose)):
                found[owner] = max(found.get(owner, 0), at / 1e6)
    return found


def _owners(database: Database, table: Table) -> list[str]:
    with database.read() as connection:
        return sorted(connection.scalars(select(table.c.owner).distinct()))
