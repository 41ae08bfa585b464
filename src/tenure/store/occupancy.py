"""Every process that has a home's database open shares one lock. One that replaces the database takes it alone."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tenure.core.errors import ConflictError

LOCK = "home.lock"
UNFINISHED = ".swap"  # a folder that is there while a home is half replaced
PATIENCE = 3.0  # seconds for which a command that is about to end is waited for


@contextmanager
def sharing(home: Path) -> Iterator[None]:
    with _opened(home) as lock:
        if not _take(lock, fcntl.LOCK_SH, 0):
            raise ConflictError(f"{home} is being restored, repaired or moved{_by(lock)}. Try again when that is done.")
        check_whole(home)
        yield


def check_whole(home: Path) -> None:
    if (home / UNFINISHED).exists():
        raise ConflictError(f"A restore or repair of {home} was cut short. To finish it: tenure database repair")


@contextmanager
def alone(home: Path) -> Iterator[None]:
    with _opened(home) as lock:
        if not _take(lock, fcntl.LOCK_EX, PATIENCE):
            raise ConflictError(
                f"{home} is in use{_by(lock)}. Stop its server, workers and chats, and try again. Nothing was changed."
            )
        yield


@contextmanager
def _opened(home: Path) -> Iterator[int]:
    lock = os.open(home / LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield lock
    finally:
        os.close(lock)


def _take(lock: int, how: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, how | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)


def _by(lock: int) -> str:
    """Only Linux tells who holds a lock."""
    with suppress(OSError):
        holders = re.findall(
            rf"FLOCK +\w+ +\w+ +(\d+) \w+:\w+:{os.fstat(lock).st_ino} ", Path("/proc/locks").read_text()
        )
        if holders:
            return f" by process {', '.join(sorted(set(holders), key=int))}"
    return ""
