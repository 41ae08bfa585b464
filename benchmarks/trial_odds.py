"""How often a trial proves a candidate, and how soon probation takes one back. Seeded draws stand in for runs.

python benchmarks/trial_odds.py [--trials N]
"""

import argparse
import asyncio
import random
from collections.abc import AsyncIterator
from statistics import median

from tenure.learning.betting import Pair, Side, Tally, contest, is_worse

BASELINE = 0.6
CHANGES = (-10, 0, 10, 20, 30)  # points
LIVE_TASKS = 100


async def drawn(dice: random.Random, rate: float, cases: int) -> AsyncIterator[Pair]:
    """Two runs of each version on each case."""
    for _ in range(cases):
        yield Pair(*(Side(((dice.random() < each) + (dice.random() < each)) / 2) for each in (rate, BASELINE)))


async def proven(points: int, cases: int, trials: int) -> float:
    dice = random.Random(f"{points} {cases}")
    verdicts = [await contest(Tally(), drawn(dice, BASELINE + points / 100, cases)) for _ in range(trials)]
    return verdicts.count("proven") / trials


async def went_up(points: int, cases: int, trials: int) -> float:
    dice = random.Random(points)
    leads = [
        sum([each.difference async for each in drawn(dice, BASELINE + points / 100, cases)]) for _ in range(trials)
    ]
    return sum(lead > 0 for lead in leads) / trials


def taken_back(rate: float, live: float, trials: int) -> str:
    dice, counts = random.Random(f"{rate} {live}"), []
    for _ in range(trials):
        outcomes = [dice.random() < live for _ in range(LIVE_TASKS)]
        failures = (count for count, passed in enumerate(outcomes, 1) if not passed)
        counts += [count] if (count := next((n for n in failures if is_worse(outcomes[:n], rate)), 0)) else []
    return f"{len(counts) / trials:.1%}" + (f" (median {median(counts):.0f} tasks)" if counts else "")


async def main(trials: int) -> None:
    print("| True change, points |", " | ".join(f"{each:+}" for each in CHANGES), "|")
    rows = (
        ('"The score went up", 20 cases', went_up, 20),
        ("Proven, up to 50 cases", proven, 50),
        ("Proven, up to 150 cases", proven, 150),
    )
    for title, share, cases in rows:
        print(f"| {title} |", " | ".join([f"{await share(each, cases, trials):.2%}" for each in CHANGES]), "|")
    for rate, live in ((0.6, 0.6), (0.6, 0.4), (0.6, 0.2), (0.9, 0.9), (0.9, 0.6)):
        found = taken_back(rate, live, trials // 10)
        print(f"Incumbent {rate:.0%}, live {live:.0%}: rolled back within {LIVE_TASKS} tasks: {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    asyncio.run(main(parser.parse_args().trials))
