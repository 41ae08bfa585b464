import os
import shutil
import time
from dataclasses import replace

import pytest

from tenure.agents.desks import copying, files
from tenure.agents.desks.copying import make_copy
from tenure.app.agents import desks
from tenure.core import events as ev
from tenure.core.errors import InputError, ToolError
from tenure.core.runs import Desk
from tenure.sandbox.boundary import boundary_for, grantable, locate
from tests.desks.trees import committed, lay, picture
from tests.sandbox.rigs import git
from tests.support import lacking, write_home

PACKAGES = {f"node_modules/left-pad/{number}.js": "padded" for number in range(5)}


@pytest.fixture
def little(monkeypatch):
    monkeypatch.setattr(copying, "SMALL_FILES", 4)


async def test_a_copy_has_the_files_as_they_are_now(workspace, home, tmp_path):
    lay(workspace, {"a.txt": "a", "bin/run": "#!/bin/sh\n", "odd \udcff\n": b"\0\xff", "big": os.urandom(200_000)})
    (workspace / "bin/run").chmod(0o750)
    (workspace / "empty").mkdir()
    (workspace / "link").symlink_to("a.txt")
    os.utime(workspace / "a.txt", (1, 1000))
    whole = picture(workspace)
    os.mkfifo(workspace / "pipe")
    (to := tmp_path / "copy").mkdir()
    make_copy(boundary_for(workspace, "s", home, os.environ), to)
    assert picture(to) == whole
    assert (to / "a.txt").stat().st_mtime == 1000
    assert (to / "a.txt").stat().st_nlink == 1


async def test_links_lead_where_they_did_but_into_the_copy(seat, workspace):
    lay(workspace, {"a": "inside", "sub/b": "", "../shared": "outside"})
    (workspace / "sub/absolute").symlink_to(workspace / "a")
    (workspace / "round").symlink_to("../workspace/a")
    (workspace / "out").symlink_to("../shared")
    desk = seat()
    assert (desk.path / "sub/absolute").resolve() == (desk.path / "round").resolve() == desk.path / "a"
    assert (desk.path / "out").read_text() == "outside"
    assert not desk.changes


async def test_hidden_places_are_not_copied_and_stay_hidden(seat, workspace, monkeypatch):
    monkeypatch.setenv("TENURE_HOME", str(workspace / "state"))
    monkeypatch.setenv("HOME", str(workspace / "me"))
    write_home("config.yaml", "sandbox: {hidden: [.env, logs/private]}")
    lay(workspace, {".gitignore": "logs/", ".env": "SECRET", "logs/private/key": "SECRET", "me/.ssh/id": "SECRET"})
    desk = seat()
    assert sorted(picture(desk.path)) == [".gitignore", "logs", "me"]
    assert b"SECRET" not in (desk.path.parent / ".contents").read_bytes()
    for path in (".env", workspace / ".env", workspace / "logs/private/key", "../.index"):
        with pytest.raises(ToolError, match="hidden"):
            locate(desk.context.boundary, str(path), write=False)
    assert locate(desk.context.boundary, "new", write=True)[1] == "write"


