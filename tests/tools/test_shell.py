import asyncio
import dataclasses
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.plugins import Host
from tenure.sandbox.boundary import boundary_for
from tenure.sandbox.choose import SandboxConfig, open_sandbox
from tenure.tools import shell as shell_module
from tenure.tools.shell import output
from tests.sandbox.rigs import git, nap, repository, running, server, until, was_reached
from tests.support import context_for, lacking, use

TOKEN = "planted-token-value"


@pytest.fixture
async def plugin(home):
    sandbox = open_sandbox(SandboxConfig(), os.environ)
    if sandbox.gap:
        lacking(sandbox.gap)
    yield (made := shell_module.plugin(Host(home=home, sandbox=sandbox, secrets={"TOKEN": TOKEN})))
    await made.close()
    await sandbox.aclose()


@pytest.fixture
def context(workspace, home):
    return context_for(boundary_for(workspace, "s", home, os.environ))


@pytest.fixture
def shell(plugin, context):
    return lambda command, **more: use(plugin.tools[0], context, command=command, **more)


@pytest.fixture
def job(plugin, context):
    return lambda **arguments: use(plugin.tools[1], context, **arguments)


@pytest.fixture
def assess(plugin, context):
    return lambda command, **more: plugin.tools[0].assess(
        context, plugin.tools[0].validate({"command": command, **more})
    )


@pytest.fixture
def as_allowed(plugin, context):
    def run(effects, command, **more):
        arguments = plugin.tools[0].validate({"command": command, **more})
        return plugin.tools[0].handler(dataclasses.replace(context, effects=effects), arguments)

    return run


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path.resolve() / "outside").mkdir()
    return folder


async def test_the_spec_is_small_and_job_is_rare(plugin):
    assert len(json.dumps(dataclasses.asdict(plugin.tools[0].spec))) < 1100
    assert [(each.name, each.rare) for each in plugin.tools] == [("shell", False), ("job", True)]


async def test_a_failure_shows_its_output_and_code(shell):
    result = await shell("[[ a == a ]] && seq 20; echo oops >&2; exit 3")

    assert result.is_error
    assert result.text.endswith("19\n20\noops\n[Exit code 3.]")
    assert result.display == {"note": "Exit code 3.", "output": "14\n15\n16\n17\n18\n19\n20\noops"}


async def test_every_command_starts_in_the_workspace_with_no_input(shell, workspace):
    assert (await shell("cd /; cat")).text == "(no output)"
    assert (await shell("pwd")).text == str(workspace)


async def test_colour_progress_bars_and_binary_become_plain_text(shell):
    result = await shell(r"printf '\033[31mred\033[0m\r\n10%%\r99%%\n\0\1\377'")

    assert result.text == "red\n99%\n\ufffd\ufffd"


async def test_a_child_that_holds_the_pipe_does_not_hold_the_call(shell):
    sleep = nap()

    result = await shell(f"{sleep} & echo done")

    assert result.text.startswith("done\n")
    assert "background=true" in result.text
    assert not running(sleep)


async def test_a_timeout_ends_everything_and_keeps_the_output(shell):
    sleep = nap()

    result = await shell(f"echo so far; trap '' TERM; {sleep} & {sleep}", timeout=1)

    assert result.is_error
    assert result.text.startswith("so far\n[Timed out after 1 s")
    assert "memory" not in result.text
    assert not running(sleep)


async def test_cancelling_the_call_ends_the_whole_tree(shell):
    sleep = nap()
    call = asyncio.create_task(shell(f"setsid {sleep} & {sleep}; true"))
    await until(lambda: running(sleep) == 2)

    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call

    assert not running(sleep)


async def test_long_output_gives_its_head_its_tail_and_a_file(shell):
    result = await shell("seq 100000")

    saved = Path(re.search(r"All of it is in (\S+)\]", result.text)[1])
    assert len(result.text) < 21_000
    assert result.text.startswith("1\n2\n")
    assert result.text.endswith("\n99999\n100000")
    assert saved.read_text().split() == [str(n) for n in range(1, 100001)]


async def test_one_endless_binary_line_is_bounded_on_disk_too(shell, context, monkeypatch):
    monkeypatch.setattr(output, "MOST_SAVED", 1 << 20)

    result = await shell("head -c 160000000 /dev/zero; echo end")

    assert "of 160,000,004 bytes left out. The first 1 MB are in" in result.text
    assert result.text.endswith("end")
    assert [each.stat().st_size for each in context.boundary.scratch.glob("output-*")] == [1 << 20]


