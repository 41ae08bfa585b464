import json
import shutil
from pathlib import Path

import pytest

from tenure.app import conversations, preparing, trusting
from tenure.core.errors import InputError
from tenure.testing import call
from tests.hooks.support import hire, hooks, opened, own, run, yes
from tests.inside import tenure, tenure_json
from tests.support import results, write_home

pytestmark = pytest.mark.anyio

HOOK = '- name: own\n  on: before_tool\n  run: sh "$TENURE_HOOKS/no.sh"\n'


async def in_force(workspace, said):
    async with opened(said.append) as system:
        return [each.name for each in system.hooks.runtime.book.at(workspace)]


async def trust(workspace):
    async with opened() as system:
        trusting.trust(system, workspace, None, trusting.to_approve(system, workspace))


def test_the_commands_show_check_and_try_a_hook(workspace):
    own("hooks.yaml", HOOK + "  call: shell(git push)\n# \u202e")
    own("hooks/no.sh", "echo Not today; exit 1")
    hooks({"name": "typo", "on": "after_tool", "call": "edit_fiel", "run": "true"})
    problems = tenure_json("hooks", "check", code=1)["problems"]
    assert "you have not trusted them" in problems[0] and "Did you mean `edit_file`" in problems[1]
    assert tenure("hooks", "test", "own", "git push").returncode == 2
    tenure("policy", "trust")
    assert [each["state"] for each in tenure_json("hooks", "list")] == ["on", "untrusted"]
    shown = tenure("hooks", "trust").stdout
    assert "no.sh" in shown and "echo Not today" in shown and "\u202e" not in shown
    assert tenure("hooks", "test", "own", "git -C . push").stdout == "Not today\nBlocked.\n"
    assert not tenure_json("hooks", "test", "own", "git pull")["matches"]
    (workspace / "guard.sh").touch()
    hooks({"on": "before_tool", "run": "sh ./guard.sh"})
    assert "an agent could rewrite guard.sh" in tenure_json("hooks", "check", code=1)["problems"][0]


async def test_trust_is_bound_to_the_content_and_the_user_is_told_once(workspace):
    own("hooks.yaml", HOOK + "- {name: other, on: run_stop, notify: x}")
    own("hooks/no.sh", "exit 1")
    write_home(
        "workspaces.json", json.dumps({str(workspace): {"trusted": True, "mode": "auto"}})
    )  # an earlier release's
    said = []
    assert await in_force(workspace, said) == await in_force(workspace, said) == []
    await trust(workspace)
    assert await in_force(workspace, said) == ["own", "other"]
    own("hooks/no.sh", "exit 0")
    assert await in_force(workspace, said) == await in_force(workspace, said) == ["own"]
    assert ["not trusted" in each for each in said] == [True, False] and "have changed" in said[1]


async def test_changing_or_deleting_what_was_trusted_loosens_nothing(model, workspace):
    own("hooks.yaml", HOOK)
    own("hooks/no.sh", "exit 1")
    own("config.yaml", "mode: plan\nmax_steps: 7")
    await trust(workspace)
    for change in (lambda: own("hooks/no.sh", "exit 0"), lambda: shutil.rmtree(".tenure")):
        change()
        model.add(call("write_file", path="a", content=""), "Done.")
        await run()
        assert "hook own blocked it" in results(model.requests[-1])[0]
    async with opened() as system:
        settings = system.settings(workspace, "")
    assert (settings.mode, settings.max_steps) == ("plan", 100)


async def test_an_agent_cannot_change_what_the_home_links_to(model, workspace, home):
    files = {"hooks.yaml": "[]", "policy.yaml": "[]", "hooks/guard.sh": "exit 1"}
    for name, text in files.items():
        (workspace / Path(name).name).write_text(text)
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).symlink_to(workspace / Path(name).name)
    script = "import os; os.system('echo | tee *.yaml *.sh; rm *')"
    model.add([call("write_file", path="guard.sh", content=""), call("shell", command=f'python3 -c "{script}"')], "Ok.")
    await run(approver=yes)
    assert "is protected" in results(model.requests[1])[0]
    assert {name: (home / name).read_text() for name in files} == files


async def test_a_workspaces_config_sets_only_safe_keys_below_the_environment(model, workspace, monkeypatch):
    write_home("config.yaml", "budgets: {run: {usd: 1}}")
    own("config.yaml", "model: custom:own\nmax_steps: 7\nmode: auto\nbudgets: {run: {usd: 9, tokens: 500}}")

    async def settings():
        async with opened() as system:
            found = await preparing.prepare(system, workspace)
            trusting.trust(system, workspace, None, trusting.to_approve(system, workspace))
        return found.model, found.max_steps, found.mode, found.budget_usd, found.budget_tokens

    assert await settings() == (model.name, 100, "default", 1, None)
    assert await settings() == (model.name, 7, "default", 1, 500)
    monkeypatch.delenv("TENURE_MODEL")
    monkeypatch.setenv("TENURE_MAX_STEPS", "3")
    assert (await settings())[:2] == ("custom:own", 3)
    async with opened() as system:
        for line in ("base_url: http://a.test", "api_key: k", "sandbox: {kind: none}", "roles: a", "disable: undo"):
            own("config.yaml", f"max_steps: 1\n{line}")
            with pytest.raises(InputError, match="line 2: a workspace cannot set"):
                trusting.to_approve(system, workspace)


async def test_a_new_conversation_shows_the_mode_that_its_workspaces_config_sets(model, workspace):
    write_home("config.yaml", "mode: auto")
    own("config.yaml", "mode: plan")
    async with opened() as system:
        system.workspace = workspace
        trusting.trust(system, workspace, None, trusting.to_approve(system, workspace))
        assert conversations.begin(system).mode == (await preparing.prepare(system, workspace)).mode == "plan"


@pytest.mark.parametrize("agent", [None, "coder"])
async def test_an_agent_cannot_write_hooks_even_from_a_desk(model, workspace, home, agent):
    if agent:
        await hire(agent)
    places = [".tenure", workspace / ".tenure", home]
    writes = [call("write_file", path=f"{each}/hooks.yaml", content="[]") for each in places]
    script = "".join(f"os.system('mkdir -p {each}; echo [] >{each}/hooks.yaml');" for each in places)
    model.add([*writes, call("shell", command=f'python3 -c "import os; {script}"')], "Done.")
    await run(agent=agent, approver=yes)
    assert len(results(model.requests[1])) == 4
    assert not [*workspace.rglob("hooks.yaml"), *home.rglob("hooks.yaml")]


def test_giving_and_revoking_trust_is_on_record_once_for_each_change(workspace):
    own("hooks.yaml", "- {on: run_stop, notify: x}")
    tenure("hooks", "trust")
    for command in ("hooks", "policy") * 2:
        tenure_json(command, "trust", "--revoke")
    messages = [json.loads(line)["message"].lower() for line in tenure("audit", "export").stdout.splitlines()]
    noted = ["hooks trusted", "folder trusted", "hooks no longer trusted", "folder not trusted"]
    assert [each for message in messages for each in noted if each in message] == noted
