"""The tables. A change to one needs a migration and a new REVISION."""

from tenure.store.schema import (
    agents,
    canvas,
    cases,
    evolutions,
    gateways,
    hooks,
    jobs,
    mail,
    mcp,
    memory,
    records,
    retrieval,
    schedules,
    server,
    skill_places,
    skills,
    trials,
    users,
    workflows,
)
from tenure.store.schema.base import metadata
from tenure.store.schema.running import cursors, events, holds, owners, rests, runs, secrets, spend

__all__ = [
    "REVISION",
    "agents",
    "canvas",
    "cases",
    "cursors",
    "events",
    "evolutions",
    "gateways",
    "holds",
    "hooks",
    "jobs",
    "mail",
    "mcp",
    "memory",
    "metadata",
    "owners",
    "records",
    "rests",
    "retrieval",
    "runs",
    "schedules",
    "secrets",
    "server",
    "skill_places",
    "skills",
    "spend",
    "trials",
    "users",
    "workflows",
]

REVISION = "0024"
