"""Writing to the terminal: results to stdout, everything else to stderr."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from tenure.core.errors import is_full
from tenure.core.text import valid_unicode

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spell out control characters, with which a model or a file could redraw the screen or hide a command."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], valid_unicode(text).replace("\r\n", "\n"))


def paint(text: str, style: str) -> str:
    return f"\x1b[{_STYLES[style]}m{inert(text)}\x1b[0m"


def write(stream: TextIO, text: str) -> None:
    """`text` is already inert or painted."""
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        text = re.sub(r"\x1b\[[\d;]*m", "", text)
    print(text, file=stream, flush=True)


def out(text: str) -> None:
    write(sys.stdout, text)


def err(text: str) -> None:
    try:
        write(sys.stderr, text)
    except OSError as error:  # a worker must go on though its log has no room
        if not is_full(error):
            raise


def announce(text: str) -> None:
    err(paint(text, "dim"))


def out_json(value: object) -> None:
    print(json.dumps(value, default=lambda item: vars(item) if hasattr(item, "__dict__") else str(item)), flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [list(header), *([inert(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([paint(text[0], "bold"), *text[1:]])


def is_attended(*streams: TextIO | None) -> bool:
    """Is a person at these streams? Not if this is a background job, which must never wait for a key."""
    try:
        return all(stream and stream.isatty() for stream in streams) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
