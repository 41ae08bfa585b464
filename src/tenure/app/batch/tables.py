"""Rows from CSV and its kin, as spreadsheets save them and as people type them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from tenure.app.batch.rows import FENCE, LONGEST_ROW, MOST_COLUMNS, TOO_LONG, Row, key
from tenure.core.errors import InputError

MOST_TITLE_ROWS = 20
SAMPLE_ROWS = 60
MOST_REREAD = 2_000_000  # lines, after quotes that were never closed
_SEPARATORS = ",;\t|"
_NONE = "\x1f"  # no separator: in a file of one column, a comma is text

Lines = Iterable[tuple[int, str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    columns: tuple[str, ...]
    line: int  # of the header
    titled: bool = False  # rows above the header were skipped
    named: bool = False  # the header holds a column that was asked for


@dataclass(frozen=True)
class _Record:
    line: int
    cells: list[str]
    problem: str = ""

    @property
    def width(self) -> int:
        """Without trailing separators."""
        return max((place for place, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


def layout_of(sample: list[tuple[int, str]], wanted: Collection[str]) -> Layout | None:
    """`wanted` holds the keys of columns that the header is likely to have. None if there is no header."""
    separators = _SEPARATORS
    if sample and (declared := re.fullmatch(r'"?sep=([^"\n]|\\t)"?[,;\t]*\s*', sample[0][1], re.IGNORECASE)):
        sample, separators = sample[1:], declared[1].replace("\\t", "\t")
    found = []
    for separator in separators:
        records = [each for each in islice(_records(sample, separator), SAMPLE_ROWS) if not each.problem]
        if (place := _header(records, wanted)) is not None:
            header, below = records[place], records[place + 1 :]
            names = tuple(" ".join(cell.split()) for cell in header.cells[: header.width])
            named = any(key(name) in wanted for name in names)
            alone = len(header.cells) == 1
            layout = Layout(_NONE if alone else separator, names, header.line, place > 0, named)
            found.append(((named, not alone, _fit(below, len(names)), len(names)), layout))
    if not found:
        return None
    best = max(found, key=lambda each: each[0])[1]
    is_sentence = len(best.columns) == 1 and (best.columns[0].count(" ") >= 4 or best.columns[0].endswith(tuple(".?!")))
    return Layout(best.separator, ("text",), best.line - 1) if is_sentence and not best.named else best


def table_rows(lines: Lines, layout: Layout, name: str) -> Iterator[Row]:
    columns = column_names(layout, name)
    for record in _records(((n, line) for n, line in lines if n > layout.line), layout.separator):
        if record.problem:
            yield Row(record.line, problem=record.problem)
        elif not _fits(record, len(columns)):
            count = min(len(record.cells), max(record.width, len(columns)))
            advice = f" Quote a value that holds {layout.separator!r}." * (count > len(columns))
            yield Row(record.line, problem=f"The row has {count} fields, and the header has {len(columns)}.{advice}")
        elif len(columns) == 1 or not all(
            key(a) == key(b) for a, b in zip(record.cells, layout.columns, strict=False)
        ):  # files that were joined repeat the header
            yield Row(record.line, dict(zip(columns, map(str.strip, record.cells), strict=False)))


def column_names(layout: Layout, name: str) -> list[str]:
    if len(layout.columns) > MOST_COLUMNS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns.")
    columns = [each or f"column {place}" for place, each in enumerate(layout.columns, 1)]
    if twice := [each for each, count in Counter(columns).items() if count > 1]:
        raise InputError(f"{name}, line {layout.line}: two columns are named `{twice[0]}`. Rename one.")
    return columns


def _fits(record: _Record, columns: int) -> bool:
    return record.width <= columns <= len(record.cells)


def _fit(records: list[_Record], columns: int) -> float:
    return sum(_fits(each, columns) for each in records) / len(records) if records else 1


def _header(records: list[_Record], wanted: Collection[str]) -> int | None:
    """The first row, unless it and those up to a plain header are plainly titles or notes."""
    if not records:
        return None
    filled = [sum(bool(cell.strip()) for cell in each.cells) for each in records[: MOST_TITLE_ROWS + 1]]
    for place, count in enumerate(filled):
        record, below = records[place], records[place + 1 :]
        heads = count >= max(filled[:place], default=0) and (not place or _fit(below, record.width) >= 0.5)
        if heads and any(key(cell) in wanted for cell in record.cells):
            return place
    for place, count in enumerate(filled):
        record, below = records[place], records[place + 1 :]
        if place and count > max(filled[:place]) and below and all(map(_is_name, record.cells[: record.width])):
            unlike = all(filled[n] == 1 or len(records[n].cells) != len(record.cells) for n in range(place))
            # Two-part lines under one word are as likely a column of sentences with commas.
            sure = count > 2 or len(records[0].cells) > 1 or record.line > records[place - 1].line + 1
            if unlike and sure and _fit(below, record.width) >= 0.8:
                return place
    return 0


def _is_name(cell: str) -> bool:
    return bool(re.match(r"[^\W\d]", cell.strip())) and len(cell.split()) <= 4 and not cell.endswith((".", "?", "!"))


def _records(lines: Lines, separator: str) -> Iterator[_Record]:
    """A quote that is never closed costs one row: the lines that it swallowed are read again."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW + 2))
    source, again = iter(lines), deque[tuple[int, str]]()
    taken: list[tuple[int, str]] = []
    reread = 0

    def feed() -> Iterator[str]:
        size = 0
        while each := again.popleft() if again else next(source, None):
            taken.append(each)
            if (size := size + len(each[1])) > LONGEST_ROW:
                raise csv.Error(TOO_LONG)
            yield each[1]

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True), None)
        except csv.Error:
            if (reread := reread + len(taken) - 1) > MOST_REREAD:
                raise InputError(f"Line {taken[0][0]} opens a quote that never closes, as many above it do.") from None
            again.extendleft(reversed(taken[1:]))
            yield _misquoted(*taken[0], separator)
            continue
        if cells is None:
            return
        blank = not any(cell.strip(" \t\n\xa0" + _SEPARATORS * (len(cells) == 1)) for cell in cells)
        if not (blank or FENCE.fullmatch(taken[0][1])):
            yield _Record(taken[0][0], cells)


def _misquoted(number: int, line: str, separator: str) -> _Record:
    if len(line) > LONGEST_ROW:
        return _Record(number, [], TOO_LONG)
    if line.count('"') % 2:
        return _Record(number, [], f"A quote is not closed, or the row is longer than {LONGEST_ROW:,} characters.")
    if separator in (_NONE, "\t"):  # such files are mostly written with no quoting at all
        return _Record(number, line.rstrip("\n").split(separator))
    padded = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line)
    try:
        return _Record(number, next(csv.reader([padded], delimiter=separator, skipinitialspace=True, strict=True)))
    except csv.Error:
        return _Record(number, [], 'A quoted value has text after its end. Write a quote inside a value as "".')
