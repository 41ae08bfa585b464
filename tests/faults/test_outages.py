"""A database that another connection holds, and a provider that vanishes."""

import re
import sqlite3
import threading
from contextlib import closing

import pytest

from benchmarks import kills_work as work
from tenure.store import database
from tenure.testing import call
from tests.agents.staffing import LEAN
from tests.hardship import Line
from tests.inside import tenure, tenure_json
from tests.support import results, write_home
from tests.workflows.making import write


def test_a_locked_database_is_waited_for_and_then_named_and_the_run_is_left_to_resume(
    home, workspace, model, monkeypatch
):
    def lock(_):
        other.execute("BEGIN IMMEDIATE")
        return call("write_file", path="note", content="once")

    tenure_json("runs", "list")
    with closing(sqlite3.connect(home / "tenure.db", check_same_thread=False)) as other:
        model.add(lock, call("write_file", path="note", content="once"), "Done.")
        with monkeypatch.context() as patch:
            patch.setattr(database, "BUSY_SECONDS", 0.05)
            assert re.search("is locked.*tenure resume", tenure("run", "Write.", "--mode", "accept-edits").stderr)
        assert ([each["state"] for each in tenure_json("ps")], (workspace / "note").exists()) == (["dead"], False)
        threading.Timer(0.5, other.rollback).start()
        assert tenure_json("resume")["output"] == "Done."
    assert (workspace / "note").read_text() == "once"


@pytest.fixture
def line(model, workspace, monkeypatch):
    write_home("config.yaml", f"{LEAN}\nsilence_seconds: 1")
    with Line(model.url) as line:
        monkeypatch.setenv("TENURE_BASE_URL", line.url)
        yield line


@pytest.mark.parametrize(("fault", "cause"), [("reset", "broke"), ("cut", "broke off"), ("hang", "no output for 1 s")])
def test_a_vanished_provider_costs_a_specialist_nothing(line, model, home, fault, cause):
    model.add("42", "42")
    tenure_json("agents", "new", "ada", "--charter", "Counts.")
    with line.failing(fault):
        failed = tenure_json("run", "Count.", "--agent", "ada", "--check", "grep -q 42", code=1)
    assert (failed["stop_reason"], cause in failed["error"]) == ("model_error", True)
    assert work.read_tables(home / "tenure.db")["agent_ledger"] == []
    write_home("config.yaml", LEAN)
    assert tenure_json("resume")["output"] == "42"
    assert [each["weight"] for each in work.read_tables(home / "tenure.db")["agent_ledger"]] == ["success"]


def test_a_workflow_and_a_schedule_record_a_vanished_provider_and_go_on_from_where_they_were(line, model):
    write_home("config.yaml", LEAN)
    model.add(call("write_file", path="note", content="once"), "42", "42")
    flow = write("tasks: [{id: a, agent: assistant, prompt: Count., retry: {attempts: 2, backoff: 1ms}}]")
    tenure_json("cron", "add", "hourly", "Count.", "--name", "count")
    with line.failing("reset", after=1):
        assert "broke" in tenure_json("workflow", "run", flow, "--mode", "accept-edits", code=1)["error"]
        assert tenure("cron", "run", "count").returncode == 1
    [slot] = tenure_json("cron", "history", "count")
    assert (slot["outcome"], "broke" in slot["detail"]) == ("failed", True)
    assert tenure_json("resume", slot["run"])["output"] == tenure_json("resume")["output"] == "42"
    assert [each["outcome"] for each in tenure_json("cron", "history", "count")] == ["done"]
    assert (len(results(model.requests[-1])), tenure_json("workflow", "status")["tasks"]["a"]["attempts"]) == (1, 1)
