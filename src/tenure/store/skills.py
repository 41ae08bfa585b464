"""One shelf of one owner's skills. A version's files never change."""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text

from tenure.core.text import map_text, valid_unicode
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema.skill_places import origins
from tenure.store.schema.skills import skill_files, skill_versions, skills

OWN = "user"  # the shelf that a person edits, and installs to

Files = Mapping[str, tuple[bytes, bool]]  # each path's content, and whether it is executable
Listing = Mapping[str, tuple[str, bool]]  # the same, with the content's hash

_HEADS = text(
    "SELECT name, version, digest, removed, card, state FROM skills "
    "JOIN skill_versions USING (owner, shelf, name, version) WHERE owner = :owner AND shelf = :shelf"
)
_SERVE = text(
    "INSERT INTO skills (owner, shelf, name, version, removed, card) "
    "VALUES (:owner, :shelf, :name, :version, false, :card) ON CONFLICT (owner, shelf, name) "
    "DO UPDATE SET version = excluded.version, removed = false, card = excluded.card"
)
_KEEP = text("INSERT INTO skill_files (owner, hash, data) VALUES (:owner, :hash, :data) ON CONFLICT DO NOTHING")


@dataclass(frozen=True, kw_only=True)
class Version:
    name: str
    version: int = 0
    digest: str
    author: str
    run: str = ""  # that wrote it
    origin: str = ""  # where it was imported or installed from
    note: str = ""
    approver: str = ""  # the person who read and approved what an agent wrote
    category: str = ""  # from where it was found, for a skill that names none
    state: str = "active"  # or, after a trial, "probation" or "proven"
    tainted: bool = False  # the run that wrote it had read untrusted content
    created: int = 0  # Unix microseconds


class Head(NamedTuple):
    """The version of a skill that is in use, or was last."""

    name: str
    version: int
    digest: str
    removed: bool
    card: str
    state: str = "active"


def keep_files(connection: Connection, owner: str, files: Files) -> Listing:
    listed = {path: (hashlib.sha256(data).hexdigest(), executable) for path, (data, executable) in files.items()}
    if files:
        connection.execute(_KEEP, [{"owner": owner, "hash": listed[path][0], "data": files[path][0]} for path in files])
    return listed


def fetch_files(connection: Connection, owner: str, listed: Listing) -> Files:
    wanted = skill_files.c.hash.in_({key for key, _ in listed.values()})
    data = {row.hash: row.data for row in connection.execute(skill_files.select().filter_by(owner=owner).where(wanted))}
    return {path: (data[key], executable) for path, (key, executable) in listed.items()}


@dataclass(frozen=True)
class Shelf:
    database: Database
    owner: str
    name: str = OWN

    @property
    def key(self) -> dict[str, str]:
        return {"owner": self.owner, "shelf": self.name}

    def heads(self) -> dict[str, Head]:
        with self.database.read() as connection:
            return Change(connection, self).heads()

    def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        chosen = select(*(skill_versions.c[each.name] for each in fields(Version))).filter_by(**self.key, name=name)
        with self.database.read() as connection:
            return [Version(**row) for row in connection.execute(chosen.order_by("version")).mappings()]

    def files(self, name: str, version: int) -> Files:
        chosen = select(skill_versions.c.files).filter_by(**self.key, name=name, version=version)
        with self.database.read() as connection:
            return fetch_files(connection, self.owner, json.loads(connection.execute(chosen).scalar_one()))

    @contextmanager
    def changing(self) -> Iterator["Change"]:
        with self.database.write(lock=locks.number(f"skills {self.owner}")) as connection:
            yield Change(connection, self)


@dataclass(frozen=True)
class Change:
    connection: Connection
    shelf: Shelf

    def heads(self) -> dict[str, Head]:
        return {row[0]: Head(*row) for row in self.connection.execute(_HEADS, self.shelf.key).all()}

    def add(self, version: Version, files: Files) -> Version:
        """Numbers and stores a version. It is not in use until it is served."""
        key = self.shelf.key
        last = self.connection.scalar(select(func.max(skill_versions.c.version)).filter_by(**key, name=version.name))
        version = map_text(version, lambda given: valid_unicode(given).replace("\0", ""))
        version = replace(version, version=(last or 0) + 1, created=time.time_ns() // 1000)
        listed = keep_files(self.connection, self.shelf.owner, files)
        self.connection.execute(skill_versions.insert(), {**key, **vars(version), "files": json.dumps(listed)})
        return version

    def serve(self, name: str, version: int, card: str) -> None:
        self.connection.execute(_SERVE, {**self.shelf.key, "name": name, "version": version, "card": card})

    def mark(self, name: str, version: int, state: str) -> None:
        chosen = skill_versions.update().filter_by(**self.shelf.key, name=name, version=version)
        self.connection.execute(chosen.values(state=state))

    def remove(self, name: str) -> None:
        self.connection.execute(skills.update().filter_by(**self.shelf.key, name=name).values(removed=True))

    def forget_origin(self, name: str) -> None:
        if self.shelf.name == OWN:
            self.connection.execute(origins.delete().filter_by(owner=self.shelf.owner, name=name))
