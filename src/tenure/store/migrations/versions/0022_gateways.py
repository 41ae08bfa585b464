"""Paired senders, and the gateways' inbox and outbox."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    _table(
        "gateways",
        ["name"],
        *_of(Text, "name", "kind", "options", "account", "holder", "state", "trouble", "cursor"),
        *_of(Double, "added", "changed", "troubled"),
    )
    _table(
        "gateway_senders",
        ["gateway", "sender"],
        *_of(Text, "gateway", "sender", "name", "owner", "chat", "code"),
        *_of(Double, "since"),
    )
    _table("gateway_guesses", ["owner", "at"], *_of(Text, "owner"), *_of(Double, "at"))
    _table(
        "gateway_chats",
        ["id"],
        *_of(Text, "id", "gateway", "owner", "sender", "chat", "place", "session", "agent", "run", "progress"),
        *_of(Double, "heard"),
    )
    _table("gateway_inbox", ["id"], *_of(Text, "id", "gateway", "state", "body", "run"), *_of(BigInteger, "number"))
    _table(
        "gateway_outbox",
        ["id"],
        *_of(Text, "id", "gateway", "owner", "batch", "chat", "thread", "purpose", "body", "state", "remote", "error"),
        Column("data", LargeBinary),
        *_of(BigInteger, "number"),
        *_of(Integer, "attempts", "doubts"),
        *_of(Double, "due"),
    )
    for table, *columns in (
        ("gateway_chats", "gateway", "run"),
        ("gateway_inbox", "gateway", "state", "number"),
        ("gateway_outbox", "gateway", "state", "number"),
        ("gateway_outbox", "gateway", "chat"),
        ("gateway_outbox", "batch"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)


def _of(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _table(name: str, key: list[str], *columns: Column[Any]) -> None:
    op.create_table(name, *columns, PrimaryKeyConstraint(*key, name=f"pk_{name}"))
