"""Skills as folders: finding, reading and writing them."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tenure.core.errors import ToolError
from tenure.core.sandbox import under
from tenure.sandbox.boundary import open_file, open_folder, real
from tenure.skills.bundle import DEEPEST, MAIN, Bundle, File, SkillError, check_size, is_litter, is_main, tidy
from tenure.skills.format import slug

MOST_FOLDERS = 50_000  # looked through in one search
ASIDE = ".aside"  # holds what was replaced or removed, and is in no version
STAGED = ".tenure-staged-"  # starts the name of a folder that is being written
SETTLED = 50_000_000  # nanoseconds; a file changed more lately could change again and keep its times


@dataclass(frozen=True)
class Problem:
    """Why a skill was skipped."""

    path: str
    reason: str


class Found(NamedTuple):
    path: str  # as the user knows it
    real: str
    category: str  # from the folders above it


def find(
    roots: Iterable[Path],
    may_enter: Callable[[str], bool] = lambda _: True,
    *,
    dotted: bool = False,
    below: bool = False,
) -> tuple[list[Found], list[Problem]]:
    """The skills in and below `roots`, the shallowest first. A linked folder is entered if its target may be.

    With `below`, a root is never a skill itself.
    """
    left = [Found(str(root), os.path.realpath(root), "") for root in roots if os.path.lexists(root)]
    found, problems, seen, tops = [], [], set(), len(left)
    for count, folder in enumerate(left):
        if folder.real in seen:
            continue
        seen.add(folder.real)
        if count > MOST_FOLDERS:
            problems.append(Problem(folder.path, f"The search stopped here, at its limit of {MOST_FOLDERS:,} folders."))
            break
        if not may_enter(folder.real):
            problems.append(Problem(folder.path, "It leads to a place outside, or to a hidden one."))
            continue
        try:
            if (entries := _unless_a_skill(folder.real, may_be=not (below and count < tops))) is None:
                found.append(folder)
                continue
        except OSError as error:
            problems.append(Problem(folder.path, f"It cannot be read: {error.strerror}."))
            continue
        category = "" if count < tops else category_of([Path(folder.path).name]) or folder.category
        for entry in entries:
            if is_litter(entry.name) or entry.name.startswith((ASIDE, STAGED) if dotted else "."):
                continue
            path = f"{folder.path}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                left.append(Found(path, entry.path, category))
            elif entry.is_symlink() and not os.path.isfile(entry):  # noqa: PTH113
                left.append(Found(path, os.path.realpath(entry), category))
            elif entry.name.lower() in ("skill.md", "skill.md.txt", "skills.md", "skill.txt", "skill.markdown"):
                problems.append(Problem(path, f"To be a skill, it must be named {MAIN}, in a folder of its own."))
    return found, problems


def _unless_a_skill(folder: str, may_be: bool) -> list[os.DirEntry[str]] | None:
    """Its entries, in order."""
    if may_be and os.access(f"{folder}/{MAIN}", os.F_OK):  # the usual spelling needs no listing
        return None
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    return None if may_be and any(is_main(entry.name) for entry in entries) else entries


def category_of(above: Sequence[str]) -> str:
    """Of the folders above a skill, the nearest whose name says something."""
    return next((slug(name) for name in reversed(above) if name != "skills" and not name.startswith(".")), "")


def found_in(path: Path) -> tuple[list[Found], list[Problem]]:
    """`path` is a skill's folder, its SKILL.md, or a folder with skills somewhere below it."""
    root = (path.parent if is_main(path.name) and path.is_file() else path).absolute()
    if not root.is_dir():
        raise SkillError(f"{path} is not a folder. Give one that holds a {MAIN}, or a tree of such folders.")
    top = real(root)
    found, problems = find([root], lambda folder: under(folder, top), dotted=True)
    if not found and not problems:
        raise SkillError(f"There is no {MAIN} in or below {path}.")
    return found, problems


def _walk(folder: str, litter: list[str] | None = None) -> Iterator[tuple[str, os.stat_result]]:
    """All but its folders, by path inside it. No link is followed."""
    left, count = [""], 0
    for inside in left:
        if inside.count("/") > DEEPEST:
            raise SkillError(f"It is more than {DEEPEST} folders deep, the limit for a skill.")
        with os.scandir(f"{folder}/{inside}") as listing:
            for entry in listing:
                if is_litter(entry.name):
                    if litter is not None:
                        litter.append(inside + entry.name)
                elif entry.is_dir(follow_symlinks=False):
                    left.append(f"{inside}{entry.name}/")
                else:
                    count += 1
                    yield inside + entry.name, entry.stat(follow_symlinks=False)
                check_size(max(count, len(left)), 0)


def stamp(folder: str) -> str:
    """Changes whenever the skill's files do, and reads none. Empty if that cannot be promised."""
    try:
        facts = sorted((path, each.st_ctime_ns, each.st_mtime_ns, each.st_size) for path, each in _walk(folder))
    except (OSError, SkillError):
        return ""
    now = time.time_ns()
    if any(0 <= now - each[1] < SETTLED for each in facts):
        return ""
    return hashlib.blake2b(ascii(facts).encode(), digest_size=8).hexdigest()


def read(folder: Path | str, *, resolved: bool = False) -> Bundle:
    """A link to one of the skill's own files reads as that file. No other link is followed."""
    home, files, size = Path(folder) if resolved else real(folder), {}, 0
    try:
        for path, facts in list(_walk(str(home))):
            place = home / path
            if stat.S_ISLNK(facts.st_mode):
                place = real(place)
                if not under(place, home) or any(map(is_litter, place.relative_to(home).parts)) or place.is_dir():
                    raise SkillError(f"{path} is a link, and not to one of the skill's files. Put a copy in its place.")
            with open_file(place) as file:
                opened = os.fstat(file.fileno())
                check_size(0, size := size + opened.st_size)
                files[path] = File(file.read(opened.st_size), bool(opened.st_mode & stat.S_IXUSR))
    except OSError as error:
        raise SkillError(f"{error.filename} cannot be read: {error.strerror}.") from None
    except ToolError as error:
        raise SkillError(str(error)) from None
    return tidy(files)


def litter_in(folder: Path) -> list[str]:
    """What it holds that is no part of the skill, such as .git."""
    litter: list[str] = []
    list(_walk(str(folder), litter))
    return litter


def write(bundle: Bundle, folder: Path) -> None:
    """Into a resolved folder that does not hold these files yet. No link is followed."""
    for path, file in bundle.items():
        place = folder / path
        with open_folder(place.parent, create=True) as parent:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(
                os.open(place.name, flags, 0o777 if file.executable else 0o666, dir_fd=parent), "wb"
            ) as opened:
                opened.write(file.data)
