"""One owner's vectors from one model: the truth that a vector index is filled from.

Memories are embedded in the order of their keys, so all that lack a vector come after the last that has one.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select, text

from tenure.store.database import Database
from tenure.store.memories import Memories
from tenure.store.schema.memory import memories
from tenure.store.schema.retrieval import vectors, withdrawals, word_totals

LOST_TRACK = -1  # the key of a withdrawal that stands for all before it, which retention has removed
# Every search runs these, and text is quicker to prepare.
_LAST = text("SELECT key, vector FROM vectors WHERE owner = :owner AND model = :model ORDER BY key DESC LIMIT 1")
_WITHDRAWN = text("SELECT max(number) FROM withdrawals WHERE owner = :owner")
_SPACES = text("SELECT space FROM word_totals WHERE owner = :owner")
_WAITING = text(
    "SELECT key FROM memories WHERE owner = :owner AND space = :space AND key > :last AND state <> 'superseded' "
    "ORDER BY key LIMIT :most"
)


@dataclass(frozen=True)
class Position:
    """How far the vectors have come. The checksum tells them from those of a database that was swapped in."""

    key: int = 0
    checksum: int = 0
    withdrawal: int = 0


@dataclass(frozen=True)
class Vectors:
    database: Database
    owner: str
    model: str

    def position(self) -> Position:
        with self.database.read() as connection:
            key, vector = self._last(connection)
            number = connection.scalar(_WITHDRAWN, {"owner": self.owner})
        return Position(key, zlib.crc32(vector), number or 0)

    def checksum(self, key: int) -> int | None:
        with self.database.read() as connection:
            vector = connection.scalar(select(vectors.c.vector).filter_by(key=key, model=self.model))
        return None if vector is None else zlib.crc32(vector)

    def between(self, after: int, until: int, most: int) -> Sequence[Any]:
        """Rows of key, space and vector."""
        query = self._own(vectors.c.key, select(memories.c.space).filter_by(key=vectors.c.key).scalar_subquery())
        query = query.add_columns(vectors.c.vector).where(vectors.c.key > after, vectors.c.key <= until)
        with self.database.read() as connection:
            return connection.execute(query.order_by(vectors.c.key).limit(most)).all()

    def withdrawn(self, after: int, until: int) -> set[int]:
        query = select(withdrawals.c.key).filter_by(owner=self.owner)
        with self.database.read() as connection:
            return set(connection.scalars(query.where(withdrawals.c.number.between(after + 1, until))))

    def lacking(self, most: int | None = None) -> list[int]:
        """The keys of the next memories to embed."""
        with self.database.read() as connection:
            given = {"owner": self.owner, "last": self._last(connection)[0], "most": 2**62 if most is None else most}
            spaces = connection.scalars(_SPACES, given).all()
            keys = [key for space in spaces for key in connection.scalars(_WAITING, given | {"space": space})]
        return sorted(keys)[:most]

    def texts(self, keys: Sequence[int]) -> Sequence[Any]:
        """Rows of key, speaker and text, for those of the keys that another process has not embedded meanwhile."""
        query = select(memories.c.key, memories.c.speaker, memories.c.text)
        with self.database.read() as connection:
            last = self._last(connection)[0]
            return connection.execute(query.where(memories.c.key.in_([key for key in keys if key > last]))).all()

    def put(self, made: Mapping[int, bytes]) -> int:
        """Leaves out what was forgotten, superseded or embedded meanwhile. Returns how many it stored."""
        with Memories(self.database, self.owner).changing() as change:
            last = self._last(change.connection)[0]
            live = select(memories.c.key).where(memories.c.key.in_(made), memories.c.state != "superseded")
            keys = [key for key in change.connection.scalars(live) if key > last]
            rows = [{"key": key, "model": self.model, "owner": self.owner, "vector": made[key]} for key in keys]
            if rows:
                change.connection.execute(vectors.insert(), rows)
        return len(rows)

    def counts(self) -> tuple[int, int]:
        """How many memories can be searched, and how many of them have a vector."""
        with self.database.read() as connection:
            rows = connection.scalar(select(func.sum(word_totals.c.memories)).filter_by(owner=self.owner))
            return int(rows or 0), connection.scalar(self._own(func.count())) or 0

    def drop_other_models(self) -> None:
        with Memories(self.database, self.owner).changing() as change:
            change.connection.execute(vectors.delete().filter_by(owner=self.owner).where(vectors.c.model != self.model))

    def _last(self, connection: Connection) -> tuple[int, bytes]:
        key, vector = connection.execute(_LAST, {"owner": self.owner, "model": self.model}).first() or (0, b"")
        return key, vector

    def _own(self, *columns: Any) -> Any:
        return select(*columns).select_from(vectors).filter_by(owner=self.owner, model=self.model)
