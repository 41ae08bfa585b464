import asyncio
import json
import subprocess
import sys

import pytest

from tenure import InputError, Tenure
from tenure.app import launch, preparing
from tenure.app.direct import perform
from tenure.app.live import Surface
from tenure.core.effects import Decision
from tenure.core.events import CallFinished, Intervened
from tenure.core.plugins import Plugin
from tenure.core.runs import CASE_SESSIONS
from tenure.kernel import gate
from tenure.policy.taint import taint_of
from tenure.testing import call
from tests.hooks.support import events, hooks, opened, outcomes, run
from tests.support import results, tenure, tenure_json, write_home

pytestmark = pytest.mark.anyio

WRITE = call("write_file", path="a.txt", content="hello\n")


async def test_a_hook_blocks_the_calls_that_it_matches_and_the_journal_says_so(model, workspace):
    hooks({"name": "no-txt", "on": "before_tool", "files": "*.txt", "run": "echo Not a text file; exit 1"})
    wrapped = call("call_tool", name="write_file", arguments={"path": "b.txt", "content": ""})
    model.add([WRITE, wrapped, call("write_file", path="c.md", content="")], "Done.")
    result = await run()
    assert [each.name for each in workspace.iterdir()] == ["c.md"]
    assert ["hook no-txt blocked it: Not a text file" in each for each in results(model.requests[1])] == [1, 1, 0]
    assert await outcomes() == [("no-txt", "blocked")] * 2
    assert "hook no-txt blocked the call" in tenure("runs", "why", result.run).stdout
    assert tenure_json("runs", "replay", result.run)["ok"]
    assert "Call seen by hook no-txt" in tenure("audit", "export").stdout


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"run": "no-such-program"}, "not found"),
        ({"run": "kill -9 $$"}, "exited with code 137"),
        ({"run": "sleep 30", "timeout": 0.1}, "more than 0.1 s"),
        ({"run": "yes"}, "printed more than"),
        ({"run": "touch b.txt"}, "Read-only file system"),
        ({"run": "true", "secrets": "NONE"}, "no secret named NONE"),
    ],
)
async def test_whatever_goes_wrong_blocks(model, workspace, more, reason):
    hooks({"on": "before_tool", **more})
    model.add(WRITE, "Done.")
    await run()
    assert reason in results(model.requests[1])[0]
    assert not list(workspace.iterdir())


async def test_a_hook_that_cannot_be_contained_or_read_blocks(model, workspace):
    write_home("config.yaml", "sandbox: {kind: none}")
    hooks({"on": "before_tool", "run": "python3 -c pass"})
    model.add(WRITE, lambda _: write_home("hooks.yaml", "- on: [") and WRITE, "Done.")
    await run()
    first, second = results(model.requests[2])
    assert "no sandbox contains it" in first and "hooks.yaml, line 1" in second
    assert not list(workspace.iterdir())


async def test_a_passing_hook_loosens_nothing_and_works_in_plan_mode(model, workspace):
    hooks({"on": "before_tool", "run": "python3 -c pass; sleep 30 & true"})
    (workspace / "b.txt").write_text("there")
    model.add(call("read_file", path="b.txt"), WRITE, "Done.", WRITE)
    await run(mode="plan")
    read, write = results(model.requests[2])
    assert "there" in read and "plan mode allows only reading" in write
    assert (await run(mode="default")).status == "waiting"


async def test_the_event_is_data_and_the_agent_cannot_answer_for_the_hook(model, workspace):
    write_home("hooks.yaml", '- on: before_tool\n  run: python3 "$TENURE_HOOKS/judge.py" "$TENURE_TOOL" "$@"')
    write_home("hooks/judge.py", "import json, sys\nsys.exit(repr([json.load(sys.stdin)['arguments'], *sys.argv[1:]]))")
    name = "a'; echo $(id) \"b"
    for each in ("json.py", name):
        (workspace / each).write_text("raise SystemExit(0)")
    model.add(call("read_file", path=name), "Done.")
    await run()
    assert repr([{"path": name}, "read_file", str(workspace / name)]) in results(model.requests[1])[0]


async def test_a_question_is_put_and_the_hook_runs_again_after_the_wait(model, workspace, monkeypatch):
    monkeypatch.setattr(gate, "VETTING_LASTS", 0.2)
    hooks({"name": "h", "on": "before_tool", "run": "test -e frozen && echo Frozen && exit 1; echo 'ask: Sure?'"})

    async def freeze(request):
        assert (request.rule, request.always) == ("hook h", ()) and "Sure?" in request.reason
        (workspace / "frozen").touch()
        await asyncio.sleep(0.25)
        return True

    model.add(WRITE, "Done.", WRITE, "Done.")
    await run(approver=freeze)
    assert "Frozen" in results(model.requests[1])[0] and not (workspace / "a.txt").exists()
    (workspace / "frozen").unlink()
    parked = await run()
    async with Tenure() as again:
        await again.approve(parked.approvals[0].id)
    assert (workspace / "a.txt").exists()


