"""A backup's file: a gzipped tar of the home under `home/`, and last a manifest with a digest of all that."""

import gzip
import hashlib
import json
import os
import shutil
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import IO, Any, cast

from tenure.core.errors import InputError, TenureError

FORMAT = 1
ROOT, MANIFEST = "home", "backup.json"
MOST_ENTRIES, LONGEST_PATH, DEEPEST = 5_000_000, 2048, 100
SPARE_BYTES = 50_000_000  # that unpacking leaves free
_CHUNK = 1 << 20  # also the most that a header or the manifest may have


@dataclass(frozen=True)
class Manifest:
    format: int
    made: float  # Unix time, at which the database was read
    home: str
    version: str
    digest: str = ""


@dataclass
class Packer:
    tar: tarfile.TarFile
    scratch: Path
    spared: Callable[[str, os.stat_result], bool]
    files: int = 0
    skipped: list[str] = field(default_factory=list)
    digest: Any = field(default_factory=hashlib.sha256)

    def add(self, folder: int | None, name: str, inside: str) -> None:
        """By descriptor, since a user's command could put a link in a folder's place at any time.

        Links at the top are followed: people keep their settings in a dotfiles repository.
        """
        follow = "/" not in inside
        try:
            if self.spared(inside, found := os.stat(name, dir_fd=folder, follow_symlinks=follow)):
                return
            if len(os.fsencode(inside)) > LONGEST_PATH or inside.count("/") >= DEEPEST:
                self.skipped.append(f"{inside[:200]}: its path is too long")
                return
            link = os.readlink(name, dir_fd=folder) if stat.S_ISLNK(found.st_mode) else ""
            if not (link or stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
                return  # a socket or a pipe holds nothing
            flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW)
            opened = None if link else os.open(name, flags, dir_fd=folder)
        except FileNotFoundError:
            return
        except OSError as error:
            self.skipped.append(f"{inside}: {error.strerror}")
            return
        info = tarfile.TarInfo(f"{ROOT}/{inside}")
        info.mode, info.mtime = found.st_mode & 0o777, found.st_mtime
        if opened is None:
            info.type, info.linkname = tarfile.SYMTYPE, link
            self._put(info)
            return
        try:
            self._add_opened(info, opened, inside)
        finally:
            os.close(opened)

    def _add_opened(self, info: tarfile.TarInfo, opened: int, inside: str) -> None:
        if stat.S_ISDIR((found := os.fstat(opened)).st_mode):
            info.type = tarfile.DIRTYPE
            self._put(info)
            for name in sorted(os.listdir(opened)):
                self.add(opened, name, f"{inside}/{name}")
            return
        # A header states the size, and the file may shrink or grow meanwhile.
        with tempfile.SpooledTemporaryFile(16 * _CHUNK, dir=str(self.scratch)) as copy:
            content = hashlib.sha256()
            while chunk := os.read(opened, min(_CHUNK, found.st_size - copy.tell())):
                content.update(chunk)
                copy.write(chunk)
            info.size = copy.tell()
            copy.seek(0)
            self._put(info, copy, content.hexdigest())
        self.files += 1

    def _put(self, info: tarfile.TarInfo, data: IO[bytes] | None = None, content: str = "") -> None:
        self.digest.update(_line(info, content))
        self.tar.addfile(info, data)
        _forget_members(self.tar)


@contextmanager
def packing(
    file: IO[bytes], manifest: Manifest, scratch: Path, spared: Callable[[str, os.stat_result], bool]
) -> Iterator[Packer]:
    with gzip.GzipFile("", "wb", 6, file) as zipped, tarfile.open(mode="w", fileobj=zipped, encoding="utf-8") as tar:
        yield (packer := Packer(tar, scratch, spared))
        text = json.dumps(asdict(manifest) | {"digest": packer.digest.hexdigest()}).encode()
        info = tarfile.TarInfo(MANIFEST)
        info.size, info.mtime, info.mode = len(text), int(manifest.made), 0o600
        tar.addfile(info, BytesIO(text))


