"""A block as plain text, for the terminal and for chat platforms. The caller makes it safe for its medium."""

import unicodedata
from collections.abc import Sequence

from tenure.canvas.block import Block
from tenure.canvas.content import Chart, Document, Form, Series, Status, Table
from tenure.canvas.fields import Input, shown
from tenure.core.text import one_line

MOST_LINES = 20  # of rows, bars or text, unless all are asked for
WIDEST_CELL = 40
BAR = 24
SPARK = 48

_MARKS = {"info": "·", "ok": "✓", "warning": "!", "error": "✗", "running": "▸", "pending": "○"}
_HINTS = {"boolean": "yes or no", "date": "YYYY-MM-DD", "integer": "whole number", "url": "URL", "textarea": ""}


def render(block: Block, *, whole: bool = False) -> str:
    content, most = block.content, None if whole else MOST_LINES
    match content:
        case Chart():
            lines = _chart(content, most)
        case Table():
            lines = _table(block, content, most)
        case Form():
            lines = _form(block, content)
        case Document():
            text = str(block.value("text")).strip().split("\n")
            lines = text[:most] + _more(len(text), most, "lines")
        case Status():
            lines = _status(content)
    return "\n".join([one_line(block.title, 200), *lines])


def asking(field: Input) -> str:
    """Its label, and what it takes."""
    hints = [_HINTS.get(field.type, "" if field.type == "text" else field.type)]
    if field.options:
        hints = [f"{'one' if field.type == 'select' else 'any'} of: {', '.join(field.options)}"]
    unit = "" if field.type in ("number", "integer", "multiselect") else " characters"
    for words, dated, bound in (("at least", "from", field.min), ("at most", "until", field.max)):
        if bound is not None:
            hints.append(f"{words} {bound:.15g}{unit}" if isinstance(bound, float) else f"{dated} {bound}")
    said = "; ".join(filter(None, [*hints, "required" * field.required]))
    return f"{field.title} ({said})" if said else field.title


def _chart(chart: Chart, most: int | None) -> list[str]:
    axes = [" by ".join(filter(None, [chart.y_label, chart.x_label]))] * bool(chart.y_label or chart.x_label)
    longest = max(len(each.y) for each in chart.series)
    if most and longest > most and chart.kind in ("line", "area"):
        return axes + _grid([_spark(chart, each) for each in chart.series], ())
    rows = [
        (each.labels[at] if each.labels else "", str(chart.x_of(each)[at]), each.name * bool(chart.series[1:]), y)
        for at in range(longest)
        for each in chart.series
        if at < len(each.y) and (y := each.y[at]) is not None
    ]
    top, total = max((abs(row[3]) for row in rows), default=0) or 1, sum(row[3] for row in rows) or 1

    def bar(y: float) -> str:
        share = f" {y / total:.0%}" * (chart.kind == "pie")
        return "" if chart.kind == "scatter" else ("█" if y > 0 else "░") * round(abs(y) / top * BAR) + share

    return axes + _grid([[*row[:3], _figure(row[3]), bar(row[3])] for row in rows[:most]], [3]) + _more(len(rows), most)


def _spark(chart: Chart, series: Series) -> list[str]:
    values, x = [y for y in series.y if y is not None] or [0], chart.x_of(series)
    low, high, step = min(values), max(values), -(-len(values) // SPARK)
    means = [sum(y / len(part) for y in part) for at in range(0, len(values), step) if (part := values[at : at + step])]
    line = "".join("▁▂▃▄▅▆▇█"[min(max(round((y / 2 - low / 2) / (high / 2 - low / 2 or 1) * 7), 0), 7)] for y in means)
    return [series.name, str(x[0]), line, str(x[-1]), f"from {_figure(low)} to {_figure(high)}"]


def _table(block: Block, table: Table, most: int | None) -> list[str]:
    rows = list(block.shown_rows().values())
    width = WIDEST_CELL if most else 500
    cells = [[one_line(shown(value), width) for value in row] for row in rows[:most]]
    numeric = [at for at, each in enumerate(table.columns) if each.type in ("number", "integer")]
    lines = _grid([[each.title for each in table.columns], *cells], numeric)
    hidden = len(table.rows) - len(rows)
    notes = [f"({hidden:,} of {len(table.rows):,} rows are filtered out)"] * bool(hidden)
    return [lines[0], "─" * max(map(_width, lines)), *lines[1:], *_more(len(rows), most, "rows"), *notes]


def _form(block: Block, form: Form) -> list[str]:
    lines, errors = form.description.splitlines(), block.errors()
    for field in form.fields:
        lines.append(f"{field.name}: {asking(field)} = {one_line(shown(block.value(field.name)), 200)}".rstrip(" ="))
        lines += [f"    {one_line(text, 300)}" for text in (field.help, errors.get(field.name, "")) if text]
    return lines + ["Submitted."] * bool(block.state.submission)


def _status(status: Status) -> list[str]:
    return _grid(
        [
            [f"{_MARKS[e.state]} {e.label}", e.value, "" if e.progress is None else f"{e.progress:.0%}", e.detail]
            for e in status.items
        ],
        [2],
    )


def _grid(rows: Sequence[Sequence[str]], right: Sequence[int]) -> list[str]:
    """A column that is empty throughout is left out."""
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        gap = " " * (widths[at] - _width(cell))
        return gap + cell if at in right else cell + gap

    return ["  ".join(padded(at, cell) for at, cell in enumerate(row) if widths[at]).rstrip() for row in rows]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _figure(number: float) -> str:
    return f"{number:,.12g}"


def _more(count: int, most: int | None, noun: str = "values") -> list[str]:
    return [f"… {count - most:,} more {noun}"] if most and count > most else []
