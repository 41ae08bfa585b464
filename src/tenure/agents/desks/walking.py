"""Lists and opens what a folder holds. No link is followed, and hidden places are passed over."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tenure.core.errors import InputError
from tenure.core.sandbox import Boundary
from tenure.sandbox.boundary import is_hidden, open_folder
from tenure.sandbox.ignoring import Rules, declared, entering, ignores, inherited, prefix_of
from tenure.sandbox.protected import within

DEEPEST = 100  # folders
CACHES = re.compile(r"__pycache__|\.(?:pytest|mypy|ruff)_cache|\.hypothesis|\.DS_Store")
_NEVER_WORK = re.compile(rf"{CACHES.pattern}|\.git|\.venv|node_modules")


class Found(NamedTuple):
    path: str  # below the top
    status: os.stat_result
    ignored: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.status.st_mode)


def walk(boundary: Boundary, origin: Path, settled: Mapping[str, bool] = {}) -> Iterator[Found]:
    """The workspace, under the ignore rules that it would have at `origin`. An ignored folder is not entered.

    `settled` says of some paths whether they are ignored, whatever the rules have since become.
    """
    top, as_if = boundary.workspace, prefix_of(origin)
    near = narrowed(boundary, top)
    queue: list[tuple[str, Rules]] = [("", inherited(boundary, origin))]
    for folder, rules in queue:
        found = listed(near, top, folder)
        if any(each.name in (".git", ".gitignore") for each in found):
            rules = entering(origin / folder, declared(boundary, top / folder), rules)
        for each in found:
            name, slash = each.name, "/" * each.is_folder
            if (ignored := settled.get(each.path)) is None:
                ignored = bool(_NEVER_WORK.fullmatch(name)) or ignores(rules, as_if + each.path + slash, name + slash)
            if each.is_folder and not (ignored := ignored or not _can_enter(top, each.path)):
                queue.append((each.path, rules))
            yield Found(each.path, each.status, ignored)


def everything(boundary: Boundary, top: Path, start: str) -> Iterator[Found]:
    """All that the folder `start` holds, ignored or not."""
    queue, near = [start], narrowed(boundary, top)
    for folder in queue:
        for each in listed(near, top, folder):
            if each.is_folder and _can_enter(top, each.path):
                queue.append(each.path)
            yield each


def narrowed(boundary: Boundary, top: Path) -> Boundary:
    """Quicker to ask, and the same for what lies in `top`."""
    near = (place for place in boundary.hidden if within(place, top) or within(top, place))
    return replace(boundary, hidden=tuple(near))


def listed(boundary: Boundary, top: Path, folder: str) -> list[Found]:
    """Files, folders and links, but no pipes, sockets or devices."""
    prefix, found = f"{folder}/" if folder else "", []
    with suppress(PermissionError, FileNotFoundError), open_folder(top / folder) as opened:
        # Asking the boundary about every file would cost more than the rest of the walk.
        suspects = {place.name.casefold() for place in (*boundary.hidden, *boundary.veiled)}
        for name in os.listdir(opened):  # noqa: PTH208 (a descriptor)
            if name.casefold() in suspects and is_hidden(boundary, top / folder / name):
                continue
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=opened)
                if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    found.append(Found(prefix + name, status))
    return found


def with_folders(top: Path, found: Iterable[Found]) -> Iterator[tuple[int, Found]]:
    """Each with a descriptor of the folder that it is in."""
    for parent, entries in groupby(found, lambda each: each.path.rpartition("/")[0]):
        with open_folder(top / parent) as folder:
            yield from ((folder, each) for each in entries)


def open_entry(folder: int, name: str) -> int:
    return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)


def _can_enter(top: Path, path: str) -> bool:
    if path.count("/") >= DEEPEST:
        raise InputError(f"{top} has folders more than {DEEPEST} deep, in {path[:60]!r}. List them in .gitignore.")
    return os.access(f"{top}/{path}", os.R_OK | os.X_OK)
