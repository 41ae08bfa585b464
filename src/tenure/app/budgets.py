"""Hard budgets. The most that a call can cost is set aside before it is made."""

import bisect
import datetime
import secrets
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from tenure.agents import position
from tenure.app.config import Budgets, PeriodLimit
from tenure.core.context import Context
from tenure.core.errors import StopError
from tenure.core.model import Usage
from tenure.core.runs import ASSISTANT
from tenure.kernel.calling import LEAST_CAP
from tenure.kernel.services import Engine
from tenure.store import locks
from tenure.store.spending import Account, Amount, Books, Scope, Spending

USUAL_CAP = 32_000  # output tokens


@dataclass(frozen=True)
class Budget:
    name: str
    scope: Scope
    usd: float | None
    tokens: int | None

    def allows(self, amount: Amount) -> bool:
        in_money = self.usd is None or amount.nano_usd <= round(self.usd * 1e9)
        return in_money and (self.tokens is None or amount.tokens <= self.tokens)

    def describe(self, amount: Amount) -> str:
        money = [f"${amount.nano_usd / 1e9:.4f}"] * (self.usd is not None)
        return " and ".join(money + [f"{amount.tokens:,} tokens"] * (self.tokens is not None))

    @property
    def limit(self) -> Amount:
        return Amount(self.tokens or 0, round((self.usd or 0) * 1e9))


@dataclass
class Hold:
    spending: Spending
    account: Account
    cap: int | None = None
    id: str | None = None
    lock: ExitStack = field(default_factory=ExitStack)  # shows other processes that this one still lives

    def settle(self, used: Usage) -> None:
        with self.lock:
            self.spending.settle(self.account, used, self.id)


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def since(period: str) -> str:
    """The first day of the current day or month; for `ever`, none."""
    return {"day": str(today()), "month": str(today().replace(day=1)), "ever": ""}[period]


