"""Jobs, the processes that are alive, and what each of those holds."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from tenure.store.schema.base import metadata

jobs = Table(
    "jobs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("kind", "arguments", "workspace", "machine", "group", "run")),
    *(Column(name, Text, nullable=False) for name in ("state", "worker", "turn", "error")),
    *(Column(name, Integer, nullable=False) for name in ("failures", "orphaned")),
    *(Column(name, BigInteger, nullable=False) for name in ("queued", "due", "updated")),  # Unix microseconds
    Index(None, "state", "due"),
    Index(None, "owner", "run"),
)

processes = Table(
    "processes",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("owner", "machine", "key_id")),
    Column("pid", Integer, nullable=False),
    Column("offer", Text, nullable=False),  # JSON: what a worker takes; empty for any other process
    Column("written_off", Boolean, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("started", "beat")),  # by the database's clock
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("owner", "process")),
)