async def test_deleted_folders_are_made_again(shell, context, workspace):
    shutil.rmtree(context.boundary.scratch.parent)
    workspace.rmdir()

    result = await shell('touch a "$TMPDIR/b"')

    assert not result.is_error
    assert "had been deleted" in result.text
    assert (workspace / "a").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"command": " "}, "empty"),
        ({"command": "echo \0"}, "NUL"),
        ({"command": "x" * 80_001}, "80,000 bytes"),
        ({"command": "true", "timeout": 0}, "in seconds"),
        ({"command": "true", "timeout": 120_000}, "in seconds"),
        ({"command": "true", "secrets": ["OTHER"]}, "are: TOKEN.*`tenure secrets set OTHER`"),
        ({"command": "true", "write_to": ["~/.ssh"]}, "hidden"),
        ({"command": "true", "write_to": [".git/hooks"]}, "protected"),
        ({"command": "true", "write_to": ["~/.gitconfig"]}, "protected"),
    ],
)
async def test_a_bad_call_is_refused_before_anybody_is_asked(assess, arguments, message):
    with pytest.raises(ToolError, match=message):
        assess(**arguments)


async def test_only_reads_run_beside_other_calls(assess, workspace):
    read, other = assess("pwd"), assess("make")

    assert (read.effect, read.concurrent, read.paths, read.source) == (Effect.READ, True, (workspace,), "workspace")
    assert (other.effect, other.concurrent, other.preview()) == (Effect.EXECUTE, False, "make")


async def test_one_part_with_the_network_makes_the_others_external(assess):
    effects = assess("ls && make && curl https://example.invalid")

    assert [(part.effect, part.network) for part in effects.parts] == [
        (Effect.READ, False),
        (Effect.EXTERNAL, True),
        (Effect.EXTERNAL, True),
    ]
    assert (effects.hosts, effects.parts[1].hosts, effects.source) == ((), (), "outside")


async def test_each_request_is_a_part_of_its_own_and_is_shown(assess, outside):
    effects = assess("make", network=True, write_to=[f"{outside}/new/file"], secrets=["TOKEN"])

    assert [part.effect for part in effects.parts] == [Effect.EXTERNAL] * 4
    assert [bool(part.words) for part in effects.parts] == [True, False, False, False]
    assert effects.preview() == (
        f"make\n\n# It may use the network.\n# It may write to {outside}.\n# It may use the secret TOKEN."
    )


async def test_a_blocked_write_says_how_to_ask_and_asking_works(shell, outside, workspace):
    (workspace / "build.sh").write_text(f"echo x >{outside}/new")

    blocked = await shell("sh build.sh")
    assert blocked.is_error
    assert "write_to=" in blocked.text
    assert not (await shell("sh build.sh", write_to=[str(outside)])).is_error
    assert (outside / "new").exists()


async def test_a_write_that_the_command_names_is_granted_and_no_more(shell, assess, outside):
    (outside / "from").write_text("x")
    (target := outside / "to").mkdir()
    command = f"cp {outside}/from {target}/ && echo y >>{target}/from"

    assert assess(command).paths == (target,)
    assert not (await shell(command)).is_error
    assert (target / "from").read_text() == "xy\n"
    assert not (await shell(f"rm {target}/from")).is_error


async def test_a_blocked_connection_says_how_to_ask_and_asking_works(shell, workspace):
    with server() as listening:
        (workspace / "fetch.sh").write_text(f": </dev/tcp/127.0.0.1/{listening.getsockname()[1]}")

        assert "network=true" in (await shell("bash fetch.sh")).text
        assert not was_reached(listening)
        assert not (await shell("bash fetch.sh", network=True)).is_error
        assert was_reached(listening)


async def test_the_handler_grants_what_was_allowed_and_not_what_was_asked(as_allowed, outside, workspace):
    with server() as listening:
        command = f"echo $TOKEN; touch inside {outside}/new; : </dev/tcp/127.0.0.1/{listening.getsockname()[1]}"
        asked = {"network": True, "write_to": [str(outside)], "secrets": ["TOKEN"]}

        read = await as_allowed(Effects(effect=Effect.READ), command, **asked)
        assert not (workspace / "inside").exists()
        executed = await as_allowed(Effects(effect=Effect.EXECUTE, paths=(outside,)), command, **asked)

        assert (workspace / "inside").exists()
        assert TOKEN not in read.text + executed.text
        assert not (outside / "new").exists()
        assert not was_reached(listening)


async def test_a_change_that_was_undone_is_an_error_that_the_user_sees(shell):
    result = await shell("sh -c 'mkdir .tenure'")

    assert result.is_error
    assert "undid a change to .tenure" in result.display["note"]


