"""One start of a program, and what came of it: the same in the sandbox and on a host."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tenure.core.errors import InputError

MOST_INPUT = 5_000_000  # bytes
MOST_OUTPUT = 2_000_000
STDERR_KEPT = 20_000


@dataclass(frozen=True, kw_only=True)
class Job:
    command: str  # for sh; the skill's files are in $SKILL_DIR
    timeout: float
    input: bytes = field(default=b"", repr=False)
    inputs: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # files, for $TENURE_INPUTS in the sandbox
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False
    apart: bool = False  # starts among the skill's files, and cannot change the workspace
    read_only: bool = False  # starts in the workspace, and cannot change it
    wary: bool = False  # finds no program or library in the workspace, like any job with secrets or the network


@dataclass(frozen=True)
class Ran:
    """Not yet redacted."""

    code: int | None  # None if it was ended at a limit, or lost
    stdout: bytes = b""
    stderr: str = ""
    fault: str = ""  # why it counts as failed, whatever its code
    notes: tuple[str, ...] = ()
    began: bool = True  # False if what should have started it failed

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def failure(self) -> str:
        return self.fault or (f"It exited with code {self.code}." if self.code else "")


Runner = Callable[[Job], Awaitable[Ran]]


def bounded(given: bytes) -> bytes:
    if len(given) > MOST_INPUT:
        raise InputError(f"The input is over the limit of {MOST_INPUT:,} bytes. Give the program a file's name.")
    return given


class Capture:
    """Collects a job's stdout. What precedes `mark` was said by the sandbox or a login script, not the program."""

    def __init__(self) -> None:
        self.mark = os.urandom(12).hex()
        self._data = bytearray()
        self._full = asyncio.Event()

    def add(self, chunk: bytes) -> None:
        if not self._full.is_set():
            self._data += chunk
            if len(self._data) > MOST_OUTPUT + len(self.mark):
                self._full.set()

    @property
    def began(self) -> bool:
        return self.mark.encode() in self._data

    def script(self, job: Job) -> str:
        """Starts the job, given a folder $box that holds `skill`, `input` and `tmp`."""
        lines = [
            'export SKILL_DIR="$box/skill" TMPDIR="$box/tmp" PYTHONUTF8=1 PYTHONDONTWRITEBYTECODE=1',
            'cd "$SKILL_DIR" || exit' if job.apart else "",
            f'exec <"$box/input"; printf {self.mark}',
            job.command,
        ]
        return "\n".join(lines)

    async def limit(self, ending: "asyncio.Future[Any]", timeout: float) -> str:
        """Waits for the job's end. Returns the limit that it has reached instead, if any."""
        full = asyncio.create_task(self._full.wait())
        try:
            await asyncio.wait([ending, full], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            full.cancel()
        if self._full.is_set():
            return f"It printed more than {MOST_OUTPUT:,} bytes, the limit, and was ended. Have it write a file."
        return "" if ending.done() else f"It ran for more than {timeout:g} s, the limit, and was ended."

    def result(self, code: int | None, stderr: bytes, fault: str = "", notes: tuple[str, ...] = ()) -> Ran:
        before, _, stdout = bytes(self._data).partition(self.mark.encode())
        said = before + stderr
        if len(said) > STDERR_KEPT:  # from the start of a line, so that redaction still knows a secret
            said = b"[...]\n" + said[-STDERR_KEPT:].partition(b"\n")[2]
        return Ran(
            code, b"" if self._full.is_set() else stdout, said.decode(errors="replace"), fault, notes, self.began
        )
