"""One owner's runs and their events."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

from sqlalchemy import ColumnElement, and_, case, exists, func, select

from tenure.core.errors import NotFoundError, RunLostError, TenureError
from tenure.core.events import ApprovalAnswered, ApprovalRequested, CallFinished, CallStarted, Event, RunStarted
from tenure.core.runs import SCHEDULE_SESSIONS, Parent, RunSettings, Status
from tenure.core.text import storable
from tenure.store import locks
from tenure.store.chain import Chain
from tenure.store.codec import decode
from tenure.store.database import Database
from tenure.store.schema import events, runs
from tenure.store.writer import Head, Writer


@dataclass(frozen=True)
class RunInfo:
    id: str
    session: str
    status: Status
    updated: float  # Unix time
    task: str
    settings: RunSettings
    parent: Parent | None = None

    @property
    def delegator(self) -> str:
        """Its parent, unless it is a fork that a person made."""
        return self.parent.run if self.parent and self.parent.call else ""


@dataclass(frozen=True)
class Record:
    run: str
    session: str
    seq: int
    at: float  # Unix time
    link: str
    event: Event


@dataclass(frozen=True)
class Journal:
    database: Database
    chain: Chain
    owner: str

    def begin(self, run: str, session: str, known: int = 0) -> Writer:
        """`known` is how many of the session's own events the new run builds on. It starts only if that is all."""
        return Writer(self.database, self.chain, self.owner, run, session, Head(), known)

    def claim(self, last: Record) -> Writer:
        """Take a run, provided that `last` is still its session's last event. Whoever held it can append no more."""
        mine = (runs.c.owner == self.owner, runs.c.id == last.run, runs.c.length == last.seq, _is_last())
        with self.database.write(lock=locks.number(last.session)) as connection:
            if not connection.execute(runs.update().where(*mine).values(epoch=runs.c.epoch + 1)).rowcount:
                raise RunLostError(f"Another process has just carried on run {last.run}. `tenure runs list` shows it.")
            row = connection.execute(runs.select().where(*mine)).one()
            # The next append seals the run anew, which would hide that its end had been cut off.
            if row.key_id == self.chain.key_id and row.seal != self.chain.run_seal(last.link, row.status):
                raise TenureError(f"The journal of run {last.run} was altered. `tenure audit verify` shows where.")
        head = Head(row.epoch, last.seq, last.link, row.status)
        return Writer(self.database, self.chain, self.owner, last.run, last.session, head)

    def key_ids(self) -> set[str]:
        """Of the keys that its runs were begun with."""
        with self.database.read() as connection:
            return set(connection.scalars(select(runs.c.key_id).filter_by(owner=self.owner).distinct()))

    def find(self, run: str) -> RunInfo | None:
        return next(iter(self._runs([runs.c.id == storable(run)], 1)), None)

    def run(self, run: str) -> RunInfo:
        if not (found := self.find(run)):
            raise NotFoundError(f"There is no run {run!r}. `tenure runs list` shows them.")
        return found

    def runs(
        self,
        *,
        session: str | None = None,
        workspace: str | None = None,
        parent: str | None = None,
        status: Collection[Status] = (),
        last_of_session: bool = False,
        without: Collection[str] = (),
        joined: bool = False,
        active_since: float = 0,
        before: str | None = None,
        limit: int | None = None,
    ) -> list[RunInfo]:
        """Newest first. `without` leaves out the sessions whose ids begin so.

        With `joined`, what the user has added to a schedule's session stays in.
        """
        where = _outside(without)
        if joined and where:
            added = runs.c.session.startswith(SCHEDULE_SESSIONS) & (runs.c.session != SCHEDULE_SESSIONS + runs.c.id)
            where = [and_(*where) | added]
        if session is not None:
            where.append(runs.c.session == storable(session))
        if workspace is not None:
            where.append(runs.c.workspace == storable(workspace))
        if parent is not None:
            where.append(runs.c.parent == parent)
        if status:
            where.append(runs.c.status.in_(status))
        if active_since:  # every run of each session that has been
            other = runs.alias()
            recent = select(other.c.session).where(other.c.owner == self.owner, other.c.updated >= active_since * 1e6)
            where.append(runs.c.session.in_(recent))
        if before is not None:  # a run's id
            that = runs.alias()
            where.append(runs.c.number < select(that.c.number).filter_by(id=storable(before)).scalar_subquery())
        if last_of_session:
            where.append(_is_last())
        return self._runs(where, limit)

    def tasks(self, without: Collection[str], limit: int) -> list[str]:
        """Those of `runs`, where they can be read. It spares a new process the building of a decoder."""
        query = select(events.c.payload).join(runs).where(runs.c.owner == self.owner, events.c.seq == 1)
        with self.database.read() as connection:
            payloads = connection.scalars(query.where(*_outside(without)).order_by(runs.c.number.desc()).limit(limit))
            return [task for payload in payloads if (task := _task_in(payload))]

    def first_runs(self, prefix: str) -> dict[str, str]:
        """The id of the first run of each session whose own id starts so."""
        chosen = (runs.c.owner == self.owner, runs.c.session.startswith(prefix, autoescape=True))
        query = select(runs.c.session, runs.c.id).where(*chosen).order_by(runs.c.number.desc())
        with self.database.read() as connection:
            return {row.session: row.id for row in connection.execute(query)}

    def sessions_of(self, chosen: Collection[str], without: Collection[str] = ()) -> dict[str, str]:
        """The session of each of some runs, oldest first."""
        query = select(runs.c.id, runs.c.session).where(runs.c.owner == self.owner, *_outside(without))
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.number)) if chosen else ()
            return {row.id: row.session for row in rows if row.id in chosen}

    def records(self, *, run: str | None = None, session: str | None = None) -> list[Record]:
        """A run's own events, or a session's whole conversation, in order."""
        if session is None:
            return self._records(runs.c.id == run)
        return self._with_inherited(self._records(runs.c.session == session))

    def records_after(self, session: str, run: str, seq: int) -> list[Record]:
        """What a session has gained since an event of its own."""
        that = runs.alias()
        number = select(that.c.number).filter_by(owner=self.owner, session=session, id=run).scalar_subquery()
        newer = events.c.seq > case((runs.c.id == run, seq), else_=0)
        return self._records(runs.c.session == session, runs.c.number >= number, newer)

    def since_asking(self, status: Collection[Status]) -> dict[str, Iterator[Event]]:
        """Of each such run that has ever asked for an approval, what became of its calls from then on."""
        asks = events.alias()
        first = select(asks.c.run, func.min(asks.c.seq).label("seq")).where(asks.c.kind == ApprovalRequested.kind)
        chosen = select(runs.c.id).where(runs.c.owner == self.owner, runs.c.status.in_(status))
        since = first.where(asks.c.run.in_(chosen)).group_by(asks.c.run).subquery()
        kinds = [each.kind for each in (ApprovalRequested, ApprovalAnswered, CallStarted, CallFinished)]
        query = select(events.c.run, events.c.kind, events.c.version, events.c.payload).join_from(
            since, events, (events.c.run == since.c.run) & (events.c.seq >= since.c.seq)
        )
        with self.database.read() as connection:
            rows = connection.execute(query.where(events.c.kind.in_(kinds)).order_by(events.c.run, events.c.seq)).all()
        return {run: map(_event, list(own)) for run, own in groupby(rows, lambda row: row.run)}

    def parents(self, status: Collection[Status]) -> set[str]:
        """The runs of such a status from which another came."""
        child = runs.alias()
        fertile = exists().where(child.c.owner == self.owner, child.c.parent == runs.c.id)
        with self.database.read() as connection:
            return set(
                connection.scalars(
                    select(runs.c.id).where(runs.c.owner == self.owner, runs.c.status.in_(status), fertile)
                )
            )

    def history(self, run: str) -> list[Record]:
        """The conversation as far as the end of a run."""
        return self._with_inherited(self._session_through(run))

    def _with_inherited(self, records: list[Record]) -> list[Record]:
        """A fork reads its past from its parent. Nothing is copied, so nothing is counted, or to be erased, twice."""
        followed = set()
        while records and isinstance(first := records[0].event, RunStarted) and first.forked and first.parent:
            run, through = first.parent.run, first.parent.through
            past = [each for each in self._session_through(run) if each.run != run or each.seq <= through]
            if run in followed or not past or (past[-1].run, past[-1].seq) != (run, through):
                raise TenureError(
                    f"Run {records[0].run} is a fork of {run}, whose journal was altered. "
                    "`tenure audit verify` shows where."
                )
            followed.add(run)
            records = past + records
        return records

    def _session_through(self, run: str) -> list[Record]:
        last = runs.alias()
        return self._records(last.c.id == run, runs.c.session == last.c.session, runs.c.number <= last.c.number)

    def _records(self, *where: ColumnElement[bool]) -> list[Record]:
        query = select(events, runs.c.session).join_from(events, runs).where(runs.c.owner == self.owner, *where)
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.number, events.c.seq)).all()
        return [Record(row.run, row.session, row.seq, row.at / 1e6, row.link, _event(row)) for row in rows]

    def _runs(self, where: list[ColumnElement[bool]], limit: int | None) -> list[RunInfo]:
        query = select(runs, events.c.kind, events.c.version, events.c.payload).join(events)
        query = query.where(runs.c.owner == self.owner, events.c.seq == 1, *where)
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.number.desc()).limit(limit)).all()
        pairs = ((row, _first_event(row)) for row in rows)
        return [
            RunInfo(row.id, row.session, row.status, row.updated / 1e6, first.task, first.settings, first.parent)
            for row, first in pairs
        ]


def _outside(prefixes: Collection[str]) -> list[ColumnElement[bool]]:
    return [~runs.c.session.startswith(prefix) for prefix in prefixes]


def _is_last() -> ColumnElement[bool]:
    later = runs.alias()
    return ~exists().where(
        later.c.owner == runs.c.owner, later.c.session == runs.c.session, later.c.number > runs.c.number
    )


def _task_in(payload: str | None) -> str:
    try:
        return str(json.loads(payload or "")["task"])
    except (ValueError, LookupError, TypeError):
        return ""


def _first_event(row: Any) -> RunStarted:
    """One run that cannot be read must not hide the others."""
    try:
        return cast(RunStarted, _event(row))
    except TenureError:
        return RunStarted("(unreadable)", RunSettings(row.workspace, ""))


def _event(row: Any) -> Event:
    return decode(row.kind, row.version, row.payload)
