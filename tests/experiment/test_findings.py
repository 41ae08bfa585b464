"""Statistics, verdicts and the report, from made-up records."""

from dataclasses import replace
from random import Random

import lxml.html
import pytest

from tenure.core.model import Usage
from tenure.learning.experiment import intervals
from tenure.learning.experiment.design import ARMS, Learned, Plan, Retested, Worked
from tenure.learning.experiment.findings import findings
from tenure.learning.experiment.report import report
from tenure.learning.experiment.verdict import harm, verdict

PLAN = Plan(model="custom:m", families=("a", "b"), seeds=5, tasks=30, learn_every=10, held_out=20, tokens=10**6)
CALL = Usage(1, 90, 10, cost_usd=0.01)


def worked(passes, plan=PLAN):
    return [
        Worked(seed=seed, arm=arm.name, at=at, usage=CALL, family=plan.families[at % 2], passed=passes(arm.name, at))
        for at in range(1, plan.tasks + 1)
        for seed in range(1, plan.seeds + 1)
        for arm in ARMS
    ]


def kept(*results, arm="persistent", summary="A lesson"):
    step = {"seed": 1, "arm": arm, "at": 10, "usage": CALL, "agent": "a"}
    retests = [
        Retested(**step, change=str(id), summary=summary, cases=cases, gained=gained, lost=lost)
        for id, (cases, gained, lost) in enumerate(results)
    ]
    return [Learned(**step, tried=len(results) + 1, kept=len(results)), *retests]


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (3, 3.182), (4, 2.776), (29, 2.045)])
def test_students_t_matches_the_tables(freedom, tabled):
    assert intervals.student(freedom) == pytest.approx(tabled, abs=0.001)


def test_a_share_has_wilsons_interval():
    found = intervals.share(2, 10)
    assert (found.low, found.high) == pytest.approx((0.0567, 0.5098), abs=0.0001)


@pytest.mark.parametrize(("seeds", "spread"), [(3, 0), (3, 0.35), (5, 0.35)])
def test_equal_arms_rarely_seem_to_differ_though_luck_in_learning_lifts_whole_seeds(seeds, spread):
    chance = Random(0)

    def arm():
        skills = [0.5 + chance.uniform(-spread, spread) for _ in range(seeds)]
        return [[chance.random() < skill for _ in range(20)] for skill in skills]

    found = [intervals.difference(arm(), arm()) for _ in range(2000)]
    assert sum(each.low > 0 or each.high < 0 for each in found) / 2000 <= 0.06  # 5%, and two standard errors


def test_seeds_that_agree_by_chance_still_get_an_interval():
    found = intervals.difference([[True, False]] * 3, [[False, False]] * 3)
    assert found.low < 0 < found.value == 0.5 < found.high
    assert intervals.rate([[False] * 10] * 3).high > 0.1


@pytest.mark.parametrize(
    ("winner", "outcome"), [("persistent", "specialists"), ("generalist", "generalist"), ("baseline", "no_difference")]
)
def test_the_verdict_rests_on_the_last_third_of_the_two_learning_arms(winner, outcome):
    found = findings(PLAN, worked(lambda arm, at: at % 2 == 0 or (arm == winner) == (at > 20)) + kept((20, 1, 0)))
    said = verdict(found)
    assert (said.outcome, said.cautions) == (outcome, [])
    arm = next(each for each in found.arms if each.name == winner)
    assert [point.accuracy.value for point in arm.curve] == [0.5, 0.5, 1]
    assert (found.final_from, arm.final.value, arm.final_by_family["b"].value) == (21, 1, 1)


def test_one_seed_shows_no_difference_however_large():
    plan = replace(PLAN, seeds=1)
    found = findings(plan, worked(lambda arm, at: arm == "persistent", plan))
    assert verdict(found).outcome == "no_difference"
    assert "One seed cannot show" in report(found)


def test_every_arm_is_counted_to_the_same_point():
    records = worked(lambda arm, at: True)[: 20 * 10 + 7] + kept((20, 0, 9))
    found = findings(PLAN, records)
    assert (found.reached, {arm.tasks for arm in found.arms}, found.retests) == (10, {50}, [])
    assert found.spent.model_calls == len(records)
    assert "10 of 30 tasks" in verdict(found).cautions[0]
    assert verdict(findings(PLAN, records[:19])).outcome == "no_result"


def test_harm_is_a_share_of_the_changes_that_were_retested():
    found = findings(
        PLAN, worked(lambda arm, at: False) + kept((20, 0, 5), (20, 1, 2), (20, 3, 3), (20, 6, 0), (0, 0, 0))
    )
    generalist, persistent = found.arms[1], found.arms[3]
    assert harm(generalist.changes) == "no changes were kept"
    assert harm(persistent.changes) == "2 of 4: 50% (15 to 85%)"
    assert (persistent.changes.clearly_harmful, persistent.learning) == (1, CALL)
    cautions = " ".join(verdict(found).cautions)
    assert "1 of 5 kept changes could not be retested" in cautions
    assert "Tasks this hard" in cautions


def test_the_report_is_self_contained_and_users_text_stays_text():
    hostile = '</style></title><script>alert(1)</script><img src="http://a.test/x">{found}\ud800'
    plan = replace(PLAN, model=hostile, families=(hostile, "b"))
    html = report(findings(plan, worked(lambda arm, at: at % 3 == 0, plan) + kept((20, 1, 0), summary=hostile)))
    page = lxml.html.fromstring(html.encode())
    assert page.xpath("//script | //img | //link | //*[@src or @href or @style]") == []
    assert "url(" not in html
    assert page.text_content().count(hostile[:-1]) == 5
    assert len(page.xpath("//figure/svg")) == 8
    assert "No difference was shown" in page.xpath("//h2")[0].text
