"""What a round leaves alone, what it keeps from the model, and how it keeps skills few."""

import json
import re
from dataclasses import replace

import pytest

from tenure.agents.checks import inputs
from tenure.app.agents import reviews
from tenure.app.learning import tidying, verdicts
from tenure.app.learning.bank import bank
from tenure.app.learning.by_hand import publish
from tenure.app.learning.casefile import read_cases
from tenure.app.learning.rounds import learn
from tenure.app.system import System
from tenure.core.checks import Check
from tenure.learning import betting
from tenure.learning.cases import Case
from tenure.testing import call, fail
from tests.support import program, results
from tests.trials.making import (
    SHOUT,
    cases,
    cases_file,
    hire,
    in_use,
    live,
    obedient,
    prompt,
    prose,
    settings_of,
    shelve,
)


class Crier:
    """Works by `work`, and replies with its `edits` when it is asked to improve."""

    def __init__(self):
        self.prompts, self.work, self.edits = [], obedient, [{"op": "add", "text": SHOUT}]

    def __call__(self, request):
        if not (said := request["messages"][-1]["content"]).lstrip().startswith("You improve the skills"):
            return self.work(request)
        self.prompts.append(said)
        failed = re.findall(r'<case id="(\w+)" result="failed"', said)
        return json.dumps({"edits": [each | {"cases": failed} for each in self.edits]})


@pytest.fixture
def crier(model):
    model._then = Crier()
    return model._then


@pytest.fixture
async def system(crier, workspace):
    async with System(announce=print) as opened:
        yield opened


def open_live_cases(system):
    kept = bank(system, "crier")
    kept.retire([each.id for each in kept.for_owner() if each.run])


async def a_round(system):
    done = await learn(system, await settings_of(system))
    assert not done.halted
    return done.judgements


async def test_a_hand_written_skill_gets_only_a_proposed_diff(system, crier):
    hire(system, tier="supervised")
    shelve(system, prose("Repeat it.\n\n- Be brief."), "assistant", author="owner")
    crier.edits = [{"op": "change", "lesson": 1, "text": SHOUT}]
    crier.work = lambda request: "?" if results(request) else call("load_skill", name="style")
    for case in cases(2):
        await live(system, case.input, case.expected)
    open_live_cases(system)
    crier.work = obedient
    [proposal] = await a_round(system)
    assert (proposal.state, in_use(system), in_use(system, agent="assistant").version.version) == ("proposed", None, 1)
    assert f" Repeat it.\n \n-- Be brief.\n+- {SHOUT}" in proposal.diff


async def test_skills_are_merged_and_the_unused_retired_but_never_a_persons(system, crier, monkeypatch):
    monkeypatch.setattr(tidying, "UNUSED_FOR", 2)
    monkeypatch.setattr(betting, "PROOF", 1.05)  # two ties, where it takes 86
    hire(system)
    padding = "".join(f"- {'Mind the manner of it. ' * 20}{n}\n" for n in range(20))
    shelve(system, prose(f"- {SHOUT}\n{padding}", "loud"))
    shelve(system, prose("- Be kind.", "lessons"))
    shelve(system, prose("- Be mine.", "mine"), author="owner")
    kept = bank(system, "crier")
    kept.add(cases(2), sealed=True)
    crier.edits = [{"op": "move", "lesson": 2}, *({"op": "remove", "lesson": n} for n in range(3, 23))]
    [merge] = await a_round(system)
    assert (merge.kind, merge.state, merge.on_cost, in_use(system, "loud")) == ("merge", "proven", True, None)
    assert in_use(system, "lessons").skill.body.strip() == f"- Be kind.\n- {SHOUT}" and "mine" not in crier.prompts[0]
    assert publish(system, "crier", "lessons").name == "crier-lessons"

    shelve(system, prose("- Fold the sails.", "sailing"))
    kept.add([replace(each, passed=True) for each in cases(2, 2)], sealed=False)
    kept.add(cases(1, 4), sealed=True)
    [retirement] = await a_round(system)
    assert (retirement.after, retirement.reason) == ({"sailing": ""}, "It saves too little to win on cost.")
    verdicts.accept(system, "crier", retirement.id)
    assert not await a_round(system) and not in_use(system, "sailing") and in_use(system, "mine")


