"""The journal, secrets and spending."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, Table, Text, UniqueConstraint

from tenure.store.schema.base import metadata

owners = Table(
    "owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("runs", Integer, nullable=False),  # how many were ever started
    Column("seal", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, ForeignKey("owners.owner"), nullable=False),
    Column("number", Integer, nullable=False),  # 1, 2, 3 ... for each owner
    Column("session", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("epoch", Integer, nullable=False),  # raised by each process that takes the run
    Column("length", Integer, nullable=False),  # of its journal
    Column("key_id", Text, nullable=False),
    Column("seal", Text, nullable=False),
    Column("updated", BigInteger, nullable=False),  # Unix microseconds
    Column("parent", Text),  # the run that it came from
    UniqueConstraint("owner", "number"),
    Index(None, "owner", "parent"),
    Index(None, "owner", "session", "number"),
    Index(None, "owner", "status", "number"),
    Index(None, "owner", "updated"),
)

events = Table(
    "events",
    metadata,
    Column("run", Text, ForeignKey("runs.id"), primary_key=True),
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("owner", Text, nullable=False),
    Column("at", BigInteger, nullable=False),  # Unix microseconds
    Column("kind", Text, nullable=False),
    Column("version", Integer, nullable=False),
    # The chain covers the digest alone, so that these two can be erased.
    Column("payload", Text),
    Column("salt", Text),
    Column("digest", Text, nullable=False),
    Column("link", Text, nullable=False),
)

# The numbers of the runs that retention has removed, from `low` to `high`.
expired_runs = Table(
    "expired_runs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("low", Integer, primary_key=True, autoincrement=False),
    Column("high", Integer, nullable=False),
    Column("seal", Text, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", Text, nullable=False),  # base64 of a nonce and the AES-256-GCM ciphertext
    Column("updated", BigInteger, nullable=False),  # Unix microseconds
)

# One for each run, because runs commit in no common order and an old one can be resumed.
cursors = Table(
    "cursors",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("reader", Text, primary_key=True),
    Column("run", Text, primary_key=True),
    Column("seq", Integer, nullable=False),  # the last event that the reader has dealt with
)

# Running totals, so that a budget check costs the same at any step. Money is whole billionths, which add up exactly.
spend = Table(
    "spend",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "run", "day", "model")),  # the day is UTC
    *(Column(name, Text, nullable=False) for name in ("agent", "pool")),
    *(Column(name, BigInteger, nullable=False) for name in ("calls", "unpriced_calls", "nano_usd")),
    *(
        Column(f"{kind}_tokens", BigInteger, nullable=False)
        for kind in ("input", "output", "cache_read", "cache_write")
    ),
    Index(None, "day"),
    Index(None, "owner", "pool"),
)

# The most that each call under way can cost. One left by a killed process stays, since the call may have been billed.
holds = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("owner", "run", "day", "model", "agent", "pool")),
    *(Column(name, BigInteger, nullable=False) for name in ("tokens", "nano_usd")),
)

rests = Table(
    "rests",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("until", BigInteger, nullable=False),  # Unix seconds
    Column("reason", Text, nullable=False),
)
