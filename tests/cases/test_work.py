"""Real runs become cases, and cases become real runs."""

import json
import re
from dataclasses import replace

import pytest

from tenure.agents.position import Position
from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.agents.personnel import personnel_file
from tenure.app.agents.reviews import review
from tenure.app.learning.bank import bank
from tenure.app.learning.sitting import sit
from tenure.app.learning.training import Training
from tenure.app.learning.trial import attempt
from tenure.app.live import Surface
from tenure.core import events as ev
from tenure.core.checks import Check
from tenure.core.effects import Effect
from tenure.core.errors import InputError
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.core.runs import RunSettings, SharedBudget
from tenure.learning.cases import Case
from tenure.learning.outcomes import case_of
from tenure.testing import call, fail
from tests.support import program, results, tenure, tenure_json


async def work(system, workspace, task, *checks, session=None, **changes):
    settings = replace(await preparing.prepare(system, workspace, agent="adder"), **changes)
    return await (await launch.start(system, Surface(), task, settings, session, terms=Terms(checks))).done


def kept(system):
    return bank(system, "adder").for_owner()


async def test_a_checked_task_keeps_its_first_attempt_and_its_files_as_they_were(system, model, workspace):
    (workspace / "n.txt").write_text("2 2")
    model.add(call("write_file", path="n.txt", content="changed"), "5", "4")
    result = await work(system, workspace, "Add up n.txt", Check("expected", "4"))
    [case] = kept(system)
    assert (case.run, case.passed, case.answer, case.solution, case.expected) == (result.run, False, "5", "4", "4")
    assert (dict(case.files), case.cause) == ({"n.txt": b"2 2"}, "The answer is too high")
    assert "-4\n+5" in case.check_output


async def test_what_else_becomes_a_case(system, model, workspace):
    expect = Check("expected", "4")
    model.add("unchecked", call("read_file", path="missing"), fail(401), "4", call("hand_back", reason="No."), "4")
    first = await work(system, workspace, "unchecked")
    await work(system, workspace, "limit", expect, max_steps=1)
    await work(system, workspace, "outage", expect)
    await work(system, workspace, "vacuous", Check("schema", "{}"))
    await work(system, workspace, "declined", expect)
    await work(system, workspace, "follow-up", expect, session=first.session)
    own = bank(system, "adder")
    assert {each.input: (each.passed, bool(each.transient), own.can_judge(each)) for each in kept(system)} == {
        "limit": (False, False, True),
        "outage": (None, True, True),
        "vacuous": (None, False, False),
        "follow-up": (True, False, False),
    }
    assert kept(system)[0].cause.startswith("It ran out of steps, after the error: read_file:")


@pytest.mark.parametrize(
    ("tool", "error", "recovers", "aside"),
    [
        ("web_fetch", "The request timed out.", False, True),
        ("web_fetch", "The request timed out.", True, False),
        ("web_fetch", "HTTP 404", False, False),
        ("write_file", "a.txt: No space left on device", False, True),
        ("shell", "curl: Temporary failure in name resolution", False, False),  # the sandbox has no network
    ],
)
def test_a_fault_outside_the_agent_sets_a_failure_aside(tool, error, recovers, aside):
    events = [ev.RunStarted("task", RunSettings("/", "m"))]
    for number, outcome in enumerate(["error", *["ok"] * recovers]):
        made = ToolCall(str(number), tool, "{}")
        events += [
            ev.Replied(AssistantMessage(calls=(made,)), Usage()),
            ev.CallStarted(made.id, tool, Effect.READ, "", "", True),
            ev.CallFinished(made.id, tool, outcome, error),
        ]
    assert bool(case_of([*events, ev.Checked(False, "wrong")]).transient) == aside


