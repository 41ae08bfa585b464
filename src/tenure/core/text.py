"""Keeps text safe to store and send."""

import dataclasses
from collections.abc import Callable, Sequence
from enum import Enum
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


def map_text(value: T, change: Callable[[str], str], *, opaque: bool = True) -> T:
    """Copy `value` with `change` applied to every string in it; to OPAQUE fields only if `opaque`."""

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            return item if isinstance(item, Enum) else change(item)
        if isinstance(item, list | tuple):
            return type(item)(map(walk, item))
        if isinstance(item, dict):
            return {walk(key): walk(inner) for key, inner in item.items()}
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            names = [field.name for field in dataclasses.fields(item) if opaque or field.metadata != OPAQUE]
            return dataclasses.replace(item, **{name: walk(getattr(item, name)) for name in names})
        return item

    return cast(T, walk(value))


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
