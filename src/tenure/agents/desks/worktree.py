"""A checkout of HEAD on a branch of its own, which the user's repository gets when there is something on it.

It is a private clone. A linked work tree keeps its index, objects and branch in the user's `.git`, so to commit in
one, an agent would need the right to write there, and with it to move any branch.
"""

import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tenure.agents.desks import copying
from tenure.agents.desks.baseline import version_at
from tenure.agents.desks.files import put
from tenure.agents.desks.repository import copy_repository, directories, lend_objects, objects_of
from tenure.agents.desks.walking import narrowed
from tenure.core.errors import InputError
from tenure.core.sandbox import Boundary, under
from tenure.core.text import one_line
from tenure.sandbox.backend import trusted_program
from tenure.sandbox.boundary import is_hidden
from tenure.sandbox.ignoring import repository_root
from tenure.undo.store import read_json, write_json

SECONDS = 180
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.alternateRefsCommand=true",
    "core.sparseCheckout=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.fsckObjects=true",
    "fetch.writeCommitGraph=false",
)
# Without the user's config, and with only harmless lines of the repository's, no filter is defined.
_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class Branch(NamedTuple):
    """Kept beside the desk."""

    name: str
    base: str
    tip: str = ""  # the commit that the user's repository was last given


@dataclass(frozen=True)
class _Git:
    directory: Path
    environ: Mapping[str, str]
    tree: Path | None = None

    def __call__(self, *arguments: str, paths: Iterable[str] = ()) -> str:
        if not (program := trusted_program("git", self.environ)):
            raise InputError("A worktree needs git. Install it.")
        places = [f"--git-dir={self.directory}", *([f"--work-tree={self.tree}"] if self.tree else [])]
        try:
            done = subprocess.run(
                [program, *places, *(word for each in _SETTINGS for word in ("-c", each)), *arguments],
                cwd=self.tree or self.directory,
                env={"PATH": os.defpath, **_VARIABLES},
                input=b"".join(os.fsencode(path) + b"\0" for path in paths),
                capture_output=True,
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"git took more than {SECONDS} seconds in {self.directory}.") from None
        if done.returncode:
            raise InputError(f"git failed: {one_line(done.stderr.decode(errors='replace'), 300)}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def names(self, *arguments: str) -> list[str]:
        return self(*arguments).split("\0")[:-1]


def branch_of(desk: Path) -> Branch | None:
    return Branch(*stored) if (stored := read_json(desk.with_name(".branch"))) else None


def check_out(source: Boundary, to: Path, label: str, environ: Mapping[str, str], *, borrow: bool) -> None:
    top = source.workspace
    if not (found := directories(source, top)):
        above = repository_root(top.parent)
        advice = f"Start in {above}" if above else "Run `git init` and commit"
        raise InputError(
            f"A worktree needs a git repository, and {top} is not the top of one. {advice}, or ask for none."
        )
    if not (borrowed := copying.can_borrow(source, borrow)):
        objects = objects_of(source, found[1])
        copying.check_size(top, len(objects), sum(each.status.st_size for each in objects))
    copy_repository(source, *found, to / ".git", borrow=borrowed)
    (to / ".git/index").unlink(missing_ok=True)
    git = _Git(to / ".git", environ, to)
    if not (base := git("rev-list", "--ignore-missing", "--max-count=1", "HEAD", "--")):
        raise InputError(f"A worktree starts from a commit, and {top} has none. Commit, or ask for no worktree.")
    listing = [line.split("\t", 1) for line in git.names("ls-tree", "-rlz", base)]
    copying.check_size(top, len(listing), sum(int(facts.split()[3].replace("-", "0")) for facts, _ in listing))
    near = narrowed(source, top)
    secret = {path for _, path in listing if is_hidden(near, top / path)}
    branch = Branch(f"tenure/{re.sub(r'[^a-zA-Z0-9_-]+', '-', label)}", base)
    git("update-ref", f"refs/heads/{branch.name}", base)
    git("symbolic-ref", "HEAD", f"refs/heads/{branch.name}")
    git("read-tree", base)
    git("update-index", "--skip-worktree", "-z", "--stdin", paths=secret)
    git("checkout-index", "--index", "-z", "--stdin", paths=(path for _, path in listing if path not in secret))
    copying.lend_ignored(source, to, borrow=borrow)
    write_json(to.with_name(".branch"), branch)


def publish(desk: Boundary, origin: Boundary, changed: Iterable[str], author: str, environ: Mapping[str, str]) -> None:
    """Give the origin a branch with the desk's commits, and one more for whatever of `changed` they lack."""
    place, branch, found = desk.workspace, branch_of(desk.workspace), directories(origin, origin.workspace)
    if not (branch and found):
        raise InputError(f"{origin.workspace} is no longer a git repository.")
    with tempfile.TemporaryDirectory(prefix=".publishing-", dir=place.parent) as folder:
        # The agent could write to its repository and its files, so git runs only on a copy that has no link out.
        git = _Git(Path(folder, "git"), environ, tree := Path(folder, "tree"))
        tree.mkdir()
        copy_repository(desk, place / ".git", place / ".git", git.directory, borrow=False)
        lend_objects(found[1], git.directory)
        (git.directory / "index").unlink(missing_ok=True)
        git("read-tree", "HEAD")
        gone, present = [], []
        for path in {*changed, *git.names("diff-tree", "-r", "-z", "--name-only", branch.base, "HEAD")}:
            if ".." in path.split("/") or not under(place / path, place) or is_hidden(desk, place / path):
                continue
            version = version_at(place / path)
            if not version or (stat.S_ISDIR(version.mode) and not os.path.lexists(place / path / ".git")):
                gone.append(path)
            elif version.data is not None:
                put(tree / path, version.mode, version.data)
                present.append(path)
        git("update-index", "--force-remove", "-z", "--stdin", paths=gone)
        git("update-index", "--add", "--replace", "-z", "--stdin", paths=present)
        tip, whole = git("rev-parse", "HEAD"), git("write-tree")
        if whole != git("rev-parse", "HEAD^{tree}"):
            identity = ("-c", f"user.name={author}", "-c", "user.email=tenure@localhost")
            tip = git(*identity, "commit-tree", "-p", tip, "-m", f"Keep what {author} left uncommitted", whole)
        git("update-ref", "--no-deref", "HEAD", tip)
        real = _Git(found[1], environ)
        real(
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            str(git.directory),
            "HEAD",
        )
    name, replaced = branch.name, branch.tip
    if not _is_ours(real, branch):
        replaced = ""
        taken = real("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/tenure").split("\n")
        name = next(each for n in count(1) if (each := f"{name}-{n}" if n > 1 else name) not in taken)
    real("update-ref", "--no-deref", f"refs/heads/{name}", tip, replaced)
    write_json(place.with_name(".branch"), Branch(name, branch.base, tip))


def withdraw(desk: Path, origin: Boundary, environ: Mapping[str, str]) -> None:
    """Delete the desk's branch from the origin, unless the user has taken it up."""
    if (branch := branch_of(desk)) and (found := directories(origin, origin.workspace)):
        with suppress(InputError):
            if _is_ours(real := _Git(found[1], environ), branch):
                real("update-ref", "--no-deref", "-d", f"refs/heads/{branch.name}", branch.tip)


def _is_ours(git: _Git, branch: Branch) -> bool:
    """Whether it is where we left it, and not checked out."""
    format_ = "--format=%(objectname)%(worktreepath)"
    return bool(branch.tip) and git("for-each-ref", format_, f"refs/heads/{branch.name}") == branch.tip
