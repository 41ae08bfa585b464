"""Banks of cases."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, PrimaryKeyConstraint, Text

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "cases",
        *(Column(name, Text, nullable=False) for name in ("owner", "agent", "id", "body", "files")),
        Column("phrases", LargeBinary, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("answer", "family")),
        *(Column(name, Boolean, nullable=False) for name in ("sealed", "pinned", "aside")),
        Column("passed", Boolean),
        *(Column(name, BigInteger, nullable=False) for name in ("size", "created")),
        PrimaryKeyConstraint("owner", "agent", "id", name="pk_cases"),
    )
    op.create_table(
        "case_files",
        *(Column(name, Text, nullable=False) for name in ("owner", "agent", "hash")),
        Column("data", LargeBinary, nullable=False),
        PrimaryKeyConstraint("owner", "agent", "hash", name="pk_case_files"),
    )
