import errno
from dataclasses import replace

import pytest

from tenure.agents.desks import applying, baseline
from tenure.app import undoing
from tenure.app.agents import desks
from tenure.app.agents.applying import tools
from tenure.app.direct import perform
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import InputError, ToolError
from tenure.core.runs import Ancestor
from tenure.store import locks
from tests.desks.trees import committed, lay, picture
from tests.sandbox.rigs import git
from tests.support import use, write_home

LINES = "".join(f"line {number}\n" for number in range(9))


async def apply(desk, context=None, **arguments):
    return await use(tools(desk.system)[0], context or desk.context, **arguments)


async def test_every_kind_of_change_arrives_and_is_not_offered_again(seat, workspace):
    lay(
        workspace, {"edited": "one\n", "old/gone": "", "run": "", "was_file": "", "was_folder/deep/a": "", "kept/a": ""}
    )
    (workspace / "link").symlink_to("run")
    desk = seat()
    await desk.sh(
        "echo two > edited; rm -r old was_file was_folder kept/a link; chmod +x run; mkdir -p was_file new/deep;"
        r"echo a > was_file/a; echo b > was_folder; printf '\0\377' > new/deep/$'odd\n\377'; ln -s edited link"
    )
    effects = tools(desk.system)[0].assess(desk.context, {"run": ""})
    assert (effects.effect, effects.paths[0]) == ("write", workspace / "edited")
    assert effects.preview() == desk.changes.diff
    await apply(desk)
    assert picture(workspace) == picture(desk.path)
    with pytest.raises(ToolError, match="no changes"):
        await apply(desk)
    lay(desk.path, {"edited": "three\n"})
    assert desk.changes.diff.endswith("-two\n+three\n")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_edits_to_other_lines_are_merged(seat, workspace, end):
    lines = LINES.replace("\n", end)
    lay(workspace, {"a": lines, "mode": "one"})
    desk = seat()
    lay(workspace, {"a": lines.replace("1", "mine")})
    (workspace / "mode").chmod(0o700)
    lay(desk.path, {"a": lines.replace("7", "theirs"), "mode": "two"})
    await apply(desk)
    assert (workspace / "a").read_bytes().decode() == lines.replace("1", "mine").replace("7", "theirs")
    assert picture(workspace)["mode"] == (0o100700, b"two")


@pytest.mark.parametrize(
    ("before", "users", "agents", "said"),
    [
        (LINES, LINES.replace("1", "mine"), LINES.replace("1", "theirs"), "edited"),
        *(  # a merge would alter these in ways that neither side asked for
            (save(LINES), save(LINES.replace("1", "x")), save(LINES.replace("7", "y")), "edited")
            for save in (str.strip, lambda text: text.encode("utf-16"), lambda text: f"é{text}".encode("cp1252"))
        ),
        ("one", "mine", None, "edited"),
        ("one", None, "theirs", "deleted"),
        (None, "mine", "theirs", "made"),
    ],
)
async def test_a_conflict_stops_all_of_it(seat, workspace, before, users, agents, said):
    def save(top, content):
        lay(top, {"z": content}) if content else (top / "z").unlink(missing_ok=True)

    save(workspace, before)
    desk = seat()
    save(workspace, users)
    save(lay(desk.path, {"a": "harmless"}), agents)
    whole = picture(workspace)
    with pytest.raises(ToolError, match=f"Nothing was applied: z has been {said} here meanwhile"):
        await apply(desk)
    assert picture(workspace) == whole


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({".tenure/policy.yaml": ""}, "protected"),
        ({".husky/pre-commit": ""}, "protected"),
        ({"bare/HEAD": "", "bare/config": "", "bare/objects/a": "", "bare/refs/a": ""}, "protected"),
        ({"private/key": ""}, "hidden"),
        ({"tests/test_a.py": ""}, "belongs to a check"),
        ({"moved/a": "new"}, "now a link"),
        ({"large": "x" * 101}, "past the limits"),
    ],
)
async def test_some_places_are_never_written(seat, workspace, tmp_path, monkeypatch, files, said):
    monkeypatch.setattr(baseline, "LARGEST_FILE", 100)
    write_home("config.yaml", f"sandbox: {{hidden: [{workspace}/private]}}")
    git(committed(workspace, {"moved/a": ""}), "config", "core.hooksPath", ".husky")
    desk = seat(guarded=("tests",))
    (workspace / "moved").symlink_to((workspace / "moved").rename(tmp_path / "elsewhere"))
    lay(desk.path, {"a": "harmless", **files})
    whole = picture(tmp_path)
    with pytest.raises(ToolError, match=said):
        await apply(desk)
    assert picture(tmp_path) == whole


