"""Finds events that were edited, removed, added or reordered."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, exists, func, select

from tenure.store.chain import AMENDED, Chain, digest
from tenure.store.journal import Journal
from tenure.store.schema import events, owners, runs
from tenure.store.schema.running import expired_runs

_SALT_LENGTH = 32  # the digest alone would not notice text moved from the payload into the salt


@dataclass(frozen=True)
class Problem:
    run: str | None
    seq: int | None
    text: str

    def __str__(self) -> str:
        place = "The journal" if self.run is None else f"Run {self.run}"
        return f"{place}{f', event {self.seq}' if self.seq else ''}: {self.text}."


@dataclass(frozen=True)
class Verification:
    runs: int
    events: int
    amended: int  # events from which `memory forget` erased words
    problems: tuple[Problem, ...]
    expired: int = 0  # runs that retention has removed


def verify(journal: Journal) -> Verification:
    """Check one snapshot of one owner's journal, reporting the first break in each run."""
    owner, chain = journal.owner, journal.chain
    with journal.database.read() as connection:
        rows = connection.execute(runs.select().where(runs.c.owner == owner).order_by(runs.c.number)).all()
        problems, count = [], 0
        for run in rows:
            problems.append(_check(connection, chain, run))
            count += run.length if isinstance(run.length, int) else 0
        ranges = sealed_ranges(connection, journal)
        problems += [*_orphans(connection, owner), *_missing_runs(connection, journal, rows, ranges)]
        sealed = select(func.count()).where(events.c.owner == owner, events.c.salt.startswith(AMENDED))
        amended = connection.scalar(sealed) or 0
    expired = sum(high - low + 1 for low, high in ranges)
    return Verification(len(rows), count, amended, tuple(filter(None, problems)), expired)


def sealed_ranges(connection: Connection, journal: Journal) -> list[tuple[int, int]]:
    """The numbers of the runs that retention has removed. A range with a false seal excuses nothing."""
    rows = connection.execute(expired_runs.select().filter_by(owner=journal.owner))
    return [(row.low, row.high) for row in rows if row.seal == journal.chain.expiry_seal(row.owner, row.low, row.high)]


def verify_runs(journal: Journal, chosen: Iterable[str]) -> list[Problem]:
    """The first break in each of some runs."""
    with journal.database.read() as connection:
        mine = runs.select().where(runs.c.owner == journal.owner)
        rows = [row for run in chosen for row in connection.execute(mine.where(runs.c.id == run))]
        return list(filter(None, (_check(connection, journal.chain, row) for row in rows)))


def _check(connection: Connection, chain: Chain, run: Any) -> Problem | None:
    query = events.select().where(events.c.run == run.id).order_by(events.c.seq)
    with connection.execute(query.execution_options(yield_per=100)) as stored:
        return _first_break(chain, run, stored)


def _first_break(chain: Chain, run: Any, rows: Iterable[Any]) -> Problem | None:
    if run.key_id != chain.key_id:
        return Problem(
            run.id, None, "it was sealed with another key; put back the journal.key that it was written with"
        )
    link, seq, at = chain.origin(run.owner, run.number, run.id, run.session), 0, None
    for seq, row in enumerate(rows, 1):
        if row.seq != seq:
            return Problem(run.id, seq, "the event was removed or moved")
        if not is_whole(chain, row):
            return Problem(run.id, seq, "the event's content was edited")
        link, at = chain.link(link, seq, row.at, row.kind, row.version, row.digest), row.at
        if link != row.link or row.owner != run.owner:
            return Problem(run.id, seq, "the event was edited, moved or forged")
        if seq == 1 and json.loads(row.payload)["settings"]["workspace"] != run.workspace:
            return Problem(run.id, None, "its workspace was edited")
        if seq == 1 and (json.loads(row.payload).get("parent") or {}).get("run") != run.parent:
            return Problem(run.id, None, "its parent was edited")
    if seq != run.length or chain.run_seal(link, run.status) != run.seal:
        return Problem(run.id, seq + 1, "events were removed from the end, or the run's state was edited")
    return None if at == run.updated else Problem(run.id, None, "its time was edited")


def is_whole(chain: Chain, row: Any) -> bool:
    if not (isinstance(row.payload, str) and isinstance(row.salt, str)):
        return False
    if row.salt.startswith(AMENDED):
        return row.salt == chain.amendment(row.link, row.payload)
    return len(row.salt) == _SALT_LENGTH and digest(row.salt, row.payload) == row.digest


def _orphans(connection: Connection, owner: str) -> Iterator[Problem]:
    has_run = exists().where(runs.c.id == events.c.run, runs.c.owner == owner)
    for run in connection.scalars(select(events.c.run).where(events.c.owner == owner, ~has_run).distinct()):
        yield Problem(run, None, "its events remain, but the run was removed or given to another owner")


def _missing_runs(
    connection: Connection, journal: Journal, rows: Sequence[Any], ranges: Sequence[tuple[int, int]]
) -> Iterator[Problem]:
    tally = connection.execute(owners.select().where(owners.c.owner == journal.owner)).one_or_none()
    if tally is None and not (rows or ranges):
        return
    if tally is None or tally.seal != journal.chain.owner_seal(journal.owner, tally.runs):
        yield Problem(None, None, "the count of runs was edited, or sealed with another key")
        return
    present = [(run.number, run.number, f"run {run.id}") for run in rows if isinstance(run.number, int)]
    present = sorted(present + [(low, high, "expired runs") for low, high in ranges])
    for (_, low, before), (high, _, after) in pairwise([(0, 0, "the start"), *present, (tally.runs + 1, 0, "the end")]):
        if (lost := high - low - 1) > 0:
            what = "a run was" if lost == 1 else f"{lost} runs were"
            yield Problem(None, None, f"{what} removed between {before} and {after}")
