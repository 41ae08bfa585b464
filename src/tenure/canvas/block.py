"""A block as both sides see it: the content that was presented, and what has been done to it since.

Each value that can change has a key: a field's name, `ROW.COLUMN` in a table, or `text` in a document.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from tenure.canvas import tables
from tenure.canvas.content import MOST_COLUMNS, MOST_POINTS, MOST_ROWS, MOST_SERIES, Content, Document, Form, Table
from tenure.canvas.fields import Column, Label, Part, Value, error_of, is_blank, tidy, typed

LONGEST_PASSAGE = 4_000
MOST_ERRORS = 50  # shown at once

Author = Literal["person", "agent"]


class Sorting(Part):
    column: Label
    descending: bool = False


class BlockView(Part):
    """How the person is looking at a block. All tabs share it."""

    points: list[Annotated[list[int], Field(max_length=MOST_POINTS)]] = Field(default=[], max_length=MOST_SERIES)
    hidden: list[int] = Field(default=[], max_length=MOST_SERIES)  # series
    rows: list[int] = Field(default=[], max_length=MOST_ROWS)  # selected
    search: Label = ""
    filters: dict[Label, Label] = Field(default={}, max_length=MOST_COLUMNS)  # by column
    sort: Sorting | None = None
    passage: Annotated[str, Field(max_length=LONGEST_PASSAGE)] = ""  # selected in a document


class BlockEdit(BaseModel):
    value: Value
    version: int  # the block's revision when it was made
    by: Author
    tab: str = ""
    displaced: Value = None  # what the person had there, if the agent wrote over it


class Submission(BaseModel):
    values: dict[str, Value]
    version: int
    taken: str = ""  # the call or run through which the agent got it


class State(BaseModel):
    """Stored, so it only gains fields with defaults."""

    made: int = 0  # the version of every value that has no edit
    drawn: int = 0  # the revision at which the content last changed
    rows: list[int] = []  # a table's row numbers, none of which is used twice
    last_row: int = 0
    edits: dict[str, BlockEdit] = {}
    dropped: int = 0  # the person's edits that went when the agent last replaced the content
    objections: dict[str, str] = {}  # the agent's own errors, each until its value changes
    view: BlockView = BlockView()
    viewed: int = 0  # the revision at which the person last changed that, or tried to submit
    attempted: bool = False  # then a required field that is empty shows as an error
    submission: Submission | None = None
    told: dict[str, int] = {}  # by session: the revision up to which its model knows what the person did
    run: str = ""  # the latest that changed it
    untrusted: bool = False  # a run that had read outside content wrote to it
    sealed: bool = False  # a plugin's command put it there, so no agent may change it


@dataclass
class Block:
    id: str
    content: Content
    state: State
    revision: int
    waiter: str = ""  # the open run that waits for it to be submitted

    @property
    def title(self) -> str:
        return self.content.title or self.id

    def locate(self, key: str) -> tuple[Column, Value] | None:
        """What governs a key, and its value as presented."""
        match self.content:
            case Form(fields=fields):
                return next(((each, tidy(each, each.value)) for each in fields if each.name == key), None)
            case Document(text=text, editable=editable) if key == "text":
                return Column(name="text", type="textarea", editable=editable), text
            case Table(columns=columns, rows=rows) if found := re.fullmatch(r"(?s)([1-9][0-9]{0,8})\.(.+)", key):
                at = next((at for at, each in enumerate(columns) if each.name == found[2]), None)
                if at is not None and (place := self._places.get(int(found[1]))) is not None:
                    return columns[at], rows[place][at]
        return None

    def value(self, key: str) -> Value:
        if edit := self.state.edits.get(key):
            return edit.value
        return found[1] if (found := self.locate(key)) else None

    def version(self, key: str) -> int:
        return edit.version if (edit := self.state.edits.get(key)) else self.state.made

    def errors(self) -> dict[str, str]:
        """Exactly those that the person is shown."""
        state, keys = self.state, list(self.state.edits)
        if isinstance(self.content, Form):
            keys = [
                each.name
                for each in self.content.fields
                if state.attempted or each.name in state.edits or not (is_blank(each.value) or each.value is False)
            ]
        found = ((key, error_of(at[0], self.value(key))) for key in keys if (at := self.locate(key)))
        return dict(islice(((key, text) for key, text in found if text), MOST_ERRORS)) | state.objections

    def answers(self) -> dict[str, Value]:
        """Of a form that has no errors."""
        assert isinstance(self.content, Form)
        return {each.name: typed(each, self.value(each.name)) for each in self.content.fields}

    def rows(self) -> dict[int, list[Value]]:
        """A table's, by number, with the edits in place."""
        assert isinstance(self.content, Table)
        rows = {number: list(row) for number, row in zip(self.state.rows, self.content.rows, strict=True)}
        names = [each.name for each in self.content.columns]
        for key, edit in self.state.edits.items():
            number, _, name = key.partition(".")
            rows[int(number)][names.index(name)] = edit.value
        return rows

    def shown_rows(self) -> dict[int, list[Value]]:
        """Those that pass the person's filters, in the person's order."""
        assert isinstance(self.content, Table)
        view, columns = self.state.view, self.content.columns
        rows = tables.filtered(columns, self.rows(), view.search, view.filters)
        return tables.ordered(columns, rows, view.sort.column, view.sort.descending) if view.sort else rows

    def by_person(self, since: int = 0) -> dict[str, BlockEdit]:
        return {key: each for key, each in self.state.edits.items() if each.by == "person" and each.version > since}

    def has_news(self, session: str) -> bool:
        state, told = self.state, self.state.told.get(session, 0)
        untaken = state.submission and not (state.submission.taken or self.waiter)
        return bool(untaken or state.viewed > told or self.by_person(told) or session not in state.told)

    def recount(self) -> None:
        """After its rows have changed."""
        vars(self).pop("_places", None)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {number: place for place, number in enumerate(self.state.rows)}
