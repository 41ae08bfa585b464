"""The values that pass between tasks: text, and whatever JSON holds."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tenure.core.errors import InputError
from tenure.core.jsontext import from_json
from tenure.workflows.definition import LARGEST_VALUE, Input, InputType, Workflow

TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class TemplateError(InputError):
    """A template is malformed, or cannot be filled in."""


def bounded(size: int) -> None:
    if size > LARGEST_VALUE:
        raise TemplateError(f"the value would be longer than {LARGEST_VALUE:,} characters. Pass it in a file.")


def as_json(value: Any) -> str:
    size, chunks = 0, []
    for chunk in json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_not_json).iterencode(value):
        bounded(size := size + len(chunk))
        chunks.append(chunk)
    return "".join(chunks)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def opened(value: Any) -> Any:
    """Text that holds a JSON object or list stands for it."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return from_json(value)
        except ValueError:
            return value
    return value


def as_list(value: Any) -> list[Any]:
    """Text is a JSON list, or else gives its lines."""
    value = opened(value)
    if isinstance(value, str):
        return [line.rstrip("\r") for line in value.split("\n") if line.strip()]
    if value is None or isinstance(value, list | tuple):
        return list(value or ())
    raise TemplateError("expected a list, or text with one item a line.")


def is_true(value: Any) -> bool:
    if isinstance(value, str):
        return TRUTHS.get(value.strip().lower(), value.strip().lower() not in ("", "null", "[]", "{}"))
    return bool(value)


def alike(value: Any, other: Any) -> Any:
    """Text that is compared with a number or a truth stands for the one that it spells."""
    if isinstance(value, str) and isinstance(other, int | float):
        with suppress(ValueError):
            return converted(value, type_of(other))
    return value


def type_of(value: Any) -> InputType:
    kinds: dict[type, InputType] = {bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}
    return kinds.get(type(value), "text")


def converted(value: Any, kind: InputType) -> Any:
    """Raises ValueError with what was expected."""
    if kind in ("text", "any"):
        return as_text(value) if kind == "text" else value
    if isinstance(value, str):
        text = value.strip()
        if kind == "boolean":
            value = TRUTHS.get(text.lower())
        elif kind == "list" and not text.startswith("["):
            value = [each.strip() for each in text.split("\n" if "\n" in text else ",") if each.strip()]
        else:
            try:
                value = from_json(text)
            except ValueError:
                value = None
    if type_of(value) != kind:
        wanted = {"number": "a number", "boolean": "true or false", "list": "a list, as a,b or in JSON"}
        raise ValueError(f"should be {wanted.get(kind, 'a JSON object')}")
    return value


def settled(workflow: Workflow, given: Mapping[str, Any]) -> dict[str, Any]:
    """A run's inputs: those given, in their declared types, and the defaults of the rest."""
    declared = dict.fromkeys(given if workflow.any_inputs else (), Input("any")) | workflow.inputs
    values = {name: each.default for name, each in declared.items()}
    try:
        values |= from_json(as_json(dict(given)))
    except (TemplateError, ValueError, TypeError) as error:
        raise InputError(f"Cannot use these inputs: {error}") from None
    for name, value in values.items():
        if name not in declared:
            raise InputError(f"The workflow has no input `{name[:80]}`. It has: {', '.join(declared) or 'none'}.")
        if value is None:
            raise InputError(f"The workflow needs the input `{name}`. Give it with --input {name}=VALUE.")
        try:
            values[name] = converted(value, declared[name].type)
        except ValueError as error:
            raise InputError(f"The input `{name}` {error}.") from None
    return values


def _not_json(value: Any) -> Any:
    bool(value)  # what a template left undefined raises its own error here
    raise TypeError(f"a {type(value).__name__} is no JSON value")
