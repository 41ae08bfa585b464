"""Schemas for llama.cpp and its kin, which compile one to a grammar and let the model write nothing else."""

import math
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from tenure.core.errors import ModelError
from tenure.core.model import Completion, Request
from tenure.core.progress import Progress
from tenure.providers.schemas import Json, mapped
from tenure.providers.structured import may_refuse_schema

Stream = AsyncGenerator[Progress | Completion, None]

_MOST_REPEATS = 1500  # llama.cpp refuses a grammar that counts much higher
_FAR = 10**9
_BUILT_IN = ("date", "time", "date-time", "uuid")
_BYTE = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_FORMATS = {"ipv4": rf"^{_BYTE}(\.{_BYTE}){{3}}$", "email": r"^[a-z0-9]+@[a-z0-9]+\.[a-z]{2,6}$"}
_CLASSES = {r"\d": "0-9", r"\w": "A-Za-z0-9_", r"\s": " "}
_TOKEN = re.compile(r"\[(?:\\.|[^\]\\])*\]|\\.|\(\?:|[*+?}]\?|.")


async def held_to(request: Request, characters: int, items: int, ask: Callable[[Json], Stream]) -> Stream:
    """Ask with as much of the request's schema as the server can compile."""
    schema = _narrowed(request.schema or {}) if request.answer_now else request.schema or {}
    begun = False
    try:
        async with aclosing(ask(_bounded(schema, characters, items))) as stream:
            async for item in stream:
                begun = True
                yield item
        return
    except ModelError as error:
        if begun or not may_refuse_schema(error):
            raise
    async with aclosing(ask(_bounded(loose(schema), characters, items))) as stream:
        async for item in stream:
            yield item


def loose(schema: Json) -> Json:
    """Without what grammar compilers often reject. Whoever gets the value checks it anyway."""
    dropped = ("pattern", "format", "minLength", "maxLength", "maxItems", "description")
    result: Json = mapped(schema, lambda part: {key: value for key, value in part.items() if key not in dropped})
    return result


def _narrowed(schema: Json) -> Json:
    """For a second try: a part of `schema` in which what a grammar cannot check is sure to hold."""

    def narrow(part: Json) -> Json:
        ranged = part.keys() & {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
        if ranged and "number" in part.get("type", ()):
            low = math.ceil(part.pop("minimum", -_FAR))
            high = math.floor(part.pop("maximum", _FAR))
            low = max(low, math.floor(part.pop("exclusiveMinimum", -_FAR)) + 1)
            high = min(high, math.ceil(part.pop("exclusiveMaximum", _FAR)) - 1)
            if low <= high:  # only whole numbers can be held to a range
                part |= {"type": "integer", "minimum": low, "maximum": high}
        if part.get("uniqueItems"):
            part["maxItems"] = part.get("minItems") or 1
        return part

    result: Json = mapped(schema, narrow)
    return result


def _bounded(schema: Json, characters: int, items: int) -> Json:
    """With an end to each string and array that has none, since a small model may otherwise never find one."""

    def bound(part: Json) -> Json:
        kinds = part.get("type", ())
        if "enum" in part or "const" in part:
            return part
        if "object" in kinds and "properties" in part:
            part["additionalProperties"] = False
            part["properties"] |= {name: {} for name in part.get("required", ()) if name not in part["properties"]}
        if "array" in kinds and "prefixItems" not in part:
            part.setdefault("items", {"type": "string", "maxLength": characters})
            _limit(part, "minItems", "maxItems", items)
        if "string" in kinds and part.get("format") not in _BUILT_IN:
            _limit(part, "minLength", "maxLength", characters)
            known = _FORMATS.get(part.pop("format", ""))
            if pattern := part.get("pattern", known):
                part["pattern"] = _plain(pattern, min(part.get("maxLength", characters), 40))
        return part

    result: Json = mapped(schema, bound)
    return result


def _limit(part: Json, least: str, most: str, usual: int) -> None:
    part.setdefault(most, max(usual, int(part.get(least, 0))))
    if part[most] > _MOST_REPEATS:
        del part[most]


def _plain(pattern: str, most: int) -> str:
    """A narrower pattern that llama.cpp can compile: anchored, finite, and unable to break out of a JSON string."""
    swaps = {"*": f"{{0,{most}}}", "+": f"{{1,{most}}}", ".": "[ !#-Z_a-z]", r"\S": "[!#-Z_a-z]", "(?:": "("}
    swaps |= {name: f"[{members}]" for name, members in _CLASSES.items()} | {"^": "", "$": ""}
    pieces = []
    for token in _TOKEN.findall(pattern):
        if token.startswith("["):
            token = re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), token)
            token = token.replace("[^", r'[^"\\\x00-\x1F', 1) if token.startswith("[^") else token
        elif token in ("*?", "+?", "??", "}?"):
            token = token[0]
        pieces.append(swaps.get(token, token))
    return f"^({''.join(pieces)})$"
