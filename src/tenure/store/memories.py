"""One owner's memories."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, or_, select

from tenure.core.memory import Memory, space_of
from tenure.store import locks, words
from tenure.store.database import Database
from tenure.store.memory_rows import from_row, gist, to_row
from tenure.store.schema.memory import memories
from tenure.store.schema.retrieval import word_totals

_BATCH = 2000
_CURRENT = memories.c.state != "superseded"


@dataclass(frozen=True)
class Memories:
    database: Database
    owner: str

    @contextmanager
    def reading(self) -> Iterator["Shelf"]:
        with self.database.read() as connection:
            yield Shelf(connection, self.owner)

    @contextmanager
    def changing(self) -> Iterator["Change"]:
        """An owner's changes take turns, so that keys rise in the order of commits."""
        with self.database.write(lock=locks.number(f"memories {self.owner}")) as connection:
            yield Change(connection, self.owner)


@dataclass(frozen=True)
class Shelf:
    """Reads within one transaction. Lists are oldest first."""

    connection: Connection
    owner: str

    def spaces(self) -> dict[str, int]:
        """How many current memories each holds."""
        query = select(word_totals.c.space, word_totals.c.memories).filter_by(owner=self.owner)
        return {space: count for space, count in self.connection.execute(query) if count}

    def named(self, names: Collection[str]) -> list[Memory]:
        """Every version, in any folder."""
        return self._among(memories.c.name, names)

    def saying(self, texts: Iterable[str]) -> list[Memory]:
        """Every version that differs from one of the texts in case, spacing and punctuation at most."""
        return self._among(memories.c.gist, {gist(text) for text in texts})

    def imported_as(self, given: str) -> list[Memory]:
        return self._all(memories.c.given_id.in_([json.dumps(given), given]))

    def inside(self, folder: str, archived: bool = False, latest: int | None = None) -> list[Memory]:
        state = _CURRENT if archived else memories.c.state == "active"
        # Sorting by thread too keeps the database on the folder's index.
        order = (memories.c.thread.desc(), memories.c.key.desc())
        query = self._select(memories.c.folder == folder, state).order_by(*order).limit(latest)
        return sorted(map(from_row, self.connection.execute(query)), key=lambda memory: memory.key)

    def under(self, folder: str, superseded: bool = False) -> Iterator[Memory]:
        """Folder by folder."""
        query = self._select(*_under(folder), *([] if superseded else [_CURRENT]))
        query = query.order_by(memories.c.folder, memories.c.key).execution_options(yield_per=_BATCH)
        with self.connection.execute(query) as rows:
            yield from map(from_row, rows)

    def folders(self, under: str) -> dict[str, int]:
        query = select(memories.c.folder, func.count()).where(memories.c.owner == self.owner, _CURRENT, *_under(under))
        return dict(sorted((row[0], row[1]) for row in self.connection.execute(query.group_by(memories.c.folder))))

    def unsettled(self, spaces: Collection[str]) -> list[Memory]:
        """Those that are tainted or in conflict."""
        return self._all(memories.c.space.in_(spaces), _CURRENT, or_(memories.c.tainted, memories.c.conflict != ""))

    def _among(self, column: ColumnElement[str], values: Collection[str]) -> list[Memory]:
        chosen = list(values)
        batches = (self._all(column.in_(chosen[start : start + _BATCH])) for start in range(0, len(chosen), _BATCH))
        return sorted((memory for batch in batches for memory in batch), key=lambda memory: memory.key)

    def _all(self, *where: ColumnElement[bool]) -> list[Memory]:
        return sorted(map(from_row, self.connection.execute(self._select(*where))), key=lambda memory: memory.key)

    def _select(self, *where: ColumnElement[bool]) -> Any:
        return memories.select().where(memories.c.owner == self.owner, *where)


class Change(Shelf):
    def add(self, new: Sequence[Memory]) -> list[Memory]:
        """Returns them with their keys."""
        if not new:
            return []
        insert = memories.insert().returning(memories.c.key, sort_by_parameter_order=True)
        keys = self.connection.scalars(insert, [to_row(self.owner, each) for each in new])
        added = [replace(each, key=key) for each, key in zip(new, keys, strict=True)]
        words.enter(self.connection, self.owner, [each for each in added if each.state != "superseded"])
        return added

    def relabel(self, memory: Memory, **labels: Any) -> Memory:
        """Only for what no index knows of: not the text, speaker, thread, time or folder."""
        self._update(labels, memories.c.key == memory.key)
        return replace(memory, **labels)

    def use(self, used: Collection[Memory]) -> None:
        values = {"uses": memories.c.uses + 1, "used": round(time.time() * 1e6)}
        self._update(values, memories.c.key.in_([each.key for each in used]))

    def archive(self, unused_since: float, but: str) -> int:
        stale = (memories.c.priority == "low", memories.c.state == "active", memories.c.used < unused_since * 1e6)
        return self._update({"state": "archived"}, memories.c.folder != but, *stale)

    def supersede(self, old: Sequence[Memory]) -> None:
        words.remove(self.connection, self.owner, old)
        self.settle(old)
        for each in old:
            self._update({"state": "superseded"}, memories.c.key == each.key)

    def settle(self, settled: Collection[Memory]) -> None:
        """End the conflicts that they are in, on both sides."""
        paths = {each.path for each in settled}
        for each in self._all(memories.c.conflict != "") if paths else ():
            if paths & {each.path, each.conflict}:
                self.relabel(each, conflict="")

    def delete(self, gone: Sequence[Memory], *, purge: bool = True) -> None:
        words.remove(self.connection, self.owner, [each for each in gone if each.state != "superseded"])
        self.settle(gone)
        for start in range(0, len(gone), _BATCH):
            keys = [each.key for each in gone[start : start + _BATCH]]
            self.connection.execute(memories.delete().where(memories.c.owner == self.owner, memories.c.key.in_(keys)))
        if purge:
            words.purge(self.connection)

    def _update(self, values: dict[str, Any], *where: ColumnElement[bool]) -> int:
        update = memories.update().where(memories.c.owner == self.owner, *where)
        return self.connection.execute(update.values(values)).rowcount


def _under(folder: str) -> list[ColumnElement[bool]]:
    """Not LIKE, which ignores case on SQLite."""
    if not folder:
        return []
    below = func.substr(memories.c.folder, 1, len(folder) + 1) == f"{folder}/"
    space = [] if folder in ("/agents", "/sessions") else [memories.c.space == space_of(folder)]
    return [*space, or_(memories.c.folder == folder, below)]
