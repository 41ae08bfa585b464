"""The ledger, through the database."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tenure.agents.ledger import CLOSED, OTHER_MODEL, REPEAT, Finding, Work
from tenure.agents.position import Position
from tenure.app.agents.staffing import Acting, acting
from tenure.cli.command import open_system
from tenure.core.errors import InputError

MODEL = "custom:one"
PASS, FAIL = Finding("check", True), Finding("check", False)
numbers = itertools.count()


@pytest.fixture
def system():
    with open_system() as system:
        system.staff.hire(Position(name="ada", charter="Counts."))
        acting(system, system.staff.get("ada"), MODEL, one_off=False)
        yield system


def task(system, **given):
    number, standing = next(numbers), system.staff.get("ada").standing
    return replace(Work(run=f"r{number}", model=standing.model, term=standing.term, fingerprint=f"f{number}"), **given)


def enter(system, finding, work=None, **given):
    work = work or task(system, **given)
    with system.staff.ledger("ada", changing=True) as ledger:
        return ledger.enter(work, finding)


def tally(system):
    with system.staff.ledger("ada") as ledger:
        return ledger.tally()


def counts(system):
    return tally(system).successes, tally(system).failures


def tasks_until_it_moves(system, finding):
    return next(count for count in range(1, 200) if enter(system, finding)[1])


def test_each_promotion_rests_on_work_in_the_tier_below(system):
    assert [tasks_until_it_moves(system, PASS) for _ in range(2)] == [9, 20]
    for _ in range(42):
        enter(system, PASS)
    with pytest.raises(InputError, match="needs 1 more"):
        system.staff.sign_off("ada")
    assert enter(system, PASS)[1] is None
    standing = system.staff.sign_off("ada").standing
    assert (standing.tier, standing.granted, counts(system)) == ("autonomous", False, (0, 0))


def test_concurrent_outcomes_promote_once_and_none_is_lost(database_url, system):
    def score(work):
        with open_system() as other:  # connections of its own
            return enter(other, PASS, work)

    works = [task(system) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        entered = list(pool.map(score, works * 2))
    assert [change.tier for _, change in entered if change] == ["intern"]
    assert sorted(entry.note for entry, _ in entered if entry) == [""] * 9 + [CLOSED] * 3


@pytest.mark.parametrize("order", set(itertools.permutations([True, False, False])))
def test_no_order_of_repeats_hides_a_failure_or_counts_it_twice(system, order):
    for good in order:
        enter(system, Finding("check", good), fingerprint="same")
    assert counts(system) == (order[0], 1)


def test_repeats_earn_nothing_and_do_not_calm_the_alarm(system):
    enter(system, PASS, fingerprint="same")
    system.staff.grant("ada", "supervised")
    enter(system, FAIL)
    assert enter(system, PASS, fingerprint="same")[0].note == REPEAT
    assert (counts(system), tally(system).alarm) == ((0, 1), 1.10)


@pytest.mark.parametrize("given", [{"no_credit": "it set itself the task"}, {"scored": False}, {"model": "custom:two"}])
def test_work_that_cannot_earn_credit_still_counts_toward_demotion(system, given):
    system.staff.grant("ada", "supervised")
    enter(system, PASS, **given)
    enter(system, FAIL, **given)
    assert (counts(system), tally(system).alarm) == ((0, 0), 1.10)


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        (FAIL, PASS, (0, 1)),
        (FAIL, Finding("marked good", True), (0, 1)),
        (FAIL, Finding("violation", False), (0, 1)),
        (PASS, Finding("limit", False), (1, 0)),
        (PASS, Finding("marked good", True), (1, 0)),
        (PASS, Finding("marked bad", False), (0, 1)),
        (PASS, Finding("violation", False), (0, 1)),
        (PASS, Finding("undo", False), (1, 0)),
        (Finding("answer", None), Finding("marked good", True), (1, 0)),
    ],
)
def test_a_run_has_one_outcome(system, first, then, expected):
    work = task(system)
    for finding in (first, then, first, then):
        enter(system, finding, work)
    assert counts(system) == expected


@pytest.mark.parametrize(("tier", "failures"), [("autonomous", 5), ("supervised", 6), ("intern", 9)])
def test_a_granted_tier_can_be_lost(system, tier, failures):
    assert system.staff.grant("ada", tier).standing.granted
    assert tally(system).failures_to_fall == failures == tasks_until_it_moves(system, FAIL)
    assert system.staff.get("ada").standing.granted == (tier != "intern")


def test_a_second_attempt_needs_more_evidence_and_old_failures_are_not_paid_for_twice(system):
    tasks_until_it_moves(system, PASS)
    under_way, critical = task(system), task(system)
    assert enter(system, Finding("critical", False, "Keep secrets"), critical)[1].tier == "student"
    assert enter(system, FAIL, under_way)[0].weight == "note"
    assert (tally(system).evidence, tally(system).successes_needed) == (40, 11)
    assert tasks_until_it_moves(system, PASS) == 11
    assert enter(system, Finding("critical", False), critical) == (None, None)


def test_a_new_model_costs_an_earned_tier_once_and_opens_a_ledger(system):
    tasks_until_it_moves(system, PASS), tasks_until_it_moves(system, PASS), enter(system, PASS)
    position = system.staff.get("ada").position
    assert system.staff.edit(replace(position, model=MODEL)) is None
    assert counts(system) == (1, 0)
    assert system.staff.edit(replace(position, model="custom:twoo")).tier == "intern"
    assert system.staff.edit(replace(position, model="custom:two")) is None
    assert acting(system, system.staff.get("ada"), "custom:two", one_off=False) == Acting("intern", 4)
    assert (counts(system), tally(system).evidence) == ((0, 0), 20)


@pytest.mark.parametrize("one_off", [True, False])
def test_on_another_model_it_acts_one_earned_tier_lower(system, one_off):
    tasks_until_it_moves(system, PASS)
    found = acting(system, system.staff.get("ada"), "custom:two", one_off=one_off)
    assert (found.tier, found.no_credit) == ("student", OTHER_MODEL)
    assert "tenure agents edit ada --model custom:two" in found.notice
    assert acting(system, system.staff.grant("ada", "supervised"), "custom:two", one_off=one_off).tier == "supervised"


def test_a_student_adopts_a_changed_default_but_not_a_flag(system):
    enter(system, FAIL)
    assert acting(system, system.staff.get("ada"), "custom:two", one_off=True).no_credit
    assert acting(system, system.staff.get("ada"), "custom:two", one_off=False) == Acting("student", 2)
    acting(system, system.staff.get("ada"), MODEL, one_off=False)
    assert tally(system).evidence == 40  # going there and back is no way to wipe out failures for free
