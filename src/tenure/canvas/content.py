"""What an agent presents: the five types of block, their limits, and errors from which a model can mend its call."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictFloat, StrictInt, StrictStr, ValidationError, model_validator

from tenure.canvas.fields import LONGEST_VALUE, Column, Input, Label, Note, Part, Value, shown
from tenure.core.errors import InputError

MOST_BLOCKS = 30  # of one conversation
LARGEST_BLOCK = 1_000_000  # characters of JSON
MOST_SERIES = 10
MOST_POINTS = 5_000
MOST_SLICES = 30
MOST_COLUMNS = 40
MOST_ROWS = 2_000
MOST_FIELDS = 50
MOST_ITEMS = 50
LONGEST_DOCUMENT = 100_000
MOST_FAULTS = 8  # that one error lists

Number = Annotated[StrictInt, Field(ge=-(2**63), le=2**63)] | StrictFloat
Position = Number | Annotated[StrictStr, Field(max_length=200)]


class Series(Part):
    name: Label = ""
    x: list[Position] = Field(default=[])
    y: Annotated[list[Number | None], Field(min_length=1)]
    labels: list[Label] = Field(default=[])


class Chart(Part):
    type: Literal["chart"]
    title: Label = ""
    kind: Literal["line", "bar", "scatter", "area", "pie"]
    x: list[Position] = Field(default=[])  # for each series that has none of its own
    series: Annotated[list[Series], Field(min_length=1, max_length=MOST_SERIES)]
    x_label: Label = ""
    y_label: Label = ""
    stacked: bool = False

    def x_of(self, series: Series) -> list[int | float | str]:
        return series.x or self.x

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (points := sum(len(each.y) for each in self.series)) > MOST_POINTS:
            raise ValueError(f"it has {points:,} points, and the limit is {MOST_POINTS:,}. Aggregate or sample them")
        for place, each in enumerate(self.series):
            for name, values in (("x", self.x_of(each)), ("labels", each.labels or each.y)):
                if len(values) != len(each.y):
                    raise ValueError(f"series[{place}] has {len(each.y)} values of y, but {len(values)} of {name}")
        if self.kind == "pie":
            first = self.series[0]
            if self.series[1:] or len(first.y) > MOST_SLICES or any(y is None or y < 0 for y in first.y):
                raise ValueError(f"a pie takes one series of up to {MOST_SLICES} values, none negative or null")
            _unique("slice", map(str, self.x_of(first)))
        return self


class Table(Part):
    type: Literal["table"]
    title: Label = ""
    columns: Annotated[list[Column], Field(min_length=1, max_length=MOST_COLUMNS)]
    rows: list[list[Value]] = Field(default=[], max_length=MOST_ROWS)

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        """A column may be only a name, and a row an object. A column of numbers or of ticks need not say so."""
        columns, rows = (given.get("columns"), given.get("rows", [])) if isinstance(given, dict) else (None, None)
        if not (isinstance(columns, list) and isinstance(rows, list)) or len(rows) > MOST_ROWS:
            return given
        columns = [{"name": each} if isinstance(each, str) else each for each in columns]
        if not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in columns):
            return given | {"columns": columns}
        rows = [_in_order(row, [each["name"] for each in columns], place) for place, row in enumerate(rows)]
        for place, column in enumerate(columns):
            if "type" not in column:
                cells = (row[place] for row in rows if isinstance(row, list) and len(row) > place)
                columns[place] = column | {"type": "select" if column.get("options") else _kind_of(cells)}
        return given | {"columns": columns, "rows": rows}

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_fields("column", self.columns)
        for place, row in enumerate(self.rows):
            if len(row) != len(self.columns):
                raise ValueError(f"rows[{place}] has {len(row)} cells, but there are {len(self.columns)} columns")
            _check_values(f"rows[{place}]", row)
        return self


class Form(Part):
    type: Literal["form"]
    title: Label = ""
    description: Note = ""
    fields: Annotated[list[Input], Field(min_length=1, max_length=MOST_FIELDS)]
    submit_label: Label = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field in self.fields:
            if field.options and "type" not in field.model_fields_set:
                field.type = "select"
            if not re.fullmatch(r"[\w-]+", field.name):
                raise ValueError(f"name a field with letters, digits, _ and -, and make {field.name!r} its label")
            _check_values(f"the field {field.name}", [field.value])
        _check_fields("field", self.fields)
        return self


class Document(Part):
    type: Literal["document"]
    title: Label = ""
    text: Annotated[str, Field(max_length=LONGEST_DOCUMENT)]
    editable: bool = True


class Item(Part):
    label: Label
    value: Label = ""
    state: Literal["info", "ok", "warning", "error", "running", "pending"] = "info"
    detail: Note = ""
    progress: Annotated[float, Field(ge=0, le=1)] | None = None


class Status(Part):
    type: Literal["status"]
    title: Label = ""
    items: Annotated[list[Item], Field(min_length=1, max_length=MOST_ITEMS)]


Content = Chart | Table | Form | Document | Status
AnyContent = Annotated[Content, Field(discriminator="type")]
TYPES: dict[str, type[Content]] = {"chart": Chart, "table": Table, "form": Form, "document": Document, "status": Status}
_PARTS: dict[str, type[Part]] = {"series": Series, "columns": Column, "fields": Input, "items": Item}
_WANTED = {
    "y": "a number, or null for a gap",
    "x": "a number, or a text of up to 200 characters",
    **dict.fromkeys(("min", "max"), "a number, or a date as YYYY-MM-DD"),
    "rows": "a text, a number, true, false, null or a list of texts",
    "value": "a text, a number, true, false or a list of texts",
}


def parse(given: Mapping[str, Any]) -> Content:
    if not isinstance(kind := given.get("type"), str) or kind not in TYPES:
        raise InputError(f"A block needs a `type`, which is one of: {', '.join(TYPES)}.")
    if (size := len(json.dumps(given, ensure_ascii=False, default=str))) > LARGEST_BLOCK:
        raise InputError(f"The block is {size:,} characters of JSON, and the limit is {LARGEST_BLOCK:,}. Show less.")
    try:
        return TYPES[kind].model_validate(_without_nulls(dict(given)))
    except ValidationError as error:
        faults = list(dict.fromkeys(_fault(TYPES[kind], each) for each in error.errors(include_url=False)))
        more = f"\nAnd {len(faults) - MOST_FAULTS:,} more." * (len(faults) > MOST_FAULTS)
        listed = "\n".join(faults[:MOST_FAULTS])
        raise InputError(f"The {kind} is not valid, so nothing changed.\n{listed}{more}") from None


def check_id(id: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", id):
        raise InputError(f"A block cannot have the id {id[:80]!r}. Use up to 64 letters, digits, _ and -.")


def _without_nulls(part: Any) -> Any:
    """Models send null for "not given"."""
    if not isinstance(part, dict):
        return part
    return {
        key: list(map(_without_nulls, value)) if key in _PARTS and isinstance(value, list) else value
        for key, value in part.items()
        if value is not None
    }


def _fault(model: type[Part], error: Mapping[str, Any]) -> str:
    place, said = list(error["loc"]), str(error["msg"]).removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        holder = _PARTS.get(place[0], model) if place[1:] else model
        said = f"there is no such key. The keys are: {', '.join(holder.model_fields)}"
    # Each branch of a union has complained, under a name of its own.
    elif branch := next(
        (at for at, each in enumerate(place) if re.match(r"bool|int|float|str|list|constr|date$", str(each))), 0
    ):
        place = place[:branch]
        said = f"give {_WANTED.get(next(each for each in reversed(place) if isinstance(each, str)), 'a plain value')}"
    path = "".join(f"[{each}]" if isinstance(each, int) else f".{each[:60]}" for each in place).lstrip(".")
    return f"- {path}: {said}." if path else f"- {said}."


def _in_order(row: Any, names: list[str], place: int) -> Any:
    if not isinstance(row, dict):
        return row
    if unknown := [key for key in row if key not in names]:
        raise ValueError(f"rows[{place}] has the key {unknown[0]!r}, but the columns are: {', '.join(names)}")
    return [row.get(name) for name in names]


def _kind_of(cells: Iterable[object]) -> str:
    kinds = {type(each) for each in cells if each is not None}
    return "boolean" if kinds == {bool} else "number" if kinds and kinds <= {int, float} else "text"


def _unique(noun: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the {noun} {repeated[0]!r} comes twice")


def _check_fields(noun: str, fields: Iterable[Column]) -> None:
    _unique(noun, (each.name for each in fields))
    for each in fields:
        if (each.type in ("select", "multiselect")) != bool(each.options):
            raise ValueError(f"the {noun} {each.name}: `options` go with the type select or multiselect, and only so")
        bounds: list[Any] = [bound for bound in (each.min, each.max) if bound is not None]
        if any(isinstance(bound, float) == (each.type == "date") for bound in bounds):
            raise ValueError(f"the {noun} {each.name}: min and max are YYYY-MM-DD for a date, and else numbers")
        if bounds != sorted(bounds):
            raise ValueError(f"the {noun} {each.name}: min is more than max")
        _unique(f"{noun} {each.name}'s option", each.options)


def _check_values(where: str, values: Iterable[Value]) -> None:
    if any(len(shown(each)) > LONGEST_VALUE for each in values):
        raise ValueError(f"{where} has a value of more than {LONGEST_VALUE:,} characters")
