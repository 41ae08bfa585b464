"""Jobs, the processes that are alive, and what each of those holds."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, PrimaryKeyConstraint, Text

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "jobs",
        *(Column(name, Text, nullable=False) for name in ("owner", "id", "kind", "arguments", "workspace", "machine")),
        *(Column(name, Text, nullable=False) for name in ("group", "run", "state", "worker", "turn", "error")),
        *(Column(name, Integer, nullable=False) for name in ("failures", "orphaned")),
        *(Column(name, BigInteger, nullable=False) for name in ("queued", "due", "updated")),
        PrimaryKeyConstraint("owner", "id", name="pk_jobs"),
    )
    op.create_index("ix_jobs_state_due", "jobs", ["state", "due"])
    op.create_index("ix_jobs_owner_run", "jobs", ["owner", "run"])
    op.create_table(
        "processes",
        *(Column(name, Text, nullable=False) for name in ("id", "owner", "machine", "key_id")),
        Column("pid", Integer, nullable=False),
        Column("offer", Text, nullable=False),
        Column("written_off", Boolean, nullable=False),
        *(Column(name, BigInteger, nullable=False) for name in ("started", "beat")),
        PrimaryKeyConstraint("id", name="pk_processes"),
    )
    op.create_table(
        "leases",
        *(Column(name, Text, nullable=False) for name in ("name", "owner", "process")),
        PrimaryKeyConstraint("name", name="pk_leases"),
    )
