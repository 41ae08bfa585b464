"""The editable folders of one shelf, and a memo of what each held when it was last read."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tenure.core.sandbox import under
from tenure.sandbox.boundary import real
from tenure.sandbox.protected import entries
from tenure.skills import folders
from tenure.skills.bundle import Bundle, SkillError, digest
from tenure.skills.drafts import RULES, Draft, prepare
from tenure.skills.folders import ASIDE, STAGED, Found, Problem


class Copy(NamedTuple):
    path: str
    stamp: str
    name: str
    digest: str
    problem: str
    rules: str = RULES
    stored: str = ""  # the digest of the version that it was last known to be

    @property
    def recorded(self) -> bool:
        """Whether deleting it would lose nothing."""
        return bool(self.digest) and self.digest == self.stored


@dataclass(frozen=True)
class Copies:
    roots: Sequence[Path]
    memo: Path
    writable: bool = False  # then new skills go into the first root
    scanned: bool = True
    may_enter: Callable[[str], bool] = lambda _: True
    may_read: Callable[[str], bool] = lambda _: True
    announce: Callable[[str], None] = lambda _: None

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.memo.parent.mkdir(parents=True, exist_ok=True)
        with self.memo.with_suffix(".lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def remembered(self) -> dict[str, Copy]:
        try:
            return {row[0]: Copy(*row) for row in json.loads(self.memo.read_bytes())}
        except (OSError, ValueError, TypeError, LookupError):
            return {}

    def remember(self, copies: Sequence[Copy]) -> None:
        draft = self.memo.with_suffix(".new")
        draft.write_text(json.dumps(copies))
        draft.replace(self.memo)

    def survey(self, known: dict[str, Copy]) -> tuple[list[tuple[Found, Copy, Draft | None]], list[Problem]]:
        """A draft comes with each that has changed, and is sound."""
        found, problems = folders.find(self.roots, self.may_enter, below=True)
        if self.writable:
            self._sweep(found)
        return [(each, *self.examine(each, known.get(each.path))) for each in found], problems

    def _sweep(self, found: Sequence[Found]) -> None:
        """Clears what a crash left. Beyond a link, another home may be writing."""
        top = os.path.realpath(self.roots[0])
        for folder in {top, *(each.real.rpartition("/")[0] for each in found)}:
            inside = entries(folder) if under(folder, top) else ()
            for box in (Path(each.path) for each in inside if each.name.startswith(STAGED)):
                if (box / "old").exists():
                    self._keep(box / "old", "interrupted")
                shutil.rmtree(box, ignore_errors=True)

    def examine(self, found: Found, known: Copy | None) -> tuple[Copy, Draft | None]:
        stamp = folders.stamp(found.real)
        same_rules = known is not None and known.rules == RULES
        if known and same_rules and stamp and stamp == known.stamp and self.may_read(found.real):
            return known, None
        folder = Path(found.path).name
        copy = Copy(found.path, stamp, folder.lower(), "", "")
        if known:
            copy = copy._replace(name=known.name, stored=known.stored)
        try:
            if not self.may_read(found.real):
                return copy._replace(stamp="", problem="It holds a place that is hidden from agents."), None
            files = folders.read(found.real, resolved=True)
            copy = copy._replace(digest=digest(files))
            if known and same_rules and copy.digest == known.digest:
                return known._replace(stamp=stamp), None
            draft = prepare(files, folder, category=found.category, scan=self.scanned)
        except SkillError as error:
            return copy._replace(problem=str(error)), None
        return copy._replace(name=draft.skill.name, stored=copy.stored * (copy.name == draft.skill.name)), draft

    def free_place(self, name: str, taken: Sequence[Path] = ()) -> Path:
        places = (self.roots[0] / (name if number == 1 else f"{name}-{number}") for number in count(1))
        return next(place for place in places if not os.path.lexists(place) and place not in taken)

    @contextmanager
    def staged(self, files: Bundle, place: Path, recorded: bool) -> Iterator[None]:
        """Writes the files beside `place`, and puts them in its stead if the block succeeds.

        What the folder held is deleted only if it is `recorded` as a version. Its .git and the like stay.
        """
        target = real(place)
        target.parent.mkdir(parents=True, exist_ok=True)
        box = Path(tempfile.mkdtemp(prefix=STAGED, dir=target.parent))
        try:
            folders.write(files, box / "new")
            yield
        except BaseException:
            shutil.rmtree(box, ignore_errors=True)
            raise
        litter = []
        if target.exists():
            with suppress(SkillError):
                litter = folders.litter_in(target)
            target.rename(box / "old")
        (box / "new").rename(target)
        for path in litter:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (box / "old" / path).rename(target / path)
        if not recorded and (box / "old").exists():
            self._keep(box / "old", place.name)
        shutil.rmtree(box, ignore_errors=True)

    def delete(self, place: Path, recorded: bool) -> None:
        if place.is_symlink():
            place.unlink()
            return
        if not recorded or folders.litter_in(place):
            self._keep(place, place.name)
            return
        moved = self._set_aside(place, place.name)  # so that it is gone at once, and never half
        shutil.rmtree(moved.parent)
        with suppress(OSError):
            moved.parent.parent.rmdir()

    def _keep(self, folder: Path, name: str) -> None:
        self.announce(f"Files that may be in no version of a skill were moved to {self._set_aside(folder, name)}")

    def _set_aside(self, folder: Path, name: str) -> Path:
        (aside := self.roots[0] / ASIDE).mkdir(exist_ok=True)
        return Path(shutil.move(folder, Path(tempfile.mkdtemp(prefix=f"{name}-", dir=aside), name)))
