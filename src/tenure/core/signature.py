"""A function's parameters as a JSON Schema and a validator."""

import copy
from collections.abc import Callable
from functools import cached_property, lru_cache
from inspect import Parameter, signature
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from tenure.core.context import Context
from tenure.core.errors import ToolError


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._hints = get_type_hints(function, include_extras=True)
        parameters = signature(function).parameters
        for parameter in parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{function.__name__}: a tool takes named parameters only, not `{parameter}`")
        self._contexts = [name for name in parameters if self._hints.get(name) is Context]
        self._parameters = {name: each for name, each in parameters.items() if name not in self._contexts}

    @cached_property
    def _model(self) -> type[BaseModel]:
        fields = tuple((name, self._hints.get(name, Any), each.default) for name, each in self._parameters.items())
        try:
            hash(fields)
        except TypeError:  # as with a list for a default
            return _model_of.__wrapped__(fields, "")
        return _model_of(fields, repr(fields))

    def schema(self) -> dict[str, Any]:
        return copy.deepcopy(_schema_of(self._model))

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        # Models send null for "not given".
        optional = {name for name, each in self._parameters.items() if each.default is not each.empty}
        given = {name: value for name, value in arguments.items() if value is not None or name not in optional}
        try:
            parsed = self._model.model_validate(given)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:8])
            names = ", ".join(name + "?" * (name in optional) for name in self._parameters) or "none"
            raise ToolError(f"Bad arguments. {faults}. The parameters are: {names}.") from None
        return {name: getattr(parsed, f"p{index}") for index, name in enumerate(self._parameters)}

    def bind(self, context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: arguments[name] for name in self._parameters} | dict.fromkeys(self._contexts, context)


@lru_cache(512)  # plugins make their tools anew for each user, and a model takes milliseconds to build
def _model_of(fields: tuple[tuple[str, Any, Any], ...], _written: str) -> type[BaseModel]:
    """`_written` keeps apart what only compares equal: 1 and True, or the same choices in another order."""
    # Aliases let a parameter be called `schema` or `copy` without hiding BaseModel's own.
    declared: dict[str, Any] = {
        f"p{index}": (Annotated[_described(hint), Field(alias=name)], ... if default is Parameter.empty else default)
        for index, (name, hint, default) in enumerate(fields)
    }
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **declared)


@lru_cache(512)
def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Compact)
    del schema["additionalProperties"]
    try:
        inlined: dict[str, Any] = _inlined(schema, schema.get("$defs", {}))
    except RecursionError:  # a type that contains itself needs its references
        return schema
    return inlined


def _inlined(part: Any, definitions: dict[str, Any]) -> Any:
    """Several providers reject or ignore $ref."""
    if isinstance(part, list):
        return [_inlined(each, definitions) for each in part]
    if not isinstance(part, dict):
        return part
    if isinstance(reference := part.get("$ref"), str):
        target = {key: value for key, value in definitions[reference.rpartition("/")[2]].items() if key != "title"}
        return _inlined(target | {key: value for key, value in part.items() if key != "$ref"}, definitions)
    return {key: _inlined(value, definitions) for key, value in part.items() if key != "$defs"}


def _described(hint: Any) -> Any:
    """Read `Annotated[int, "text"]` as a description."""
    notes = [note for note in get_args(hint)[1:] if isinstance(note, str)] if get_origin(hint) is Annotated else []
    return Annotated[hint, Field(description=notes[0])] if notes else hint


class _Compact(GenerateJsonSchema):
    """Every request pays for the schema, so leave out what tells a model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        inner = schema["schema"]
        if schema.get("default"):
            return super().default_schema(schema)
        return self.generate_inner(inner["schema"] if inner["type"] == "nullable" else inner)

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value
