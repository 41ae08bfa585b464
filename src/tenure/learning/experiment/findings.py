"""What an experiment's records add up to."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tenure.core.model import Usage
from tenure.learning.experiment import intervals
from tenure.learning.experiment.design import ARMS, Arm, Learned, Plan, Record, Retested, Worked, tokens_of
from tenure.learning.experiment.intervals import Estimate

MOST_POINTS = 12  # on a curve
# The first is the hypothesis. It alone decides the verdict, so that four tries do not make a finding of chance.
COMPARISONS = (
    ("persistent", "generalist", "Does specialising help a learner?"),
    ("persistent", "disposable", "Does learning help specialists?"),
    ("generalist", "baseline", "Does learning help a generalist?"),
    ("disposable", "baseline", "Does a narrow charter help by itself?"),
)

Streams = list[list[Worked]]  # one for each seed


@dataclass(frozen=True)
class Point:
    first: int
    last: int
    accuracy: Estimate
    tokens_per_task: float  # without learning


@dataclass(frozen=True, kw_only=True)
class Changes:
    tried: int
    kept: int
    retested: int
    harmful: int  # lost more held-out cases than they gained
    clearly_harmful: int
    harmful_share: Estimate | None  # None if none was retested


@dataclass(frozen=True, kw_only=True)
class ArmFindings:
    name: str
    title: str
    accuracy: Estimate  # over the whole stream
    final: Estimate
    final_by_family: dict[str, Estimate]
    final_by_seed: list[float]
    curve: list[Point]
    tasks: int  # in all seeds, like what follows
    unpaid: int
    rejected: int
    without_model: float  # the share of tasks that passed with no model call
    working: Usage
    learning: Usage
    rounds: int
    rounds_cut_short: int
    changes: Changes


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    question: str
    final: Estimate
    overall: Estimate


@dataclass(frozen=True, kw_only=True)
class Findings:
    plan: Plan
    reached: int  # the tasks that every arm has done with every seed. Nothing past them is counted but in `spent`
    final_from: int  # the first task of the last third
    arms: list[ArmFindings]  # empty until `reached` is 1
    comparisons: list[Comparison]
    retests: list[Retested]
    spent: Usage


def findings(plan: Plan, records: Sequence[Record]) -> Findings:
    done = Counter((each.seed, each.arm) for each in records if isinstance(each, Worked))
    reached = min(done[seed, arm.name] for seed in range(1, plan.seeds + 1) for arm in ARMS)
    counted = [each for each in records if each.at < reached or (each.at == reached and isinstance(each, Worked))]
    start = reached - math.ceil(reached / 3)
    streams = {arm.name: _streams(plan, counted, arm) for arm in ARMS}

    def between(first: str, second: str, start: int) -> Estimate:
        return intervals.difference(_passes(streams[first], start), _passes(streams[second], start))

    return Findings(
        plan=plan,
        reached=reached,
        final_from=start + 1,
        arms=[_arm(plan, arm, streams[arm.name], start, counted) for arm in ARMS if reached],
        comparisons=[
            Comparison(a, b, why, between(a, b, start), between(a, b, 0)) for a, b, why in COMPARISONS if reached
        ],
        retests=[each for each in counted if isinstance(each, Retested)],
        spent=spent(records),
    )


def spent(records: Iterable[Record]) -> Usage:
    return sum((each.usage for each in records), Usage())


def _streams(plan: Plan, records: Sequence[Record], arm: Arm) -> Streams:
    tasks = sorted((each for each in records if isinstance(each, Worked) and each.arm == arm.name), key=lambda t: t.at)
    return [[each for each in tasks if each.seed == seed] for seed in range(1, plan.seeds + 1)]


def _passes(streams: Streams, start: int, end: int | None = None, family: str | None = None) -> list[list[bool]]:
    return [[each.passed for each in stream[start:end] if family in (None, each.family)] for stream in streams]


def _arm(plan: Plan, arm: Arm, streams: Streams, start: int, records: Sequence[Record]) -> ArmFindings:
    tasks = [each for stream in streams for each in stream]
    rounds = [each for each in records if isinstance(each, Learned) and each.arm == arm.name]
    retests = [each for each in records if isinstance(each, Retested) and each.arm == arm.name and each.cases]
    by_family = {family: _passes(streams, start, family=family) for family in plan.families}
    harmful = sum(each.lost > each.gained for each in retests)
    return ArmFindings(
        name=arm.name,
        title=arm.title,
        accuracy=intervals.rate(_passes(streams, 0)),
        final=intervals.rate(_passes(streams, start)),
        final_by_family={family: intervals.rate(passes) for family, passes in by_family.items() if any(passes)},
        final_by_seed=[fmean(passes) for passes in _passes(streams, start)],
        curve=_curve(streams, plan.learn_every),
        tasks=len(tasks),
        unpaid=sum(each.unpaid for each in tasks),
        rejected=sum(each.rejected for each in tasks),
        without_model=fmean(each.passed and not each.usage.model_calls for each in tasks),
        working=spent(tasks),
        learning=spent(rounds),
        rounds=len(rounds),
        rounds_cut_short=sum(each.cut_short for each in rounds),
        changes=Changes(
            tried=sum(each.tried for each in rounds),
            kept=sum(each.kept for each in rounds),
            retested=len(retests),
            harmful=harmful,
            clearly_harmful=sum(intervals.clearly_worse(each.gained, each.lost) for each in retests),
            harmful_share=intervals.share(harmful, len(retests)) if retests else None,
        ),
    )


def _curve(streams: Streams, learn_every: int) -> list[Point]:
    """A point for each stretch between rounds, or for several of them if there are many."""
    reached = len(streams[0])
    width = learn_every * math.ceil(reached / learn_every / MOST_POINTS)
    return [
        Point(
            start + 1,
            min(start + width, reached),
            intervals.rate(_passes(streams, start, start + width)),
            fmean(tokens_of(each.usage) for stream in streams for each in stream[start : start + width]),
        )
        for start in range(0, reached, width)
    ]
