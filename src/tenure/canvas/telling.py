"""A block as the model reads it."""

import difflib
import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from tenure.canvas.block import Block
from tenure.canvas.by_agent import as_given
from tenure.canvas.content import Chart, Document, Form, Table
from tenure.core.text import map_text

BRIEF = 40  # points, rows or edits in a note
PAGE = 100  # and in one reading
BRIEF_TEXT = 2_000  # characters of each text in a note

Json = dict[str, Any]


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def heading(block: Block) -> Json:
    return {"id": block.id, "type": block.content.type, "title": block.content.title}


def news(block: Block, session: str) -> Json:
    """In short: how the person is looking at it now, and what they have edited since that session was told."""
    told = _by_person(block, block.state.told.get(session, 0), 0, BRIEF)
    short = map_text(told, lambda text: text if len(text) <= BRIEF_TEXT else f"{text[:BRIEF_TEXT]}… (canvas_read)")
    return heading(block) | short | _submitted(block)


def whole(block: Block, offset: int) -> Json:
    """With a page of its rows or points, of the selection and of the edits."""
    content, given = block.content, as_given(block.content)
    match content:
        case Table():
            rows = _rows(block, block.shown_rows())
            given |= {"rows": _page(rows, offset, PAGE)}
        case Form():
            given["fields"] = [each | {"value": block.value(each["name"])} for each in given["fields"]]
        case Document():
            given["text"] = block.value("text")
        case Chart() if sum(len(each.y) for each in content.series) > PAGE:
            given = {key: value for key, value in given.items() if key not in ("x", "series")}
            given["points"] = _page(points(content, [list(range(len(e.y))) for e in content.series]), offset, PAGE)
    return {"id": block.id} | given | {"user": _by_person(block, 0, offset, PAGE) | _submitted(block)}


def points(chart: Chart, chosen: list[list[int]]) -> list[Json]:
    return [
        _filled({"series": each.name, "label": each.labels[at] if each.labels else ""})
        | {"x": chart.x_of(each)[at], "y": each.y[at]}
        for each, places in zip(chart.series, chosen, strict=False)
        for at in places
    ]


def _by_person(block: Block, since: int, offset: int, most: int) -> Json:
    content, view, edits = block.content, block.state.view, block.by_person(since)
    told: Json = {}
    match content:
        case Chart():
            told["selected_points"] = _page(points(content, view.points), offset, most)
            told |= _filled({"hidden_series": [content.series[at].name or at for at in view.hidden]})
        case Table():
            rows = block.rows()
            told["selected_rows"] = _page(_rows(block, {number: rows[number] for number in view.rows}), offset, most)
            told |= _filled({"search": view.search, "filters": view.filters, "sort": view.sort and dict(view.sort)})
            if view.search or view.filters:
                told["rows_shown"] = f"{len(block.shown_rows())} of {len(rows)}"
            cells = [
                {"cell": key, "from": at[1], "to": e.value} for key, e in edits.items() if (at := block.locate(key))
            ]
            told |= _filled({"edited": _page(cells, offset, most)})
        case Form():
            told = {"typed": {key: each.value for key, each in edits.items()}} if edits else {}
        case Document():
            told["selected_passage"] = view.passage
            last = block.state.edits.get("text")
            if last and last.version > since and (edits or last.displaced is not None):
                lines = difflib.unified_diff(content.text.split("\n"), str(last.value).split("\n"), n=0, lineterm="")
                told["diff_from_presented"] = "\n".join(islice(lines, 2, None))
    return told | _filled({"errors_shown": block.errors()})


def _submitted(block: Block) -> Json:
    if not isinstance(block.content, Form):
        return {}
    submission = block.state.submission
    return {"submitted": submission.values if submission else False}


def _rows(block: Block, rows: Mapping[int, list[Any]]) -> list[Json]:
    assert isinstance(block.content, Table)
    names = [each.name for each in block.content.columns]
    return [{"row": number, "cells": dict(zip(names, row, strict=True))} for number, row in rows.items()]


def _page(items: list[Json], offset: int, most: int) -> list[Any]:
    left = len(items) - offset - most
    return [*items[offset : offset + most], *[f"{left:,} more: canvas_read with offset {offset + most}"] * (left > 0)]


def _filled(values: Json) -> Json:
    return {key: value for key, value in values.items() if value}
