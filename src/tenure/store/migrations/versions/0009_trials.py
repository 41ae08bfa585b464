"""Candidates for skills, their results, and live outcomes."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, PrimaryKeyConstraint, Text

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "candidates",
        *(Column(name, Text, nullable=False) for name in ("owner", "agent", "id", "state", "judgement", "files")),
        Column("created", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "agent", "id", name="pk_candidates"),
    )
    op.create_table(
        "candidate_results",
        *(Column(name, Text, nullable=False) for name in ("owner", "candidate", "key", "result")),
        Column("created", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "candidate", "key", name="pk_candidate_results"),
    )
    op.create_table(
        "skill_outcomes",
        *(Column(name, Text, nullable=False) for name in ("owner", "shelf", "name")),
        Column("version", Integer, nullable=False, autoincrement=False),
        Column("run", Text, nullable=False),
        Column("passed", Boolean, nullable=False),
        Column("created", BigInteger, nullable=False),
        PrimaryKeyConstraint("owner", "shelf", "name", "version", "run", name="pk_skill_outcomes"),
    )
