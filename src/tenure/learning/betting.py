"""Bets on a candidate, case by case. One that is no better multiplies its stake by 20 at most one time in 20."""

import math
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

Verdict = Literal["proven", "probation", "undecided", "rejected"]

STAKES = (0.3, 0.6, 0.9)
PROOF, FUTILE = 20, 0.2
LEAD = 2  # the sum of differences that earns probation
MARGIN = 0.05  # by which a cheaper candidate need not be shown better
CHEAPER = 0.8  # of the incumbent's tokens or time
FASTER = 0.1  # seconds
UNBEATEN = 10  # cases, after which a script with a fallback earns probation
THOROUGH = 300  # cases
FEWEST_FAILURES = 3


@dataclass(frozen=True)
class Side:
    """One version's means over its runs of one case."""

    score: float
    tokens: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Pair:
    candidate: Side
    incumbent: Side

    @property
    def difference(self) -> float:
        return self.candidate.score - self.incumbent.score


def e_value(differences: Iterable[float]) -> float:
    """Each is at least -1."""
    given = list(differences)
    return fmean(math.prod(1 + stake * each for each in given) for stake in STAKES)


class Tally:
    """`backed` is a script whose live answers are checked, with the model behind it. `free` cases cost no tokens."""

    def __init__(self, pairs: Iterable[Pair] = (), *, backed: bool = False, free: bool = False) -> None:
        self.pairs: list[Pair] = []
        self.lead = 0.0
        self._backed, self._free = backed, free
        self._wealth = {margin: [1.0] * len(STAKES) for margin in (0, MARGIN)}
        self._tokens_spare = self._seconds_spare = 0.0  # by how much it is below its share of the incumbent's
        for pair in pairs:
            self.add(pair)

    def add(self, pair: Pair) -> None:
        self.pairs.append(pair)
        self.lead += (difference := pair.difference)
        for margin, wealth in self._wealth.items():
            wealth[:] = [had * (1 + stake * (difference + margin)) for had, stake in zip(wealth, STAKES, strict=True)]
        self._tokens_spare += CHEAPER * pair.incumbent.tokens - pair.candidate.tokens
        self._seconds_spare += CHEAPER * pair.incumbent.seconds - pair.candidate.seconds

    @property
    def wins(self) -> int:
        return sum(pair.difference > 0 for pair in self.pairs)

    @property
    def losses(self) -> int:
        return sum(pair.difference < 0 for pair in self.pairs)

    @property
    def cheaper(self) -> bool:
        """Time must be saved in all and on the typical case, so that a few stalls decide nothing."""
        if self._tokens_spare >= 0 and any(pair.incumbent.tokens for pair in self.pairs):
            return True
        if self._seconds_spare <= 0:
            return False
        saved = [pair.incumbent.seconds - pair.candidate.seconds for pair in self.pairs]
        return min(fmean(saved), median(saved)) >= FASTER

    @property
    def on_cost(self) -> bool:
        return self.e_value(0) < PROOF and self.cheaper

    @property
    def evidence(self) -> float:
        return self.e_value(MARGIN if self.on_cost else 0)

    def verdict(self, *, more: bool) -> Verdict | None:
        """None while there are `more` cases and it takes them."""
        evidence = self.evidence
        if evidence <= FUTILE:
            return "rejected"
        if evidence >= PROOF and not (self.on_cost and self._may_be_worse(more)):
            return "proven"
        if more:
            return None
        if self.lead < 0:
            return "rejected"
        unbeaten = self._backed and len(self.pairs) >= UNBEATEN and not self.losses and self.cheaper
        return "probation" if self.lead >= LEAD or unbeaten else "undecided"

    def _may_be_worse(self, more: bool) -> bool:
        """The margin would let a slightly worse one through. Where it is free to look further, we do."""
        return self.lead < 0 or (more and self._free and len(self.pairs) < THOROUGH)

    def e_value(self, margin: float) -> float:
        return sum(self._wealth[margin]) / len(STAKES)


async def contest(tally: Tally, pairs: AsyncIterator[Pair], counted: Callable[[], None] = lambda: None) -> Verdict:
    """Takes pairs until the verdict is in, or they run out."""
    while not (verdict := tally.verdict(more=True)):
        if not (pair := await anext(pairs, None)):
            return tally.verdict(more=False) or "undecided"
        tally.add(pair)
        counted()
    return verdict


def is_worse(outcomes: Sequence[bool], rate: float) -> bool:
    """The same bet, on live outcomes falling short of a success `rate` below 1."""
    enough = outcomes.count(False) >= FEWEST_FAILURES
    return enough and e_value((rate - passed) / (1 - rate) for passed in outcomes) >= PROOF