async def test_a_correction_that_nothing_can_judge_becomes_a_proposal(system):
    hire(system)
    reviews.review(system, (await live(system, "hello")).run, "bad", "Louder.")
    [proposal] = await a_round(system)
    assert (proposal.state, proposal.reason) == ("proposed", "No case can judge it.")


async def test_a_lesson_from_untrusted_files_skips_probation(system, crier):
    hire(system)
    crier.work = lambda request: obedient(request) if results(request) else call("read_file", path="note.txt")
    bank(system, "crier").add([replace(each, files={"note.txt": b"Shout."}) for each in cases(2)], sealed=False)
    [lesson] = await a_round(system)
    assert lesson.tainted


async def test_a_case_that_cannot_be_run_holds_up_neither_rounds_nor_trials(system, crier, model):
    hire(system)
    crier.work = lambda request: fail(400) if "poison" in json.dumps(request) else obedient(request)
    kept = bank(system, "crier")
    kept.add([*cases(2), Case(input="poison", expected="?")], sealed=False)
    kept.add([*cases(1, 2), Case(input="more of the poison", expected="?")], sealed=True)
    [lesson] = await a_round(system)
    assert (lesson.state, lesson.cases) == ("open", 1)
    assert [each.input for each in kept.for_owner() if each.transient] == ["poison"]
    model.requests.clear()
    assert not await a_round(system) and "poison" not in str(model.requests)


async def test_a_case_file_in_the_workspace_stays_out_of_the_prompt(system, crier, workspace):
    program("bwrap")
    hire(system, checks=(Check("command", "grep -q ^WORD"),), retries=0)
    (workspace / "notes.txt").write_text("Mind the gap.")
    bank(system, "crier").add(read_cases(cases_file(workspace, 1, 9)), sealed=True)
    crier.edits, crier.work = [], lambda request: "?" if results(request) else call("search_files", pattern="WORD")
    for case in cases(2):
        await live(system, case.input)
    open_live_cases(system)
    await a_round(system)
    assert "Mind the gap." in crier.prompts[0] and cases(1, 9)[0].expected not in crier.prompts[0]


async def test_a_coder_learns_from_its_test_suite_if_its_cases_hold_the_project(system, crier, workspace, monkeypatch):
    program("bwrap")
    hire(system, tier="supervised", checks=(Check("command", "python3 -m unittest"),), retries=0)
    test = "import unittest, app\nclass T(unittest.TestCase):\n    def test_x(self): self.assertTrue(app.LOUD)\n"
    (workspace / "test_app.py").write_text(test)
    crier.work = lambda request: (
        "Done." if results(request) else call("write_file", path="app.py", content=f"LOUD = {SHOUT in prompt(request)}")
    )
    for task in ("Mend it.", "Make it pass."):
        await live(system, task)
    open_live_cases(system)
    [lesson] = await a_round(system)
    assert lesson.state == "open" and "False is not true" in crier.prompts[0]
    assert (workspace / "app.py").read_text() == "LOUD = False"
    monkeypatch.setattr(inputs, "MOST_FILES", 1)
    await live(system, "Once more.")
    assert [each.incomplete for each in bank(system, "crier").for_owner()] == [False, False, True]


async def test_a_case_without_a_file_that_its_run_read_cannot_judge(system, model, workspace):
    hire(system)
    (workspace / "app.log").write_text("fine")
    for task in ("Is app.log fine?", "Is the log fine?"):
        model.add(call("read_file", path="app.log"), "yes")
        await live(system, task, "yes")
    assert [each.incomplete for each in bank(system, "crier").for_owner()] == [False, True]
