"""Reads logs for an agent, through files that the gate has allowed."""

import io
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from tenure.packs.soc.findings import Triage
from tenure.packs.soc.logs.clock import Clock
from tenure.packs.soc.logs.reading import decompressed, numbered
from tenure.plugins import open_file

MOST_LINES = 50
_LONGEST_QUOTE = 400


def scan(paths: Sequence[Path]) -> Triage:
    from tenure.packs.soc.scanning import Scanner

    scanner = Scanner()
    for path in paths:
        clock = Clock(None, time.time())
        for first, lines in _numbered(path):
            scanner.feed(lines, str(path), first, clock)
    return scanner.result()


def search(paths: Sequence[Path], text: str, from_line: int) -> list[dict[str, Any]]:
    """For each log, how many lines hold the text, and the first of them from that line on."""
    told: list[dict[str, Any]] = []
    wanted, room = text.lower(), max(MOST_LINES // max(len(paths), 1), 5)
    for path in paths:
        count, last, shown = 0, 0, list[dict[str, Any]]()
        for first, lines in _numbered(path):
            for number, line in enumerate(lines, first):
                if wanted in line.lower():
                    count, last = count + 1, number
                    if number >= from_line and len(shown) < room:
                        shown.append({"line": number, "text": line[:_LONGEST_QUOTE]})
        told += [{"log": str(path), "matching": count, "shown": len(shown), "last_match": last}, *shown]
    return told


def _numbered(path: Path) -> Iterator[tuple[int, list[str]]]:
    with open_file(path) as file, decompressed(cast(io.BufferedIOBase, file), str(path)) as stream:
        yield from numbered(stream)