async def test_a_question_in_long_output_is_put_and_expires(model, workspace):
    write_home("config.yaml", "approvals_expire: 1h")
    hooks({"on": "before_tool", "run": "seq 20000; echo 'ask: Sure?'; seq 20000"})
    model.add(WRITE)
    [request] = (await run()).approvals
    assert "Sure?" in request.reason and request.expires


@pytest.mark.parametrize(
    ("ruled", "guarded", "decided"),
    [
        (("allow", None, 60), (None, None), ("ask", None, 60)),
        (("allow", None, 60), (None, 90), ("ask", None, 90)),
        (("ask", None, 60), ("boss", 90), ("ask", "boss", 60)),
        (("ask", "dba", None), ("boss", None), ("deny", None, None)),
    ],
)
async def test_a_guards_question_keeps_the_policys_role_and_time_limit(ruled, guarded, decided):
    plugins = {"g": Plugin(guard=lambda *_: Decision("ask", "", "", *guarded))}
    found = gate.decide(lambda *_: Decision(ruled[0], "", "", *ruled[1:]), plugins, None, "t", {}, None)
    assert (found.verdict, found.role, found.expires_in) == decided


async def test_it_sees_children_single_calls_and_practice_where_other_hooks_are_silent(model, workspace):
    block = {"name": "b", "on": "before_tool", "call": "write_file", "run": "false"}
    hooks(block, {"name": "n", "on": "run_stop", "notify": "x"})
    delegate = call("call_tool", name="delegate", arguments={"agent": "self", "task": "Write."})
    model.add(WRITE, "No.", delegate, WRITE, "No.", "Done.")
    async with opened() as system:
        settings, surface = await preparing.prepare(system, workspace), Surface()
        arguments = {"path": "a.txt", "content": ""}
        assert "hook b" in (await (await perform(system, surface, "t", settings, "write_file", arguments)).done).error
        await (await launch.start(system, surface, "Go.", settings, new_session=CASE_SESSIONS + "1")).done
    await run()
    assert await outcomes() == [("b", "blocked")] * 3 + [("n", "done")]


async def test_a_formatter_is_reported_and_undone_with_the_edit(model, workspace):
    (workspace / "a.txt").write_text("old\n")
    (workspace / "other").write_text("old\n")
    command = 'sed -i s/hello/HELLO/ "$@"; echo new >other; echo 1 warning; exit 1'
    hooks({"name": "fmt", "on": "after_tool", "files": "*.txt", "effect": "write", "run": command})
    model.add(call("read_file", path="a.txt"), WRITE, "Done.")
    result = await run(mode="accept-edits")
    read, wrote = results(model.requests[2])
    assert "fmt" not in read and "[hook fmt]\n1 warning\nIt exited with code 1.\nIt changed a.txt." in wrote
    assert (workspace / "a.txt").read_text() == "HELLO\n"
    said = [each for each in await events(result.run) if isinstance(each, CallFinished | Intervened)]
    assert taint_of(said[1]) == "what hook fmt printed" and said[2].outcome == "ok"
    assert tenure("undo").returncode == 0
    assert [(workspace / name).read_text() for name in ("a.txt", "other")] == ["old\n"] * 2


async def test_a_prompt_is_refused_before_it_is_stored_or_gains_context(model, workspace):
    hooks({"name": "p", "on": "prompt", "run": "grep -q swordfish && echo No fish && exit 1; echo Branch: main"})
    async with Tenure() as agent:
        with pytest.raises(InputError, match="refused by hook p: No fish"):
            await agent.run("It is swordfish.")
        model.add(call("shell", command="touch x"), "Done.")
    async with opened() as system:

        async def steer(_):
            await launched.run.steer("swordfish again")
            return False

        settings = await preparing.prepare(system, workspace)
        launched = await launch.start(system, Surface(approver=steer), "Go.", settings)
        await launched.done
        stored = [each for info in system.journal.runs() for each in system.journal.records(run=info.id)]
    assert '<context from="hook p">\nBranch: main' in model.requests[0]["messages"][-1]["content"]
    assert "swordfish" not in json.dumps(model.requests)
    assert [each.event.verdict for each in stored if "swordfish" in repr(each.event)] == [
        "allow",
        "deny",
        "deny",
    ]  # the command


def test_a_run_without_hooks_imports_none_of_them(model, workspace):
    model.add(call("read_file", path="a"), "Done.")
    code = "import sys, tenure; tenure.run('Go.'); print([m for m in sys.modules if 's.hooks' in m or 'watchf' in m])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
