"""The blocks on each conversation's canvas."""

from sqlalchemy import BigInteger, Column, Table, Text

from tenure.store.schema.base import metadata

blocks = Table(
    "canvas_blocks",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "session", "id")),
    Column("created", BigInteger, nullable=False),  # Unix microseconds
    Column("revision", BigInteger, nullable=False),
    Column("title", Text, nullable=False),
    Column("waiter", Text, nullable=False),  # a run that waits for it to be submitted, or did
    Column("state", Text, nullable=False),  # JSON
    Column("content", Text, nullable=False),  # JSON
)
