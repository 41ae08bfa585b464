"""Users, their tokens, and what they share."""

from alembic import op
from sqlalchemy import Column, Double, Integer, PrimaryKeyConstraint, Text, UniqueConstraint

revision = "0018"
down_revision = "0017"

_DUE = {"schedules": "next", "firings": "look", "notifications": "due", "workflow_runs": "due"}


def upgrade() -> None:
    op.create_table(
        "users",
        *(Column(name, Text, nullable=False) for name in ("owner", "role", "state", "approves", "quota", "password")),
        Column("created", Double, nullable=False),
        PrimaryKeyConstraint("owner", name="pk_users"),
    )
    op.create_table(
        "user_tokens",
        *(Column(name, Text, nullable=False) for name in ("id", "owner", "kind", "name", "digest")),
        Column("created", Double, nullable=False),
        *(Column(name, Double) for name in ("expires", "used")),
        PrimaryKeyConstraint("id", name="pk_user_tokens"),
        UniqueConstraint("digest", name="uq_user_tokens_digest"),
    )
    op.create_index("ix_user_tokens_owner", "user_tokens", ["owner"])
    op.create_table(
        "sign_in_attempts",
        Column("key", Text, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("latest", Double, nullable=False),
        PrimaryKeyConstraint("key", name="pk_sign_in_attempts"),
    )
    op.create_table(
        "shares",
        *(Column(name, Text, nullable=False) for name in ("id", "owner", "kind", "name", "audience")),
        Column("created", Double, nullable=False),
        PrimaryKeyConstraint("id", name="pk_shares"),
        UniqueConstraint("owner", "kind", "name", "audience", name="uq_shares_owner_kind_name_audience"),
    )
    op.create_index("ix_shares_audience", "shares", ["audience"])
    op.create_table(
        "share_copies",
        *(Column(name, Text, nullable=False) for name in ("owner", "share", "name", "original", "copy")),
        Column("taken", Double, nullable=False),
        PrimaryKeyConstraint("owner", "share", name="pk_share_copies"),
    )
    for table, column in _DUE.items():  # by which a worker finds the users who have work
        op.create_index(f"ix_{table}_{column}", table, [column])
