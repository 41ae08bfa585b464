"""Turns among the processes and threads of this machine. A holder that dies lets go."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from tenure import Host


@contextmanager
def turn(host: Host, name: str) -> Iterator[None]:
    (folder := host.home / "locks").mkdir(parents=True, exist_ok=True)
    with (folder / f"soc-{name}").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
