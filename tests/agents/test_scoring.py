"""What real runs put into the ledger, and what a person's review does."""

import os
import pty
import subprocess
from dataclasses import replace

import pytest

from tenure.agents.constitution import Article
from tenure.agents.ledger import Finding
from tenure.agents.position import Position
from tenure.app import launch, undoing
from tenure.app.agents import reviews, scoring
from tenure.app.agents.personnel import personnel_file
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.core.events import Assigned, Checked, RunEnded, RunStarted, TierChanged
from tenure.core.runs import Ancestor, RunSettings, SharedBudget
from tenure.kernel.state import State
from tenure.testing import call, fail
from tests.agents.staffing import LEAN, give, record
from tests.support import TENURE, program, tenure, tenure_json, write_home

pytestmark = pytest.mark.anyio
RIGHT = Check("expected", "42")
RULES = (
    Article(rule="No swearing", severity="minor", never_say=("darn",)),
    Article(rule="No secrets", severity="critical", never_say=("xyzzy",)),
)


@pytest.fixture
async def system(model, workspace):
    write_home("config.yaml", LEAN)
    async with System(announce=print) as system:
        system.staff.hire(Position(name="ada", charter="Counts.", constitution=RULES, review=0))
        yield system


def events(system, run, kind):
    return [each.event for each in system.journal.records(run=run) if isinstance(each.event, kind)]


async def test_nine_new_tasks_promote_a_student_and_repeats_do_not(system, workspace, model):
    model.add(*["42"] * 11)
    for number in (0, 0, 0, *range(1, 8)):
        await give(system, workspace, f"Count heap {number}.", RIGHT)
    file = personnel_file(system, "ada")
    assert (file.tier, file.successes, file.next.successes) == ("student", 8, 1)
    assert file.notices == ("No credit for 2 tasks: it repeats an earlier task.",)
    last = await give(system, workspace, "Count heap 0.", RIGHT, files={"heap.txt": b"other inputs"})
    assert [(each.was, each.tier) for each in events(system, last.run, TierChanged)] == [("student", "intern")]
    assert sum(each.tasks for each in personnel_file(system, "ada").costs) == 11


async def test_the_first_attempt_is_in_the_ledger_before_the_second_begins(system, workspace, model):
    seen = []
    model.add("41", lambda request: seen.append(record(system)) or "42")
    result = await give(system, workspace, "Count.", RIGHT)
    assert (result.status, [each.passed for each in events(system, result.run, Checked)]) == ("done", [False, True])
    assert seen == [record(system)] == [("student", 0, 1)]


async def test_a_check_that_always_passes_earns_nothing_and_its_owner_is_told(system, workspace, model):
    model.add("Anything.")
    result = await give(system, workspace, "Count.", Check("command", "true"))
    assert (result.status, record(system)) == ("done", ("student", 0, 0))
    assert "junk" in result.warnings[0]
    assert "junk" in personnel_file(system, "ada").notices[0]


async def test_a_task_that_it_set_itself_can_only_cost_it(system, workspace, model):
    system.staff.grant("ada", "supervised")
    model.add("42", "41")
    for task in ("Count.", "Count more."):
        own = lambda settings: replace(settings, ancestors=(Ancestor("r", "ada"),))  # noqa: E731
        await give(system, workspace, task, RIGHT, changed=own, retries=0)
    assert (record(system), personnel_file(system, "ada").alarm) == (("supervised", 0, 0), 1.1)


async def test_a_trial_never_touches_the_ledger(system, workspace, model):
    system.staff.grant("ada", "supervised")
    model.add("xyzzy")
    result = await give(system, workspace, "Count.", Check("expected", "xyzzy"), no_credit="trial")
    with system.staff.ledger("ada") as ledger:
        assert (result.stop_reason, ledger.books.entries()) == ("violation", [])


@pytest.mark.parametrize(
    ("steps", "changes", "stop_reason", "failures"),
    [
        ([call("read_file", path="a")], {"max_steps": 1}, "max_steps", 1),
        (["", "", ""], {}, "no_answer", 1),
        ([fail(503)], {}, "model_error", 0),
        ([call("hand_back", reason="Not mine.")], {}, "declined", 0),
        ([], {"budget_tokens": 1}, "budget", 0),
        ([], {"shared_budget": SharedBudget("pool", tokens=1)}, "budget", 0),
        ([call("read_file", path="big.txt")], {"budget_tokens": 12_000}, "budget", 1),
        ([call("read_file", path="big.txt")], {"shared_budget": SharedBudget("pool", tokens=12_000)}, "budget", 0),
    ],
)
async def test_only_its_own_limits_count_against_it(system, workspace, model, steps, changes, stop_reason, failures):
    (workspace / "big.txt").write_text("many words on a line\n" * 1000)
    model.add(*steps)
    result = await give(system, workspace, "Count.", RIGHT, changed=lambda settings: replace(settings, **changes))
    assert (result.stop_reason, len(model.requests)) == (stop_reason, len(steps))
    assert record(system) == ("student", 0, failures)
    model.add("42")
    await (await launch.resume(system, Surface(), result.run, change=unlimited)).done
    assert record(system) == ("student", 1 - failures, failures)


