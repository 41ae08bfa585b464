"""Trials of prose, through real runs."""

import asyncio
from dataclasses import replace

import pytest

from tenure.app import skills
from tenure.app.agents import reviews
from tenure.app.learning import craft, verdicts
from tenure.app.learning.bank import bank
from tenure.app.learning.by_hand import publish
from tenure.app.learning.portfolio import portfolio
from tenure.app.learning.shelves import laid_over
from tenure.app.learning.trial import attempt, resume_trials, trial
from tenure.core.errors import InputError
from tenure.core.events import Administered
from tenure.core.runs import SharedBudget
from tenure.learning import betting
from tenure.learning.candidates import Candidate
from tenure.skills.drafts import prepare
from tenure.skills.own import unstored
from tenure.store.trials import add_outcome
from tenure.testing import call, fail
from tests.skills.making import HOSTILE
from tests.support import results, write_home
from tests.trials.making import (
    SHOUT,
    answering,
    cases,
    hire,
    in_use,
    live,
    obedient,
    prompt,
    prose,
    settings_of,
    shelve,
    task_of,
    tried,
    words,
)


@pytest.fixture(autouse=True)
def obeying(model):
    answering(model)


@pytest.fixture
def one_win(monkeypatch):
    """Earns probation, for tests of what follows."""
    monkeypatch.setattr(betting, "LEAD", 1)


async def test_probation_leads_to_proof_as_sealed_cases_arrive(database_url, system, model, monkeypatch):
    monkeypatch.setattr(betting, "PROOF", 4)  # three wins
    hire(system)
    shelve(system, prose("Be brief."))
    kept = bank(system, "crier")
    kept.add(cases(1), sealed=True)
    first = await tried(system, prose(SHOUT), why="It mumbles.", lessons={SHOUT: ("abc",)})
    assert (first.verdict, first.cases, len(model.requests)) == ("undecided", 1, 4)
    assert (in_use(system).version.version, kept.sealed()) == (1, [])

    kept.add(cases(1, 1), sealed=True)
    [second] = await resume_trials(system, await settings_of(system))
    assert (second.id, second.verdict, second.cases) == (first.id, "probation", 2)
    assert (await live(system, "hello")).output == "HELLO"
    assert "on probation" in prompt(model.requests[-1])
    with pytest.raises(InputError, match="is on probation"):
        publish(system, "crier", "style")

    kept.add(cases(3, 2), sealed=True)
    [third] = await resume_trials(system, await settings_of(system))
    assert (third.verdict, third.cases, len(kept.sealed())) == ("proven", 3, 2)
    assert third.evidence == pytest.approx((1.3**3 + 1.6**3 + 1.9**3) / 3)
    assert (in_use(system).version.version, in_use(system).version.state) == (2, "proven")

    assert [(each.text, each.helped, each.hurt) for each in portfolio(system, "crier").lessons] == [(SHOUT, 3, 0)]

    skills.library(system).add(prepare(prose("Mine.")))
    with pytest.raises(InputError, match="--replace"):
        publish(system, "crier", "style")
    assert publish(system, "crier", "style", overwrite=True).version == 2


async def test_a_rejected_edit_is_not_tried_again_even_on_another_base(system, model):
    hire(system)
    shelve(system, prose(f"{SHOUT}\n\nBe kind."))
    lost = await tried(system, prose("Mumble.\n\nBe kind."), cases(9))
    assert (lost.verdict, lost.cases, in_use(system).version.version) == ("rejected", 3, 1)
    shelve(system, prose(f"{SHOUT}\n\nBe very kind."))
    model.requests.clear()
    assert (await tried(system, prose("Mumble.\n\nBe very kind."), cases(9, 9))).id == lost.id
    assert not model.requests
    assert ["+Mumble." in each.diff for each in craft.history(system, "crier")] == [True]


async def test_memorising_the_development_cases_gains_nothing(system, model):
    answering(model, lambda request: task_of(request).upper() * (task_of(request) in prompt(request)) or "?")
    hire(system)
    kept = bank(system, "crier")
    known = kept.add(cases(3), sealed=False)
    kept.add(cases(5), sealed=True)
    crib = prose(f"Shout these: {' '.join(words(3))}")
    assert (await attempt(system, await settings_of(system), {"style": crib}, known[0])).passed
    judgement = await tried(system, crib, kind="new")
    assert (judgement.verdict, judgement.cases, judgement.evidence, in_use(system)) == ("undecided", 2, 1, None)


