"""How a row of a file gives an input and the answer that is expected for it."""

import json
import re
from collections.abc import Mapping

# The first that a row has is the one that counts.
INPUT = ("input", "task", "prompt", "question", "query", "text")
EXPECTED = ("expected", "expectedoutput", "expectedanswer", "answer", "output", "ideal", "target", "label")


def by_key(row: Mapping[str, object]) -> dict[str, object]:
    return {re.sub(r"[\s_\ufeff-]+", "", name).casefold(): value for name, value in row.items()}


def pair(row: Mapping[str, object]) -> tuple[str | None, str | None]:
    """`row` is `by_key`. A value that is not text stands for its JSON."""
    given, expected = (next((_text(row[key]) for key in keys if key in row), None) for keys in (INPUT, EXPECTED))
    return given, expected


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
