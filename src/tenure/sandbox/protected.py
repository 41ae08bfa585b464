"""The places that no agent may write, because what they say is later run or obeyed outside the sandbox."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tenure.core.sandbox import Boundary

OWN_FOLDER = ".tenure"
# The entries of a git directory that hold code, name code, or say where those are to be found.
GIT_CONTROLS = ("hooks", "config", "config.worktree", "commondir")
_NAMED_PATH = re.compile(r'^[ \t]*(?:\[[^\]\n]*\][ \t]*)?(hookspath|path)[ \t]*=[ \t]*"?([^"\n#;]+)', re.I | re.M)


def is_protected(boundary: Boundary, path: Path) -> bool:
    """Whether `path`, which need not exist, is or lies in a protected place."""
    if any(within(path, place) for place in (boundary.workspace / OWN_FOLDER, *boundary.protected)):
        return True
    if path.is_relative_to(boundary.scratch):
        return False
    if _named_like_a_control([part.casefold() for part in path.parts]):
        return True
    if any(map(_completes_a_repository, (path, *path.parents))):
        return True
    places = [Path(os.path.realpath(boundary.workspace / OWN_FOLDER))]
    for folder in path.parents:
        if os.path.lexists(folder / "HEAD"):
            places += controls(folder, folder)
        if git_directory := git_directory_of(folder):
            places += controls(git_directory, folder)
    return any(within(path, place) for place in places)


def linked_from(home: Path) -> list[Path]:
    """Where the home's settings and hook scripts really are, if they are links: into a dotfiles repository, say."""
    found = [each for each in entries(home) if each.name.endswith((".yaml", ".json")) or each.name == "hooks"]
    for entry in islice(found, 1000):  # links may loop
        found += entries(entry.path)
    return [Path(os.path.realpath(each)) for each in found[:1000] if each.is_symlink()]


def within(path: Path, place: Path) -> bool:
    """Ignores case, as some file systems do."""
    return f"{path}/".casefold().startswith(f"{str(place).rstrip('/')}/".casefold())


def _named_like_a_control(parts: list[str]) -> bool:
    if ".git" not in parts:
        return False
    inside = parts[parts.index(".git") + 1 :]
    if not inside or inside[0] in GIT_CONTROLS:
        return True
    return inside[0] in ("modules", "worktrees") and any(part in GIT_CONTROLS for part in inside[2:])


def _completes_a_repository(entry: Path) -> bool:
    """Whether making it could turn its folder into a repository, which would obey the controls already there."""
    if entry.name.casefold() not in ("head", "objects", "refs") or os.path.lexists(entry):
        return False
    headed = os.path.lexists(entry.with_name("HEAD")) or entry.name == "HEAD"
    return headed and any(os.path.lexists(entry.with_name(each)) for each in GIT_CONTROLS)


def git_directory_of(worktree: Path) -> Path | None:
    entry = f"{worktree}/.git"
    if os.path.isdir(entry):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        return Path(os.path.realpath(entry))
    pointer = small_text(entry)
    return Path(os.path.realpath(worktree / pointer[7:].strip())) if pointer.startswith("gitdir:") else None


def controls(git_directory: Path, worktree: Path) -> Iterator[Path]:
    """A repository's hooks and config, with whatever they link to or include."""
    for name in GIT_CONTROLS:
        yield git_directory / name
    named = [git_directory / "hooks", git_directory / "config"]
    for key, value in _NAMED_PATH.findall(small_text(f"{git_directory}/config")):
        named.append((git_directory if key.lower() == "path" else worktree) / os.path.expanduser(value.strip()))  # noqa: PTH111
    named += [Path(entry.path) for entry in entries(git_directory / "hooks") if entry.is_symlink()]
    for path in named:
        target = Path(os.path.realpath(path))
        # `core.hooksPath = /dev/null` switches hooks off, and `.` would freeze the whole project.
        if not (worktree.is_relative_to(target) or target.is_relative_to("/dev")):
            yield target


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """Nothing for what is not a readable folder."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def small_text(path: str) -> str:
    """The start of a file. Empty for what is missing or unreadable; never waits on a pipe."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            return os.fsdecode(file.read(1 << 18) or b"").replace("\0", "")
    except OSError:
        return ""
