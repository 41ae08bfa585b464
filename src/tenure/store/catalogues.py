"""The catalogue of each MCP server that one owner has configured, as JSON."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, select

from tenure.store.database import Database
from tenure.store.schema.mcp import mcp_catalogues as table


@dataclass(frozen=True)
class Catalogues:
    database: Database
    owner: str

    def get(self, server: str) -> str | None:
        with self.database.read() as connection:
            return self._get(connection, server)

    def change(self, server: str, change: Callable[[str | None], str | None]) -> str | None:
        """None stands for no catalogue."""
        with self.database.write(lock=zlib.crc32(f"mcp {server}".encode())) as connection:
            data = change(self._get(connection, server))
            connection.execute(table.delete().filter_by(owner=self.owner, server=server))
            if data is not None:
                connection.execute(table.insert(), {"owner": self.owner, "server": server, "data": data})
            return data

    def _get(self, connection: Connection, server: str) -> str | None:
        return connection.execute(select(table.c.data).filter_by(owner=self.owner, server=server)).scalar()
