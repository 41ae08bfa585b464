"""Opens a file of rows, and works out what kind it is."""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

from tenure.app.batch import json_rows, tables
from tenure.app.batch.rows import LARGEST_FILE, MOST_COLUMNS, MOST_ROWS, Row, numbered, plain_rows
from tenure.app.opening import open_given
from tenure.core.encoding import SAMPLE_BYTES, detect
from tenure.core.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".tab", ".psv")

Reader = Callable[[TextIO], Iterator[Row]]


@dataclass(frozen=True)
class Source:
    name: str
    rows: Callable[[], Iterator[Row]]  # from the start, each time
    count: int
    columns: tuple[str, ...]  # of any row that is not plain
    has_plain_rows: bool
    note: str  # what was assumed


@contextmanager
def open_source(
    path: Path, wanted: Collection[str], most_rows: int = MOST_ROWS, reader: Reader | None = None, name: str = ""
) -> Iterator[Source]:
    """Reads from a copy, so that a pipe works, and so does editing the file while its batch runs."""
    name = name or ("standard input" if str(path) == "-" else str(path))
    with tempfile.TemporaryFile() as copy:
        _copy(path, name, copy)
        copy.seek(0)
        start = copy.read(SAMPLE_BYTES)
        encoding = detect(start)
        if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")) or path.suffix.lower() in WORKBOOKS:
            raise InputError(f"{name} is a workbook or an archive. Save the sheet as CSV, and give that file.")
        if encoding is None:
            raise InputError(f"{name} is not text. Give a CSV, TSV, JSONL, JSON or text file.")
        copy.seek(len(encoding.bom))
        with io.TextIOWrapper(copy, encoding.codec, "replace" if encoding.wide else "surrogateescape") as text:
            origin = text.tell()
            read, note = (reader, "") if reader else _reader(path.suffix.lower(), name, text.read(SAMPLE_BYTES), wanted)

            def rows() -> Iterator[Row]:
                text.seek(origin)
                return read(text)

            yield _survey(name, rows, note, most_rows)


def _copy(path: Path, name: str, copy: BinaryIO) -> None:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else open_given(path) as file:
            size = os.fstat(file.fileno()).st_size
            while size <= LARGEST_FILE and (chunk := file.read(1 << 20)):
                copy.write(chunk)
                size = max(size, copy.tell())
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    if size > LARGEST_FILE:
        raise InputError(f"{name} is larger than the limit of {LARGEST_FILE // 10**6} MB. Split it.")


def _reader(suffix: str, name: str, start: str, wanted: Collection[str]) -> tuple[Reader, str]:
    if suffix in _JSON or (suffix not in (*_TABLES, ".log") and json_rows.looks_like_json(start)):
        if json_rows.is_document(start):
            return lambda text: json_rows.document_rows(text, name), ""
        return json_rows.line_rows, ""
    sample = [each for each in numbered(io.StringIO(start)) if each[1].strip()]
    layout = None if suffix == ".log" else tables.layout_of(sample, wanted)
    # Excel saves "Unicode text" as a table named .txt, and a pipe has no name at all.
    if not layout or not (suffix in _TABLES or (layout.named and len(layout.columns) > 1 and not _prose(layout))):
        return plain_rows, ""
    note = f"{name}: the header is line {layout.line}; the lines above it are skipped." if layout.titled else ""
    return lambda text: tables.table_rows(numbered(text), layout, name), note


def _prose(layout: tables.Layout) -> bool:
    """Whether the header may be just one of many tasks, such as "Compare speech, text, and video"."""
    return layout.separator == "," and (layout.titled or any(" " in each for each in layout.columns))


def _survey(name: str, rows: Callable[[], Iterator[Row]], note: str, most_rows: int) -> Source:
    columns: dict[str, None] = {}
    count, plain = 0, False
    for count, row in enumerate(rows(), 1):
        plain |= row.plain
        columns |= dict.fromkeys(() if row.plain else row.values)
        if count > most_rows or len(columns) > MOST_COLUMNS:
            raise InputError(f"{name} is past the limit of {most_rows:,} rows and {MOST_COLUMNS:,} columns. Split it.")
    if not count:
        raise InputError(f"{name} has no rows. In a table, the first line names the columns.")
    return Source(name, rows, count, tuple(columns), plain, note)
