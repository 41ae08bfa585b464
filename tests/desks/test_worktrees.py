import shutil

import pytest

from tenure.app.agents import desks
from tenure.app.agents.applying import tools
from tenure.core.errors import InputError
from tests.desks.trees import committed, lay, picture
from tests.sandbox.rigs import git
from tests.support import use, write_home

BRANCH = "tenure/coder-one"


@pytest.fixture
def worktree(seat):
    return lambda **changes: seat(**{"kind": "worktree", "agent": "coder", "tier": "supervised"} | changes)


def branches(workspace):
    return git(workspace, "branch", "--format=%(refname:short)").split()


async def test_the_work_arrives_on_a_branch_and_no_other_moves(worktree, workspace):
    write_home("config.yaml", "sandbox: {hidden: [.env]}")
    committed(workspace, {"a": "one\n", "b": "", "c": "kept", ".env": "SECRET", ".gitignore": "local/"})
    lay(workspace, {"dirty": "", "local/data": "lent"})
    desk = worktree()
    assert sorted(each.name for each in desk.path.iterdir()) == [".git", ".gitignore", "a", "b", "c", "local"]
    ran = await desk.sh(
        "git status -sb; echo two > a; echo lost > c; git commit -qam second; git branch -f main; git tag v1;"
        "printf kept > c; rm b; mkdir b; echo new > d"
    )
    assert ran.output == f"## {BRANCH}\n"
    desks.put_away(desk.system, desk.settings)
    assert git(workspace, "log", "--format=%s%d", BRANCH).splitlines() == [
        f"Keep what coder left uncommitted ({BRANCH})",
        "second",
        "first (HEAD -> main)",
    ]
    assert git(workspace, "diff", "--name-status", "main", BRANCH).split() == ["M", "a", "D", "b", "A", "d"]
    assert git(workspace, "status", "-s") == "?? dirty\n"
    assert f"3 files on the branch {BRANCH}" in desks.notice(desk.system, desk.settings, "RUN")
    await use(tools(desk.system)[0], desk.context)
    assert git(workspace, "status", "-s") == " M a\n D b\n?? d\n?? dirty\n"
    shutil.rmtree(desk.path)
    git(workspace, "fsck", "--connectivity-only")


async def test_none_of_the_repositorys_programs_runs(worktree, workspace, home, tmp_path):
    committed(workspace, {"a": "one\n", ".gitattributes": "* filter=spy"})
    spy = lay(tmp_path, {"spy": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "spy"
    spy.chmod(0o755)

    def arm(directory):
        (directory / "hooks").mkdir()
        for hook in ("post-checkout", "reference-transaction", "post-index-change"):
            shutil.copy(spy, directory / "hooks" / hook)
        for key in ("core.fsmonitor", "filter.spy.smudge", "filter.spy.clean", "uploadpack.packObjectsHook"):
            for config in (directory / "config", home.parent / ".gitconfig"):
                git(tmp_path, "config", "--file", config, key, spy)

    arm(workspace / ".git")
    desk = worktree()
    arm(lay(desk.path, {"a": "two\n"}) / ".git")
    desks.put_away(desk.system, desk.settings)
    assert git(workspace, "cat-file", "-p", f"{BRANCH}:a") == "two\n"
    desks.discard(desk.system, desk.settings)
    assert not (tmp_path / "ran").exists()
    assert branches(workspace) == ["main"]


async def test_a_branch_follows_the_desk_until_the_user_takes_it_up(worktree, workspace):
    committed(workspace, {"a": "one"})
    desk = worktree()

    def finish(content):
        lay(desk.path, {"a": content})
        desks.put_away(desk.system, desk.settings)
        return {name: git(workspace, "show", f"{name}:a") for name in branches(workspace)[1:]}

    assert finish("two") == {BRANCH: "two"}
    assert finish("three") == {BRANCH: "three"}
    git(workspace, "switch", "-q", BRANCH)
    assert finish("four") == {BRANCH: "three", f"{BRANCH}-2": "four"}
    assert finish("one") == {BRANCH: "three"}
    assert not desk.path.exists()


async def test_a_low_tier_gets_no_branch(worktree, workspace):
    whole = picture(committed(workspace, {"a": "one"}))
    desk = worktree(tier="intern")
    lay(desk.path, {"a": "two"})
    desks.put_away(desk.system, desk.settings)
    assert picture(workspace) == whole
    assert desk.changes.paths == ("a",)


async def test_it_needs_a_repository_with_a_commit(worktree, workspace, home):
    with pytest.raises(InputError, match="git init"):
        worktree()
    committed(workspace.parent, {"a": ""})
    with pytest.raises(InputError, match=f"Start in {workspace.parent}"):
        worktree()
    git(workspace, "init", "-q")
    with pytest.raises(InputError, match="has none"):
        worktree()
    assert not list((home / "work/desks").iterdir())
