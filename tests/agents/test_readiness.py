"""The figures in docs/tiers.md. Simulated agents succeed on 80% of their tasks."""

import math
import random
import statistics
from fractions import Fraction
from functools import cache
from itertools import count

import pytest

from tenure.agents.ledger import Finding, Work
from tenure.agents.position import Position
from tenure.agents.readiness import Tally, clears, readiness
from tenure.cli.command import open_system

TASKS_NEEDED = {"student": (9, 14, 19), "intern": (20, 31, 41), "supervised": (43, 66, 85)}


def tasks_until_it_moves(system, name, tier, outcomes):
    """Through the ledger and its database. Being ready for a sign-off counts as moving."""
    system.staff.hire(Position(name=name, charter="Is simulated."))
    system.staff.grant(name, tier)
    with system.staff.ledger(name, changing=True) as ledger:
        for number, good in enumerate(outcomes, 1):
            moved = ledger.enter(Work(run=str(number), model=""), Finding("check", good))[1]
            if moved or (tier == "supervised" and ledger.tally().ready):
                return number
    return None


def at_80_percent(chance):
    return (chance.random() < 0.8 for _ in range(1000))


@cache
def needed(tier, failures):
    return Tally(tier, failures=failures).successes_needed


def test_the_ledger_needs_the_tasks_in_the_table_wherever_the_failures_fall():
    chance = random.Random(1)
    with open_system() as system:

        def tasks(tier, failures):
            failing = chance.sample(range(TASKS_NEEDED[tier][0]), failures)
            return tasks_until_it_moves(system, f"{tier}-{failures}", tier, (each not in failing for each in count()))

        assert {tier: tuple(tasks(tier, failures) for failures in range(3)) for tier in TASKS_NEEDED} == TASKS_NEEDED


def until_it_moves(tier, outcomes):
    tally = Tally(tier)
    for number, good in enumerate(outcomes, 1):
        if (tally := tally.after(good=good)).falls or tally.ready:
            return number
    return None


@pytest.mark.parametrize("tier", ["student", "autonomous"])
def test_the_ledger_decides_as_the_arithmetic_does(tier):
    with open_system() as system:
        stored = [tasks_until_it_moves(system, f"a{n}", tier, at_80_percent(random.Random(n))) for n in range(2)]
    assert all(stored)
    assert stored == [until_it_moves(tier, at_80_percent(random.Random(n))) for n in range(2)]


def test_a_fall_from_autonomous_is_caught_in_a_median_of_35_tasks():
    chance = random.Random(2)
    falls = [until_it_moves("autonomous", at_80_percent(chance)) for _ in range(2000)]
    assert statistics.median(falls) == pytest.approx(35, abs=2)


def test_simulated_agents_are_promoted_as_often_as_the_table_says():
    def gets_ready(tier):
        failures = 0
        for number, good in enumerate(at_80_percent(chance), 1):
            failures += not good
            if number - failures >= needed(tier, failures):
                return True
        return False

    chance = random.Random(3)
    assert all(gets_ready("student") for _ in range(1000))
    assert statistics.fmean(gets_ready("intern") for _ in range(1000)) == pytest.approx(0.041, abs=0.015)


@pytest.mark.parametrize(("tier", "percent", "places"), [("intern", 4.1, 1), ("supervised", 0.007, 3)])
def test_the_exact_chance_of_a_lucky_promotion(tier, percent, places):
    unpromoted, lucky = {0: 1.0}, 0.0  # by the number of failures
    for tasks in range(1, 1001):
        after = {f: 0.8 * unpromoted.get(f, 0) + 0.2 * unpromoted.get(f - 1, 0) for f in range(min(tasks, 260) + 1)}
        unpromoted = {f: share for f, share in after.items() if tasks - f < needed(tier, f)}
        lucky += sum(after.values()) - sum(unpromoted.values())
    assert round(100 * lucky, places) == percent


@pytest.mark.parametrize(("successes", "failures"), [(1, 0), (9, 0), (30, 7), (3, 40), (150, 12)])
def test_readiness_is_where_the_integral_crosses_20(successes, failures):
    def integral(p, steps=4000):
        points = ((step + 0.5) / steps for step in range(steps))
        return statistics.fmean((1 + u * (1 - p) / p) ** successes * (1 - u) ** failures for u in points)

    found = readiness(successes, failures)
    assert integral(found) >= 20 > integral(found + 0.0001)


def test_readiness_is_stable_over_many_outcomes():
    assert readiness(0, 0) == readiness(0, 50_000) == 0
    assert 0.89 < readiness(45_000, 5_000) < 0.9
    assert readiness(50_000, 0) > 0.999
    exact = sum(Fraction(math.perm(900, k), 7**k * math.perm(101 + k, k + 1)) for k in range(901))
    assert clears(900, 100, 0.875, float(exact) * 0.999999)
    assert not clears(900, 100, 0.875, float(exact) * 1.000001)