async def test_a_secret_is_a_variable_but_is_in_no_command_line_or_file(shell, assess, job, context):
    effects, sleep = assess("make", secrets=["TOKEN"]), nap()
    assert (effects.effect, effects.network, effects.reason) == (
        Effect.EXTERNAL,
        False,
        "it asks to use the secret TOKEN",
    )

    started = await shell(f'echo "$TOKEN"; seq 50000; {sleep}', secrets=["TOKEN"], background=True)
    await until(lambda: running(sleep))

    listed = await asyncio.create_subprocess_exec("ps", "-eww", "-o", "args", stdout=asyncio.subprocess.PIPE)
    assert TOKEN.encode() not in (await listed.communicate())[0]
    assert TOKEN in started.text + (await job(id=1, stop=True)).text
    assert not list(context.boundary.scratch.glob("output-*"))


@pytest.mark.parametrize("command", ["git status -s", "git diff", "git -C . log -p", "git blame a", "git show"])
async def test_a_read_runs_no_program_that_the_repository_names(as_allowed, workspace, context, command):
    marker = context.boundary.scratch / "ran"
    (repository(workspace) / "a").write_text("one\n")
    (workspace / ".gitattributes").write_text("a diff=d filter=f\n")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "one")
    (workspace / "a").write_text("two\n")
    for key in (
        "core.fsmonitor",
        "diff.external",
        "diff.d.command",
        "diff.d.textconv",
        "filter.f.clean",
        "filter.f.smudge",
    ):
        git(workspace, "config", key, f"touch {marker}; true")
    git(workspace, "config", "filter.f.required", "true")

    result = await as_allowed(Effects(effect=Effect.READ), command)

    assert not result.is_error
    assert re.search("M a|one|two", result.text)
    assert not marker.exists()
    await as_allowed(Effects(effect=Effect.EXECUTE), command)
    assert marker.exists()


async def test_a_job_gives_only_new_output_and_then_its_code(shell, job, workspace):
    started = await shell("echo first; until [ -e go ]; do sleep 0.02; done; echo second; exit 4", background=True)
    assert "Job 1: Running" in started.text
    early = started.text + (await job(id=1, wait=0.5)).text
    (workspace / "go").touch()

    ended = await job(id=1, wait=30)

    assert early.count("first\n") == 1
    assert (ended.text, ended.is_error) == ("second\n[Job 1: Exit code 4.]", True)


async def test_the_end_of_a_job_is_mentioned_once(shell, job):
    await shell("sleep 0.5", background=True)
    while "Running" in (await job()).text:
        await asyncio.sleep(0.05)

    assert (await shell("true")).text == "[Job 1 has ended: Exit code 0.]"
    assert (await shell("true")).text == "(no output)"


async def test_a_job_that_has_ended_is_let_go_and_one_that_runs_is_kept(shell, job, monkeypatch):
    monkeypatch.setattr(shell_module, "KEPT", 0)
    await shell(nap(), background=True)
    await shell("true", background=True)
    while "2: " in (listed := (await job()).text):
        await asyncio.sleep(0.05)

    assert listed.startswith("1: ")
    await job(id=1, stop=True)
    await asyncio.sleep(0.01)
    assert (await job()).text == "There are no jobs."


async def test_jobs_belong_to_a_session_and_end_with_the_plugin(plugin, context, shell, job, monkeypatch):
    monkeypatch.setattr(shell_module, "MOST_JOBS", 2)
    first, second = nap(), nap()
    await shell(first, background=True)
    await shell(f"{second} &", background=True)
    await until(lambda: running(first) and running(second))

    with pytest.raises(ToolError, match="2 jobs are running"):
        await shell("true", background=True)
    with pytest.raises(ToolError, match="no job 1"):
        await use(plugin.tools[1], dataclasses.replace(context, session="other"), id=1)
    assert not (await job(id=1, stop=True)).is_error
    assert (running(first), running(second)) == (0, 1)
    await plugin.close()
    assert not running(second)


async def test_success_needs_no_note(shell):
    assert (await shell("echo hi")).display == {"note": "", "output": "hi"}


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("cat a $TMPDIR/b 2>/dev/null; make", "workspace"),
        ("cp a ../outside/b", "workspace"),
        ("cat ../outside/a", "outside"),
        ("cd ../outside && ls", "outside"),
        ("make <../outside/a", "outside"),
        ("cp ../outside/a ../outside/b", "outside"),
    ],
)
async def test_reading_outside_gives_outside_content(assess, outside, command, source):
    assert assess(command).source == source


@pytest.mark.parametrize(("command", "network"), [("true", True), ("ls ..", False)])
async def test_a_job_that_looks_outside_gives_outside_content(plugin, context, shell, command, network):
    await shell(command, background=True, network=network)

    assert plugin.tools[1].assess(context, plugin.tools[1].validate({"id": 1})).source == "outside"
