"""The few looks across all owners. They tell whom to ask, and never what anybody stored."""

import json
from collections.abc import Collection

from sqlalchemy import or_, select

from tenure.core.events import ApprovalRequested
from tenure.store.database import Database
from tenure.store.schema import events, runs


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
        return connection.scalar(select(runs.c.owner).filter_by(id=run))
