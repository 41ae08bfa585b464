"""Workflows, and their runs."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, PrimaryKeyConstraint, Text

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "workflows",
        *(Column(name, Text, nullable=False) for name in ("owner", "name", "definition", "source", "granted")),
        Column("version", Integer, nullable=False, autoincrement=False),
        Column("at", BigInteger, nullable=False),
        Column("removed", BigInteger),
        PrimaryKeyConstraint("owner", "name", "version", name="pk_workflows"),
    )
    op.create_table(
        "workflow_runs",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "name", "status", "hold", "plan")),
        *(Column(name, BigInteger, nullable=False) for name in ("revision", "created", "updated", "lease")),
        Column("due", BigInteger),
        PrimaryKeyConstraint("owner", "id", name="pk_workflow_runs"),
    )
    op.create_index("ix_workflow_runs_owner_due", "workflow_runs", ["owner", "due"])
    op.create_table(
        "workflow_steps",
        *(Column(name, Text, nullable=False) for name in ("owner", "run", "task", "body")),
        Column("item", Integer, nullable=False, autoincrement=False),
        *(Column(name, Text) for name in ("value", "output")),
        PrimaryKeyConstraint("owner", "run", "task", "item", name="pk_workflow_steps"),
    )
    op.create_table(
        "workflow_log",
        *(Column(name, Text, nullable=False) for name in ("owner", "run", "entries")),
        Column("revision", BigInteger, nullable=False, autoincrement=False),
        PrimaryKeyConstraint("owner", "run", "revision", name="pk_workflow_log"),
    )
