"""Copies, writes and removes files."""

import os
import secrets
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tenure.agents.desks.walking import Found, open_entry, with_folders
from tenure.core.sandbox import under
from tenure.sandbox.boundary import open_folder
from tenure.sandbox.protected import entries

DRAFT = ".draft-"


def transfer(source: int, target: int, size: int) -> None:
    """Up to `size` bytes. On Btrfs, XFS and the like, the system shares the blocks instead of copying them."""
    with suppress(OSError, AttributeError):  # between two file systems, or not on Linux
        while size and (done := os.copy_file_range(source, target, size)):
            size -= done
    while size and (data := os.read(source, min(size, 1 << 20))):
        size -= len(data)
        while data:
            data = data[os.write(target, data) :]


def copy_all(top: Path, found: Iterable[Found], to: Path) -> None:
    """A folder comes before what it holds. What has gone meanwhile, or cannot be read, is left out."""
    for folder, each in with_folders(top, found):
        target, status = f"{to}/{each.path}", each.status
        if each.is_folder:
            os.mkdir(target, status.st_mode & 0o777 | stat.S_IRWXU)  # noqa: PTH102 (a Path for each costs a tenth)
            continue
        try:
            if each.is_link:
                Path(target).symlink_to(carried(os.readlink(each.name, dir_fd=folder), top, each.path))
                continue
            source = open_entry(folder, each.name)
        except (FileNotFoundError, PermissionError):
            continue
        try:
            made = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            try:
                transfer(source, made, status.st_size)
                os.fchmod(made, status.st_mode & 0o777)
                os.utime(made, ns=(status.st_atime_ns, status.st_mtime_ns))  # which build tools go by
            finally:
                os.close(made)
        finally:
            os.close(source)


def carried(target: str, top: Path, path: str) -> str:
    """The target that a link at `path` needs in a copy of `top`: inside it stays inside, and outside, outside."""
    folder = (top / path).parent
    whole = os.path.normpath(folder / target)
    if not under(whole, top):
        return target if target.startswith("/") else whole
    leaves = target.startswith("/") or os.path.normpath(Path(path).parent / target).startswith("../")
    return os.path.relpath(whole, folder) if leaves else target


def put(path: Path, mode: int, data: bytes) -> None:
    """Make or replace a file or a link in one step. No link is followed."""
    with open_folder(path.parent, create=True) as folder:
        draft = f".tenure-{secrets.token_hex(6)}.tmp"
        try:
            if stat.S_ISLNK(mode):
                os.symlink(os.fsdecode(data), draft, dir_fd=folder)
            else:
                with os.fdopen(
                    os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
                ) as file:
                    file.write(data)
                    file.flush()
                    with suppress(OSError):  # it is new, or only root may give it away
                        was = os.lstat(path.name, dir_fd=folder)
                        os.fchown(file.fileno(), was.st_uid, was.st_gid)
                    with suppress(PermissionError):  # a disk with no modes
                        os.fchmod(file.fileno(), stat.S_IMODE(mode))
                    os.fsync(file.fileno())
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """A folder to fill, which then becomes `folder` in one step. That may exist, if it is empty."""
    for each in reversed(folder.parents):
        if not each.is_dir():
            each.mkdir(0o700, exist_ok=True)
    draft = _aside(folder)
    draft.mkdir(0o700)
    try:
        yield draft
        draft.rename(folder)
    finally:
        remove(draft)


def remove(folder: Path) -> None:
    """It is gone in one step, however long the deleting takes."""
    try:
        aside = folder.rename(_aside(folder))
    except FileNotFoundError:
        return
    with suppress(RecursionError):
        shutil.rmtree(aside, ignore_errors=True)
        if aside.exists():  # some programs make their folders read-only
            _open_up(aside)
            shutil.rmtree(aside, ignore_errors=True)


def older_than(seconds: float, folder: Path) -> Iterator[Path]:
    """What it holds that has not changed for so long."""
    for entry in entries(folder):
        with suppress(FileNotFoundError):  # its run has just cleared it away, or another process is sweeping too
            if time.time() - entry.stat(follow_symlinks=False).st_mtime >= seconds:
                yield Path(entry.path)


def _aside(folder: Path) -> Path:
    return folder.with_name(DRAFT + secrets.token_hex(6))


def _open_up(top: Path) -> None:
    queue = [top]
    for folder in queue:
        with suppress(OSError):
            folder.chmod(0o700)
        queue += [Path(each.path) for each in entries(folder) if each.is_dir(follow_symlinks=False)]
