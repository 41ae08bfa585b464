"""What MCP servers last listed, and what of it was approved."""

from sqlalchemy import Column, PrimaryKeyConstraint, Table, Text

from tenure.store.schema.base import metadata

mcp_catalogues = Table(
    "mcp_catalogues",
    metadata,
    *(Column(name, Text, nullable=False) for name in ("owner", "server", "data")),
    PrimaryKeyConstraint("owner", "server"),
)
