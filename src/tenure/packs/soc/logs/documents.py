"""JSON that is not one entry a line: an array, or entries that are spread over lines, as by `jq` or `json-pretty`."""

import json
import re
from collections.abc import Iterator

LARGEST_ENTRY = 4_000_000  # characters
_START = re.compile(r'\ufeff?\s*(?:\[\s*(?:\{\s*"|\]\s*\Z)|\{[ \t]*[\r\n]\s*")').match
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*").match
_BREAKS = re.compile(r"[\r\n]\s*").sub
_DECODER = json.JSONDecoder(strict=False)


class BrokenError(Exception):
    """There is no telling where the next entry begins."""


def begins(text: str) -> bool:
    return bool(_START(text))


def entries(pieces: Iterator[str]) -> Iterator[list[str]]:
    """Each entry as one line. Empty lines put it at the number of the line where it begins, if that is still free."""
    held, ahead = "", 0  # the lines that have ended, less those that were given
    for piece in pieces:
        held, at, lines = held + piece, 0, list[str]()
        while found := _next_entry(held, at):
            start, end = found
            ahead += held.count("\n", at, start)
            lines += [""] * ahead
            lines.append(_BREAKS(" ", held[start:end]))
            ahead, at = min(ahead, 0) - 1 + held.count("\n", start, end), end
        start = _past_gap(held, at)
        ahead += held.count("\n", at, start)
        yield lines + [""] * ahead
        ahead, held = min(ahead, 0), held[start:]
        if len(held) > LARGEST_ENTRY:
            break
    if held:
        raise BrokenError(f"the next JSON entry is cut short, malformed, or over {LARGEST_ENTRY // 10**6} MB")


def _next_entry(text: str, at: int) -> tuple[int, int] | None:
    start = _past_gap(text, at)
    try:
        return (start, _DECODER.raw_decode(text, start)[1]) if text[start : start + 1] in ("{", '"') else None
    except (ValueError, RecursionError):  # perhaps only until its end has been read
        return None


def _past_gap(text: str, at: int) -> int:
    found = _BETWEEN(text, at)
    assert found
    return found.end()
