"""Holds a command's output within bounds, however much there is."""

import re
import tempfile
from pathlib import Path
from typing import IO

HEAD, TAIL = 6_000, 14_000
MOST_SAVED = 50 << 20

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-B])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]+")


class Output:
    def __init__(self, folder: Path | None) -> None:
        """What does not fit goes to a file in `folder`, if there is one."""
        self._folder = folder
        self._kept = bytearray()
        self._size = 0
        self._file: IO[bytes] | None = None
        self._fault = ""

    def add(self, data: bytes) -> None:
        before = self._size
        self._size += len(data)
        self._kept += data
        if self._size > HEAD + TAIL:
            if self._folder and before < MOST_SAVED and not self._fault:
                self._save(data[: MOST_SAVED - before] if self._file else bytes(self._kept))
            del self._kept[HEAD:-TAIL]

    def _save(self, data: bytes) -> None:
        try:
            self._file = self._file or tempfile.NamedTemporaryFile(  # noqa: SIM115 (closed by take)
                buffering=0, prefix="output-", suffix=".log", dir=self._folder, delete=False
            )
            while data:  # a disk that fills up takes a part without complaint
                data = data[self._file.write(data) :]
        except OSError as error:
            self._fault = f"It could not be saved: {error.strerror}."

    def take(self) -> str:
        """All that has come since the last time, as text."""
        kept, size, file, fault = bytes(self._kept), self._size, self._file, self._fault
        self._kept, self._size, self._file, self._fault = bytearray(), 0, None, ""
        if size <= HEAD + TAIL:
            return _readable(kept)
        # Cut between lines or words: half a secret would not be recognised and redacted.
        head, tail = kept[:HEAD], kept[HEAD:]
        gap = b"\n" if b"\n" in head[HEAD // 2 :] else b" "
        head = head[: head.rfind(gap)] if gap in head[HEAD // 2 :] else head
        gap = b"\n" if b"\n" in tail[: TAIL // 2] else b" "
        tail = tail.partition(gap)[2] if gap in tail[: TAIL // 2] else tail
        where = "Run it again with a filter to see the rest."
        if file:
            file.close()
            where = f"{f'The first {MOST_SAVED >> 20} MB are' if size > MOST_SAVED else 'All of it is'} in {file.name}"
        left_out = f"[{size - len(head) - len(tail):,} of {size:,} bytes left out. {fault or where}]"
        return f"{_readable(head)}\n{left_out}\n{_readable(tail)}"


def _readable(data: bytes) -> str:
    lines = _ESCAPES.sub("", data.decode(errors="replace")).split("\n")
    # A progress bar redraws its line; only the last state is worth reading.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return _CONTROLS.sub("\ufffd", text).rstrip("\n")