async def test_ignored_things_are_copied_lent_or_left_by_their_size(seat, workspace, little):
    built = {f"build/{number}.o": "" for number in range(5)}
    committed(workspace, {".gitignore": "node_modules/\nbuild/\nlogs/\n"})
    lay(workspace, {**PACKAGES, **built, "logs/app.log": "started", "__pycache__/a.pyc": ""})
    desk = seat()
    assert sorted(each.name for each in desk.path.iterdir()) == [".git", ".gitignore", "logs", "node_modules"]
    assert (desk.path / "node_modules/left-pad").readlink() == workspace / "node_modules/left-pad"
    assert (desk.path / "logs/app.log").resolve().is_relative_to(desk.path)
    assert git(desk.path, "status", "--short") == ""


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_commands_work_in_the_copy_and_reach_nothing_real(seat, workspace, home, kind, little):
    write_home("config.yaml", f"sandbox: {{kind: {kind}, hidden: [.env], writable: [{workspace.parent}, ~/open]}}")
    (home.parent / "open").mkdir()
    committed(workspace, {"a": "one\n", ".gitignore": "node_modules/\n.env\n"})
    lay(workspace, {"a": "two\n", "new": "", ".env": "SECRET", **PACKAGES})
    other, desk, before = seat("other"), seat(), picture(workspace)
    lay(other.path, {"a": "SECRET"})
    try:
        assert desk.system.sandbox.name == kind
    except InputError as error:
        lacking(str(error))
    ran = await desk.sh("git status -s; git commit -qam second && git log --format=%s; cat node_modules/left-pad/0.js")
    assert (ran.output, ran.notes) == (" M a\n?? new\nsecond\nfirst\npadded", "")
    attempts = [
        f"echo x > {workspace}/a",
        "echo x > node_modules/left-pad/0.js",
        f"ln -s {workspace}/a soft && echo x > soft",
        f"ln {workspace}/a hard && echo x > hard",
        f"chmod 600 {workspace}/a",
        f"git push -q {workspace} HEAD:refs/heads/pushed",
        f"git -C {workspace} branch made",
        "echo x > ~/open/file",
        "echo x > ../.index",
        *(f"grep . {path}" for path in (other.path / "a", home / "config.yaml", "../.contents", workspace / ".env")),
    ]
    ran = await desk.sh("\n".join(f"({each}) 2>/dev/null && echo 'got through: {each}'" for each in attempts))
    assert ran.output == ""
    assert picture(workspace) == before


async def test_not_even_an_approval_opens_the_original(seat, workspace):
    committed(workspace, {"a": ""})
    boundary = seat().context.boundary
    for path in (workspace / "a", workspace / "new", workspace / ".git", workspace.parent):
        with pytest.raises(ToolError, match="works in a copy"):
            grantable(boundary, str(path))
    with pytest.raises(ToolError, match="works in a copy"):
        locate(boundary, str(workspace / "a"), write=True)
    assert locate(boundary, str(workspace.parent / "beside"), write=True)[1] == "external"


