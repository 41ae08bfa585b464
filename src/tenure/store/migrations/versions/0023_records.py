"""Plugins' records."""

from alembic import op
from sqlalchemy import BigInteger, Column, PrimaryKeyConstraint, Text

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.create_table(
        "records",
        *(Column(name, Text, nullable=False) for name in ("owner", "collection", "key")),
        Column("changed", BigInteger, nullable=False),
        Column("value", Text, nullable=False),
        PrimaryKeyConstraint("owner", "collection", "key", name="pk_records"),
    )
