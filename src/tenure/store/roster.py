"""One owner's specialists, and the books that are kept on each."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Table, func, select, text

from tenure.core.runs import Tier
from tenure.core.text import map_text, storable
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema.agents import agent_ledger, agent_terms, agents

How = Literal["hired", "earned", "granted", "demoted", "model"]
Cause = Literal["answer", "check", "limit", "hand-back", "violation", "critical", "marked good", "marked bad", "undo"]
# A strike counts toward demotion only, and a note toward nothing.
Weight = Literal["success", "failure", "strike", "note"]

_POSTS = (
    "SELECT agent, position, state, term, tier, granted, model FROM agents JOIN agent_terms "
    "USING (owner, agent, term) WHERE owner = :owner"
)


class Post(NamedTuple):
    agent: str
    position: str  # JSON
    state: Literal["active", "paused", "retired"]
    term: int
    tier: Tier
    granted: bool
    model: str


@dataclass(frozen=True, kw_only=True)
class Term:
    """A stretch at one tier on one model, which has a ledger of its own."""

    term: int
    tier: Tier
    granted: bool = False
    model: str = ""
    how: How  # it began
    why: str = ""
    person: str = ""  # who decided; empty if the ledger did
    run: str = ""  # in which it was decided
    at: int = 0  # Unix microseconds


@dataclass(frozen=True, kw_only=True)
class Entry:
    term: int
    run: str
    cause: Cause
    weight: Weight
    note: str = ""
    model: str = ""
    fingerprint: str = ""
    at: int = 0


@dataclass(frozen=True)
class Roster:
    database: Database
    owner: str

    def posts(self) -> list[Post]:
        with self.database.read() as connection:
            return sorted(Post(*row) for row in connection.execute(text(_POSTS), {"owner": self.owner}))

    @contextmanager
    def reading(self, agent: str) -> Iterator["Books"]:
        with self.database.read() as connection:
            yield Books(connection, {"owner": self.owner, "agent": storable(agent)})

    @contextmanager
    def changing(self, agent: str) -> Iterator["Books"]:
        """Changes to one agent take turns, across processes."""
        with self.database.write(lock=locks.number(f"agent {self.owner} {agent}")) as connection:
            yield Books(connection, {"owner": self.owner, "agent": agent})


@dataclass(frozen=True)
class Books:
    """One agent's, within one transaction."""

    connection: Connection
    key: dict[str, str]

    def post(self) -> Post | None:
        row = self.connection.execute(text(f"{_POSTS} AND agent = :agent"), self.key).first()
        return Post(*row) if row else None

    def create(self, position: str) -> None:
        self.connection.execute(agents.insert(), {**self.key, "position": position, "state": "active", "term": 0})

    def update(self, **values: str | int) -> None:
        self.connection.execute(agents.update().filter_by(**self.key).values(**values))

    def terms(self) -> list[Term]:
        """Oldest first, so the last is the open one."""
        return [Term(**row) for row in self._rows(agent_terms, Term, "term")]

    def open(self, term: Term) -> Term:
        term = replace(map_text(term, storable), at=time.time_ns() // 1000)
        self.connection.execute(agent_terms.insert(), {**self.key, **vars(term)})
        self.update(term=term.term)
        return term

    def adopt(self, term: int, model: str) -> None:
        self.connection.execute(agent_terms.update().filter_by(**self.key, term=term).values(model=storable(model)))

    def entries(self, **alike: str | int) -> list[Entry]:
        """Oldest first: those whose fields have the given values."""
        return [Entry(**row) for row in self._rows(agent_ledger, Entry, "seq", **alike)]

    def append(self, entry: Entry) -> None:
        last = self.connection.scalar(select(func.max(agent_ledger.c.seq)).filter_by(**self.key))
        entry = replace(map_text(entry, storable), at=time.time_ns() // 1000)
        self.connection.execute(agent_ledger.insert(), {**self.key, **vars(entry), "seq": (last or 0) + 1})

    def _rows(self, table: Table, kind: type, order: str, **alike: str | int) -> list[Any]:
        chosen = select(*(table.c[each.name] for each in fields(kind))).filter_by(**self.key, **alike)
        return list(self.connection.execute(chosen.order_by(table.c[order])).mappings())
