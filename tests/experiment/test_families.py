"""The generated families, and the stream that interleaves them."""

import json
from functools import cache

import pytest

from tenure.learning.cases import Case
from tenure.learning.experiment.stream import Stream, most_tasks
from tenure.learning.families import GENERATED, generated, given
from tests.experiment.solvers import pdf_text, solve_log, solve_order, solve_statement

SOLVERS = {"logs": solve_log, "tables": solve_statement, "orders": solve_order}
TRAPS = {
    "logs": ["message repeated", "pam_unix", "invalid user 192.0.2.", "2001:db8:", ".example.net", "Failed publickey"],
    "tables": ["Page 2 of", "Brought forward", "| (", "Not yet cleared", "Converted from", "\N{SUPERSCRIPT ONE}"],
    "orders": ["make that", "more.", "instead", "tomorrow", "this coming", " lb ", " kg ", "dozen"],
}


@cache
def sample(name, small):
    """What a reader sees of each case, and its answer."""
    cases = [
        generated(name, small=small).case("test", place)
        for place in range((6 if small else 12) if name == "tables" else 200)
    ]
    read = {
        "logs": lambda case: case.files["auth.log"].decode(),
        "tables": lambda case: pdf_text(case.files["statement.pdf"]),
        "orders": lambda case: case.input,
    }[name]
    return [(read(case), json.loads(case.expected)) for case in cases]


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize("name", GENERATED)
def test_an_independent_solver_gets_every_expected_answer(name, small):
    for text, expected in sample(name, small):
        assert SOLVERS[name](text) == expected, text


@pytest.mark.parametrize("name", GENERATED)
def test_the_house_conventions_decide_some_answers_and_not_others(name):
    right = [SOLVERS[name](text, house=False) == expected for text, expected in sample(name, False)]
    assert 0.15 < sum(right) / len(right) < 0.7


@pytest.mark.parametrize("name", GENERATED)
def test_the_traps_occur(name):
    everything = "".join(text for text, _ in sample(name, False))
    assert [trap for trap in TRAPS[name] if trap not in everything] == []


def test_some_statements_do_not_add_up():
    assert {expected["adds_up"] for _, expected in sample("tables", False)} == {True, False}


def test_a_seed_fixes_the_stream_and_families_take_turns():
    families = [generated(name, small=True) for name in GENERATED]

    def tasks(seed):
        return [(family.name, case.id) for family, case in map(Stream(families, seed, 5).task, range(1, 31))]

    assert tasks(1) == tasks(1)
    assert len({*tasks(1), *tasks(2)}) == 60
    laps = [tuple(name for name, _ in tasks(1)[start : start + 3]) for start in range(0, 30, 3)]
    assert {frozenset(lap) for lap in laps} == {frozenset(GENERATED)}
    assert len(set(laps)) > 1


def test_held_out_cases_are_never_tasks_and_no_task_repeats():
    own = given("sums", "Adds.", [Case(input=f"{n} + 1", expected=str(n + 1)) for n in range(13)])
    families = [own, generated("orders", small=True)]
    stream = Stream(families, 1, 8)
    assert most_tasks(families, 8) == 20
    tasks = {stream.task(number)[1].id for number in range(1, 21)}
    assert len(tasks) == 20
    for some, count in (([own], 3), (families[1:], 8), (families, 8)):
        unseen = {case.id for case in stream.unseen(some)}
        assert len(unseen) == count
        assert not unseen & tasks
