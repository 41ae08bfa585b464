"""What waits to reach a run from outside its process."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from tenure.store.schema.base import metadata

mail = Table(
    "mail",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("owner", "run", "text", "sender")),
    *(Column(name, Boolean, nullable=False) for name in ("stop", "untrusted")),
    Column("sent", BigInteger, nullable=False),  # Unix microseconds
    Index(None, "owner", "run"),
)
