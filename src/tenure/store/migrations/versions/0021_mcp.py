"""What is known of MCP servers' tools."""

from alembic import op
from sqlalchemy import Column, PrimaryKeyConstraint, Text

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "mcp_catalogues",
        *(Column(name, Text, nullable=False) for name in ("owner", "server", "data")),
        PrimaryKeyConstraint("owner", "server", name="pk_mcp_catalogues"),
    )
