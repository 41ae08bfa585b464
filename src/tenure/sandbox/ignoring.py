"""Finds the .gitignore rules that hold in a folder, without git."""

import os
from collections.abc import Sequence
from pathlib import Path

from tenure.core.encoding import SAMPLE_BYTES, text_of
from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary
from tenure.sandbox.boundary import is_hidden, open_file, real
from tenure.sandbox.patterns import Patterns
from tenure.sandbox.protected import git_directory_of, small_text

LONGEST_PATTERN = 1000  # characters; reading one takes up to the square of that

# Innermost first: the length of a folder's path with its slash, and the patterns that hold from there down.
Rules = tuple[tuple[int, Patterns], ...]
# Whether a folder is a repository, which inherits no rules, and the lines of each of its ignore files.
Declared = tuple[bool, Sequence[Sequence[str]]]


def repository_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def inherited(boundary: Boundary, start: Path) -> Rules:
    """The rules that the folders above `start` set for it."""
    top = repository_root(start) or (boundary.workspace if start.is_relative_to(boundary.workspace) else start)
    rules: Rules = ()
    folder = top
    for name in start.relative_to(top).parts:
        rules = entering(folder, declared(boundary, folder), rules)
        folder /= name
        if ignores(rules, f"{folder}/", f"{name}/"):
            rules = ()  # whoever names an ignored folder wants to see what is in it
    return rules


def declared(boundary: Boundary, folder: Path) -> Declared:
    files = [folder / ".gitignore"]
    if git_directory := git_directory_of(folder):
        shared = real(git_directory / small_text(f"{git_directory}/commondir").strip())
        files.append(shared / "info" / "exclude")
    return bool(git_directory), [lines for file in files if (lines := _lines(boundary, file))]


def entering(folder: Path, own: Declared, rules: Rules) -> Rules:
    is_repository, files = own
    return (*((len(prefix_of(folder)), Patterns(lines)) for lines in files), *(() if is_repository else rules))


def ignores(rules: Rules, path: str, name: str) -> bool:
    """`path` is absolute. A folder's path and name end in a slash."""
    for base, patterns in rules:
        if (verdict := patterns.match(path[base:], name)) is not None:
            return verdict
    return False


def prefix_of(folder: Path) -> str:
    return str(folder).rstrip("/") + "/"


def _lines(boundary: Boundary, path: Path) -> list[str]:
    if is_hidden(boundary, path):
        return []
    try:
        with open_file(path) as file:
            data = file.read(SAMPLE_BYTES)
    except (OSError, ToolError):  # git, too, goes on without one that is missing, unreadable or a link
        return []
    return [line for line in (text_of(data) or "").split("\n") if 0 < len(line) <= LONGEST_PATTERN]
