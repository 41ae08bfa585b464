"""95% intervals for few seeds.

Once an arm learns, its tasks are not independent: one lucky lesson lifts all that follow. Seeds are independent, so an
interval comes from Student's t over the seeds. But a few seeds can agree by chance, and t then has no width. So each
interval is widened to cover the one that independent tasks would give, too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, stdev

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None  # None with one seed, which shows nothing of how seeds differ
    high: float | None = None


def rate(seeds: Sequence[Sequence[bool]]) -> Estimate:
    pooled = [each for seed in seeds for each in seed]
    return _over(seeds, _wilson(sum(pooled), len(pooled)), least=0)


def difference(first: Sequence[Sequence[bool]], second: Sequence[Sequence[bool]]) -> Estimate:
    """Between two arms' rates on the same tasks."""
    seeds = [[a - b for a, b in zip(*pair, strict=True)] for pair in zip(first, second, strict=True)]
    pooled = [each for seed in seeds for each in seed]
    # Bonett and Price's interval for paired proportions.
    gained, lost, count = pooled.count(1) + 1, pooled.count(-1) + 1, len(pooled) + 2
    middle, reach = (gained - lost) / count, _Z * math.sqrt(gained + lost - (gained - lost) ** 2 / count) / count
    return _over(seeds, (middle - reach, middle + reach), least=-1)


def share(count: int, total: int) -> Estimate:
    """Of things that are taken to be independent."""
    return Estimate(count / total, *_wilson(count, total))


def clearly_worse(gained: int, lost: int) -> bool:
    """By a one-sided sign test at 5%."""
    return 20 * sum(math.comb(gained + lost, each) for each in range(gained + 1)) <= 1 << gained + lost


@cache
def student(freedom: int) -> float:
    """The 97.5th percentile of Student's t."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, freedom) < 0.95 else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """The chance that |t| < √freedom · tan(angle), which is a finite series in the angle's cosine."""
    odd = freedom % 2
    total, term = 0.0, math.cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total


def _wilson(count: int, total: int) -> tuple[float, float]:
    middle, reach = count + _Z**2 / 2, _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    return max((middle - reach) / (total + _Z**2), 0), min((middle + reach) / (total + _Z**2), 1)


def _over(seeds: Sequence[Sequence[int]], by_tasks: tuple[float, float], least: int) -> Estimate:
    means = [fmean(seed) for seed in seeds if seed]
    mean = fmean(means)
    if len(means) < 2:
        return Estimate(mean)
    reach = student(len(means) - 1) * stdev(means) / math.sqrt(len(means))
    return Estimate(mean, max(min(mean - reach, by_tasks[0]), least), min(max(mean + reach, by_tasks[1]), 1))
