"""The files that make up the watched logs just now: each live one, and its rotated copies."""

import glob
import io
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tenure import InputError
from tenure.packs.soc.logs import files
from tenure.packs.soc.logs.reading import DAMAGE, decompressed

HEAD = 512  # bytes
MOST_FILES = 500  # which are all open at once
_BLOCK = 2**20
_BINARY = ("btmp", "faillog", "lastlog", "tallylog", "wtmp")  # some are sparse, and seem to hold terabytes


@dataclass(eq=False)
class Member:
    """It is kept open, so a rename during the scan changes nothing."""

    name: str
    watched: str  # the path or glob that led to it
    age: int  # 0 for a live file, and greater for an older copy
    file: io.BufferedReader
    status: os.stat_result
    stray: bool = False  # only its inode ties it to a log, and inodes are used again

    @property
    def inode(self) -> int:
        return self.status.st_ino

    @property
    def signature(self) -> list[int]:
        return [self.inode, self.status.st_size, self.status.st_mtime_ns]

    @cached_property
    def compressed(self) -> bool:
        return self.stream() is not self.file

    def stream(self) -> io.BufferedIOBase:
        """From the start. It ends the use of any earlier one."""
        self.file.seek(0)
        return decompressed(self.file, self.name)

    @cached_property
    def head(self) -> bytes:
        return self.head_now()

    def head_now(self) -> bytes:
        """Its first bytes, after the hole that truncation leaves under a writer that keeps its place."""
        found = b""
        with suppress(*DAMAGE):
            for block in self._blocks():
                if len(found := (found + block).lstrip(b"\0")) >= HEAD:
                    break
        return found[:HEAD]

    def before(self, offset: int) -> bytes | None:
        """The bytes that lead up to `offset`, or None if it is shorter."""
        size = min(offset, HEAD)
        if not self.compressed:
            return found if len(found := os.pread(self.file.fileno(), size, offset - size)) == size else None
        with suppress(*DAMAGE):
            (stream := self.stream()).seek(offset - size)
            return found if len(found := stream.read(size)) == size else None
        return None

    def _blocks(self) -> Iterator[bytes]:
        if self.compressed:
            stream = self.stream()
            yield from iter(lambda: stream.read1(8192), b"")
        else:
            offset = 0
            while block := os.pread(self.file.fileno(), _BLOCK if offset else HEAD, offset):
                offset += len(block)
                yield block


def gather(watched: Iterable[str], known: Collection[int], closing: ExitStack, warnings: list[str]) -> list[Member]:
    """Each file once. `known` are the inodes of files that were read, which may have been given any name since."""
    found: dict[tuple[int, int], Member] = {}
    named = [(age, path, each) for each in watched for path, age in _paths(each, known, warnings)]
    for age, path, origin in sorted(named, key=lambda each: (each[0] is None, each[0] or 0)):
        try:
            if not stat.S_ISREG((status := path.stat()).st_mode):
                warnings += [f"{path} is not a regular file."] * (str(path) == origin)
            elif len(found) == MOST_FILES:
                warnings.append(f"There are over {MOST_FILES} files to follow. The oldest are left out.")
                break
            elif (status.st_dev, status.st_ino) not in found:
                file = closing.enter_context(path.open("rb"))
                member = Member(
                    shown(path), origin, 1 if age is None else age, file, os.fstat(file.fileno()), age is None
                )
                member.stream()
                found[member.status.st_dev, member.inode] = member
        except FileNotFoundError:  # it is being rotated
            continue
        except OSError as error:
            warnings += [f"{shown(path)} cannot be read: {error.strerror}."] * (age is not None)
        except InputError as error:
            warnings += [str(error)] * (age is not None)
    return list(found.values())


def shown(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


def _paths(watched: str, known: Collection[int], warnings: list[str]) -> Iterator[tuple[Path, int | None]]:
    """Each with its age, or None for a stray."""
    path = Path(watched)
    try:
        if is_folder := path.is_dir():
            matched = [each for each in path.iterdir() if not each.name.startswith((".", *_BINARY))]
        else:
            is_glob = glob.has_magic(watched) and not path.exists()
            matched = list(map(Path, glob.glob(watched))) if is_glob else [path]  # noqa: PTH207
        ages = {each: files.age(each.name) * (each != path) for each in matched}
        ages |= {each.resolve(): age for each, age in ages.items() if each.is_symlink()}  # it is rotated there
        copies = [copy for folder in {each.parent for each in ages} for copy in _copies(folder, ages, known)]
    except (OSError, RuntimeError) as error:
        warnings.append(f"{shown(path)} cannot be read: {getattr(error, 'strerror', error)}.")
        return
    if not (is_folder or any(map(os.path.exists, ages))):
        warnings.append(f"There is no log at {shown(path)}.")
    yield from (dict(copies) | ages).items()


def _copies(folder: Path, logs: Collection[Path], known: Collection[int]) -> Iterator[tuple[Path, int | None]]:
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            if folder / files.family(entry.name) in logs:
                yield Path(entry.path), files.age(entry.name)
            elif entry.inode() in known:
                yield Path(entry.path), None
