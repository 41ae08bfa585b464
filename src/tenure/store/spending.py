"""What model calls have used, and what is set aside for those under way."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Select, Table, func, select, text

from tenure.core.model import Usage
from tenure.core.runs import CHILD_SESSIONS
from tenure.store.database import Database
from tenure.store.schema import holds, runs, spend

_COUNTS = (
    "calls",
    "unpriced_calls",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "nano_usd",
)
_COLUMNS = ("owner", "run", "day", "model", "agent", "pool", *_COUNTS)
_SUMS = ", ".join(f"{name} = spend.{name} + excluded.{name}" for name in _COUNTS)
_ADD = text(
    f"INSERT INTO spend ({', '.join(_COLUMNS)}) VALUES ({', '.join(f':{name}' for name in _COLUMNS)}) "
    f"ON CONFLICT (owner, run, day, model) DO UPDATE SET {_SUMS}"
)
_BUDGET_LOCK = 0x627564676574


@dataclass(frozen=True)
class Amount:
    tokens: int = 0
    nano_usd: int = 0

    @classmethod
    def of(cls, usage: Usage) -> "Amount":
        return cls(usage.input_tokens + usage.output_tokens, math.ceil(round((usage.cost_usd or 0) * 1e9, 3)))

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.nano_usd + other.nano_usd)


@dataclass(frozen=True)
class Account:
    """What a call is booked to."""

    run: str
    agent: str
    day: str
    model: str
    pool: str = ""  # names the budget that the run shares with others


@dataclass(frozen=True)
class Scope:
    since: str = ""  # a day
    family: str | None = None  # a run, with all that it delegated
    agent: str | None = None
    pool: str | None = None
    status: tuple[str, ...] = ()  # of the run
    everyone: bool = False  # the one look beyond the owner, and only at totals


@dataclass(frozen=True)
class Line:
    key: str
    usage: Usage  # its cost is that of the calls with a known price
    unpriced_calls: int


@dataclass(frozen=True)
class Books:
    """One transaction."""

    connection: Connection
    owner: str

    def taken(self, scope: Scope, is_live: Callable[[str], bool]) -> tuple[Amount, Amount]:
        """What is gone for good, and what calls under way may yet give back."""
        sums = select(func.sum(spend.c.input_tokens + spend.c.output_tokens), func.sum(spend.c.nano_usd))
        gone = Amount(*(int(each or 0) for each in self.connection.execute(sums.where(*self._in(spend, scope))).one()))
        held = Amount()
        for row in self.connection.execute(holds.select().where(*self._in(holds, scope))):
            amount = Amount(row.tokens, row.nano_usd)
            gone, held = (gone, held + amount) if is_live(row.id) else (gone + amount, held)
        return gone, held

    def hold(self, id: str, account: Account, amount: Amount) -> None:
        self.connection.execute(holds.insert(), {"id": id, "owner": self.owner, **vars(account), **vars(amount)})

    def lines(self, by: str, scope: Scope) -> list[Line]:
        """Totals for each day, model, agent or run."""
        query = select(spend.c[by], *(func.sum(spend.c[name]) for name in _COUNTS)).where(*self._in(spend, scope))
        lines = []
        for key, *sums in self.connection.execute(query.group_by(spend.c[by]).order_by(spend.c[by])):
            calls, unpriced, sent, written, cache_read, cache_write, nano_usd = map(int, sums)
            lines.append(Line(key, Usage(calls, sent, written, cache_read, cache_write, nano_usd / 1e9), unpriced))
        return lines

    def _in(self, table: Table, scope: Scope) -> list[ColumnElement[bool]]:
        wanted = {"owner": None if scope.everyone else self.owner, "agent": scope.agent, "pool": scope.pool}
        where = [table.c[name] == value for name, value in wanted.items() if value is not None]
        if scope.status:
            where.append(
                table.c.run.in_(select(runs.c.id).filter_by(owner=self.owner).where(runs.c.status.in_(scope.status)))
            )
        if scope.family:
            where.append(table.c.run.in_(_family(self.owner, scope.family)))
        return [*where, table.c.day >= scope.since] if scope.since else where


def _family(owner: str, run: str) -> Select[tuple[str]]:
    found = select(runs.c.id).filter_by(owner=owner, id=run).cte("family", recursive=True)
    delegated = (runs.c.owner == owner, runs.c.parent == found.c.id, runs.c.session.startswith(CHILD_SESSIONS))
    return select(found.union_all(select(runs.c.id).where(*delegated)).c.id)


@dataclass(frozen=True)
class Spending:
    database: Database
    owner: str

    @contextmanager
    def reading(self) -> Iterator[Books]:
        with self.database.read() as connection:
            yield Books(connection, self.owner)

    @contextmanager
    def reserving(self) -> Iterator[Books]:
        """Nobody else, on any machine, reserves or settles meanwhile."""
        with self.database.write(lock=_BUDGET_LOCK) as connection:
            yield Books(connection, self.owner)

    def settle(self, account: Account, used: Usage, hold: str | None) -> None:
        with self.database.write(lock=_BUDGET_LOCK if hold else None) as connection:
            if hold:
                connection.execute(holds.delete().where(holds.c.id == hold))
            if used.model_calls:
                counts = {**vars(used), "calls": used.model_calls, "unpriced_calls": int(used.cost_usd is None)}
                connection.execute(
                    _ADD, {"owner": self.owner, **vars(account), **counts, "nano_usd": Amount.of(used).nano_usd}
                )
