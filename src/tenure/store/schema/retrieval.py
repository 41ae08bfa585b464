"""The indexes that memories are found by."""

from typing import Any

from sqlalchemy import BigInteger, Column, Connection, ForeignKey, Index, Integer, LargeBinary, Table, Text, event

from tenure.store.schema.base import metadata
from tenure.store.schema.memory import memories

_KEY = BigInteger().with_variant(Integer, "sqlite")

word_totals = Table(
    "word_totals",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("owner", "space")),
    *(Column(name, BigInteger, nullable=False) for name in ("memories", "characters")),
    Column("version", Integer, nullable=False),  # of the terms that the space was indexed with
)

vectors = Table(
    "vectors",
    metadata,
    Column("key", _KEY, ForeignKey(memories.c.key, ondelete="CASCADE"), primary_key=True),
    Column("model", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),  # a signed byte for each dimension
    Index(None, "owner", "model", "key"),
)

# Tells the vector index on each machine what to drop, however long it was down.
withdrawals = Table(
    "withdrawals",
    metadata,
    Column("number", _KEY, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("key", BigInteger, nullable=False),
    Index(None, "owner", "number"),
    sqlite_autoincrement=True,
)

_WORD_TABLES = {
    "sqlite": ("CREATE VIRTUAL TABLE memory_words USING fts5(tokens, tokenize=ascii, columnsize=0, detail=none)",),
    "postgresql": (
        'CREATE TABLE memory_words (rowid bigint PRIMARY KEY, tokens text[] COLLATE "C" NOT NULL)',
        "CREATE INDEX memory_words_found ON memory_words USING gin (tokens) WITH (gin_pending_list_limit=128)",
    ),
}


@event.listens_for(metadata, "after_create")
def _create_word_tables(_: Any, connection: Connection, **__: Any) -> None:
    for statement in _WORD_TABLES[connection.dialect.name]:
        connection.exec_driver_sql(statement)
