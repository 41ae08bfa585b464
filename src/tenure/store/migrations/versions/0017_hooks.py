"""Hooks' firings, pauses, and marks of changed files."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, PrimaryKeyConstraint, Text

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "hook_firings",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "source", "hook", "event", "action")),
        *(Column(name, Text, nullable=False) for name in ("workspace", "data", "chain", "state", "detail", "run")),
        *(Column(name, Boolean, nullable=False) for name in ("untrusted", "plan", "writes")),
        Column("created", Double, nullable=False),
        *(Column(name, Double) for name in ("started", "ended")),
        PrimaryKeyConstraint("owner", "id", name="pk_hook_firings"),
    )
    op.create_index("ix_hook_firings_owner_source_hook_created", "hook_firings", ["owner", "source", "hook", "created"])
    op.create_index("ix_hook_firings_owner_state", "hook_firings", ["owner", "state"])
    op.create_table(
        "hook_pauses",
        *(Column(name, Text, nullable=False) for name in ("owner", "source", "hook", "reason")),
        Column("since", Double, nullable=False),
        PrimaryKeyConstraint("owner", "source", "hook", name="pk_hook_pauses"),
    )
    op.create_table(
        "hook_marks",
        *(Column(name, Text, nullable=False) for name in ("owner", "source", "hook", "path", "stamp")),
        Column("seen", Double, nullable=False),
        PrimaryKeyConstraint("owner", "source", "hook", "path", name="pk_hook_marks"),
    )