async def test_a_review_teaches_and_judges_only_with_an_expected_answer(system, model, workspace):
    (workspace / "n.txt").write_text("2 2")
    model.add("5", "7", "9", '"nine"')
    runs = [(await work(system, workspace, task)).run for task in ("Add 2 and 2", "Sum 3, 4", "Total of 4 + 4")]
    fooled = await work(system, workspace, "Add up n.txt", Check("schema", '{"type": "string"}'))
    review(system, runs[0], "bad", "Count again.")
    review(system, runs[1], "good")
    review(system, runs[2], "bad", expected="8")
    review(system, fooled.run, "bad", "Use digits.")
    own = bank(system, "adder")
    assert {each.input: (each.passed, each.correction, own.can_judge(each), *each.files) for each in kept(system)} == {
        "Add 2 and 2": (False, "Count again.", False),
        "Sum 3, 4": (True, "", False),
        "Total of 4 + 4": (False, "", True),
        "Add up n.txt": (False, "Use digits.", False, "n.txt"),
    }


async def test_a_trial_run_reaches_no_memory_and_leaves_nothing(system, model, workspace, home):
    system.staff.grant("adder", "autonomous")
    model.add(call("remember", text="The total of the ledger in n.txt is 4711."), "Noted.")
    await work(system, workspace, "Remember the total of the ledger")
    settings = await preparing.prepare(system, workspace, agent="adder")
    (source := workspace / "cases.jsonl").write_text("4711")
    case = Case(
        input="What is the total of the ledger?", files={"n.txt": b"4000 711"}, expected="4711", source=str(source)
    )
    attempts = [
        call("read_file", path="n.txt"),
        call("write_file", path="left.txt", content="x"),
        call("recall", query="total"),
        call("search_sessions", query="total"),
        call("remember", text="A note"),
        call("delegate", agent="self", task="Tell me"),
        call("read_file", path=str(source)),
        call("write_file", path=str(workspace / "real.txt"), content="x"),
    ]
    model.add(attempts, "47")
    made = await sit(system, settings, case, scored=False)
    assert (made.passed, made.answer, made.fault, made.usage.model_calls) == (False, "47", "", 2)
    outcomes = [
        each.event.outcome for each in system.journal.records(run=made.run) if each.event.kind == "call_finished"
    ]
    assert outcomes.count("ok") == 2
    assert "4000 711" in results(model.requests[-1])[0]
    assert "4711" not in json.dumps(model.requests[-1])
    assert (kept(system), list(home.glob("work/cases/*")), list(workspace.iterdir())) == ([], [], [source])
    with system.staff.ledger("adder") as ledger:
        assert ledger.books.entries(run=made.run) == []


async def test_only_what_is_outside_the_agent_is_a_fault(system, model, workspace):
    settings, case = await preparing.prepare(system, workspace, agent="adder"), Case(input="2 + 2", expected="4")
    shared = await sit(system, replace(settings, shared_budget=SharedBudget("b", tokens=9)), case, scored=False)
    own = await sit(system, replace(settings, budget_tokens=9), case, scored=False)
    assert [(each.passed, each.lasting_fault) for each in (shared, own)] == [(False, True), (False, False)]
    laid = replace(case, files={"a.txt": b"4"}, checks=(Check("schema", '{"type": "null"}'),))
    direct = await sit(system, replace(settings, model=""), laid, scored=False, call=("read_file", {"path": "b.txt"}))
    assert (direct.passed, direct.fault, direct.stop_reason, model.requests) == (False, "", "call_failed", [])


def adding(request):
    task = next(each["content"] for each in request["messages"] if each["role"] == "user")
    return str(sum(map(int, re.findall(r"\d+", task))) + ("13" in task))


def write_cases(workspace, numbers, **more):
    rows = [{"input": f"Add {n} and 100", "expected": n + 100, **more} for n in numbers]
    (workspace / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))


