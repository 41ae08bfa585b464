"""What waits to reach a run from outside its process."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, PrimaryKeyConstraint, Text

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "mail",
        *(Column(name, Text, nullable=False) for name in ("id", "owner", "run", "text", "sender")),
        *(Column(name, Boolean, nullable=False) for name in ("stop", "untrusted")),
        Column("sent", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_mail"),
    )
    op.create_index("ix_mail_owner_run", "mail", ["owner", "run"])