async def test_an_arm_has_no_memory_and_live_runs_never_see_it(system, model, home):
    hire(system)
    [case] = cases(1)
    model.add(call("remember", text=f"The answer to {case.input} is QUAGGA."), "Noted.")
    await live(system, f"{case.input}: remember that its answer is QUAGGA.")
    model.requests.clear()
    model.add([call("recall", query=case.input), call("search_sessions", query=case.input)])
    with laid_over(system, await settings_of(system), {"style": unstored("style", prose(SHOUT))}):
        assert (await attempt(system, await settings_of(system), {}, case)).answer == case.input
        assert "QUAGGA" not in str(model.requests)
        assert (await live(system, case.input)).output == case.input
    assert "QUAGGA" in str(model.requests[-1])


async def test_alike_cases_count_once_and_a_changed_base_voids_a_candidate(system, monkeypatch):
    hire(system)
    alike = [replace(each, group="one") for each in cases(8)]
    assert (await tried(system, prose(SHOUT), alike)).cases == 1
    assert (await tried(system, prose(SHOUT), alike)).cases == 1
    with monkeypatch.context() as patch:
        patch.setattr("tenure.app.learning.trial.ENOUGH_CASES", 1)
        assert not await resume_trials(system, await settings_of(system))
    shelve(system, prose("Be brief."))
    assert not await resume_trials(system, await settings_of(system))
    assert [each.state for each in craft.history(system, "crier")] == ["void"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (prose(f"{SHOUT} {HOSTILE}"), "The scanner blocked it"),
        (prose(SHOUT, more="permissions: [network]\n"), "new permission: network"),
        (prose(SHOUT, more="secrets: [TOKEN]\n"), "new permission: the secret TOKEN"),
        (prose(SHOUT, more="allowed-tools: Bash\n"), "new permission: the tool Bash"),
        (prose(SHOUT, name="other"), "another name"),
    ],
)
async def test_screening_needs_no_run(system, model, files, reason):
    hire(system)
    judgement = await tried(system, files, cases(6))
    assert (judgement.verdict, model.requests) == ("rejected", [])
    assert reason in judgement.reason


async def test_it_may_break_no_pinned_case(system):
    hire(system)
    [pinned] = bank(system, "crier").add([replace(cases(1)[0], expected=words(1)[0], pinned=True)])
    judgement = await tried(system, prose(SHOUT), cases(6, 1))
    assert (judgement.verdict, judgement.reason) == ("rejected", f"It breaks the pinned case {pinned.id}.")


