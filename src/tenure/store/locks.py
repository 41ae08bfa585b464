"""Tells what is at work from what a dead process left.

On one machine the system drops a dead process's locks. On PostgreSQL a lock is also a lease, which other machines see
and which lapses with its holder's heartbeat. Both are courtesies: the epoch in the journal keeps effects single.
"""

import fcntl
import os
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.store.presence import Presence

TRIES = 5  # `is_held` takes the lock for an instant


class BusyError(InputError):
    """The session is at work in another run."""


@dataclass
class Locks:
    """Those of a home. A bare folder in its place gives locks that hold on this machine alone."""

    folder: Path
    presence: Callable[[], "Presence"]
    shared: bool  # other machines may use the database
    worker: str = ""  # this process, while it is one

    def of(self, user: str) -> "Locks":
        """The same, with names that are this user's alone."""
        return _Named(self, user)


class _Named(Locks):
    def __init__(self, common: Locks, user: str) -> None:
        self.folder, self.presence, self.shared = common.folder, common.presence, common.shared
        self.common, self.user = common, user

    @property
    def worker(self) -> str:
        return self.common.worker

    @worker.setter
    def worker(self, id: str) -> None:
        self.common.worker = id


@contextmanager
def hold(place: Locks | Path, name: str) -> Iterator[None]:
    shared, name = isinstance(place, Locks) and place.shared, _whole(place, name)
    with (
        _hold_here(place, name),
        place.presence().lease(name) if isinstance(place, Locks) and shared else nullcontext(),
    ):
        yield


def is_held(place: Locks | Path, name: str) -> bool:
    name = _whole(place, name)
    with suppress(FileNotFoundError), (_folder(place) / name).open() as file:
        if not _try(file, fcntl.LOCK_SH) and not _is_written_off(place, file.read()):
            return True
    return isinstance(place, Locks) and place.shared and place.presence().holder(name) is not None


def was_dropped(folder: Path, name: str) -> bool:
    """Whether a process on this machine died while it held that."""
    with suppress(FileNotFoundError), (folder / name).open() as file:
        return bool(file.read()) and _try(file, fcntl.LOCK_SH)
    return False


def number(name: str) -> int:
    """For `Database.write`."""
    return zlib.crc32(name.encode()) + 1


def busy(name: str, process: str) -> BusyError:
    return BusyError(
        f"Session {name.rpartition('+')[2]} is at work in process {process or '?'}. Wait for it, or stop it first."
    )


@contextmanager
def _hold_here(place: Locks | Path, name: str) -> Iterator[None]:
    _folder(place).mkdir(exist_ok=True)
    path, holder = _folder(place) / name, ""
    for _ in range(TRIES):
        with path.open("a+") as file:
            if not _try(file, fcntl.LOCK_EX):
                file.seek(0)
                if _is_written_off(place, holder := file.read()):
                    _remove(path, file)  # it keeps its lock, on a file that nobody looks at
                else:
                    time.sleep(0.002)
                continue
            if not os.fstat(file.fileno()).st_nlink:  # the last holder removed it after we had opened it
                continue
            file.truncate(0)
            worker = [place.worker] if isinstance(place, Locks) and place.worker else []
            print(os.getpid(), *worker, end="", file=file, flush=True)
            try:
                yield
            finally:
                _remove(path, file)
            return
    raise busy(name, holder.partition(" ")[0])


def _is_written_off(place: Locks | Path, holder: str) -> bool:
    """A worker that is paused keeps its locks, though the others have taken over its work."""
    worker = holder.partition(" ")[2]
    return bool(worker) and isinstance(place, Locks) and place.presence().is_gone(worker)


def _remove(path: Path, file: IO[str]) -> None:
    if os.fstat(file.fileno()).st_nlink:
        path.unlink(missing_ok=True)


def _try(file: IO[str], how: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, how | fcntl.LOCK_NB)
        return True
    return False


def _whole(place: Locks | Path, name: str) -> str:
    return f"{place.user}+{name}" if isinstance(place, _Named) else name


def _folder(place: Locks | Path) -> Path:
    return place.folder if isinstance(place, Locks) else place
