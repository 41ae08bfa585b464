"""Finds the logs under some paths, works out their years, and puts them in the order of time."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from io import BufferedReader
from math import inf
from pathlib import Path

from tenure import InputError
from tenure.packs.soc.logs.clock import AHEAD, Clock
from tenure.packs.soc.logs.parsing import parse
from tenure.packs.soc.logs.reading import LONGEST_LINE, DamagedError, numbered, opened
from tenure.packs.soc.quoting import counted

STDIN = "-"
_ROTATED = re.compile(r"(.*?)(?:\.(\d{1,4})|[-_.](\d{8,10}|\d{4}-\d\d-\d\d))?(?:\.(?:gz|bz2|xz))?", re.DOTALL).fullmatch
_FREE_LINES = 1_000_000
_LINES_PER_BYTE = 20  # beyond those. A compressed log of real events has less than one
_SAMPLES = 20  # lines that are parsed at the start of a batch, across it, and at its end


@dataclass
class LogFile:
    path: Path
    until: float  # its last line is no later
    year: int | None = None  # of its first line that has none
    start: float = 0.0
    end: float = 0.0
    overlaps: bool = False  # another log, in time
    lines: int = 0  # that were surveyed


def family(name: str) -> str:
    """What a log and its rotated copies have in common."""
    return _rotation(name)[0]


def age(name: str) -> int:
    """0 for a live log, and greater for an older copy."""
    return _rotation(name)[1] or int(family(name) != name)


def _rotation(name: str) -> tuple[str, int]:
    """The family, and a number that is greater for an older member."""
    found = _ROTATED(name)
    assert found
    return found[1], int(found[2] or 0) or (10**11 - int(found[3].replace("-", "")) if found[3] else 0)


def in_order(paths: Iterable[Path], zone: tzinfo | None, year: int | None, warnings: list[str]) -> list[LogFile]:
    """A path that was named must be readable. What is wrong with a file in a folder goes to `warnings`."""
    until = datetime(year + 1, 1, 1, tzinfo=zone).timestamp() - AHEAD - 1 if year else None
    found: list[LogFile] = []
    contents: dict[bytes, Path] = {}
    newer: dict[str, float] = {}
    given = _files(paths, warnings)
    for path, named in sorted(given.items(), key=lambda item: _rotation(str(item[0]))):
        if str(path) == STDIN or not path.is_file():  # a pipe can be read only once
            found.append(LogFile(path, until or time.time(), start=inf, end=inf))
            continue
        # The clock of a copy says when it was copied, but no member of a rotated set ends after the next one starts.
        log = LogFile(path, min(until or path.stat().st_mtime, newer.get(family(str(path)), inf)))
        try:
            digest, known = _survey(log, zone, compare=len(given) > 1)
        except InputError as error:
            if named:
                raise
            warnings.append(str(error))
            continue
        if digest and (twin := contents.setdefault(digest, path)) != path:
            warnings.append(f"{path} was skipped: it has the same lines as {twin}.")
        elif named or known:
            found.append(log)
            if log.year:
                newer[family(str(path))] = log.start + 60 * 86_400  # with room for sets that were numbered by hand
        elif digest:
            warnings.append(f"{path} was skipped: it is in no known format ({counted(log.lines, 'line')}).")
    found.reverse()  # where times are equal or missing, the older member of a set comes first
    found.sort(key=lambda log: log.start)
    _mark_overlaps(found)
    return found


def _mark_overlaps(found: list[LogFile]) -> None:
    longest = None
    for log in found:
        if longest and log.start < longest.end:
            log.overlaps = longest.overlaps = True
        longest = log if not longest or log.end > longest.end else longest
    if len(found) > 1 and found[-1].start == inf:  # nothing is known of a pipe
        for log in found:
            log.overlaps = True


def _files(paths: Iterable[Path], warnings: list[str]) -> dict[Path, bool]:
    """Each file once, and whether it was named."""
    found: dict[str, tuple[Path, bool]] = {}
    for path in paths:
        try:
            if str(path) != STDIN:
                path.stat()
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        if str(path) != STDIN and path.is_dir():
            found = {os.path.realpath(each): (each, False) for each in _under(path, warnings)} | found
        else:
            found[os.path.realpath(path)] = path, True
    return dict(found.values())


def _under(folder: Path, warnings: list[str]) -> Iterator[Path]:
    def complain(error: OSError) -> None:
        warnings.append(f"{error.filename} cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=complain):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (path for name in sorted(names) if os.path.isfile(path := Path(parent, name)))  # noqa: PTH113


def _survey(log: LogFile, zone: tzinfo | None, compare: bool) -> tuple[bytes, bool]:
    """Sets the log's year and span. Returns a digest of its lines, if it has any, and whether one could be parsed."""
    digest, known = hashlib.blake2b(), False
    clock, first_year = Clock(zone, log.until, 2000), 0  # any year will do to count the New Years
    first = last = final = ""  # the first line with a date, the last with no year, and the last with a date
    room = _FREE_LINES + _LINES_PER_BYTE * log.path.stat().st_size
    with opened(log.path) as stream, suppress(DamagedError):
        for _, lines in numbered(stream):
            log.lines += len(lines)
            if log.lines > room:
                raise InputError(
                    f"{log.path} unpacks to more than {_LINES_PER_BYTE} lines a byte, like a decompression bomb. "
                    "If it is a real log, pipe it in: tenure soc triage - < FILE"
                )
            if compare:
                digest.update("\n".join([*lines, ""]).encode())
            lines = list(filter(None, lines))
            step = len(lines) // _SAMPLES + 1
            for line in lines[:_SAMPLES] + lines[_SAMPLES:-_SAMPLES:step] + lines[_SAMPLES:][-_SAMPLES:]:
                minute = clock.minute
                record = parse(line, clock) if len(line) <= LONGEST_LINE else None
                known = known or record is not None
                if record and record.time:
                    first, final = first or line, line
                if clock.minute != minute:
                    first_year, last = first_year or clock.year, line
            if first and not (last or compare) and isinstance(stream, BufferedReader):
                break  # a lone, uncompressed log that gives its years has no more to tell
    if last:
        parse(last, ending := Clock(zone, log.until))
        log.year = max(1971, ending.year - (clock.year - first_year))
    opening, closing = parse(first, Clock(zone, log.until, log.year)), parse(final, Clock(zone, log.until))
    if opening and closing:
        log.start, log.end = opening.time, closing.time
    return digest.digest() if log.lines else b"", known
