"""The variants of an evolution, the Pareto set among them, and what to breed next."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, zip_longest
from statistics import fmean
from typing import Literal, NamedTuple

from tenure.learning.betting import CHEAPER, FASTER
from tenure.learning.cases import Case
from tenure.learning.clusters import clusters

Aim = Literal["incumbent", "fix", "cost", "cross"]
State = Literal[
    "proposed",
    "screened",
    "measured",  # on every case
    "refused",  # before any run
    "dropped",  # after its first few cases
]

FIRST_FEW = 3  # cases, which a variant is shown and must do well on before it gets the rest
MOST_SPARE = 100
QUICK = 0.5  # seconds, of which a program's start takes too much for any edit to save a fifth
CROSS_EVERY = 3  # variants
HELD_WEIGHT = 2  # of a case that the proposer never saw, against one that it may have
# Smaller differences are noise.
TOKENS_ALIKE, SECONDS_ALIKE = 0.02, 0.1


@dataclass(frozen=True)
class Score:
    passed: bool
    tokens: int
    seconds: float
    run: str  # whose journal has the answer, and what the check said
    refusal: str = ""  # why there was no run


class Objectives(NamedTuple):
    accuracy: float
    tokens: float  # means for a case
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Variant:
    """Stored as JSON, so a field may be added only with a default."""

    number: int  # 0 is the version in use
    aim: Aim
    parents: tuple[int, ...] = ()
    focus: tuple[str, ...] = ()  # the cases that it was bred for
    why: str = ""
    changed: dict[str, str] = field(default_factory=dict, repr=False)  # the texts that differ from the version in use
    tainted: bool = False
    state: State = "proposed"
    reason: str = ""  # for which it was refused or dropped
    scores: dict[str, Score] = field(default_factory=dict, repr=False)  # by case

    def passes(self, among: Iterable[str]) -> set[str]:
        return {id for id in among if id in self.scores and self.scores[id].passed}

    def objectives(self, cases: Collection[str]) -> Objectives:
        scores = [self.scores[id] for id in cases]
        return Objectives(*(fmean(getattr(each, name) for each in scores) for name in ("passed", "tokens", "seconds")))


@dataclass(frozen=True)
class Sample:
    """The proposer never sees the `held` cases, so a variant that only memorises the `shown` ones falls behind."""

    shown: tuple[str, ...]
    held: tuple[str, ...]
    spare: tuple[str, ...] = ()  # where more failures are looked for, once the best variant fails no shown case

    @property
    def ids(self) -> tuple[str, ...]:
        return (*self.shown, *self.held)


def sample_of(cases: Sequence[Case], size: int, chance: random.Random) -> Sample:
    """Pinned cases and the latest failures of each cause make up half at most, and each half gets its share of them."""
    by_cause = zip_longest(*(reversed(each.cases) for each in clusters(cases)))
    first = [*(each for each in cases if each.pinned), *(each for row in by_cause for each in row if each)]
    one_each: dict[str, Case] = {}
    for case in (*first[: size // 2], *chance.sample(cases, len(cases))):
        one_each.setdefault(case.group or case.id, case)
    chosen = sorted(list(one_each.values())[:size], key=lambda each: (each.passed is not False, each.cause))
    spare = list(one_each.values())[size : size + MOST_SPARE]
    return Sample(*(tuple(each.id for each in part) for part in (chosen[::2], chosen[1::2], spare)))


def front(variants: Iterable[Variant], sample: Sample) -> list[Variant]:
    """Those that no other beats, the best first. Of two that are alike, the older stays."""

    def no_worse(one: Variant, other: Variant) -> bool:
        as_general = len(one.passes(sample.held)) >= len(other.passes(sample.held))
        return as_general and _no_worse(one.objectives(sample.ids), other.objectives(sample.ids))

    def rank(variant: Variant) -> tuple[float, ...]:
        shown, held = (len(variant.passes(half)) for half in (sample.shown, sample.held))
        return -(shown + HELD_WEIGHT * held), -held, *variant.objectives(sample.ids)[1:]

    kept: list[Variant] = []
    for variant in variants:
        if variant.state == "measured" and not any(no_worse(each, variant) for each in kept):
            kept = [*(each for each in kept if not no_worse(variant, each)), variant]
    return sorted(kept, key=rank)


def winner(variants: Sequence[Variant], sample: Sample, pinned: Collection[str]) -> Variant | None:
    """The best that could win a trial: more accurate than the version in use, or as accurate and clearly cheaper."""
    base = variants[0]
    if base.state != "measured":
        return None
    had = base.objectives(sample.ids)

    def is_hopeful(variant: Variant) -> bool:
        has = variant.objectives(sample.ids)
        cheaper = has.tokens < CHEAPER * had.tokens or has.seconds <= min(CHEAPER * had.seconds, had.seconds - FASTER)
        sound = base.passes(pinned) <= variant.passes(pinned)
        sound &= len(variant.passes(sample.held)) >= len(base.passes(sample.held))
        return sound and (has.accuracy > had.accuracy or (has.accuracy == had.accuracy and cheaper))

    hopeful = (each for each in variants[1:] if each.state == "measured" and is_hopeful(each))
    return next(iter(front(hopeful, sample)), None)


def is_spent(best: Variant, sample: Sample) -> bool:
    """Whether there is neither a failure to learn from nor a cost to cut."""
    _, tokens, seconds = best.objectives(sample.ids)
    return best.passes(sample.shown) == set(sample.shown) and not tokens and seconds < QUICK


def next_variant(variants: Sequence[Variant], sample: Sample, chance: random.Random) -> Variant:
    """Its aim, parents and focus. Every other one is bred from the best, and the rest from any of the Pareto set."""
    number, members = len(variants), front(variants, sample)
    if number % CROSS_EVERY == 0 and (pair := _to_cross(variants, members)):
        gained = pair[1].passes(sample.shown) - pair[0].passes(sample.shown)
        focus = sorted(gained or pair[0].passes(sample.shown))[:FIRST_FEW]
        return Variant(number=number, aim="cross", parents=(pair[0].number, pair[1].number), focus=tuple(focus))
    parent = members[0] if number % 2 else chance.choice(members)
    failing = [id for id in sample.shown if id not in parent.passes(sample.shown)]
    if failing:  # those that have been tried least, so that one hopeless case cannot take every turn
        focus = sorted(failing, key=lambda id: sum(id in each.focus for each in variants))
    else:
        focus = sorted(sample.shown, key=lambda id: (-parent.scores[id].tokens, -parent.scores[id].seconds))
    aim: Aim = "fix" if failing else "cost"
    return Variant(number=number, aim=aim, parents=(parent.number,), focus=tuple(focus[:FIRST_FEW]))


def falls_short(variant: Variant, parent: Variant) -> str:
    """Why its first few cases earn it no more. Empty if they do."""
    had, has = parent.passes(variant.focus), variant.passes(variant.focus)
    if had - has:
        return f"It failed {len(had - has)} of {len(variant.focus)} cases that its parent passes."
    return "It fixed none of the cases that it was bred for." * (variant.aim == "fix" and not has)


def _no_worse(one: Objectives, other: Objectives) -> bool:
    as_fast = one.seconds <= max(other.seconds * (1 + SECONDS_ALIKE), other.seconds + FASTER)
    return one.accuracy >= other.accuracy and one.tokens <= other.tokens * (1 + TOKENS_ALIKE) and as_fast


def _to_cross(variants: Sequence[Variant], members: Sequence[Variant]) -> tuple[Variant, Variant] | None:
    """Two that have not been crossed, of which neither descends from the other."""
    crossed, line = {frozenset(each.parents) for each in variants}, lineages(variants)
    for one, other in combinations(members, 2):
        related = one.number in line[other.number] or other.number in line[one.number]
        if not related and frozenset((one.number, other.number)) not in crossed:
            return one, other
    return None


def lineages(variants: Sequence[Variant]) -> Mapping[int, set[int]]:
    above: dict[int, set[int]] = {}
    for each in variants:
        above[each.number] = {number for parent in each.parents for number in (parent, *above[parent])}
    return above
