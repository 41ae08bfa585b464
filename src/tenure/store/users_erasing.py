"""Deletes what a removed user had stored."""

from tenure.store.database import Database
from tenure.store.memories import Memories
from tenure.store.schema import metadata, secrets, users

# The audit trail, how far its sinks have got, what was spent, and the name itself. A process is nobody's.
KEPT = ("owners", "runs", "events", "expired_runs", "cursors", "spend", "holds", "users", "processes", "leases")
CREDENTIALS = ("user_tokens", "secrets", "shares")


def erase(database: Database, owner: str, *, everything: bool) -> None:
    if everything:
        with Memories(database, owner).changing() as change:  # which also empties the index of words
            change.delete(list(change.under("", superseded=True)))
    with database.write(durable=True) as connection:
        connection.execute(users.shares.delete().filter_by(audience=owner))
        # Their sign-ins to MCP servers are in vaults of their own, named OWNER/mcp/SERVER.
        connection.execute(secrets.delete().where(secrets.c.owner.startswith(f"{owner}/", autoescape=True)))
        for table in reversed(metadata.sorted_tables):
            if table.name in CREDENTIALS or (everything and table.name not in KEPT and "owner" in table.c):
                connection.execute(table.delete().filter_by(owner=owner))
    if everything:
        database.shred()
