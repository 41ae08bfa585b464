"""Evolutions of skills."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, PrimaryKeyConstraint, Text

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "evolutions",
        *(Column(name, Text, nullable=False) for name in ("owner", "agent", "skill", "plan")),
        Column("updated", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "agent", "skill", name="pk_evolutions"),
    )
    op.create_table(
        "variants",
        *(Column(name, Text, nullable=False) for name in ("owner", "agent", "skill")),
        Column("number", Integer, nullable=False, autoincrement=False),
        Column("body", Text, nullable=False),
        PrimaryKeyConstraint("owner", "agent", "skill", "number", name="pk_variants"),
    )
