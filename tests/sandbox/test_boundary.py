import os
import time
from pathlib import Path

import pytest

from tenure.core.effects import Effect
from tenure.core.errors import InputError, ToolError
from tenure.sandbox.boundary import boundary_for, locate, open_file, open_folder
from tenure.sandbox.scratch import MANY_SCRATCHES, SCRATCH_LIFETIME
from tests.sandbox.rigs import git, repository


@pytest.fixture
def boundary(workspace, home):
    return boundary_for(workspace, "s", home, os.environ)


def test_scratch_is_private_stable_and_its_sessions_own(boundary, workspace, home):
    other = boundary_for(workspace, "../other", home, os.environ).scratch

    assert boundary_for(workspace, "s", home, os.environ).scratch == boundary.scratch != other
    assert other.parent == boundary.scratch.parent
    assert boundary.scratch.stat().st_mode & 0o777 == 0o700
    with pytest.raises(ToolError, match="hidden"):
        locate(boundary, str(other), write=False)


@pytest.mark.parametrize("trap", ["link", "open folder"])
def test_a_scratch_root_that_somebody_prepared_is_not_used(workspace, home, outside, trap):
    usual = Path(os.environ["TMPDIR"], f"tenure-{os.getuid()}")
    usual.symlink_to(outside) if trap == "link" else (usual.mkdir(), usual.chmod(0o777))

    first, again = (boundary_for(workspace, "s", home, os.environ).scratch for _ in range(2))

    assert first == again
    assert not first.is_relative_to(usual.resolve())


def test_many_scratch_folders_are_looked_through_once_an_hour(boundary, workspace, home):
    for number in range(MANY_SCRATCHES):
        (boundary.scratch.parent / str(number)).mkdir()
    boundary_for(workspace, "first", home, os.environ)
    os.utime(boundary.scratch, (0, 0))
    boundary_for(workspace, "second", home, os.environ)
    assert boundary.scratch.exists()
    os.utime(boundary.scratch.parent / "swept", (0, time.time() - 3601))
    boundary_for(workspace, "third", home, os.environ)
    assert not boundary.scratch.exists()


def test_a_new_session_removes_stale_scratch_folders(boundary, workspace, home):
    recent = boundary_for(workspace, "recent", home, os.environ).scratch
    (boundary.scratch / "file").touch()
    os.utime(boundary.scratch, (0, time.time() - SCRATCH_LIFETIME - 1))

    boundary_for(workspace, "new", home, os.environ)

    assert (boundary.scratch.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize(
    ("path", "read", "write"),
    [
        ("a/b", Effect.READ, Effect.WRITE),
        ("~draft", Effect.READ, Effect.WRITE),
        ("$TMPDIR/a", Effect.READ, Effect.WRITE),
        (".git/info/exclude", Effect.READ, Effect.WRITE),
        ("src/hooks/config", Effect.READ, Effect.WRITE),
        ("../workspace-2/a", Effect.EXECUTE, Effect.EXTERNAL),
        ("~/notes", Effect.EXECUTE, Effect.EXTERNAL),
        ("away/kept", Effect.EXECUTE, Effect.EXTERNAL),
    ],
)
def test_a_paths_effect_follows_from_where_it_leads(boundary, workspace, outside, path, read, write):
    (workspace / "away").symlink_to(outside)

    assert [locate(boundary, path, write=each)[1] for each in (False, True)] == [read, write]


@pytest.mark.parametrize(
    "path", ["~/.ssh/id", "~/.SSH/id", "~/.tenure/db", "keys/x", "/proc/self/environ", "/dev/zero"]
)
@pytest.mark.parametrize("in_home", [False, True])
def test_hidden_places_are_refused(workspace, home, path, in_home):
    root = Path.home() if in_home else workspace
    (root / "keys").symlink_to(Path.home() / ".aws")

    with pytest.raises(ToolError, match="hidden"):
        locate(boundary_for(root, "s", home, os.environ), path, write=False)


def test_a_workspace_may_lie_in_tenures_home_but_not_be_it(home):
    boundary = boundary_for(home / "work", "s", home, os.environ)

    assert locate(boundary, "a", write=True)[1] is Effect.WRITE
    with pytest.raises(ToolError, match="hidden"):
        locate(boundary, "../config.yaml", write=False)
    with pytest.raises(InputError, match="cannot be the workspace"):
        boundary_for(home, "s", home, os.environ)


@pytest.mark.parametrize(
    "path",
    [
        ".git/config",
        ".GIT/Hooks/pre-commit",
        ".git/commondir",
        ".git/modules/a/b/config",
        ".git/worktrees/w/config.worktree",
        "sub/.git",
        "sub/.git/hooks/pre-push",
        ".tenure/policy.yaml",
        "shortcut/pre-commit",
        "tools/hooks/pre-commit",
        "included",
        "bare/config",
        "almost/HEAD",
        "~/.gitconfig",
    ],
)
def test_protected_places_can_be_read_but_not_written(boundary, workspace, path):
    git(repository(workspace), "config", "core.hooksPath", "tools/hooks")
    git(workspace, "config", "include.path", "../included")
    git(workspace, "init", "--bare", "--template=", "bare")
    (workspace / "almost/hooks").mkdir(parents=True)
    (workspace / "shortcut").symlink_to(".git/hooks")

    locate(boundary, path, write=False)
    with pytest.raises(ToolError, match="protected"):
        locate(boundary, path, write=True)


def test_a_link_swapped_in_after_the_check_is_not_followed(boundary, workspace, outside):
    path, _ = locate(boundary, "folder/kept", write=True)
    (workspace / "folder").symlink_to(outside)

    with pytest.raises(ToolError, match="link"):
        open_file(path)
    with pytest.raises(ToolError, match="link"), open_folder(path.parent / "new", create=True):
        pass
    assert not (outside / "new").exists()


def test_a_pipe_is_refused_and_not_waited_for(workspace):
    os.mkfifo(workspace / "pipe")

    with pytest.raises(ToolError, match="pipe"):
        open_file(workspace / "pipe")
