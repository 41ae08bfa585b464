"""Opens a file that a user named, which may be a pipe."""

import errno
import os
import select
import stat
from io import BufferedReader
from pathlib import Path

PIPE_SECONDS = 3  # for a writer to arrive; one that has may take any time


def open_given(path: Path) -> BufferedReader:
    """As `path.open("rb")`, but a named pipe that nothing writes to is an OSError, and no wait without end."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    os.set_blocking(file.fileno(), True)
    if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
        waiting = select.poll()
        waiting.register(file, select.POLLIN)
        if not waiting.poll(PIPE_SECONDS * 1000) and not file.peek(1):  # which waits only if there is a writer
            file.close()
            raise OSError(errno.ENXIO, "it is a pipe that nothing writes to", str(path))
    return file
