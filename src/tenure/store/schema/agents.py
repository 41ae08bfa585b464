"""Specialists: their positions, their ledgers, and the work that waits for them or for a review."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

from tenure.store.schema.base import metadata

agents = Table(
    "agents",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent")),
    Column("position", Text, nullable=False),  # JSON
    Column("state", Text, nullable=False),
    Column("term", Integer, nullable=False),  # the open one
)

# One for each stretch at one tier on one model.
agent_terms = Table(
    "agent_terms",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent")),
    Column("term", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Text, nullable=False) for name in ("tier", "model", "how", "why", "person", "run")),
    Column("granted", Boolean, nullable=False),
    Column("at", BigInteger, nullable=False),  # Unix microseconds
)

# Append-only.
agent_ledger = Table(
    "agent_ledger",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent")),
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("term", Integer, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("run", "cause", "weight", "note", "model", "fingerprint")),
    Column("at", BigInteger, nullable=False),
    Index(None, "owner", "agent", "term"),
    Index(None, "owner", "agent", "run"),
    Index(None, "owner", "agent", "fingerprint"),
)

agent_reviews = Table(
    "agent_reviews",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "run")),
    *(Column(name, Text, nullable=False) for name in ("agent", "verdict", "person")),  # no verdict while it waits
    Column("at", BigInteger, nullable=False),
    Index(None, "owner", "verdict"),
)

agent_inbox = Table(
    "agent_inbox",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
    *(Column(name, Text, nullable=False) for name in ("agent", "task", "workspace")),
    Column("at", BigInteger, nullable=False),
)

agent_inbox_files = Table(
    "agent_inbox_files",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id", "name")),
    Column("data", LargeBinary, nullable=False),
)
