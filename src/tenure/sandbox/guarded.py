"""The files that a task's checks declare, which its agent may not change.

A name is a file or folder, counted from the top of the workspace. A glob reads as in .gitignore.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from tenure.core.sandbox import Boundary
from tenure.sandbox.patterns import Patterns
from tenure.sandbox.protected import entries, within

MOST_PINNED = 100  # matches of globs; each costs a mount on every command
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store")


def is_glob(name: str) -> bool:
    return bool(re.search(r"[*?]", name))


def guarding(boundary: Boundary, guarded: Sequence[str]) -> Boundary:
    top = boundary.workspace
    places = [*named(top, guarded), *islice(matched(top, guarded), MOST_PINNED)]
    targets = [Path(os.path.realpath(place)) for place in places]
    inside = [target for target in targets if target.is_relative_to(top) and target != top]
    return replace(
        boundary, protected=tuple(dict.fromkeys([*boundary.protected, *places, *inside])), guarded=tuple(guarded)
    )


def is_guarded(top: Path, guarded: Sequence[str], path: Path) -> bool:
    """`path` need not exist."""
    if any(within(path, place) for place in named(top, guarded)):
        return True
    steps = path.relative_to(top).parts if path.is_relative_to(top) else ()
    for depth in range(1, len(steps) + 1):
        if _matches(guarded, "/".join(steps[:depth]), folder=depth < len(steps)):
            return True
        if _passed_over(top, guarded, "/".join(steps[:depth])):
            break
    return False


def named(top: Path, guarded: Sequence[str]) -> list[Path]:
    return [top / name for name in guarded if not is_glob(name)]


def matched(top: Path, guarded: Sequence[str]) -> Iterator[Path]:
    """The outermost files and folders that the globs match, the shallowest first. Follows no link."""
    places = set(named(top, guarded))
    queue = [""] if any(map(is_glob, guarded)) else []
    for prefix in queue:
        for entry in entries(top / prefix):
            folder = entry.is_dir(follow_symlinks=False)
            if _matches(guarded, prefix + entry.name, folder=folder):
                yield Path(entry.path)
            elif folder and Path(entry.path) not in places and not _passed_over(top, guarded, prefix + entry.name):
                queue.append(f"{prefix}{entry.name}/")


def _matches(guarded: Sequence[str], path: str, *, folder: bool) -> bool:
    path = path.casefold() + "/" * folder
    return bool(_globs(tuple(guarded)).match(path, path[path.rfind("/", 0, -1) + 1 :]))


@lru_cache(16)
def _globs(guarded: tuple[str, ...]) -> Patterns:
    return Patterns(re.sub(r"^[!#]", r"\\\g<0>", name.casefold()) for name in guarded if is_glob(name))


def _passed_over(top: Path, guarded: Sequence[str], path: str) -> bool:
    """Installed packages bring tests of their own. A folder on the way to something declared is always entered."""
    if any(each.startswith(f"{path}/") for each in guarded):
        return False
    name = path.rpartition("/")[2]
    return name.startswith(".") or name in ("node_modules", *CACHES) or os.path.lexists(top / path / "pyvenv.cfg")
