"""Answers that must match a JSON Schema or a Python type."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tenure.app import yamlfile
from tenure.core.errors import InputError
from tenure.core.jsontext import from_json, without_comments
from tenure.core.text import one_line

MOST_FAULTS = 8
_ROOT_KEYWORDS = {"type", "properties", "items", "required", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"}


@dataclass(frozen=True)
class Shape:
    schema: dict[str, Any]
    parse: Callable[[str], Any]  # raises ValueError with what is wrong

    def conform(self, answer: str) -> str:
        text = json.dumps(_json_in(answer), ensure_ascii=False)
        self.parse(text)
        return text


def shape_of(given: Any, name: str = "The schema") -> Shape:
    """From a JSON Schema, its file, or anything that Pydantic can validate."""
    if isinstance(given, str | Path):
        return load_shape(Path(given))
    return _from_schema(dict(given), name) if isinstance(given, Mapping) else _from_type(TypeAdapter(given))


def load_shape(path: Path) -> Shape:
    """From a JSON or YAML file."""
    text = yamlfile.read_text(path)
    if text is None:
        raise InputError(f"The schema {path} does not exist.")
    try:
        is_json = text.lstrip().startswith(("{", "[", "//", "/*"))
        schema = from_json(without_comments(text)) if is_json else yamlfile.parse(path, text).data
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}.") from None
    if not isinstance(schema, dict):
        raise InputError(f'{path} must hold a JSON Schema, such as {{"type": "object", "properties": {{...}}}}.')
    return shape_of(schema, str(path))


def _from_schema(schema: dict[str, Any], name: str) -> Shape:
    import jsonschema_rs

    if schema and not schema.keys() & _ROOT_KEYWORDS:  # it would be valid, and let any answer through
        raise InputError(f'{name} has no JSON Schema keyword at its top. Start with {{"type": "object", "properties":')

    def refuse(address: str) -> Any:
        raise ValueError("a $ref must point inside the schema")

    try:
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, retriever=refuse)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InputError(
            f"{name} is not a valid JSON Schema: {one_line(getattr(error, 'message', str(error)), 300)}"
        ) from None

    def parse(text: str) -> Any:
        value = json.loads(text)
        if faults := [(each.instance_path, each.message) for each in islice(validator.iter_errors(value), MOST_FAULTS)]:
            raise _listed(faults)
        return value

    return Shape(schema, parse)


def _from_type(adapter: TypeAdapter[Any]) -> Shape:
    def parse(text: str) -> Any:
        try:
            return adapter.validate_json(text)
        except ValidationError as error:
            raise _listed([(each["loc"], each["msg"]) for each in error.errors()[:MOST_FAULTS]]) from None

    return Shape(adapter.json_schema(), parse)


def _listed(faults: list[tuple[Any, str]]) -> ValueError:
    return ValueError("\n".join(f"- /{'/'.join(map(str, path))}: {one_line(text, 300)}" for path, text in faults))


def _json_in(answer: str) -> Any:
    """Models wrap JSON in a code fence even when told not to."""
    fenced = re.findall(r"(?ms)^```(?:json)?[ \t]*\n(.*?)^```", answer)
    try:
        return from_json(fenced[0] if len(fenced) == 1 else answer)
    except ValueError as error:
        raise ValueError(f"- It is not JSON: {error}") from None
