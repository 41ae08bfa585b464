"""What the server keeps of requests and conversations."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "conversations",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "title", "agent", "mode")),
        Column("begun", BigInteger),
        Column("deleted", Integer),
        PrimaryKeyConstraint("owner", "id", name="pk_conversations"),
    )
    op.create_table(
        "carried",
        *(Column(name, Text, nullable=False) for name in ("owner", "run", "machine")),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "run", name="pk_carried"),
    )
    op.create_table(
        "requests",
        *(Column(name, Text, nullable=False) for name in ("owner", "key", "fingerprint")),
        Column("answer", LargeBinary),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "key", name="pk_requests"),
    )
    op.create_table(
        "histories",
        *(Column(name, Text, nullable=False) for name in ("owner", "digest", "run")),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "digest", name="pk_histories"),
    )
    op.create_index("ix_conversations_owner_begun", "conversations", ["owner", "begun"])
    op.create_index("ix_requests_at", "requests", ["at"])
    op.create_index("ix_histories_at", "histories", ["at"])
    op.create_index("ix_runs_owner_updated", "runs", ["owner", "updated"])
