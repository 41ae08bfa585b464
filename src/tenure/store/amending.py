"""The one exception to an append-only journal: erasing words from it, so that it still verifies."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, and_, or_, select

from tenure.core.errors import TenureError
from tenure.core.events import Event
from tenure.store.codec import decode, encode
from tenure.store.journal import Journal
from tenure.store.schema import cursors, events, runs
from tenure.store.verify import is_whole


@dataclass(frozen=True)
class Stored:
    run: str
    session: str
    status: str  # of the run
    seq: int
    event: Event


def scan(journal: Journal, holding: str = "") -> Iterator[Stored]:
    """The readable events that may have words of a conversation in them, or those whose JSON is `holding` a text."""
    wordless = or_(
        events.c.kind == "spent",
        and_(events.c.kind == "continued", ~events.c.payload.contains('"reason":"failed_check"')),
        and_(events.c.kind == "briefed", ~events.c.payload.contains('"profile":')),
    )
    query = select(events, runs.c.session, runs.c.status).join(runs).where(runs.c.owner == journal.owner)
    query = query.where(events.c.payload.contains(holding, autoescape=True) if holding else ~wordless)
    with journal.database.read() as connection, connection.execute(query.execution_options(yield_per=100)) as rows:
        for row in rows:
            with suppress(TenureError):
                yield Stored(row.run, row.session, row.status, row.seq, decode(row.kind, row.version, row.payload))


def sessions_holding(journal: Journal, text: str) -> list[str]:
    """Those whose prompt has held a text."""
    chosen = (
        runs.c.owner == journal.owner,
        events.c.kind == "briefed",
        events.c.payload.contains(text, autoescape=True),
    )
    with journal.database.read() as connection:
        return list(connection.scalars(select(runs.c.session).join(events).where(*chosen).distinct()))


def forks(journal: Journal) -> list[tuple[str, str]]:
    """Each session that came from another, after that other; oldest first."""
    parent = runs.alias()
    query = select(parent.c.session, runs.c.session).join_from(runs, parent, runs.c.parent == parent.c.id)
    with journal.database.read() as connection:
        rows = connection.execute(query.where(runs.c.owner == journal.owner).order_by(runs.c.number))
        return [(row[0], row[1]) for row in rows]


def amend(connection: Connection, journal: Journal, run: str, seq: int, change: Callable[[Event], Event]) -> None:
    """The digest stays, so the chain holds. A seal takes the place of the salt, without which nobody can test a guess
    at the old words. An event that had been tampered with gets no seal, and so stays as suspect as it was."""
    chosen = (events.c.owner == journal.owner, events.c.run == run, events.c.seq == seq)
    row = connection.execute(events.select().where(*chosen)).one()
    payload = encode(change(decode(row.kind, row.version, row.payload)))
    seal = journal.chain.amendment(row.link, payload) if is_whole(journal.chain, row) else ""
    connection.execute(events.update().where(*chosen).values(payload=payload, salt=seal))


def rewind(connection: Connection, journal: Journal, reader: str, sessions: Collection[str]) -> None:
    """Have a reader of the trail go through some sessions again."""
    for session in sessions:
        chosen = select(runs.c.id).filter_by(owner=journal.owner, session=session)
        connection.execute(
            cursors.delete().filter_by(owner=journal.owner, reader=reader).where(cursors.c.run.in_(chosen))
        )
