"""The loop that every trial runs, with seeded draws in place of runs."""

import random

import pytest

from tenure.learning.betting import Pair, Side, Tally, contest, is_worse

WIN, LOSS, TIE = Pair(Side(1), Side(0)), Pair(Side(0), Side(1)), Pair(Side(1), Side(1))


async def judged(pairs, **options):
    async def each():
        for pair in pairs:
            yield pair

    tally = Tally(**options)
    return await contest(tally, each()), len(tally.pairs)


def cheap(pair, tokens=(0, 0), seconds=(0.05, 0.3)):
    return Pair(Side(pair.candidate.score, tokens[0], seconds[0]), Side(pair.incumbent.score, tokens[1], seconds[1]))


async def share_proven(rate, trials):
    dice = random.Random(rate)

    def side(chance):
        return Side(((dice.random() < chance) + (dice.random() < chance)) / 2)

    verdicts = [(await judged(Pair(side(rate), side(0.6)) for _ in range(150)))[0] for _ in range(trials)]
    return verdicts.count("proven") / trials


async def test_luck_is_seldom_proven_and_twenty_points_nearly_always_are():
    assert 0.01 < await share_proven(0.6, 1500) <= 0.05
    assert await share_proven(0.8, 500) >= 0.95


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([WIN] * 50, ("proven", 6)),
        ([LOSS] * 50, ("rejected", 3)),
        ([TIE] * 200, ("undecided", 200)),
        ([TIE, WIN], ("undecided", 2)),
        ([WIN, TIE, WIN], ("probation", 3)),
        ([TIE, LOSS], ("rejected", 2)),
        ([], ("undecided", 0)),
        ([cheap(TIE)] * 200, ("proven", 86)),
        ([cheap(TIE)] * 85, ("undecided", 85)),
        ([cheap(TIE, (800, 1000), (1, 1))] * 200, ("proven", 86)),
        ([cheap(TIE, (801, 1000), (1, 1))] * 200, ("undecided", 200)),
        ([cheap(TIE, seconds=(0.01, 0.1))] * 200, ("undecided", 200)),
        ([cheap(TIE, seconds=(0.9, 1.1))] * 200, ("undecided", 200)),
    ],
)
async def test_verdicts(pairs, expected):
    assert await judged(pairs) == expected


async def test_a_cheaper_script_that_is_worse_loses_wherever_its_mistake_comes():
    for place in (0, 85, 86, 149):
        pairs = [cheap(LOSS if at == place else TIE) for at in range(150)]
        assert (await judged(pairs, free=True))[0] == "rejected"
    assert await judged([cheap(TIE)] * 150, free=True) == ("proven", 150)


async def test_stalls_make_neither_of_two_equal_programs_cheaper():
    dice = random.Random(1)
    for _ in range(30):
        pairs = [cheap(TIE, seconds=[0.05 + 5 * (dice.random() < 0.1) for _ in "ab"]) for _ in range(150)]
        assert (await judged(pairs))[0] == "undecided"


async def test_a_script_with_a_fallback_earns_probation_by_ten_cases_without_a_loss():
    tie = cheap(TIE, (0, 900))
    assert (await judged([tie] * 10, backed=True))[0] == "probation"
    assert (await judged([tie] * 9, backed=True))[0] == "undecided"
    assert (await judged([tie] * 10))[0] == "undecided"
    assert (await judged([*[tie] * 10, cheap(WIN, (0, 900)), cheap(LOSS, (0, 900))], backed=True))[0] == "undecided"


def test_live_outcomes_must_fall_short_by_more_than_a_fluke():
    assert not is_worse([False, False], 0.9)
    assert is_worse([False] * 3, 0.9)
    assert not is_worse([True, True, True, False, False] * 20, 0.6)
    assert is_worse([True, False, False, False, False] * 3, 0.6)