async def test_the_copy_gets_no_hook_program_or_login(seat, workspace, tmp_path):
    committed(workspace, {"a": ""})
    git(workspace, "remote", "add", "origin", "https://me:SECRET@example.invalid/r")
    git(workspace, "config", "core.fsmonitor", "false-SECRET")
    lay(workspace, {".git/hooks/pre-commit": "SECRET"})
    (workspace / ".git/refs/heads/linked").symlink_to(lay(tmp_path, {"key": "SECRET"}) / "key")
    desk = seat()
    assert not [path for path in desk.path.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


async def test_a_linked_work_tree_and_a_nested_repository_get_their_own(seat, workspace, tmp_path):
    git(committed(tmp_path / "main", {"a": ""}), "worktree", "add", "-q", "-b", "side", workspace)
    committed(workspace / "inner", {"b": ""})
    desk, before = seat(), picture(tmp_path / "main")
    for folder, branch in ((desk.path, "side"), (desk.path / "inner", "main")):
        git(folder, "commit", "-q", "--allow-empty", "-m", "second")
        assert (
            git(folder, "log", "--format=%s%d") == f"second (HEAD -> {branch})\nfirst{' (main)' * (branch == 'side')}\n"
        )
    assert picture(tmp_path / "main") == before


async def test_a_desk_can_be_made_from_a_desk(seat, workspace, little):
    lay(committed(workspace, {"a": "one", ".gitignore": "node_modules/"}), PACKAGES)
    parent = seat("parent")
    git(lay(parent.path, {"a": "two"}), "commit", "-qam", "second")
    child = seat("child", origin=parent.path)
    ran = await child.sh(f"git log --format=%s; cat a node_modules/left-pad/0.js; cat {parent.path}/a 2>/dev/null")
    assert ran.output == "second\nfirst\ntwopadded"
    assert not child.changes


async def test_changes_are_relative_to_the_moment_of_copying(seat, workspace):
    lay(
        workspace, {"edited": "one\n", "gone": "bye\n", "same": "s", "run": "", "image": b"\0\1", ".gitignore": "*.log"}
    )
    lay(workspace, {"old.log": ""})
    desk = seat()
    lay(workspace, {"edited": "the user's\n", "theirs": ""})
    lay(
        desk.path,
        {"edited": "two\n", "same": "s", "image": b"\0\2\3", "sub/new": "hi\n", ".gitignore": "edited\n*.tmp"},
    )
    lay(desk.path, {"a.tmp": "", "__pycache__/a.pyc": "", "old.log": "more"})
    (desk.path / "gone").unlink()
    (desk.path / "run").chmod(0o755)
    (desk.path / "link").symlink_to(desk.path / "same")
    found = desk.changes
    assert found.paths == (".gitignore", "edited", "gone", "image", "link", "run", "sub/new")
    for part in (
        "@@ -1 +1 @@\n-one\n+two\n",
        "deleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n",
        "Binary files differ: 2 bytes before, 3 bytes after\n",
        "new file mode 120000\n--- /dev/null\n+++ b/link\n@@ -0,0 +1 @@\n+same\n",
        "old mode 100644\nnew mode 100755\n",
    ):
        assert part in found.diff


async def test_the_ignore_rules_of_a_repository_above_hold_in_the_copy(seat, workspace):
    committed(workspace.parent, {".gitignore": "/workspace/out/\n*.log"})
    desk = seat()
    lay(desk.path, {"out/a": "", "a.log": "", "sub/out/a": ""})
    assert desk.changes.paths == ("sub/out/a",)


async def test_an_edit_that_keeps_size_and_time_shows(seat, workspace):
    lay(workspace, {"a": "one", "big": b"a" * 100_000, "z": "z"})
    desk = seat()
    for name, content in (("a", b"two"), ("big", b"a" * 99_999 + b"b")):
        status = (desk.path / name).stat()
        os.utime(lay(desk.path, {name: content}) / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert desk.changes.paths == ("a", "big")
    assert len(desk.changes.diff) < desks.LONGEST_DIFF + 50
    assert desk.changes.diff.endswith("[The diff is cut short here.]\n")


@pytest.mark.parametrize(("limit", "said"), [("MOST_FILES", "2 files"), ("MOST_BYTES", "MB")])
async def test_a_workspace_past_a_limit_is_refused(seat, workspace, home, monkeypatch, limit, said):
    monkeypatch.setattr(copying, limit, 2)
    lay(workspace, dict.fromkeys("abc", "x"))
    with pytest.raises(InputError, match=f"{said}.*smaller folder"):
        seat()
    assert not list((home / "work/desks").iterdir())


async def test_only_a_changed_desk_outlasts_its_run_and_a_missing_one_is_made_again(seat, workspace):
    desk = seat()
    desks.put_away(desk.system, desk.settings)
    assert not list(desk.path.parent.parent.iterdir())
    lay(workspace, {"a": ""})
    desks.ready(desk.system, desk.settings)
    lay(desk.path, {"b": ""})
    desks.put_away(desk.system, desk.settings)
    assert seat().changes.paths == ("b",)
    shutil.rmtree(desk.path)
    assert sorted(picture(seat().path)) == ["a"]


async def test_a_folder_that_somebody_else_laid_out_is_left_alone(seat, home):
    laid = lay(home / "work/desks/case/files", {"a": ""})
    desk = seat(desk=Desk("copy", str(laid), str(laid)))
    assert not desk.changes
    desks.put_away(desk.system, desk.settings)
    assert sorted(picture(laid.parent)) == ["files", "files/a"]


async def test_stale_desks_are_swept_unless_their_run_waits(seat, home):
    stale, waiting, recent = seat("stale"), seat("waiting"), seat("recent")
    started = ev.RunStarted("task", replace(waiting.settings))
    waiting.system.journal.begin("run", "waiting").append([started, ev.RunEnded("approval")])
    for folder in (stale.path.parent, waiting.path.parent, lay(home / "work/desks/.draft-killed", {"half": ""})):
        os.utime(folder, (0, time.time() - desks.LIFETIME - 1))
    seat("new")
    assert sorted(each.name for each in recent.path.parent.parent.iterdir()) == ["new", "recent", "waiting"]


def test_a_sweep_passes_over_what_is_cleared_away_meanwhile(tmp_path):
    for name in ("a", "b", "new"):
        (tmp_path / "runs" / name).mkdir(parents=True)
        os.utime(tmp_path / "runs" / name, None if name == "new" else (0, 0))
    sweep = files.older_than(60, tmp_path / "runs")
    [other] = {"a", "b"} - {next(sweep).name}
    (tmp_path / "runs" / other).rmdir()
    assert list(sweep) == []
