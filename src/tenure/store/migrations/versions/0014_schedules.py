"""Schedules and notifications."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, PrimaryKeyConstraint, Text, UniqueConstraint

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "schedules",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "name", "state", "why", "plan")),
        Column("next", BigInteger),
        Column("failures", Integer, nullable=False),
        Column("created", Double, nullable=False),
        PrimaryKeyConstraint("owner", "id", name="pk_schedules"),
        UniqueConstraint("owner", "name", name="uq_schedules_owner_name"),
    )
    op.create_table(
        "firings",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "schedule", "outcome", "detail", "run")),
        Column("notification", Text, nullable=False),
        *(Column(name, Double, nullable=False) for name in ("slot", "through", "since")),
        Column("slots", Integer, nullable=False),
        Column("look", Double),
        PrimaryKeyConstraint("owner", "id", name="pk_firings"),
    )
    op.create_table(
        "notifications",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "title", "text", "destination", "session")),
        *(Column(name, Text, nullable=False) for name in ("state", "error")),
        Column("created", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due", Double),
        Column("unread", Boolean, nullable=False),
        PrimaryKeyConstraint("owner", "id", name="pk_notifications"),
    )
    for table, *columns in (
        ("schedules", "owner", "next"),
        ("firings", "owner", "schedule", "slot"),
        ("firings", "owner", "schedule", "outcome"),
        ("firings", "owner", "look"),
        ("notifications", "owner", "due"),
        ("notifications", "owner", "unread", "created"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)
