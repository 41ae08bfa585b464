"""Each session's temporary folder, which its commands know as $TMPDIR."""

import hashlib
import os
import shutil
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tenure.core.errors import InputError, ToolError
from tenure.core.sandbox import Boundary
from tenure.sandbox.protected import entries

SCRATCH_LIFETIME = 14 * 86400
MANY_SCRATCHES = 50


def make_scratch(temp: Path, key: str) -> Path:
    """Named by a digest, because a session's name is the user's text."""
    root = _private_folder(temp)
    scratch = root / hashlib.sha256(os.fsencode(key)).hexdigest()[:12]
    try:
        scratch.mkdir(0o700)
    except FileExistsError:
        os.utime(scratch)
    else:
        _sweep(root)
    return scratch


def remake_scratch(boundary: Boundary) -> None:
    """The system's cleaner may have removed it under a long session, and then anybody could have taken its name."""
    scratch = boundary.scratch
    if not scratch.is_dir():
        scratch.parent.mkdir(0o700, parents=True, exist_ok=True)
        scratch.mkdir(0o700, exist_ok=True)
    if any(each.lstat().st_uid not in (0, os.getuid()) for each in (scratch, scratch.parent)):
        raise ToolError(f"{scratch} now belongs to another user. Start Tenure again to get a new temporary folder.")
    os.utime(scratch)


def _private_folder(temp: Path) -> Path:
    """Another user may have taken the usual name; then any folder of ours with that prefix will do."""
    usual = temp / f"tenure-{os.getuid()}"

    def ours(path: Path) -> bool:
        found = path.lstat()
        return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077

    try:
        if not os.path.lexists(usual):
            usual.mkdir(0o700, parents=True, exist_ok=True)
        if ours(usual):
            return usual
        earlier = next(filter(ours, sorted(temp.glob(f"{usual.name}-*"))), None)
        return earlier or Path(tempfile.mkdtemp(prefix=f"{usual.name}-", dir=temp))
    except OSError as error:
        raise InputError(f"Cannot make a folder in {temp}: {error.strerror}. Set TMPDIR to a writable one.") from error


def _sweep(root: Path) -> None:
    """Each new session removes up to two stale folders, which keeps pace without making one start slow.

    A server begins thousands, so a long list in which little was stale is not read again for an hour.
    """
    cutoff, removed, swept = time.time() - SCRATCH_LIFETIME, 0, root / "swept"
    with suppress(FileNotFoundError):
        if time.time() - swept.stat().st_mtime < 3600:
            return
    for entry in (found := list(entries(root))):
        try:
            stale = entry.stat(follow_symlinks=False).st_mtime < cutoff
        except FileNotFoundError:  # another process is sweeping too
            continue
        if stale:
            shutil.rmtree(entry.path, ignore_errors=True)
            removed += not os.path.lexists(entry.path)
        if removed == 2:
            return
    if len(found) > MANY_SCRATCHES:
        swept.touch()
