"""The arithmetic of promotion and demotion. docs/tiers.md explains it."""

import bisect
import math
from dataclasses import dataclass

from tenure.core.runs import TIERS, Tier

BARS: dict[Tier, float] = {"intern": 0.60, "supervised": 0.80, "autonomous": 0.90}
FIRST_ATTEMPT, LATER_ATTEMPT = 20, 40  # the evidence that a promotion needs
# What a failure adds to the alarm, and a success takes off.
ALARM_STEPS: dict[Tier, tuple[float, float]] = {
    "student": (0, 0),
    "intern": (0.69, 0.56),
    "supervised": (1.10, 0.25),
    "autonomous": (1.39, 0.17),
}
DEMOTE_AT = 6
_PLACES = 10_000  # readiness is rounded down to so many parts


def clears(successes: int, failures: int, bar: float, evidence: float = FIRST_ATTEMPT) -> bool:
    """Whether E(p) = ∫₀¹ (1 + u(1-p)/p)^s (1-u)^f du reaches `evidence` at p = `bar`.

    The binomial theorem makes that a sum of positive terms, each a simple multiple of the last. Stopping as soon as
    the answer is known means that nothing overflows.
    """
    odds, term, total = (1 - bar) / bar, 1 / (failures + 1), 0.0
    for k in range(successes + 1):
        total += term
        ratio = odds * (successes - k) / (k + failures + 2)
        if total >= evidence or (ratio < 1 and total + term * ratio / (1 - ratio) < evidence):  # ratios only fall
            break
        term *= ratio
    return total >= evidence


def readiness(successes: int, failures: int) -> float:
    """A 95% lower bound on the success rate, however often it is looked at."""
    parts = range(1, _PLACES)
    return bisect.bisect_left(parts, True, key=lambda part: not clears(successes, failures, part / _PLACES)) / _PLACES


def above(tier: Tier) -> Tier | None:
    return TIERS[TIERS.index(tier) + 1] if tier != TIERS[-1] else None


def below(tier: Tier) -> Tier:
    return TIERS[max(TIERS.index(tier) - 1, 0)]


@dataclass(frozen=True)
class Tally:
    """What one ledger adds up to."""

    tier: Tier
    evidence: int = FIRST_ATTEMPT
    successes: int = 0
    failures: int = 0
    alarm: float = 0

    def after(self, *, good: bool, counted: bool = True) -> "Tally":
        """What is not `counted` moves only the alarm."""
        up, down = ALARM_STEPS[self.tier]
        alarm = round(max(0, self.alarm + (-down if good else up)), 2)
        successes, failures = self.successes + (counted and good), self.failures + (counted and not good)
        return Tally(self.tier, self.evidence, successes, failures, alarm)

    @property
    def readiness(self) -> float:
        return readiness(self.successes, self.failures)

    @property
    def ready(self) -> bool:
        """For the next tier."""
        goal = above(self.tier)
        return goal is not None and clears(self.successes, self.failures, BARS[goal], self.evidence)

    @property
    def falls(self) -> bool:
        return self.alarm >= DEMOTE_AT

    @property
    def successes_needed(self) -> int | None:
        """In a row, to be ready. None at the top."""
        if not (goal := above(self.tier)):
            return None

        def enough(more: int) -> bool:
            return clears(self.successes + more, self.failures, BARS[goal], self.evidence)

        return bisect.bisect_left(range(100 * (self.failures + 1)), True, key=enough)

    @property
    def failures_to_fall(self) -> int | None:
        """In a row. None at the bottom."""
        up = ALARM_STEPS[self.tier][0]
        return math.ceil(round((DEMOTE_AT - self.alarm) / up, 6)) if up else None
