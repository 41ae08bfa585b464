"""Standard input as lines, none of which can fill the memory."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tenure.core.errors import InputError

LONGEST_LINE = 64_000_000  # which holds an editor's message with its images


def read_line() -> str:
    """Empty at the end of the input."""
    if len(line := sys.stdin.readline(LONGEST_LINE + 1)) > LONGEST_LINE:
        raise _too_long()
    return line


@contextmanager
def bounded() -> Iterator[None]:
    """For a protocol's library, which would read a line of any length. Its input ends where one is too long."""
    source, (near, far), cut = os.dup(0), os.pipe(), threading.Event()
    os.dup2(near, 0)
    os.close(near)

    def relay() -> None:
        length = 0
        with suppress(OSError), os.fdopen(far, "wb") as pipe:
            while chunk := os.read(source, 1 << 16):
                length = len(chunk) - chunk.rindex(b"\n") - 1 if b"\n" in chunk else length + len(chunk)
                if length > LONGEST_LINE:
                    cut.set()
                    return
                pipe.write(chunk)
                pipe.flush()

    threading.Thread(target=relay, daemon=True).start()
    yield
    if cut.is_set():
        raise _too_long()


def _too_long() -> InputError:
    return InputError(f"A line of standard input is longer than the limit of {LONGEST_LINE // 10**6} MB.")
