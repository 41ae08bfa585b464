"""Specialists, their ledgers, reviews and inboxes."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0011"
down_revision = "0010"


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "agents",
        *_texts("owner", "agent", "position", "state"),
        Column("term", Integer, nullable=False),
        PrimaryKeyConstraint("owner", "agent", name="pk_agents"),
    )
    op.create_table(
        "agent_terms",
        *_texts("owner", "agent"),
        Column("term", Integer, nullable=False, autoincrement=False),
        *_texts("tier", "model", "how", "why", "person", "run"),
        Column("granted", Boolean, nullable=False),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "agent", "term", name="pk_agent_terms"),
    )
    op.create_table(
        "agent_ledger",
        *_texts("owner", "agent"),
        Column("seq", Integer, nullable=False, autoincrement=False),
        Column("term", Integer, nullable=False),
        *_texts("run", "cause", "weight", "note", "model", "fingerprint"),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "agent", "seq", name="pk_agent_ledger"),
    )
    for column in ("term", "run", "fingerprint"):
        op.create_index(f"ix_agent_ledger_owner_agent_{column}", "agent_ledger", ["owner", "agent", column])
    op.create_table(
        "agent_reviews",
        *_texts("owner", "run", "agent", "verdict", "person"),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "run", name="pk_agent_reviews"),
    )
    op.create_index("ix_agent_reviews_owner_verdict", "agent_reviews", ["owner", "verdict"])
    op.create_table(
        "agent_inbox",
        *_texts("owner", "id", "agent", "task", "workspace"),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "id", name="pk_agent_inbox"),
    )
    op.create_table(
        "agent_inbox_files",
        *_texts("owner", "id", "name"),
        Column("data", LargeBinary, nullable=False),
        PrimaryKeyConstraint("owner", "id", "name", name="pk_agent_inbox_files"),
    )
