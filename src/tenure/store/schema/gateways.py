"""Gateways, who may use them, and the messages on their way in and out. Times are Unix seconds."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, Table, Text

from tenure.store.schema.base import metadata

gateways = Table(
    "gateways",
    metadata,
    Column("name", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("kind", "options", "account", "holder", "state", "trouble")),
    Column("cursor", Text, nullable=False),
    *(Column(name, Double, nullable=False) for name in ("added", "changed", "troubled")),
)

senders = Table(
    "gateway_senders",
    metadata,
    Column("gateway", Text, primary_key=True),
    Column("sender", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("name", "owner", "chat", "code")),
    Column("since", Double, nullable=False),
)

guesses = Table(
    "gateway_guesses",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("at", Double, primary_key=True),
)

chats = Table(
    "gateway_chats",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("gateway", "owner", "sender", "chat", "place")),
    *(Column(name, Text, nullable=False) for name in ("session", "agent", "run", "progress")),
    Column("heard", Double, nullable=False),
    Index(None, "gateway", "run"),
)

inbox = Table(
    "gateway_inbox",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("gateway", "state", "body", "run")),
    Column("number", BigInteger, nullable=False),  # about Unix microseconds; later ones have higher
    Index(None, "gateway", "state", "number"),
)

outbox = Table(
    "gateway_outbox",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("gateway", "owner", "batch", "chat", "thread", "purpose")),
    *(Column(name, Text, nullable=False) for name in ("body", "state", "remote", "error")),
    Column("data", LargeBinary),
    Column("number", BigInteger, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("attempts", "doubts")),
    Column("due", Double, nullable=False),
    Index(None, "gateway", "state", "number"),
    Index(None, "gateway", "chat"),
    Index(None, "batch"),
)
