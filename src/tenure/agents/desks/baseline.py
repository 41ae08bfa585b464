"""What a desk held when it was made, and how it has come to differ. This is kept beside it, out of the agent's sight.

.contents   the bytes of every file and the target of every link, one after another
.index      {"files": {path: [mode, offset, size, stamp]}, "ignored": {path of a folder or what is ignored: whether}}
"""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tenure.agents.desks.files import carried, transfer
from tenure.agents.desks.walking import Found, open_entry, walk, with_folders
from tenure.core.errors import InputError
from tenure.core.sandbox import Boundary
from tenure.sandbox.boundary import is_hidden, open_folder
from tenure.undo.entries import status_at
from tenure.undo.store import read_json, write_json

LARGEST_FILE = 50_000_000  # of those that changed
MOST_READ = 200_000_000  # bytes of changed files, before and after
_BLOCK = 4096  # only whole blocks can be shared between files


@dataclass(frozen=True)
class Version:
    mode: int
    data: bytes | None = field(repr=False)  # a file's bytes or a link's target; None if too large or unreadable

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Change(NamedTuple):
    path: str
    before: Version | None
    after: Version | None


class _Saved(NamedTuple):
    mode: int
    offset: int
    size: int
    stamp: int  # the time of its last change, or 0


def version_of(folder: int, name: str, largest: int = LARGEST_FILE) -> Version:
    status = os.lstat(name, dir_fd=folder)
    if stat.S_ISLNK(status.st_mode):
        return Version(stat.S_IFLNK, os.fsencode(os.readlink(name, dir_fd=folder)))
    readable = stat.S_ISREG(status.st_mode) and os.access(name, os.R_OK, dir_fd=folder)
    if not readable or status.st_size > largest:
        return Version(_mode(status), None)
    with os.fdopen(open_entry(folder, name), "rb") as file:
        return Version(_mode(status), file.read(status.st_size))


def version_at(path: Path) -> Version | None:
    """None if nothing is there, or if the way there leads through a link or a file."""
    if not status_at(path):
        return None
    with open_folder(path.parent) as folder:
        return version_of(folder, path.name)


def as_carried(link: Version, top: Path, path: str) -> Version:
    return Version(link.mode, os.fsencode(carried(os.fsdecode(link.data or b""), top, path)))


def _mode(status: os.stat_result) -> int:
    return stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else stat.S_IFMT(status.st_mode) | status.st_mode & 0o777


@dataclass(frozen=True)
class Baseline:
    boundary: Boundary  # the desk's
    origin: Path

    @property
    def _contents(self) -> Path:
        return self.boundary.workspace.with_name(".contents")

    @property
    def _index(self) -> Path:
        return self.boundary.workspace.with_name(".index")

    def take(self) -> None:
        top, files = self.boundary.workspace, {}
        found = list(walk(self.boundary, self.origin))
        with self._contents.open("xb", buffering=0) as contents:
            for folder, each in with_folders(top, (each for each in found if not (each.ignored or each.is_folder))):
                start = contents.seek(-contents.tell() % _BLOCK * (each.status.st_size >= 16 * _BLOCK), os.SEEK_CUR)
                if each.is_link:
                    contents.write(version_of(folder, each.name).data or b"")
                else:
                    source = open_entry(folder, each.name)
                    try:
                        transfer(source, contents.fileno(), each.status.st_size)
                    finally:
                        os.close(source)
                files[each.path] = _Saved(_mode(each.status), start, contents.tell() - start, each.status.st_ctime_ns)
        # A file can change twice within one tick of the clock, so the times of the latest prove nothing.
        now = self._contents.stat().st_ctime_ns
        files = {path: saved if saved.stamp < now else saved._replace(stamp=0) for path, saved in files.items()}
        self._write(files, {each.path: each.ignored for each in found if each.ignored or each.is_folder})

    def changes(self) -> list[Change]:
        """Of files and links, in order of path."""
        files, ignored = self._read()
        found = list(walk(self.boundary, self.origin, ignored | dict.fromkeys(files, False)))
        present = {each.path: each for each in found if not (each.ignored or each.is_folder)}
        closed = tuple(
            f"{each.path}/" for each in found if each.ignored and each.is_folder and not ignored.get(each.path)
        )
        gone = [path for path in files.keys() - present.keys() if not path.startswith(closed)]
        gone = [path for path in gone if not is_hidden(self.boundary, self.boundary.workspace / path)]
        touched = [
            each for path, each in present.items() if path not in files or files[path].stamp != each.status.st_ctime_ns
        ]
        return sorted(self._compared(files, touched, gone), key=lambda change: change.path)

    def advance(self, applied: Iterable[Change]) -> None:
        """From now on these are no changes."""
        files, ignored = self._read()
        with self._contents.open("ab") as contents:
            for path, _, after in applied:
                files.pop(path, None)
                if after and after.data is not None:
                    files[path] = _Saved(after.mode, contents.tell(), len(after.data), 0)
                    ignored |= {str(folder): False for folder in Path(path).parents[:-1]}
                    contents.write(after.data)
        self._write(files, ignored)

    def _compared(self, files: dict[str, _Saved], touched: list[Found], gone: list[str]) -> Iterator[Change]:
        top, room = self.boundary.workspace, MOST_READ
        with self._contents.open("rb") as contents:

            def before(path: str) -> Version | None:
                if not (saved := files.get(path)):
                    return None
                contents.seek(saved.offset)
                return Version(saved.mode, contents.read(saved.size) if saved.size <= min(room, LARGEST_FILE) else None)

            def unchanged(folder: int, each: Found) -> bool:
                saved = files.get(each.path)
                if not saved or saved.mode != _mode(each.status):
                    return False
                contents.seek(saved.offset)
                if each.is_link:
                    return version_of(folder, each.name).data == contents.read(saved.size)
                if saved.size != each.status.st_size or not os.access(each.name, os.R_OK, dir_fd=folder):
                    return False
                with os.fdopen(open_entry(folder, each.name), "rb") as file:
                    return all(chunk == contents.read(len(chunk)) for chunk in iter(lambda: file.read(1 << 20), b""))

            def counted(change: Change) -> Change:
                nonlocal room
                room -= sum(len(version.data or b"") for version in (change.before, change.after) if version)
                return change

            for folder, each in with_folders(top, touched):
                if not unchanged(folder, each):
                    after = version_of(folder, each.name, min(room, LARGEST_FILE))
                    if after.is_link and after.data and after.data.startswith(b"/"):  # it may name the desk
                        after = as_carried(after, top, each.path)
                    yield counted(Change(each.path, before(each.path), after))
            yield from (counted(Change(path, before(path), None)) for path in gone)

    def _read(self) -> tuple[dict[str, _Saved], dict[str, bool]]:
        if not (index := read_json(self._index)) or not self._contents.is_file():
            raise InputError(
                f"The record of what {self.boundary.workspace} first held is damaged, so its changes cannot be told. "
                "Copy what you want from there."
            )
        return {path: _Saved(*saved) for path, saved in index["files"].items()}, index["ignored"]

    def _write(self, files: dict[str, _Saved], ignored: dict[str, bool]) -> None:
        write_json(self._index, {"files": files, "ignored": ignored})
