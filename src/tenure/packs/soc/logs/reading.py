"""Turns a file's bytes into lines, however it was compressed, encoded or ended."""

import bz2
import codecs
import gzip
import lzma
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO
from itertools import chain
from pathlib import Path

from tenure import InputError
from tenure.packs.soc.logs import documents
from tenure.plugins import open_given

LONGEST_LINE = 65_536  # characters; a longer line counts as unread
ENDLESS_LINE = 250_000_000  # bytes; the reading stops at a longer one
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_BLOCK = 512 * 1024  # holds the longest line in any encoding
# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
_UNREADABLE = {
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Pipe it in: zstdcat FILE | tenure soc triage -",
    b"LPKSHHRH": "is a binary journal. Pipe it in: journalctl --file FILE -o json | tenure soc triage -",
    b"PK\x03\x04": "is a ZIP archive. Unpack it first.",
}


class DamagedError(InputError):
    """The rest of a file cannot be read. The lines before have been given."""


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """The bytes of a log, decompressed if its content says that it is gzip, bzip2 or xz."""
    try:
        file = open_given(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    with file, decompressed(file, str(path)) as stream:
        yield stream


def decompressed(file: BufferedIOBase, name: str) -> BufferedIOBase:
    start = file.peek(10) if hasattr(file, "peek") else b""
    for magic, problem in _UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"{name} {problem}")
    if start.startswith(b"\0") and stat.S_ISCHR(os.fstat(file.fileno()).st_mode):  # or it would pass for a hole
        raise InputError(f"{name} is a device, not a log.")
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if start.startswith(b"BZh") and start[4:10] == b"1AY&SY":
        return bz2.BZ2File(file)
    return lzma.LZMAFile(file) if start.startswith(b"\xfd7zXZ\0") else file  # type: ignore[arg-type]


def batches(stream: BufferedIOBase, offset: int = 0, growing: bool = False) -> Iterator[tuple[list[str], int]]:
    """The lines from the byte `offset` on, some at a time, each batch with the offset that follows it.

    In a `growing` file, a last line with no end is left for next time.
    """
    blocks = _blocks(stream)
    held = next(blocks, b"")
    form = _Form.of(held)
    if offset:
        stream.seek(offset)
        blocks = _blocks(stream)
        held = next(blocks, b"")
    yield from _split(form, held, blocks, offset, growing)


def numbered(stream: BufferedIOBase) -> Iterator[tuple[int, list[str]]]:
    """A whole log's lines, some at a time, each batch with the number of its first."""
    blocks = _blocks(stream)
    form = _Form.of(start := next(blocks, b""))
    if documents.begins(start[:1024].decode(form.codec, "ignore")):
        found = documents.entries(codecs.iterdecode(chain([start], blocks), form.codec, "replace"))
    else:
        found = (lines for lines, _ in _split(form, start, blocks))
    number = 1
    try:
        for lines in found:
            yield number, lines
            number += len(lines)
    except documents.BrokenError as error:
        raise DamagedError(str(error)) from None


def _split(
    form: "_Form", held: bytes, blocks: Iterator[bytes], offset: int = 0, growing: bool = False
) -> Iterator[tuple[list[str], int]]:
    skipped = 0  # bytes of one line that was too long to hold
    while True:
        if end := form.after_last_line(held):
            lines = form.lines(held[: end - len(form.end)])
            if skipped:
                lines[0] = "?" * (LONGEST_LINE + 1)
            offset, held, skipped = offset + skipped + end, held[end:], 0
            yield lines, offset
        elif len(held) >= _BLOCK:
            cut = len(held) - len(held) % 4
            if skipped or held[:cut].strip(b"\0"):
                skipped += cut
            else:  # the hole that is left when a file is truncated under its writer
                offset += cut
            held = held[cut:]
            if skipped > ENDLESS_LINE and not growing:
                raise DamagedError(f"the next line is longer than {ENDLESS_LINE // 10**6} MB.")
        if not (block := next(blocks, b"")):
            break
        held += block
    if (held or skipped) and not growing:
        yield ["?" * (LONGEST_LINE + 1)] if skipped else form.lines(held), offset + skipped + len(held)


def read_text(path: Path, most: int) -> list[str]:
    """The lines of a small file that a user wrote."""
    data = bytearray()
    with opened(path) as stream:
        for block in _blocks(stream):
            data += block
            if len(data) > most:
                raise InputError(f"{path} is larger than the limit of {most // 2**20} MB.")
    return [line for lines, _ in batches(BytesIO(data)) for line in lines]


def _blocks(stream: BufferedIOBase) -> Iterator[bytes]:
    block = b""
    try:
        while piece := stream.read1(_BLOCK - len(block)):
            if len(block := block + piece) == _BLOCK:
                yield block
                block = b""
    except DAMAGE as error:
        if block:
            yield block
        raise DamagedError(str(error)) from None
    if block:
        yield block


@dataclass(frozen=True)
class _Form:
    codec: str
    separator: str
    end: bytes

    @classmethod
    def of(cls, start: bytes) -> "_Form":
        codec = next((codec for codec, mark in _MARKS.items() if start.startswith(mark)), "utf-8")
        head = start[:128]
        for name, zeros, letters in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
            if codec == "utf-8" and len(head) > 8 and zeros.count(0) > 0.8 * len(zeros) and 0 not in letters:
                codec = name
        # CR ends lines only where there is no LF. Otherwise, a CR in a user name could start a line.
        text = start.decode(codec, "ignore")
        separator = "\r" if "\r" in text and "\n" not in text else "\n"
        return cls(codec, separator, separator.encode(codec))

    def after_last_line(self, data: bytes) -> int:
        at = data.rfind(self.end)
        while at > 0 and at % len(self.end):  # halves of two wide characters
            at = data.rfind(self.end, 0, at + len(self.end) - 1)
        return at + len(self.end) if at >= 0 else 0

    def lines(self, data: bytes) -> list[str]:
        try:
            text = data.decode(self.codec, "strict" if self.codec == "utf-8" else "replace")
        except UnicodeDecodeError:
            text = self.separator.join(map(_utf8_or_latin, data.split(self.end)))
        lines = text.split(self.separator)
        if "\r" in text or "\0" in text or "\ufeff" in text:
            return [line.lstrip("\0\ufeff").rstrip("\r") for line in lines]
        return lines


def _utf8_or_latin(line: bytes) -> str:
    for codec in ("utf-8", "cp1252"):
        try:
            return line.decode(codec)
        except UnicodeDecodeError:
            continue
    return line.decode("latin-1")
