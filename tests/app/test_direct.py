"""A run of one given call."""

import pytest

from tenure import tool
from tenure.app import launch
from tenure.app.approvals import Answer
from tenure.app.direct import perform
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.effects import Effect
from tests.support import tenure, tenure_json, write_home

pytestmark = pytest.mark.usefixtures("workspace")
WRITE = ("write_file", {"path": "a.txt", "content": "one"})


async def once(workspace, name, arguments, mode=None, tools=(), **options):
    async with System(announce=print, flags={"mode": mode}, tools=tools) as system:
        settings = system.settings(workspace, "")
        return await (await perform(system, Surface(), "by hand", settings, name, arguments, **options)).done


async def test_it_needs_no_model_and_is_journalled_like_any_run(workspace):
    result = await once(workspace, *WRITE)
    assert (result.status, result.usage.model_calls, (workspace / "a.txt").read_text()) == ("done", 0, "one")
    assert "write_file" in tenure("runs", "show", "last").stdout
    assert tenure_json("runs", "replay", result.run)["ok"]
    assert tenure("audit", "verify").returncode == 0
    assert tenure("undo").returncode == 0
    assert not (workspace / "a.txt").exists()


async def test_a_deny_rule_and_plan_mode_hold(workspace):
    assert (await once(workspace, *WRITE, mode="plan")).stop_reason == "call_failed"
    write_home("policy.yaml", "- deny: write_file\n")
    result = await once(workspace, *WRITE)
    assert (result.status, result.error[:17]) == ("failed", "Denied: the rule ")
    assert not (workspace / "a.txt").exists()
    assert "no unfinished run" in tenure("resume").stderr
    assert tenure_json("resume", result.run, code=1)["stop_reason"] == "call_failed"


async def test_the_question_of_a_rule_parks_it_until_another_process_answers(workspace):
    write_home("policy.yaml", "- ask: write_file\n")
    result = await once(workspace, *WRITE)
    assert (result.status, (workspace / "a.txt").exists()) == ("waiting", False)
    assert tenure_json("approve", result.approvals[0].id)["status"] == "done"
    assert (workspace / "a.txt").read_text() == "one"


async def test_typing_the_command_approves_only_up_to_the_stated_effect(workspace):
    @tool(effect="external")
    def send() -> str:
        return "sent"

    assert (await once(workspace, "send", {}, tools=[send], approved=Effect.EXTERNAL)).output == "sent"
    parked = await once(workspace, "send", {}, tools=[send])
    assert parked.status == "waiting"
    async with System(announce=print, tools=[send]) as system:
        denied = await (await launch.answer(system, Surface(), parked.approvals[0].id, Answer(False))).done
    assert denied.error == "Denied: the user denied it."


async def test_the_tool_gets_a_secret_in_its_arguments_and_the_journal_does_not(workspace):
    tenure("secrets", "set", "TOKEN", input="hunter2-hunter2-99")
    result = await once(workspace, "write_file", {"path": "a.txt", "content": "hunter2-hunter2-99"})
    assert (workspace / "a.txt").read_text() == "hunter2-hunter2-99"
    assert "hunter2" not in tenure("runs", "export", result.run).stdout
