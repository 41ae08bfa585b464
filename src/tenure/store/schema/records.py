"""What plugins keep for each user."""

from sqlalchemy import BigInteger, Column, Table, Text

from tenure.store.schema.base import metadata

records = Table(
    "records",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "collection", "key")),
    Column("changed", BigInteger, nullable=False),  # Unix microseconds
    Column("value", Text, nullable=False),  # JSON
)
