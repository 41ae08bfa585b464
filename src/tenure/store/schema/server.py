"""What the server keeps beside the journal. Times are Unix microseconds."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, Table, Text

from tenure.store.schema.base import metadata

# What a person chose for a conversation. One that was never named or set up has no row.
conversations = Table(
    "conversations",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
    *(Column(name, Text, nullable=False) for name in ("title", "agent", "mode")),
    Column("begun", BigInteger),  # set only until it has a run
    Column("deleted", Integer),  # the number of its last run at that time
    Index(None, "owner", "begun"),
)

# The runs that a server is carrying, so that they are taken up again if it dies.
carried = Table(
    "carried",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "run")),
    Column("machine", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
)

# Requests that came with an idempotency key.
requests = Table(
    "requests",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "key")),
    Column("fingerprint", Text, nullable=False),
    Column("answer", LargeBinary),  # sealed; none while it is under way
    Column("at", BigInteger, nullable=False),
    Index(None, "at"),
)

# Which run a stateless client's history leads up to.
histories = Table(
    "histories",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "digest")),
    Column("run", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Index(None, "at"),
)
