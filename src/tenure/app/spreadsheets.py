"""Tables in which text stays text when a spreadsheet opens them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from tenure.core.text import valid_unicode

BOM = "\ufeff"  # without it Excel does not take a file for UTF-8

_FORMULA = re.compile(r"[\t\r\0]|\s*[=+@\uff1d\uff0b\uff0d\uff20-]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")


def cell(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a cell instead of running it."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return valid_unicode(f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text)


def as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """A file, piece by piece."""
    yield BOM
    for row in chain([header], rows):
        csv.writer(line := io.StringIO()).writerow(map(cell, row))
        yield line.getvalue()
