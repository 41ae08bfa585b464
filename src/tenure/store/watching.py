"""Cheap looks at what has changed for one owner, whichever process changed it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Select, bindparam, func, select

from tenure.store.database import Database
from tenure.store.schema import metadata, owners, runs

Query = Select[*tuple[Any, ...]]


def _rows(table: str, *columns: str) -> Query:
    """For a table that stays small."""
    return select(*(metadata.tables[table].c[name] for name in columns))


def _latest(table: str, column: str) -> Query:
    return select(func.count(), func.max(metadata.tables[table].c[column]))


def _tally(table: str, column: str) -> Query:
    return select(func.count(), grouped := metadata.tables[table].c[column]).group_by(grouped)


_PARKED = select(func.count(), func.max(runs.c.updated)).where(runs.c.status == "waiting")
# By kind of thing, queries whose answers change when it does.
_SIGNS: dict[str, list[Query]] = {
    "runs": [select(func.max(runs.c.updated))],
    "conversations": [_rows("owners", "runs"), _rows("runs", "id").where(runs.c.status == "running"), _PARKED],
    "reviews": [_tally("agent_reviews", "verdict")],
    "agents": [
        _rows("agents", "position", "state", "term"),
        _latest("agent_ledger", "seq"),
        _tally("candidates", "state"),
    ],
    "memory": [_rows("word_totals", "space", "memories", "characters")],
    "skills": [_rows("skills", "shelf", "name", "version", "removed")],
    "workflows": [_latest("workflows", "at"), _latest("workflow_runs", "updated")],
    "schedules": [_rows("schedules", "plan", "state", "next"), _tally("firings", "outcome")],
    "notifications": [_tally("notifications", "unread")],
}


@dataclass(frozen=True)
class Watch:
    database: Database
    owner: str

    def lengths(self, sessions: Collection[str]) -> dict[str, int]:
        """How many events each of some sessions has."""
        query = select(runs.c.session, func.sum(runs.c.length)).filter_by(owner=self.owner).group_by(runs.c.session)
        with self.database.read() as connection:
            return {row[0]: int(row[1]) for row in connection.execute(query.where(runs.c.session.in_(sessions)))}

    def signs(self, approver: bool) -> dict[str, int]:
        """An `approver` may be asked by anybody's run."""
        with self.database.read() as connection:
            return {
                kind: hash(tuple(frozenset(map(tuple, connection.execute(e, {"owner": self.owner}))) for e in asked))
                for kind, asked in _queries(approver).items()
            }


@cache
def _queries(approver: bool) -> dict[str, list[Query]]:
    def own(query: Query) -> Query:
        return query.where(query.columns_clause_froms[0].c.owner == bindparam("owner"))

    everybodys = _PARKED.where(runs.c.owner.in_(select(owners.c.owner)))  # so that the index serves
    queries = {kind: [own(each) for each in asked] for kind, asked in _SIGNS.items()}
    return queries | {"approvals": [everybodys if approver else own(_PARKED)]}