@dataclass(frozen=True)
class Meter:
    spending: Spending
    config: Budgets
    locks: locks.Locks
    of_position: Callable[[str], Iterable[position.Budget]] = lambda _: ()
    of_account: Callable[[], Iterable[Budget]] = tuple
    why_barred: Callable[[], str] = str  # why the user may call no model now

    def standing(self, agent: str) -> list[Budget]:
        """The budgets that outlast a run."""
        config = self.config
        limits: list[PeriodLimit | position.Budget] = [*filter(None, [config.agent]), *self.of_position(agent)]
        budgets = [
            Budget(f"agent {agent}, per {each.per}", Scope(since(each.per), agent=agent), each.usd, each.tokens)
            for each in limits
            if each.per != "task"
        ]
        if limit := config.user:
            budgets.append(Budget(f"user, per {limit.per}", Scope(since(limit.per)), limit.usd, limit.tokens))
        if day := config.day:
            budgets.append(Budget("day", Scope(since("day"), everyone=True), day.usd, day.tokens))
        return [*budgets, *self.of_account()]

    def used(self, run: str | None = None, *, pool: str | None = None) -> Usage:
        """By a run and all that it delegated, or from a shared budget's account."""
        with self.spending.reading() as books:
            lines = books.lines("agent", Scope(family=run, pool=pool))
        total = sum((each.usage for each in lines), Usage())
        return replace(total, cost_usd=None) if any(each.unpriced_calls for each in lines) else total

    def used_by_each(self, status: tuple[str, ...]) -> dict[str, Usage]:
        """By run, without what it delegated."""
        with self.spending.reading() as books:
            lines = books.lines("run", Scope(status=status))
        return {each.key: replace(each.usage, cost_usd=None) if each.unpriced_calls else each.usage for each in lines}

    def taken(self, books: Books, budget: Budget) -> tuple[Amount, Amount]:
        return books.taken(budget.scope, lambda hold: locks.is_held(self.locks, hold))

    def _binding(self, context: Context) -> list[Budget]:
        settings, shared = context.settings, context.settings.shared_budget
        own = [Budget("shared", Scope(pool=shared.account), shared.usd, shared.tokens)] if shared else []
        own.append(Budget("run", Scope(family=context.run), settings.budget_usd, settings.budget_tokens))
        own += [Budget("parent", Scope(family=each.run), each.usd, each.tokens) for each in settings.ancestors]
        return [each for each in (*own, *self.standing(settings.agent)) if (each.usd, each.tokens) != (None, None)]

    def is_unlimited(self, context: Context) -> bool:
        """The limits of a specialist or an account are in the database, so theirs is never plain."""
        has_account = (self.of_account, self.why_barred) != (tuple, str)
        return context.settings.agent == ASSISTANT and not has_account and not self._binding(context)

    def reserve(self, context: Context, engine: Engine, input_tokens: int) -> Hold | None:
        if why := self.why_barred():
            raise StopError("refused", why, "account")
        settings, shared = context.settings, context.settings.shared_budget
        account = Account(
            context.run, settings.agent, str(today()), engine.model.name, shared.account if shared else ""
        )
        hold = Hold(self.spending, account)
        if not (budgets := self._binding(context)):
            return hold
        if any(budget.usd is not None for budget in budgets) and _worst(engine, input_tokens, 1).cost_usd is None:
            raise StopError(
                "budget",
                f"The price of {engine.model.name} is unknown, so a budget in money cannot be kept. Give it under "
                f'`models: {{"{engine.model.name}": {{price: {{input: 3, output: 15}}}}}}` in config.yaml '
                "(US dollars per million tokens), or set the budget in tokens.",
                "unpriced",
            )

        def need(cap: int) -> Amount:
            return Amount.of(_worst(engine, input_tokens, cap))

        caps = range(
            LEAST_CAP,
            max(min(engine.facts.max_output_tokens or USUAL_CAP, engine.reply_room or USUAL_CAP), LEAST_CAP) + 1,
        )
        with ExitStack() as lock:
            with self.spending.reserving() as books:
                taken = [(budget, *self.taken(books, budget)) for budget in budgets]
                for budget, gone, _ in taken:
                    if not budget.allows(gone + need(LEAST_CAP)):
                        raise _spent(budget, gone, need(LEAST_CAP))

                def too_much(cap: int) -> bool:
                    amount = need(cap)
                    return not all(budget.allows(gone + amount) for budget, gone, _ in taken)

                hold.cap = caps[bisect.bisect_left(caps, True, key=too_much) - 1] if too_much(caps[-1]) else caps[-1]
                amount = need(hold.cap)
                if not all(budget.allows(gone + held + amount) for budget, gone, held in taken):
                    return None
                hold.id = f"hold-{secrets.token_hex(8)}"
                lock.enter_context(locks.hold(self.locks, hold.id))
                books.hold(hold.id, hold.account, amount)
            hold.lock = lock.pop_all()
        return hold


def _worst(engine: Engine, input_tokens: int, output_tokens: int) -> Usage:
    """Writing to a prompt cache can cost more than plain input."""
    ways = (engine.priced(Usage(1, input_tokens, output_tokens, 0, written)) for written in (0, input_tokens))
    return max(ways, key=lambda usage: usage.cost_usd or 0)


def _spent(budget: Budget, gone: Amount, need: Amount) -> StopError:
    flag = "--budget" if replace(budget, usd=None).allows(gone + need) else "--budget-tokens"
    remedies = {"run": f"Give `resume` a larger {flag}", "shared": f"Run the command again with a larger {flag}"}
    remedies["parent"] = f"Resume the run that delegated this with a larger {flag}"
    remedies |= {budget.name: "Wait, or ask an admin to raise it"} if budget.name.startswith("quota") else {}
    where = " or in the position" * (budget.scope.agent not in (None, ASSISTANT))
    remedy = remedies.get(budget.name, f"Wait, or raise it under `budgets` in config.yaml{where}")
    return StopError(
        "budget",
        f"Stopped by the budget ({budget.name}) of {budget.describe(budget.limit)}: {budget.describe(gone)} used, "
        f"and the next call could take {budget.describe(need)} or more. {remedy}.",
        budget.name,
    )
