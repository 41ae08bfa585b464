"""Paired senders, and the gateways' inbox and outbox."""

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    pass
