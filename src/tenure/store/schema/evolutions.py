"""The latest evolution of each skill, and its variants."""

from sqlalchemy import BigInteger, Column, Integer, Table, Text

from tenure.store.schema.base import metadata

evolutions = Table(
    "evolutions",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent", "skill")),
    Column("plan", Text, nullable=False),  # JSON
    Column("updated", BigInteger, nullable=False),  # Unix microseconds
)

variants = Table(
    "variants",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "agent", "skill")),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),  # JSON
)
