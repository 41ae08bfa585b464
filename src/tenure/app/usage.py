"""What was spent, and how much of each budget is used."""

import datetime
from dataclasses import dataclass
from typing import Literal

from tenure.app.budgets import Budget, today
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.model import Usage
from tenure.core.runs import ASSISTANT
from tenure.store.spending import Amount, Line, Scope

By = Literal["model", "day", "agent", "run", "user"]


@dataclass(frozen=True)
class Statement:
    since: str  # a day
    by: By
    lines: list[Line]
    budgets: list[tuple[Budget, Amount]]  # with what is used of each, or set aside

    @property
    def total(self) -> Line:
        usage = sum((line.usage for line in self.lines), Usage())
        return Line("total", usage, sum(line.unpriced_calls for line in self.lines))

    def as_json(self) -> dict[str, object]:
        rows = [{self.by: line.key, **figures(line)} for line in self.lines]
        budgets = [
            {"budget": budget.name, "usd": budget.usd, "tokens": budget.tokens}
            | {"used_usd": used.nano_usd / 1e9, "used_tokens": used.tokens}
            for budget, used in self.budgets
        ]
        return {"since": self.since, **figures(self.total), "rows": rows, "budgets": budgets}


def statement(system: System, days: int, by: By, *, everyone: bool = False) -> Statement:
    """Blocks."""
    if everyone:
        admins_only(system, "see what others have spent")
    since, meter = str(today() - datetime.timedelta(days - 1)), system.meter
    standing = meter.standing(ASSISTANT)
    with meter.spending.reading() as books:
        lines = books.lines("owner" if by == "user" else by, Scope(since, everyone=everyone))
        budgets = [(budget, sum(meter.taken(books, budget), Amount())) for budget in standing]
    return Statement(since, by, lines, budgets)


def hit_rate(line: Line) -> float:
    return line.usage.cache_read_tokens / max(line.usage.input_tokens, 1)


def figures(line: Line) -> dict[str, object]:
    known = line.usage.cost_usd
    money = {"cost_usd": None if line.unpriced_calls else known, "known_cost_usd": known}
    return {**vars(line.usage), **money, "unpriced_calls": line.unpriced_calls, "cache_hit_rate": hit_rate(line)}
