"""Names files for the model, explains what the system refused, and replaces a file in one step."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tenure.core.errors import ToolError
from tenure.core.text import valid_unicode
from tenure.sandbox.boundary import open_folder

_CAUSES = {
    errno.ENOENT: "does not exist",
    errno.EISDIR: "is a folder. Name a file in it",
    errno.ENOTDIR: "has a file in its path where a folder should be. Check the path",
    errno.EACCES: "is closed to this user (permission denied). Its owner would have to allow that",
}


def label(workspace: Path, path: Path) -> str:
    return valid_unicode(str(path.relative_to(workspace) if path.is_relative_to(workspace) else path))


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0, f"could not be used: {error.strerror or error}")
        raise ToolError(f"{name} {cause}.") from None


def replace(path: Path, data: bytes, was: os.stat_result | None) -> None:
    """A reader, or a crash, finds all of the old content or all of the new."""
    with open_folder(path.parent, create=True) as folder:
        draft = f".tenure-{os.urandom(6).hex()}.tmp"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if was else 0o666, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                if was:
                    _inherit(descriptor, was)
                os.fsync(descriptor)
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(draft, dir_fd=folder)
            raise


def _inherit(descriptor: int, was: os.stat_result) -> None:
    # Only root may give a file away, though anyone may choose among their own groups. Some disks have neither.
    for owner, group in ((-1, was.st_gid), (was.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    mode = stat.S_IMODE(was.st_mode)
    with suppress(PermissionError):  # a disk with no modes
        os.fchmod(descriptor, mode & ~(stat.S_ISUID | stat.S_ISGID))  # as the system does when a file is written
