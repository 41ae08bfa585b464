"""A form's fields and a table's columns, and the one judge of what is typed into them.

Values are kept as they were typed, so every surface and the agent see the same half-typed text and the same error.
"""

import datetime
import math
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

import regex
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
)

from tenure.core.repeats import check_repeats

LONGEST_VALUE = 10_000  # characters
MOST_OPTIONS = 200
PATTERN_SECONDS = 0.05

Value = StrictBool | StrictInt | StrictFloat | StrictStr | list[StrictStr] | None
Kind = Literal["text", "textarea", "number", "integer", "boolean", "select", "multiselect", "date", "email", "url"]
Bound = float | datetime.date | None
Label = Annotated[str, Field(max_length=200)]
Note = Annotated[str, Field(max_length=2_000)]

_OTHER_NAMES = {"string": "text", "checkbox": "boolean", "radio": "select", "dropdown": "select", "float": "number"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_WORDS = dict.fromkeys(("y", "yes", "true", "on", "1"), True) | dict.fromkeys(("n", "no", "false", "off", "0"), False)


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
        check_repeats(pattern)
        regex.compile(pattern)
    except (re.error, regex.error, OverflowError) as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


class Column(Part):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    label: Label = ""
    type: Annotated[Kind, BeforeValidator(lambda given: _OTHER_NAMES.get(str(given), given))] = "text"
    required: bool = False
    options: list[Label] = Field(default=[], max_length=MOST_OPTIONS)
    min: Bound = None  # of a number or a date; or the length of a text; or how many are chosen
    max: Bound = None
    pattern: Annotated[str, Field(max_length=200), AfterValidator(_compiles)] = ""
    pattern_error: Label = ""
    editable: bool = False

    @property
    def title(self) -> str:
        return self.label or self.name


class Input(Column):
    value: Value = Field(default=None, validation_alias=AliasChoices("value", "default"))
    help: Note = ""
    placeholder: Label = ""
    editable: bool = True


def is_blank(value: Value) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def shown(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else ", ".join(value) if isinstance(value, list) else str(value)


def typed(field: Column, value: Value) -> Value:
    """What it means. Raises ValueError with the words that the person reads."""
    if is_blank(value):
        if field.required:
            raise ValueError(_MISSING.get(field.type, "Fill this in."))
        return False if field.type == "boolean" else [] if field.type == "multiselect" else None
    return _READERS.get(field.type, _text)(field, value)


def error_of(field: Column, value: Value) -> str:
    try:
        typed(field, value)
    except ValueError as error:
        return str(error)
    return ""


def tidy(field: Column, value: Value) -> Value:
    """As a control holds it: a tick, a choice or a list if it can be read as one. All else stays as it came."""
    if field.type in ("boolean", "select", "multiselect") and not error_of(field, value):
        return typed(field, value)
    return value


def as_number(value: Value) -> float | None:
    text = shown(value).strip().replace("\u2212", "-")
    if len(text) > 400 or not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _within(field: Column, size: float, words: str) -> None:
    if isinstance(field.min, float) and size < field.min:
        raise ValueError(words.format(f"at least {field.min:.15g}"))
    if isinstance(field.max, float) and size > field.max:
        raise ValueError(words.format(f"at most {field.max:.15g}"))


def _number(field: Column, value: Value) -> Value:
    if (number := as_number(value)) is None:
        example = "1200" if field.type == "integer" else "1200.5"
        raise ValueError(f"Enter a number such as {example}, with no units or separators.")
    if field.type == "integer" and number != int(number):
        raise ValueError("Enter a whole number.")
    _within(field, number, "Enter {}.")
    return int(number) if field.type == "integer" else number


def _boolean(field: Column, value: Value) -> Value:
    if (ticked := _WORDS.get(shown(value).strip().lower())) is None:
        raise ValueError("Answer yes or no.")
    if field.required and not ticked:
        raise ValueError(_MISSING["boolean"])
    return ticked


def _option(field: Column, value: Value) -> str:
    text = shown(value)
    alike = (each for each in field.options if each.strip().casefold() == text.strip().casefold())
    if (found := text if text in field.options else next(alike, None)) is None:
        raise ValueError(f"Choose from: {', '.join(field.options[:12])}{', …' * (len(field.options) > 12)}.")
    return found


def _options(field: Column, value: Value) -> Value:
    text = shown(value)
    given = value if isinstance(value, list) else [text] if text in field.options else re.split("[,;]", text)
    chosen = {_option(field, each) for each in given if each.strip()}
    if field.required and not chosen:
        raise ValueError(_MISSING["multiselect"])
    _within(field, len(chosen), "Choose {}.")
    return [each for each in field.options if each in chosen]


def _date(field: Column, value: Value) -> Value:
    if not (found := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", shown(value).strip(), re.ASCII)):
        raise ValueError("Enter a date as YYYY-MM-DD.")
    try:
        day = datetime.date(*map(int, found.groups()))
    except ValueError:
        raise ValueError("There is no such day.") from None
    if isinstance(field.min, datetime.date) and day < field.min:
        raise ValueError(f"Enter {field.min} or later.")
    if isinstance(field.max, datetime.date) and day > field.max:
        raise ValueError(f"Enter {field.max} or earlier.")
    return day.isoformat()


def _email(field: Column, value: Value) -> Value:
    if not re.fullmatch(r"[^@\s,;]+@[^@\s,;.]+(\.[^@\s,;.]+)+", shown(value).strip()):
        raise ValueError("Enter an address such as name@example.com.")
    return _text(field, value)


def _url(field: Column, value: Value) -> Value:
    if not re.fullmatch(r"https?://[^\s/?#]\S*", shown(value).strip(), re.IGNORECASE):
        raise ValueError("Enter a full address, such as https://example.com.")
    return _text(field, value)


def _text(field: Column, value: Value) -> Value:
    text = shown(value).strip()
    _within(field, len(text), "Use {} characters.")
    try:
        matches = not field.pattern or bool(regex.fullmatch(field.pattern, text, timeout=PATTERN_SECONDS))
    except TimeoutError:
        matches = False
    if not matches:
        raise ValueError(field.pattern_error or f"This must match {field.pattern}.")
    return text


_MISSING = {"boolean": "Tick this to go on.", "select": "Choose one.", "multiselect": "Choose at least one."}
_READERS: dict[str, Callable[[Any, Value], Value]] = {
    "number": _number,
    "integer": _number,
    "boolean": _boolean,
    "select": _option,
    "multiselect": _options,
    "date": _date,
    "email": _email,
    "url": _url,
}
