"""Schedules, what came of their slots, and the outbox. Times are Unix seconds."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, UniqueConstraint

from tenure.store.schema.base import metadata

schedules = Table(
    "schedules",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
    *(Column(name, Text, nullable=False) for name in ("name", "state", "why")),
    Column("plan", Text, nullable=False),  # JSON
    Column("next", BigInteger),  # none unless it is active
    Column("failures", Integer, nullable=False),
    Column("created", Double, nullable=False),
    UniqueConstraint("owner", "name"),
    Index(None, "owner", "next"),
    Index(None, "next"),
)

firings = Table(
    "firings",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
    *(Column(name, Text, nullable=False) for name in ("schedule", "outcome", "detail", "run", "notification")),
    *(Column(name, Double, nullable=False) for name in ("slot", "through", "since")),
    Column("slots", Integer, nullable=False),
    Column("look", Double),
    Index(None, "owner", "schedule", "slot"),
    Index(None, "owner", "schedule", "outcome"),
    Index(None, "owner", "look"),
    Index(None, "look"),
)

notifications = Table(
    "notifications",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
    *(Column(name, Text, nullable=False) for name in ("title", "text", "destination", "session", "state", "error")),
    Column("created", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Double),  # none unless it is pending
    Column("unread", Boolean, nullable=False),
    Index(None, "owner", "due"),
    Index(None, "due"),
    Index(None, "owner", "unread", "created"),
)
