"""Makes a throwaway copy of a workspace."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tenure.agents.desks import repository
from tenure.agents.desks.files import copy_all, drafted
from tenure.agents.desks.walking import CACHES, Found, everything, listed, walk
from tenure.core.errors import InputError, ToolError
from tenure.core.sandbox import Boundary, under

MOST_FILES = 50_000  # with folders and links
MOST_BYTES = 1_000_000_000
# An ignored file or folder is copied if it is within these, and while all such together are within ten times these.
SMALL_FILES, SMALL_BYTES = 200, 10_000_000
# A link to these would keep a build from making them anew.
_BUILT = re.compile(r"_?build|dist|target|out|obj|coverage|htmlcov|\.(?:next|nuxt|tox|nox|gradle|turbo|cache)")


def make_copy(boundary: Boundary, to: Path, *, borrow: bool = True) -> None:
    """Copy the boundary's workspace to `to`, which is missing or empty, and appears whole. Blocks.

    With `borrow`, git's objects and large ignored things are not copied but referred to. That is of no use where
    commands do not see this machine's files.
    """
    try:
        with drafted(to) as draft:
            fill(boundary, draft, borrow=borrow)
    except (OSError, ToolError) as error:
        raise failure(boundary.workspace, error) from error


def failure(origin: Path, error: Exception) -> InputError:
    return InputError(f"No copy of {origin} could be made: {str(error).rstrip('.')}. Mend that, and try again.")


def fill(boundary: Boundary, to: Path, *, borrow: bool) -> None:
    top = boundary.workspace
    plan = _Plan(boundary, can_borrow(boundary, borrow))
    for each in walk(boundary, top):  # nothing is copied until it is known that all will fit
        if each.name == ".git":
            plan.add_repository(each.path)
        elif each.ignored:
            plan.add_ignored(each)
        else:
            plan.add([each])
    copy_all(top, plan.copied, to)
    _link(top, plan.linked, to)
    for path, (own, shared) in plan.repositories.items():
        repository.copy_repository(boundary, own, shared, to / path, borrow=plan.borrow)


def lend_ignored(boundary: Boundary, to: Path, *, borrow: bool) -> None:
    """Give a fresh checkout what git ignores in the workspace, such as its installed dependencies."""
    top = boundary.workspace
    plan = _Plan(boundary, can_borrow(boundary, borrow))
    for each in walk(boundary, top):
        target = to / each.path
        fits = each.ignored and each.name != ".git" and target.parent.is_dir() and target.resolve() == target
        if fits and not target.exists():
            plan.add_ignored(each)
    copy_all(top, plan.copied, to)
    _link(top, plan.linked, to)


def can_borrow(boundary: Boundary, wanted: bool) -> bool:
    """A workspace in a hidden place, as another desk is, cannot be seen from its copy."""
    return wanted and not any(under(boundary.workspace, veil) for veil in boundary.veiled)


def check_size(origin: Path, files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        excess = f"{MOST_FILES:,} files and folders" if files > MOST_FILES else f"{MOST_BYTES / 1e6:,g} MB"
        raise InputError(
            f"{origin} holds more than {excess}, the limit for a copy to work in. "
            "Start in a smaller folder, or list what is large in .gitignore."
        )


def _link(top: Path, paths: Iterable[str], to: Path) -> None:
    for path in paths:
        (to / path).symlink_to(top / path)


def _size(found: Iterable[Found]) -> int:
    return sum(each.status.st_size for each in found if not each.is_folder)


@dataclass
class _Plan:
    boundary: Boundary
    borrow: bool
    copied: list[Found] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    repositories: dict[str, tuple[Path, Path]] = field(default_factory=dict)
    _files: int = 0
    _bytes: int = 0
    _spare_files: int = 10 * SMALL_FILES
    _spare_bytes: int = 10 * SMALL_BYTES

    def add(self, found: list[Found]) -> None:
        self._count(found)
        self.copied += found

    def add_repository(self, path: str) -> None:
        if found := repository.directories(self.boundary, (self.boundary.workspace / path).parent):
            self.repositories[path] = found
            self._count([] if self.borrow else repository.objects_of(self.boundary, found[1]))

    def add_ignored(self, entry: Found) -> None:
        if CACHES.fullmatch(entry.name):
            return
        boundary, top = self.boundary, self.boundary.workspace
        whole = [entry, *islice(everything(boundary, top, entry.path) if entry.is_folder else (), SMALL_FILES)]
        size = _size(whole)
        small = len(whole) <= min(SMALL_FILES, self._spare_files) and size <= min(SMALL_BYTES, self._spare_bytes)
        if small and not any(each.name == ".git" for each in whole):
            self._spare_files, self._spare_bytes = self._spare_files - len(whole), self._spare_bytes - size
            self.copied += whole
        elif not (entry.is_folder and _BUILT.fullmatch(entry.name)):
            # The folder itself is real, so that a pattern such as `node_modules/` still matches it.
            inner = listed(boundary, top, entry.path) if entry.is_folder else [entry]
            if len(inner) <= MOST_FILES // 10:
                self.copied += [entry] * entry.is_folder + [each for each in inner if each.is_link]
                self.linked += [each.path for each in inner if self.borrow and not each.is_link]
            elif self.borrow:
                self.linked.append(entry.path)

    def _count(self, found: list[Found]) -> None:
        self._files, self._bytes = self._files + len(found), self._bytes + _size(found)
        check_size(self.boundary.workspace, self._files, self._bytes)