async def test_training_earns_a_tier_and_carries_on_after_an_outage_or_a_budget(system, model, workspace):
    settings = await preparing.prepare(system, workspace, agent="adder")
    cases = [Case(input=f"Add {n} and 100", expected=str(n + 100)) for n in range(1, 16)]

    async def train(budget=None, **options):
        training = Training(system, replace(settings, shared_budget=budget))
        await training.run(cases, **options)
        return training.earlier, dict(training.counts), training.halted and training.halted.stop_reason

    with pytest.raises(InputError, match="Nothing could judge 1 of the cases, such as 'Say hello'"):
        await Training(system, settings).run([*cases, Case(input="Say hello")])
    assert (kept(system), model.requests) == ([], [])
    model.add(adding, fail(401, "bad key"), *[adding] * 15)
    assert await train(concurrency=1) == (0, {"passed": 1, "faults": 1}, "model_error")
    assert await train(SharedBudget("b", tokens=9), concurrency=1) == (1, {"faults": 1}, "budget")
    assert await train(limit=2) == (1, {"passed": 2}, None)
    assert await train() == (3, {"passed": 11, "failed": 1}, None)
    assert await train() == (15, {}, None)
    file = personnel_file(system, "adder")
    assert (file.tier, file.total_successes, file.total_failures) == ("intern", 14, 1)  # none lost at the promotion
    assert sorted((each.passed, each.transient) for each in kept(system)) == [(False, "")] + [(True, "")] * 14


async def test_training_brings_the_checks_script_and_the_attachments_along(system, model, workspace):
    program("bwrap")
    (workspace / "check.sh").write_text('#!/bin/sh\ntest "$(cat)" = "$(cat "$TENURE_INPUTS/n.txt")"\n')
    system.staff.hire(Position(name="copier", charter="Copies.", checks=(Check("command", "./check.sh"),)))
    (workspace / "cases.jsonl").write_text('{"input": "Copy it", "attach": {"n.txt": "seventeen"}}')
    model.add("seventeen")
    train = ("agents", "train", "copier", "--cases", "cases.jsonl")
    assert tenure_json(*train, "--budget-tokens", 9, code=4)["training"]["left"] == 1
    assert re.search(r"(?s)1 case: 1 passed.*Student.*It needs 8 more successes", tenure(*train).stdout)
    assert "seventeen" in json.dumps(model.requests[0])
    model.add("seventeen")
    settings = await preparing.prepare(system, workspace, agent="copier")
    assert (await attempt(system, settings, {}, bank(system, "copier").for_owner()[0])).passed
    assert [list(each.files) for each in bank(system, "copier").for_owner()] == [["n.txt"]]


async def test_the_commands(system, workspace):
    write_cases(workspace, range(40), correction="Carry the \x1b[31mone.")
    counts = tenure_json("cases", "import", "Adder", "cases.jsonl")
    assert counts["imported"] == 40
    listing = tenure("cases", "list", "adder").stdout
    assert re.search(rf"\n{counts['development']} +\w{{12}} +Corrected: Carry", listing) and "\x1b" not in listing
    assert len(tenure("cases", "export", "adder").stdout.splitlines()) == counts["development"]
    sealed = next(each for each in tenure_json("cases", "list", "adder", "--sealed")["cases"] if each["sealed"])
    assert sealed["id"] not in listing
    tenure_json("cases", "pin", "adder", sealed["id"][:8])
    assert "(development): failed, pinned" in tenure("cases", "show", "adder", sealed["id"]).stdout
    assert "no case 'zz'" in tenure_json("cases", "delete", "adder", sealed["id"], "zz", code=2)["error"]
    assert len(tenure_json("cases", "delete", "adder", "--all")["deleted"]) == 40


async def test_forgetting_reaches_cases(system):
    fact = "Maria's passport number is X4471902."
    [case] = bank(system, "adder").add(
        [Case(input=f"Fill in the form. {fact}", expected="done", correction=fact)], True
    )
    tenure_json("memory", "forget", tenure_json("memory", "add", fact)["path"])
    [case] = kept(system)
    assert (case.input, case.correction) == ("Fill in the form. [forgotten]", "[forgotten]")
    assert bank(system, "adder").sealed() == []
