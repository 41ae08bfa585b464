"""The rows of one specialist's bank of cases."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text

from tenure.core.errors import TenureError
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema.cases import case_files, cases

_KEEP = text(
    "INSERT INTO case_files (owner, agent, hash, data) VALUES (:owner, :agent, :hash, :data) ON CONFLICT DO NOTHING"
)


class Entry(NamedTuple):
    """All of a case but its body."""

    id: str
    files: str
    phrases: bytes
    answer: str
    family: str
    sealed: bool
    pinned: bool
    aside: bool
    passed: bool | None
    size: int
    created: int

    @property
    def hashes(self) -> dict[str, str]:
        return dict(json.loads(self.files))


_ENTRY = [cases.c[name] for name in Entry._fields]


@dataclass(frozen=True)
class CaseRows:
    database: Database
    owner: str
    agent: str

    @property
    def key(self) -> dict[str, str]:
        return {"owner": self.owner, "agent": self.agent}

    @contextmanager
    def reading(self) -> Iterator["Drawer"]:
        with self.database.read() as connection:
            yield Drawer(connection, self.key)

    @contextmanager
    def changing(self) -> Iterator["Drawer"]:
        with self.database.write(lock=locks.number(f"cases {self.owner} {self.agent}")) as connection:
            yield Drawer(connection, self.key)

    def file(self, hash: str) -> bytes:
        with self.database.read() as connection:
            data: bytes | None = connection.scalar(select(case_files.c.data).filter_by(**self.key, hash=hash))
        if data is None:
            raise TenureError(f"A case of {self.agent} was deleted while it was in use. Run the command again.")
        return data


def agents_with_cases(database: Database, owner: str) -> list[str]:
    with database.read() as connection:
        return list(connection.scalars(select(cases.c.agent).filter_by(owner=owner).distinct()))


@dataclass(frozen=True)
class Drawer:
    connection: Connection
    key: Mapping[str, str]

    def entries(self) -> dict[str, Entry]:
        """Oldest first."""
        chosen = select(*_ENTRY).filter_by(**self.key).order_by(cases.c.created, cases.c.id)
        return {row.id: Entry(*row) for row in self.connection.execute(chosen)}

    def whole(self, **which: object) -> list[tuple[Entry, str]]:
        """Each with its body, oldest first."""
        chosen = select(*_ENTRY, cases.c.body).filter_by(**self.key, **which).order_by(cases.c.created, cases.c.id)
        return [(Entry(*row[:-1]), row.body) for row in self.connection.execute(chosen)]

    def file_sizes(self) -> dict[str, int]:
        chosen = select(case_files.c.hash, func.length(case_files.c.data)).filter_by(**self.key)
        return {row[0]: row[1] for row in self.connection.execute(chosen)}

    def keep(self, files: Mapping[str, bytes]) -> str:
        """Returns what an entry has as its `files`."""
        hashes = {}
        for path, data in files.items():
            hashes[path] = hashlib.sha256(data).hexdigest()
            self.connection.execute(_KEEP, {**self.key, "hash": hashes[path], "data": data})
        return json.dumps(hashes)

    def put(self, entry: Entry, body: str) -> None:
        self.connection.execute(cases.delete().filter_by(**self.key, id=entry.id))
        self.connection.execute(cases.insert(), {**self.key, **entry._asdict(), "body": body})

    def update(self, ids: Collection[str], **values: object) -> None:
        self.connection.execute(cases.update().filter_by(**self.key).where(cases.c.id.in_(ids)).values(**values))

    def delete(self, ids: Collection[str]) -> None:
        """With the files that no other case has."""
        self.connection.execute(cases.delete().filter_by(**self.key).where(cases.c.id.in_(ids)))
        listed = self.connection.scalars(select(cases.c.files).filter_by(**self.key))
        used = {hash for files in listed for hash in json.loads(files).values()}
        for hash in self.file_sizes().keys() - used:
            self.connection.execute(case_files.delete().filter_by(**self.key, hash=hash))
