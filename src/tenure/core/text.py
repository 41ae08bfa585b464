"""Keeps text safe to store and send."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any, TypeVar, cast

T = TypeVar("T")

# Field metadata for data that must reach its reader byte for byte, such as a signature or an image.
OPAQUE = {"opaque": True}
# How the stand-in for a secret begins. In full it is [redacted:NAME].
MASK = "[redacted:"


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which providers reject and UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable(text: str) -> str:
    """Without what PostgreSQL cannot hold either."""
    return valid_unicode(text).replace("\0", "\ufffd")


def map_text(value: T, change: Callable[[str], str], *, opaque: bool | Callable[[str], str] = True) -> T:
    """Copy `value` with `change` applied to every string in it. OPAQUE fields get that, nothing, or another change."""

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            return item if isinstance(item, Enum) else change(item)
        if isinstance(item, (list, tuple)):
            return type(item)(map(walk, item))
        if isinstance(item, dict):
            return {walk(key): walk(inner) for key, inner in item.items()}
        if fields := _fields(item.__class__):
            walked = {name: (walk_opaque if sealed else walk)(getattr(item, name)) for name, sealed in fields}
            return dataclasses.replace(item, **walked)
        return item

    def walk_opaque(item: Any) -> Any:
        return map_text(item, opaque) if callable(opaque) else walk(item) if opaque else item

    return cast(T, walk(value))


@lru_cache(1024)
def _fields(kind: Any) -> list[tuple[str, bool]]:
    """The name of each, and whether it is OPAQUE."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [(field.name, field.metadata == OPAQUE) for field in fields]


def one_line(text: str, width: int = 80) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + ('es' if noun.endswith('s') else 's')}"


def first_few(items: Sequence[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def size_of(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f}".removesuffix(".0") + f" {unit}"
    return counted(count, "byte")


def items_in(text: str) -> list[str]:
    """A list as people type it, with commas, semicolons or spaces."""
    return re.findall(r"[^,;\s]+", text)
