"""Shows a model one page of a file, whatever the file holds."""

import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, Literal

from tenure.core.encoding import SAMPLE_BYTES, Encoding, detect, readable
from tenure.core.errors import ToolError
from tenure.core.text import counted, size_of
from tenure.core.tools import ToolResult

MAX_LINES = 2000
MAX_BYTES = 50_000
MAX_LINE_CHARS = 2000
LONE_LINE_CHARS = 12_000  # fits in MAX_BYTES in any script
MAX_PAGES = 20
MAX_FILE_BYTES = 100_000_000  # of a PDF or an image, which must be loaded whole
_COUNTED_BYTES = 5_000_000  # in a larger file, reading to the end only to count lines is not worth the wait

# What the functions below, and a search, put in place of text that they leave out.
OMISSION = re.compile(r"\[line cut: \d+ (?:more|earlier) characters\]|\[Lines \d+-\d+ of [^\]\n]+ offset=\d+\.\]")

_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*|\0\0\x01\0|....ftypavi", re.S
)
_BINARY = {
    rb"PK\x03\x04": "a zip archive, which may be an Office document",
    rb"\xd0\xcf\x11\xe0": "an old-format Office document",
    rb"\x1f\x8b": "gzip data",
    rb"SQLite format 3": "a SQLite database",
    rb"\x7fELF": "a program",
    rb"....ftyp(?:hei|mif)": "a HEIC photo, which must be converted to JPEG",
}


def kind_of(file: BinaryIO, name: str) -> Encoding | Literal["pdf", "image"]:
    """Goes by content, because names mislead. Raises ToolError for what cannot be shown."""
    size = os.fstat(file.fileno()).st_size
    head = file.read(min(size or SAMPLE_BYTES, SAMPLE_BYTES))
    is_pdf = head.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in head[:1024])
    if not is_pdf and (encoding := detect(head)):
        return encoding
    if not (is_pdf or _IMAGE.match(head)):
        known = "".join(f"{what}, " for magic, what in _BINARY.items() if re.match(magic, head, re.S))
        raise ToolError(f"{name} is a binary file ({known}{size_of(size)}). Use a program that knows its format.")
    if size > MAX_FILE_BYTES:
        limit = size_of(MAX_FILE_BYTES)
        raise ToolError(f"{name} is {size_of(size)}, and the limit for a PDF or an image is {limit}. Make it smaller.")
    return "pdf" if is_pdf else "image"


def read_page(file: BinaryIO, name: str, offset: int, limit: int | None) -> ToolResult:
    kind = kind_of(file, name)
    if kind == "image":
        from tenure.tools.files.images import load_image

        image, about = load_image(file, name)
        return ToolResult(f"{name}: {about}.", {"note": about}, (image,))
    if kind == "pdf":
        from tenure.tools.files.pdf import read_pages

        pages = read_pages(file, name, first=offset, count=min(limit or MAX_PAGES, MAX_PAGES), budget=MAX_BYTES)
        span = f"{offset}-{pages.last} of {pages.total}"
        more = f"\n\n[Pages {span}. Continue with offset={pages.last + 1}.]" * (pages.last < pages.total)
        whole = offset == 1 and not more
        return ToolResult(pages.text + more, {"note": counted(pages.total, "page") if whole else f"pages {span}"})
    with kind.reader(file) as reader:
        return _text_page(reader, kind, name, offset, min(limit or MAX_LINES, MAX_LINES))


def _text_page(reader: io.TextIOWrapper, encoding: Encoding, name: str, offset: int, limit: int) -> ToolResult:
    width = LONE_LINE_CHARS if limit == 1 else MAX_LINE_CHARS
    lines = _lines(reader, encoding.separator, width)
    skipped = sum(1 for _ in islice(lines, offset - 1))
    shown: list[str] = []
    spent, more, cut = 0, False, False
    for number, (line, dropped) in enumerate(lines, offset):
        row = f"{number}\t{readable(line)}" + (f" [line cut: {dropped} more characters]" if dropped else "")
        spent += len(row.encode()) + 1
        if more := (len(shown) == limit or spent > MAX_BYTES):
            break
        shown.append(row)
        cut = cut or dropped > 0
    if not shown:
        if skipped:
            raise ToolError(f"{name} ends at line {skipped}, before offset {offset}.")
        return ToolResult(f"{name} is empty.", {"note": "empty"})

    last = skipped + len(shown)
    note = counted(last, "line") if offset == 1 and not more else f"lines {offset}-{last}"
    if cut and limit > 1:
        shown.append(f"[With limit=1, a long line is shown up to {LONE_LINE_CHARS} characters.]")
    if more:
        size = os.fstat(reader.fileno()).st_size
        total = f"a {size_of(size)} file" if size > _COUNTED_BYTES else last + 1 + sum(1 for _ in lines)
        shown.append(f"[Lines {offset}-{last} of {total}. Continue with offset={last + 1}.]")
        note += f" of {total}"
    return ToolResult("\n".join(shown), {"note": note})


def _lines(reader: io.TextIOWrapper, separator: str, width: int) -> Iterator[tuple[str, int]]:
    """Each line's first `width` characters, and how many more it has. Never holds a long line whole."""
    while line := reader.readline(width + 2):
        length, piece = len(line), line
        end = line[-2:]
        while not piece.endswith(separator) and (piece := reader.readline(1 << 20)):
            length += len(piece)
            end = (end + piece[-2:])[-2:]
        length -= len(end) - len(end.rstrip("\r\n"))
        yield line[: min(length, width)], max(0, length - width)


def clipped(line: str, width: int, around: int = 0) -> str:
    """At most `width` characters of a line, among them the one at index `around`."""
    start = max(0, min(around - width // 4, len(line) - width))
    after = len(line) - start - width
    return (
        f"[line cut: {start} earlier characters] " * (start > 0)
        + line[start : start + width]
        + f" [line cut: {after} more characters]" * (after > 0)
    )
