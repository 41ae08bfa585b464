"""Removes one owner's old history. Sealed ranges of run numbers take its place, so the journal still verifies."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, func, select, union

from tenure.core.memory import Memory
from tenure.store import hooks as hook_rows
from tenure.store import locks, words
from tenure.store import schedules as schedule_rows
from tenure.store.database import Database
from tenure.store.journal import Journal
from tenure.store.memories import Memories
from tenure.store.memory_rows import from_row
from tenure.store.schema import (
    agents,
    canvas,
    cases,
    cursors,
    events,
    evolutions,
    gateways,
    hooks,
    jobs,
    mail,
    memory,
    retrieval,
    runs,
    schedules,
    server,
    spend,
    trials,
    workflows,
)
from tenure.store.schema.running import expired_runs
from tenure.store.vectors import LOST_TRACK
from tenure.store.verify import sealed_ranges

EXPIRED = "expired:"  # how the `run` of spending begins once its run is gone
KEPT_WITHDRAWALS = 1000
_BATCH = 500


class Brief(NamedTuple):
    id: str
    session: str
    parent: str | None
    status: str
    updated: int  # Unix microseconds
    number: int
    length: int


def everybody(database: Database) -> list[str]:
    tables = (runs, workflows.workflow_runs, schedules.notifications)
    with database.read() as connection:
        return sorted(connection.scalars(union(*(select(each.c.owner) for each in tables))))


@dataclass(frozen=True)
class Expiry:
    journal: Journal

    def runs(self) -> list[Brief]:
        """Oldest first."""
        return [Brief._make(row) for row in self._read(self._briefs().order_by(runs.c.number))]

    def workflow_runs(self) -> list[tuple[str, str, float]]:
        """Each one's id, status and last change. One that a worker is still to look at counts as running."""
        own = workflows.workflow_runs.c
        rows = self._read(select(own.id, own.status, own.updated, own.due).filter_by(owner=self.journal.owner))
        return [(row.id, row.status if row.due is None else "running", row.updated / 1e6) for row in rows]

    def needed(self) -> set[str]:
        """The runs and workflow runs on which a case, a trial, a review or work under way still draws."""
        owner, job = self.journal.owner, jobs.jobs
        named: list[Select[Any]] = [
            select(job.c.run).filter_by(owner=owner).where(job.c.state != "done"),
            select(agents.agent_reviews.c.run).filter_by(owner=owner, verdict=""),
            select(schedules.firings.c.run)
            .filter_by(owner=owner)
            .where(schedules.firings.c.outcome.in_(schedule_rows.OPEN)),
            select(hooks.firings.c.run).filter_by(owner=owner).where(hooks.firings.c.state.in_(hook_rows.OPEN)),
            select(gateways.chats.c.run).filter_by(owner=owner),
            select(gateways.inbox.c.run).filter_by(state="waiting"),
            select(server.carried.c.run).filter_by(owner=owner),
        ]
        in_json = (cases.cases.c.body, evolutions.variants.c.body, trials.candidate_results.c.result)
        quoting = [select(column).filter_by(owner=owner) for column in in_json]
        quoting.append(select(job.c.arguments).filter_by(owner=owner).where(job.c.state != "done"))
        with self.journal.database.read() as connection:
            found = {run for query in named for run in connection.scalars(query)}
            for query in quoting:
                for text in connection.scalars(query.execution_options(yield_per=100)):
                    found.update(re.findall(r'"run": ?"([^"]+)"', text))
        return found

    def remove_runs(self, chosen: Sequence[Brief]) -> list[Memory] | None:
        """Whole sessions, with their turns in memory, which it returns. None if one has changed since it was read."""
        journal = self.journal
        ids, sessions = [each.id for each in chosen], sorted({each.session for each in chosen})
        with Memories(journal.database, journal.owner).changing() as change:
            connection = change.connection
            for session in sessions if journal.database.shared else ():  # as a new run, or a resume, does
                connection.execute(select(func.pg_advisory_xact_lock(locks.number(session))))
            among = [(runs.c.session, part) for part in _parts(sessions)] + [(runs.c.parent, e) for e in _parts(ids)]
            now = {
                Brief._make(row)
                for key, part in among
                for row in connection.execute(self._briefs().where(key.in_(part)))
            }
            if now != set(chosen):
                return None
            turns = memory.memories.select().filter_by(owner=journal.owner)
            turns = turns.where(memory.memories.c.space.startswith("/sessions/"))
            gone = [
                from_row(row)
                for part in _parts(sessions)
                for row in connection.execute(turns.where(memory.memories.c.thread.in_(part)))
            ]
            change.delete(gone, purge=False)
            self._delete(
                connection, ids, cursors.c.run, mail.mail.c.run, server.histories.c.run, events.c.run, runs.c.id
            )
            self._delete(connection, sessions, canvas.blocks.c.session, server.conversations.c.id)
            self._seal(connection, [each.number for each in chosen])
        return gone

    def remove_workflow_runs(self, chosen: Mapping[str, float]) -> int:
        """Each unless it has changed since the time that it comes with."""
        own, removed = workflows.workflow_runs, 0
        for run, at in chosen.items():
            with self.journal.database.write(lock=locks.number(f"workflow run {run}")) as connection:
                unchanged = (
                    own.delete().filter_by(owner=self.journal.owner, id=run).where(own.c.updated <= round(at * 1e6) + 1)
                )
                if connection.execute(unchanged).rowcount:
                    self._delete(connection, [run], workflows.workflow_steps.c.run, workflows.workflow_log.c.run)
                    removed += 1
        return removed

    def notifications(self, before: float) -> list[str]:
        """Those that are on their way nowhere. One of a firing that is open keeps it from being sent again."""
        own, firings = schedules.notifications, schedules.firings
        open_ones = select(firings.c.notification).where(firings.c.outcome.in_(schedule_rows.OPEN))
        query = select(own.c.id).filter_by(owner=self.journal.owner, due=None).where(own.c.created < before)
        return [row.id for row in self._read(query.where(own.c.id.not_in(open_ones)))]

    def remove_notifications(self, chosen: Sequence[str]) -> None:
        own = schedules.notifications
        for part in _parts(chosen):
            with self.journal.database.write() as connection:
                connection.execute(own.delete().filter_by(owner=self.journal.owner, due=None).where(own.c.id.in_(part)))

    def fold_spending(self, before: str) -> None:
        """What removed runs spent before that day becomes one row for each day, model and agent.

        A run in a ledger keeps its own, from which a specialist's cost for each task is worked out.
        """
        owner, database = self.journal.owner, self.journal.database
        counts = [column.name for column in spend.c if column.type.python_type is int]
        has_run = select(runs.c.id).filter_by(id=spend.c.run).exists()
        ledger = agents.agent_ledger.c
        scored = select(ledger.run).filter_by(owner=owner, agent=spend.c.agent, run=spend.c.run).exists()
        old = (spend.c.owner == owner, spend.c.day < before, ~spend.c.run.startswith(EXPIRED), ~has_run, ~scored)
        adding = database.insert(spend)
        sums = {name: spend.c[name] + adding.excluded[name] for name in counts}
        adding = adding.on_conflict_do_update(index_elements=list(spend.primary_key), set_=sums)
        for part in _parts([row.run for row in self._read(select(spend.c.run).where(*old).distinct())]):
            with database.write() as connection:
                taking = spend.delete().where(*old, spend.c.run.in_(part)).returning(spend)
                for row in connection.execute(taking).mappings().all():
                    connection.execute(adding, {**row, "run": EXPIRED + row["agent"], "pool": ""})

    def trim_indexes(self) -> None:
        """A vector index that is behind the withdrawals which are kept starts afresh."""
        own, owner = retrieval.withdrawals, self.journal.owner
        with Memories(self.journal.database, owner).changing() as change:
            words.purge(change.connection)
            latest = select(own.c.number).filter_by(owner=owner).order_by(own.c.number.desc())
            if edge := change.connection.scalar(latest.offset(KEPT_WITHDRAWALS).limit(1)):
                change.connection.execute(own.delete().filter_by(owner=owner).where(own.c.number < edge))
                change.connection.execute(own.update().filter_by(number=edge).values(key=LOST_TRACK))

    def _seal(self, connection: Connection, numbers: Collection[int]) -> None:
        """A range that was tampered with joins no other, so it stays in sight."""
        owner, chain = self.journal.owner, self.journal.chain
        had, merged = set(sealed_ranges(connection, self.journal)), list[tuple[int, int]]()
        for low, high in sorted([*had, *((number, number) for number in numbers)]):
            if merged and low <= merged[-1][1] + 1:
                merged[-1] = merged[-1][0], max(merged[-1][1], high)
            else:
                merged.append((low, high))
        new = set(merged) - had
        self._delete(connection, [low for low, _ in (had - set(merged)) | new], expired_runs.c.low)
        for low, high in new:
            row = {"owner": owner, "low": low, "high": high, "seal": chain.expiry_seal(owner, low, high)}
            connection.execute(expired_runs.insert(), row)

    def _delete(self, connection: Connection, values: Sequence[Any], *columns: Any) -> None:
        for column in columns:
            for part in _parts(values):
                connection.execute(column.table.delete().filter_by(owner=self.journal.owner).where(column.in_(part)))

    def _briefs(self) -> Select[Any]:
        return select(*(runs.c[name] for name in Brief._fields)).filter_by(owner=self.journal.owner)

    def _read(self, query: Select[Any]) -> Sequence[Any]:
        with self.journal.database.read() as connection:
            return connection.execute(query).all()


def _parts(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[start : start + _BATCH] for start in range(0, len(values), _BATCH))
