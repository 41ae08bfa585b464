"""Reads JSON that a person or a model wrote."""

import json
import math
import re
from typing import Any

from tenure.core.text import map_text, valid_unicode

DEEPEST = 64  # levels, in JSON and YAML alike
# What is left open runs to the end, so that the rest is searched only once.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = rf"(?s){_STRING}|//[^\n]*|/\*.*?\*/|(/\*.*)"


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it is nested too deeply, past {DEEPEST} levels")


def from_json(text: str | bytes, *, strict: bool = True) -> Any:
    """A value that can be walked, stored and written out again, or ValueError. Not `strict` allows raw line breaks."""
    try:
        value = json.loads(text, strict=strict, parse_constant=_finite, parse_float=_finite, parse_int=_whole)
    except RecursionError:
        raise TooDeepError from None
    count_values(value)
    return map_text(value, valid_unicode)


def without_comments(text: str) -> str:
    """Nor commas before a closing bracket, which editors allow too. Lines keep their numbers."""
    bare = re.sub(_COMMENT, lambda each: each[1] or each[2] or "\n" * each[0].count("\n"), text)
    return re.sub(rf"(?s){_STRING}|,(?=\s*[}}\]])", lambda each: each[1] or "", bare)


def count_values(value: Any) -> int:
    """Raises TooDeepError."""
    level, count = [value], 0
    for _ in range(DEEPEST + 1):
        count += len(level)
        nests = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [inner for each in nests for inner in each]):
            return count
    raise TooDeepError


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise ValueError(f"{digits[:20]} is not a JSON number")
    return number


def _whole(digits: str) -> int:
    try:
        return int(digits)
    except ValueError:
        raise ValueError(f"a number has {len(digits):,} digits") from None
