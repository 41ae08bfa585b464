"""Checked runs from the command line: their traces, and what a crash leaves."""

import asyncio
import json
import sys

import pytest

from tenure.app import launch, preparing
from tenure.app.agents.checkfile import terms_from
from tenure.app.live import Surface
from tenure.core.checks import Check
from tenure.testing import call
from tests.inside import started, tenure, tenure_json
from tests.support import until, write_home


def kinds(run):
    return [each["kind"] for each in tenure_json("runs", "show", run)["events"]]


def test_a_checked_run_is_shown_replayed_and_forked(model, workspace):
    model.add("41\x1b[2J", "42", "0", "42")
    first = tenure_json("run", "Add them.", "--expect", "42")
    shown = tenure("runs", "show", first["run"]).stdout
    assert all(
        each in shown for each in ("checked by: expected", "check failed", "-42", "failed_check", "check passed")
    )
    assert "\x1b" not in shown
    assert tenure_json("runs", "replay", first["run"])["ok"]
    fork = tenure_json("runs", "fork", first["run"])
    events = tenure_json("runs", "show", fork["run"])["events"]
    assert [each["passed"] for each in events if each["kind"] == "checked"] == [False, True]
    assert events[1]["no_credit"] == "it is a fork"


def test_a_run_killed_in_its_check_is_checked_again_with_no_new_answer(model, workspace):
    model.add("the answer")
    check = "test -e began || { touch began; sleep 60; }; grep -q answer"
    with started("run", "Go.", "--check", check):
        until((workspace / "began").exists)
    done = tenure_json("resume")
    assert (done["output"], len(model.requests), kinds(done["run"]).count("checked")) == ("the answer", 1, 1)


def test_the_owner_may_mend_a_check_that_failed_and_resume(model, workspace):
    model.add("a", "a")
    (workspace / "check.sh").write_text("gerp -q a")
    assert "could not be run" in tenure_json("run", "Go.", "--check", "sh check.sh", code=1)["error"]
    (workspace / "check.sh").write_text("grep -q a")
    assert tenure_json("resume")["status"] == "done"


async def test_pytest_judges_the_work(work, model, workspace):
    (workspace / "tests").mkdir()
    (workspace / "tests/test_a.py").write_text("import a\ndef test_a(): assert a.n == 2")
    model.add(call("write_file", path="a.py", content="n = 2"), "done")
    check = Check("command", f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q")
    assert (await work(check))[0].status == "done"


def test_forgetting_reaches_what_a_check_said(model, workspace):
    fact = "The gate code of the Lisbon depot is 88213."
    model.add(call("remember", text=fact), fact, "I cannot say.")
    (workspace / "echo.sh").write_text("tee /dev/stderr | grep -q cannot")
    run = tenure_json("run", "Note it.", "--check", "sh echo.sh", "--expect", "unused")["run"]
    assert json.dumps(tenure_json("runs", "show", run)["events"]).count("88213") >= 4
    assert tenure("memory", "forget", fact).returncode == 0
    assert "88213" not in json.dumps(tenure_json("runs", "show", run))


@pytest.mark.parametrize("article", [False, True])
async def test_an_interrupt_ends_a_check_and_the_answer_does_not_stand(system, model, workspace, article):
    slow = "touch began; sleep 60"
    write_home("constitution.yaml", f"- {{rule: Slow., must_pass: {slow}}}" * article)
    model.add("a")
    settings, terms = await preparing.prepare(system, workspace), terms_from([] if article else [slow])
    launched = await launch.start(system, Surface(), "Go.", settings, terms=terms)
    await asyncio.to_thread(until, (workspace / "began").exists)
    launched.run.interrupt()
    assert ((await launched.finish()).stop_reason, launched.run.state.verdicts) == ("interrupted", [])
