"""A specialist's personnel file: what it is for, what it has earned, and what it costs."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tenure.agents.ledger import tally_of
from tenure.agents.position import Position, Specialist
from tenure.agents.readiness import BARS, DEMOTE_AT, LATER_ATTEMPT, above
from tenure.app.agents.scoring import reviews_of
from tenure.app.system import System
from tenure.core.runs import Tier
from tenure.core.text import counted
from tenure.store.inbox import Inbox, Item
from tenure.store.roster import Entry, Term
from tenure.store.spending import Scope

MOST_STRETCHES = 12


@dataclass(frozen=True)
class Goal:
    tier: Tier
    bar: float  # the readiness that earns it
    successes: int  # still needed, if none fails meanwhile
    sign_off: bool
    second_attempt: bool  # which needs twice the evidence


@dataclass(frozen=True)
class Violation:
    run: str
    rule: str
    critical: bool
    at: float  # Unix time


@dataclass(frozen=True)
class Stretch:
    """The mean cost of some tasks in a row."""

    since: float  # Unix time
    tasks: int
    tokens: float
    usd: float | None  # None if a price is unknown


@dataclass(frozen=True, kw_only=True)
class Summary:
    """`readiness`, `successes` and `failures` are those of the open ledger."""

    name: str
    tier: Tier
    readiness: float
    successes: int
    failures: int
    granted: bool
    state: str
    charter: str
    model: str  # whose work the open ledger holds
    next: Goal | None
    alarm: float  # it is demoted at `alarm_limit`
    alarm_limit: float = DEMOTE_AT
    failures_to_demotion: int | None


@dataclass(frozen=True, kw_only=True)
class PersonnelFile(Summary):
    position: Position
    total_successes: int  # in all of its ledgers
    total_failures: int
    violations: tuple[Violation, ...]
    hand_backs: tuple[Entry, ...]  # each one's note is its reason
    notices: tuple[str, ...]
    history: tuple[Term, ...]
    costs: tuple[Stretch, ...]  # oldest first
    inbox: tuple[Item, ...]
    reviews: int  # that wait


def summary(system: System, specialist: Specialist) -> Summary:
    """Blocks."""
    position = specialist.position
    with system.staff.ledger(position.name) as ledger:
        term, tally = ledger.open, ledger.tally()
    goal = None
    if tier := above(term.tier):
        second = tally.evidence == LATER_ATTEMPT
        goal = Goal(tier, BARS[tier], tally.successes_needed or 0, tier == "autonomous", second)
    return Summary(
        name=position.name,
        tier=term.tier,
        readiness=tally.readiness,
        successes=tally.successes,
        failures=tally.failures,
        granted=term.granted,
        state=specialist.standing.state,
        charter=position.charter,
        model=term.model,
        next=goal,
        alarm=tally.alarm,
        failures_to_demotion=tally.failures_to_fall,
    )


def personnel_file(system: System, name: str) -> PersonnelFile:
    """Blocks."""
    specialist = system.staff.get(name)
    name = specialist.position.name
    with system.staff.ledger(name) as ledger:
        terms, entries = ledger.terms, ledger.books.entries()
    total = tally_of("student", entries)
    broken = (each for each in entries if each.cause in ("violation", "critical"))
    return PersonnelFile(
        **vars(summary(system, specialist)),
        position=specialist.position,
        total_successes=total.successes,
        total_failures=total.failures,
        violations=tuple(Violation(each.run, each.note, each.cause == "critical", each.at / 1e6) for each in broken),
        hand_backs=tuple(each for each in entries if each.cause == "hand-back"),
        notices=tuple(_notices(entries, terms[-1].term)),
        history=tuple(terms),
        costs=tuple(cost for _, cost in stretches(system, name, entries, MOST_STRETCHES)),
        inbox=tuple(Inbox(system.database, system.principal.user, name).items()),
        reviews=len(reviews_of(system).waiting(name)),
    )


def _notices(entries: Sequence[Entry], term: int) -> Iterator[str]:
    """Why good work in the open ledger earned nothing."""
    judged = {each.run for each in entries if each.weight != "note"}
    reasons = {
        each.run: each.note
        for each in entries
        if each.term == term and each.cause in ("check", "marked good") and each.note and each.run not in judged
    }
    for why, count in Counter(reasons.values()).most_common():
        yield f"No credit for {counted(count, 'task')}: {why.rstrip('.')}."


def stretches(
    system: System, name: str, entries: Sequence[Entry], most: int, size: int = 1
) -> Iterator[tuple[list[str], Stretch]]:
    """The entries' runs, in up to `most` even parts of about `size` or more, each with its cost. Blocks."""
    with system.meter.spending.reading() as books:
        lines = {line.key: line for line in books.lines("run", Scope(agent=name))}
    began: dict[str, float] = {}
    for entry in entries:
        began.setdefault(entry.run, entry.at / 1e6)
    runs = list(began)
    count = min(math.ceil(len(runs) / size), most)
    for index in range(count):
        some = runs[len(runs) * index // count : len(runs) * (index + 1) // count]
        spent = [lines[run] for run in some if run in lines]  # a script's answer costs nothing
        tokens = sum(line.usage.input_tokens + line.usage.output_tokens for line in spent)
        usd = None if any(line.unpriced_calls for line in spent) else sum(line.usage.cost_usd or 0 for line in spent)
        yield some, Stretch(began[some[0]], len(some), tokens / len(some), None if usd is None else usd / len(some))
