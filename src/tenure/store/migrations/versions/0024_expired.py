"""The runs that retention has removed."""

from alembic import op
from sqlalchemy import Column, Integer, PrimaryKeyConstraint, Text

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.create_table(
        "expired_runs",
        Column("owner", Text, nullable=False),
        *(Column(name, Integer, nullable=False, autoincrement=False) for name in ("low", "high")),
        Column("seal", Text, nullable=False),
        PrimaryKeyConstraint("owner", "low", name="pk_expired_runs"),
    )
