"""Workflows, and their runs."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from tenure.store.schema.base import metadata

workflows = Table(
    "workflows",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "name")),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("definition", Text, nullable=False),  # JSON
    Column("source", Text, nullable=False),  # as it was written
    Column("granted", Text, nullable=False),  # JSON: the rules that a person approved for this version
    Column("at", BigInteger, nullable=False),  # Unix microseconds, as are the times below
    Column("removed", BigInteger),
)

workflow_runs = Table(
    "workflow_runs",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
    *(Column(name, Text, nullable=False) for name in ("name", "status", "hold")),
    Column("plan", Text, nullable=False),  # JSON
    *(Column(name, BigInteger, nullable=False) for name in ("revision", "created", "updated", "lease")),
    Column("due", BigInteger),  # when a worker should next look at it
    Index(None, "owner", "due"),
    Index(None, "due"),
)

workflow_steps = Table(
    "workflow_steps",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "run", "task")),
    Column("item", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),  # JSON, as are `value` and `output`
    Column("value", Text),  # its item
    Column("output", Text),
)

workflow_log = Table(
    "workflow_log",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "run")),
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("entries", Text, nullable=False),  # JSON
)
