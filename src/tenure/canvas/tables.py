"""Filtering and sorting. The browser shows what these return, so the agent reads the very rows that the person sees."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenure.canvas.fields import Column, Value, as_number, is_blank, shown

Rows = dict[int, list[Value]]

_NUMERIC = ("number", "integer")
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}


def filtered(columns: Sequence[Column], rows: Rows, search: str, filters: Mapping[str, str]) -> Rows:
    words = search.casefold().split()
    tests = [(at, _test(each, filters[each.name])) for at, each in enumerate(columns) if each.name in filters]

    def passes(row: list[Value]) -> bool:
        text = "\n".join(map(shown, row)).casefold() if words else ""
        return all(word in text for word in words) and all(test(row[at]) for at, test in tests)

    return {number: row for number, row in rows.items() if passes(row)}


def ordered(columns: Sequence[Column], rows: Rows, name: str, descending: bool) -> Rows:
    """Empty cells come last either way."""
    at = [each.name for each in columns].index(name)
    filled = [number for number, row in rows.items() if not is_blank(row[at])]
    filled.sort(key=lambda number: _rank(columns[at], rows[number][at]), reverse=descending)
    return {number: rows[number] for number in filled} | rows


def _rank(column: Column, value: Value) -> tuple[Any, ...]:
    if column.type in _NUMERIC and (number := as_number(value)) is not None:
        return 0, number
    if value in column.options:
        return 0, column.options.index(str(value))
    parts = re.split(r"([0-9]{1,30})", shown(value).casefold())  # so that host-9 comes before host-10
    return 1, [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _test(column: Column, wanted: str) -> Callable[[Value], bool]:
    """A comparison such as >5 or =open, a range such as 1..5, or else a part of the text."""
    text = wanted.strip().casefold()

    def key(value: Value) -> Any:
        return as_number(value) if column.type in _NUMERIC else shown(value).strip().casefold() or None

    bounds: list[tuple[Any, Any]] = []
    if found := re.fullmatch(r"(?s)(<=|>=|!=|[<>=])(.*)", text):
        bounds = [(_SIGNS[found[1]], key(found[2]))]
    elif ".." in text and column.type in (*_NUMERIC, "date"):
        low, _, high = text.partition("..")
        bounds = [(operator.ge, key(low)), (operator.le, key(high))]
    elif column.type in _NUMERIC and key(text) is not None:
        bounds = [(operator.eq, key(text))]
    else:
        return lambda value: text in shown(value).casefold()
    complete = [(sign, bound) for sign, bound in bounds if bound is not None]  # half-typed, it hides nothing yet
    return lambda value: all(
        sign is operator.ne if key(value) is None else sign(key(value), bound) for sign, bound in complete
    )