async def test_an_outage_or_a_spent_budget_decides_nothing_and_a_stopped_trial_goes_on(system, model, monkeypatch):
    monkeypatch.setattr(betting, "PROOF", 4)  # three wins
    hire(system)
    settings, candidate = await settings_of(system), Candidate("crier", {"style": prose(SHOUT)}, "new")
    poor = replace(settings, shared_budget=SharedBudget("poor", tokens=10))
    stopped = await trial(system, poor, candidate, cases=cases(6))
    assert (stopped.verdict, stopped.cause, stopped.cases) == ("undecided", "shared", 0)

    model.add(*[obedient] * 5, fail(401))
    stopped = await trial(system, settings, candidate, cases=cases(6))
    assert (stopped.verdict, stopped.halted, stopped.cases, in_use(system)) == ("undecided", True, 1, None)

    task = asyncio.create_task(trial(system, settings, candidate, cases=cases(6), watch=lambda _: task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await task
    model.requests.clear()
    done = await trial(system, settings, candidate, cases=cases(6))
    assert (done.verdict, done.cases, len(model.requests)) == ("proven", 3, 4)


async def test_a_fault_that_only_the_candidate_meets_is_its_loss(system, model):
    answering(model, lambda request: fail(400) if "Crash." in prompt(request) else task_of(request).upper())
    hire(system)
    assert (await tried(system, prose("Crash."), cases(1), kind="new")).losses == 1


async def test_a_position_that_asks_first_is_tried_with_nobody_to_ask(system, model):
    hire(system, mode="default")
    model.add(call("write_file", path="a.txt", content="x"))
    await attempt(system, await settings_of(system), {}, cases(1)[0])
    assert "nobody can be asked" not in results(model.requests[-1])[0]


@pytest.mark.parametrize(
    ("tier", "writer", "options", "reason"),
    [
        ("supervised", "owner", {}, "A person wrote or edited style."),
        ("supervised", "shared", {}, "A person wrote or edited style."),
        ("student", "agent", {}, "A Student only proposes."),
        ("intern", "agent", {"kind": "evolved"}, "An Intern does not evolve skills."),
        ("intern", "agent", {"tainted": True}, "It was drawn from untrusted content"),
    ],
)
async def test_some_changes_wait_for_a_person(system, one_win, tier, writer, options, reason):
    hire(system, tier=tier)
    whose = "assistant" if writer == "shared" else "crier"
    shelve(system, prose("Be brief."), whose, **{} if writer == "agent" else {"author": "owner"})
    judgement = await tried(system, prose(SHOUT), cases(1), **options)
    assert (judgement.verdict, judgement.state) == ("probation", "proposed")
    assert judgement.reason.startswith(reason)
    assert (await live(system, "hello")).output == "hello"

    assert [each.id for each in verdicts.proposals(system, "crier")] == [judgement.id]
    verdicts.accept(system, "crier", judgement.id)
    assert SHOUT in in_use(system, agent=whose).skill.body
    assert bool(in_use(system)) == (writer != "shared")
    version = in_use(system, agent=whose).version
    assert (version.version, version.approver, version.author == "owner") == (2, "owner", writer != "agent")
    assert craft.library(system, whose).rollback("style").version == 3


async def test_a_declined_proposal_is_remembered(system):
    hire(system, tier="student")
    proposed = await tried(system, prose(SHOUT), [])
    verdicts.decline(system, "crier", proposed.id, "Too loud.")
    assert (await tried(system, prose(SHOUT), cases(2))).reason == "owner declined it: Too loud."
    with pytest.raises(InputError, match="it is declined"):
        verdicts.accept(system, "crier", proposed.id)


async def test_a_merge_that_does_worse_live_is_taken_back_whole(system, model):
    hire(system)
    shelve(system, prose("Be brief.", "brief"))
    shelve(system, prose("Be kind."))
    answering(model, lambda request: task_of(request).upper() if task_of(request) < "word" else obedient(request))
    for word in "abcdef":
        await live(system, word, word.upper())
    merge = Candidate("crier", {"brief": None, "style": prose(SHOUT)}, "merge")
    assert (await trial(system, await settings_of(system), merge, cases=cases(2))).state == "probation"
    assert in_use(system, "brief") is None

    failures = 0
    while in_use(system).version.state == "probation" and failures < 9:
        result, failures = await live(system, f"task {failures}", "something else"), failures + 1
    assert failures == 4
    assert "rolled back. It failed 4 of 4 live tasks, where 70% should pass." in result.warnings[-1]
    restored = [in_use(system, name) for name in ("brief", "style")]
    assert [(each.skill.body.strip(), each.version.author) for each in restored] == [
        ("Be brief.", "agent:crier"),
        ("Be kind.", "agent:crier"),
    ]
    events = [each.event for run in system.journal.runs() for each in system.journal.records(run=run.id)]
    assert "skill change rolled back" in [each.action for each in events if isinstance(each, Administered)]
    shown = portfolio(system, "crier")
    assert [(each.version, each.passed, each.failed) for each in shown.versions if each.skill == "style"] == [
        (1, 6, 0),
        (2, 0, 4),
        (3, 0, 0),
    ]
    assert [each.success for each in shown.curve] == [1, 0.2]


async def test_a_persons_marks_count_against_probation(system, one_win):
    hire(system)
    shelve(system, prose("Be brief."))
    for run in range(40):
        add_outcome(craft.library(system, "crier").shelf, "style", 1, str(run), passed=True)
    await tried(system, prose(SHOUT), cases(1))
    for count in range(1, 20):
        reviews.review(system, (await live(system, f"task {count}")).run, "bad")
        if in_use(system).version.version == 3:
            break
    assert (count, craft.history(system, "crier")[0].state) == (3, "rolled back")


async def test_probation_serves_only_reversible_work(system, one_win, model, tmp_path):
    outside = tmp_path / "outside" / "note.txt"
    write_home("policy.yaml", f"- allow: write_file(path:{outside.parent})\n")
    hire(system, tier="supervised", grants=(f"write_file(path:{outside.parent})",))
    shelve(system, prose("Be brief."))
    await tried(system, prose(SHOUT), cases(1))
    model.add(call("write_file", path=str(outside), content="x"))
    [asked] = (await live(system, "Write.")).approvals
    assert "style is on probation" in asked.reason

    system.staff.grant("crier", "autonomous")
    model.add(call("write_file", path=str(outside), content="x"), "Done.")
    await live(system, "Write.")
    assert outside.exists()
    assert "Be brief." in prompt(model.requests[-1])
