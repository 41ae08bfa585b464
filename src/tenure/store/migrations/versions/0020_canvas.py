"""The canvas's blocks."""

from alembic import op
from sqlalchemy import BigInteger, Column, PrimaryKeyConstraint, Text

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.create_table(
        "canvas_blocks",
        *(Column(name, Text, nullable=False) for name in ("owner", "session", "id")),
        *(Column(name, BigInteger, nullable=False) for name in ("created", "revision")),
        *(Column(name, Text, nullable=False) for name in ("title", "waiter", "state", "content")),
        PrimaryKeyConstraint("owner", "session", "id", name="pk_canvas_blocks"),
    )