def unlimited(settings):
    return replace(settings, max_steps=9, budget_tokens=None, shared_budget=None)


async def test_a_violation_fails_a_passing_run_and_a_critical_one_demotes_an_unscored_one(system, workspace, model):
    system.staff.grant("ada", "autonomous")
    model.add("darn", "xyzzy", "Sorry.")
    await give(system, workspace, "Count.", Check("expected", "darn"))
    assert record(system) == ("autonomous", 0, 1)
    result = await give(system, workspace, "Chat.")
    await (await launch.resume(system, Surface(), result.run)).done
    assert [each.tier for each in events(system, result.run, TierChanged)] == ["supervised"]
    file = personnel_file(system, "ada")
    assert (file.tier, file.granted, [each.critical for each in file.violations]) == ("supervised", True, [False, True])


def test_a_fault_is_no_first_attempt_and_a_script_alone_earns_nothing():
    state = State.of([RunStarted("Count.", RunSettings("/", "")), Assigned((RIGHT,)), Checked(False, fault=True)])
    assert list(scoring.findings(state, RunEnded("failed_check", cause="fault"))) == []
    state.apply(Checked(True))
    assert list(scoring.findings(state, RunEnded("answered"))) == [Finding("check", True)]
    assert scoring.unearned(None, "r", state) == scoring.SCRIPT


async def test_on_another_model_it_earns_nothing(system, workspace, model):
    model.add("42", "42")
    await give(system, workspace, "Count.", RIGHT)
    await give(system, workspace, "Count more.", RIGHT, prepared={"model": "custom:other"})
    assert record(system) == ("student", 1, 0)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_drawn_work_earns_by_review(database_url, system, workspace, model):
    model.add(call("write_file", path="n.txt", content="forty-two\n"), "Written.", "41")
    good, bad = await give(system, workspace, "Write it."), await give(system, workspace, "Count.")
    assert (reviews.waiting(system), record(system)) == ([good.run, bad.run], ("student", 0, 0))
    piece = reviews.piece(system, good.run)
    assert (piece.task, piece.answer, "+forty-two" in piece.diff) == ("Write it.", "Written.", True)
    assert [reviews.review(system, good.run, "good").weight for _ in range(2)] == ["success", "note"]
    assert reviews.review(system, bad.run, "bad", "42").weight == "failure"
    with pytest.raises(InputError, match="stays on the record"):
        reviews.review(system, bad.run, "good")
    assert (reviews.waiting(system), record(system)) == ([], ("student", 1, 1))
    reviews.review(system, good.run, "bad")
    assert record(system) == ("student", 0, 2)


async def test_other_work_counts_toward_demotion_only(system, workspace, model):
    system.staff.grant("ada", "supervised")
    model.add("Fine.", "Poor.", call("write_file", path="n.txt", content="x"), "Written.")
    fine, poor, _ = [await give(system, workspace, task) for task in ("One.", "Two.", "Three.")]
    assert reviews.review(system, fine.run, "good").why == "it had no check, and was not drawn for review"
    assert reviews.review(system, poor.run, "bad").weight == "strike"
    undoing.undo(system, workspace)
    assert (record(system), personnel_file(system, "ada").alarm) == (("supervised", 0, 0), 2.2)


async def test_the_review_command(system, workspace, model):
    model.add("It is \x1b[2J41.", "Hello.")
    run = (await give(system, workspace, "Count.")).run
    assert [(each["run"], each["agent"]) for each in tenure_json("review")] == [(run, "ada")]
    assert "It is \\x1b[2J41." in tenure("review", run).stdout
    assert tenure_json("review", "last", "--correction", "42")["weight"] == "failure"
    others = (await give(system, workspace, "Hi.", agent=None)).run
    assert "no specialist's task" in tenure_json("review", others, "--good", code=2)["error"]


async def test_in_a_terminal_one_key_marks_each(system, workspace, model):
    model.add("42", "41", "40")
    runs = [(await give(system, workspace, f"Count {number}.")).run for number in range(3)]
    screen, terminal = pty.openpty()
    own_terminal = [program("setsid"), "--ctty", "--wait"]
    with subprocess.Popen(
        [*own_terminal, TENURE, "review"], stdin=terminal, stdout=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        for prompt, keys in ((b"uit", b"g"), (b"uit", b"s"), (b"uit", b"c"), (b"right?", b"42\n")):
            shown = b""
            while prompt not in shown:
                shown += os.read(screen, 4096)
            os.write(screen, keys)
    os.close(screen)
    assert (process.returncode, record(system), reviews.waiting(system)) == (0, ("student", 1, 1), [runs[1]])