def unpack(path: Path, into: Path | None) -> Manifest:
    """Check every byte, and write the home's files `into` an empty folder if one is given. InputError says why not."""
    try:
        with _Bounded(path, "rb") as zipped, tarfile.open(mode="r:", fileobj=zipped, encoding="utf-8") as tar:
            manifest = _unpack(tar, into)
            if any(zipped.read(_CHUNK)) or zipped.read(1):  # which also has gzip check its sum
                raise InputError("something follows its manifest")
            return manifest
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OverflowError, RecursionError) as e:
        raise InputError(f"it is damaged, cut short, or no backup of Tenure's ({str(e)[:100]})") from None
    except FileExistsError as error:
        raise InputError(f"it holds {Path(error.filename2 or error.filename).name!r} twice") from None


class _Bounded(gzip.GzipFile):
    """The tar module reads a header whole, whatever size that claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _CHUNK:
            raise InputError("it has a header that is too large")
        return super().read(size)


def _unpack(tar: tarfile.TarFile, into: Path | None) -> Manifest:
    digest, folders = hashlib.sha256(), {""}
    for _ in range(MOST_ENTRIES):
        if (info := tar.next()) is None:
            raise InputError("it has no manifest, so it is cut short or no backup of Tenure's")
        _forget_members(tar)
        if info.name == MANIFEST and info.type == tarfile.REGTYPE:
            return _manifest(cast(IO[bytes], tar.extractfile(info)).read(_CHUNK), digest.hexdigest())
        inside = _checked(info, folders)
        target, content = into and into / inside, ""
        if info.isdir():
            folders.add(inside)
            if target:
                target.mkdir(info.mode & 0o777 | 0o700)
        elif not info.issym():
            content = _extract(cast(IO[bytes], tar.extractfile(info)), info, target)
        elif target:
            target.symlink_to(info.linkname)
        digest.update(_line(info, content))
    raise InputError(f"it has more than {MOST_ENTRIES:,} entries")


def _checked(info: tarfile.TarInfo, folders: set[str]) -> str:
    """Its place in the home. That must be in a folder which the archive made, and so behind no link."""
    root, _, inside = info.name.partition("/")
    parts = inside.split("/")
    if root != ROOT or {"", ".", ".."} & {*parts} or "/".join(parts[:-1]) not in folders:
        raise InputError(f"{info.name[:100]!r} is not in the home, so it is no backup of Tenure's")
    if len(os.fsencode(inside)) > LONGEST_PATH or len(parts) > DEEPEST or max(map(len, map(os.fsencode, parts))) > 255:
        raise InputError(f"the path {info.name[:100]!r} is too long")
    kinds = (tarfile.REGTYPE, tarfile.DIRTYPE, *([tarfile.SYMTYPE] if parts[1:] else []))
    if info.type not in kinds or info.sparse is not None or info.size < 0:
        raise InputError(f"{info.name[:100]!r} is a kind of file that no backup holds")
    return inside


def _extract(data: IO[bytes], info: tarfile.TarInfo, target: Path | None) -> str:
    if target and info.size + SPARE_BYTES > (free := shutil.disk_usage(target.parent).free):
        raise TenureError(f"{info.name[:100]!r} needs {info.size:,} bytes, and the disk has {free:,}. Free some space.")
    content = hashlib.sha256()
    with (target or Path(os.devnull)).open("xb" if target else "wb") as file:
        while chunk := data.read(_CHUNK):
            content.update(chunk)
            file.write(chunk)
    if target:
        target.chmod(info.mode & 0o777)
        os.utime(target, (info.mtime, info.mtime))
    return content.hexdigest()


def _manifest(text: bytes, digest: str) -> Manifest:
    given = json.loads(text)
    kinds = Manifest.__annotations__
    if isinstance(given, dict) and isinstance(given.get("format"), int) and given["format"] > FORMAT:
        raise InputError("a later Tenure made it. Upgrade Tenure")
    if not (isinstance(given, dict) and all(isinstance(given.get(key), kind) for key, kind in kinds.items())):
        raise ValueError("its manifest lacks a field")
    if given["digest"] != digest or not 0 <= given["made"] < 1e11:
        raise InputError("it is damaged: its files are not those that its manifest vouches for")
    return Manifest(**{key: given[key] for key in kinds})


def _line(info: tarfile.TarInfo, content: str) -> bytes:
    return json.dumps([info.name, info.type.decode(), info.mode, info.linkname, content]).encode()


def _forget_members(tar: Any) -> None:
    tar.members.clear()  # or memory would grow with each file