async def test_only_the_diff_that_was_allowed_is_applied(seat, workspace):
    desk = seat()
    lay(desk.path, {"a": "shown"})
    tool, arguments = tools(desk.system)[0], {"run": ""}
    allowed = replace(desk.context, effects=tool.assess(desk.context, arguments))
    lay(desk.path, {"a": "never shown"})
    with pytest.raises(ToolError, match="no longer those that were allowed"):
        await tool.handler(allowed, arguments)
    assert not picture(workspace)


async def test_a_write_that_fails_takes_the_others_back(seat, workspace, monkeypatch):
    def put(path, mode, data, put=applying.put):
        if path.name == "z":
            raise OSError(errno.ENOSPC, "No space left on device")
        put(path, mode, data)

    whole = picture(lay(workspace, {"a": "one", "gone": "bye", "z": "one"}))
    desk = seat()
    (lay(desk.path, {"a": "two", "new/b": "", "z": "two"}) / "gone").unlink()
    monkeypatch.setattr(applying, "put", put)
    with pytest.raises(ToolError, match=r"z could not be written \(No space left on device\). Nothing was applied"):
        await apply(desk)
    assert picture(workspace) == whole
    assert desk.changes.paths == ("a", "gone", "new/b", "z")


async def test_only_the_conversation_that_delegated_may_apply_and_only_at_the_end(seat, workspace):
    parent = seat("parent")
    child = seat("child", origin=parent.path, ancestors=(Ancestor("delegator", "coder"),))
    lay(child.path, {"a": "the child's"})
    journal = parent.system.journal
    journal.begin("delegator", "parent").append([ev.RunStarted("task", parent.settings)])
    journal.begin("worker", "child").append([ev.RunStarted("task", child.settings), ev.RunEnded("answered")])
    with pytest.raises(ToolError, match="not yours"):
        await apply(parent, replace(parent.context, session="stranger"), run="worker")
    with pytest.raises(ToolError, match="not yours"):
        await apply(child, run="delegator")
    with locks.hold(parent.system.locks, "child"), pytest.raises(InputError, match="not finished"):
        await apply(parent, run="worker")
    await apply(parent, run="worker")
    assert parent.changes.paths == ("a",)
    assert not child.path.exists()
    assert not picture(workspace)


async def test_a_child_that_shares_a_desk_has_none_to_apply(seat):
    parent = seat("parent")
    lay(parent.path, {"a": ""})
    shared, journal = replace(parent.settings, ancestors=(Ancestor("delegator", "coder"),)), parent.system.journal
    journal.begin("delegator", "parent").append([ev.RunStarted("task", parent.settings)])
    journal.begin("worker", "child").append([ev.RunStarted("task", shared), ev.RunEnded("answered")])
    with pytest.raises(InputError, match="no copy or worktree of its own"):
        await apply(parent, run="worker")
    with pytest.raises(ToolError, match="belongs to the run that delegated"):
        await apply(parent, parent.system.context(shared, "worker", "child"))
    assert parent.changes.paths == ("a",)


async def test_undo_knows_only_of_the_apply(seat, workspace, home):
    whole = picture(lay(workspace, {"a": "one", "old/gone": ""}))
    desk = seat(mode="auto")
    async with System(announce=print, tools=tools(desk.system)) as system:

        async def call(tool, **arguments):
            result = await (await perform(system, Surface(), tool, desk.settings, tool, arguments)).done
            assert result.status == "done", result.error

        await call("shell", command="echo two > a; mkdir new; touch new/b; mv old/gone moved; rmdir old")
        assert not (home / "undo").exists()
        await call("apply_changes")
        assert picture(workspace) == picture(desk.path) != whole
        await call("write_file", path="later", content="")
        desks.discard(system, desk.settings)
        assert undoing.undo(system, workspace).complete
    assert picture(workspace) == whole
