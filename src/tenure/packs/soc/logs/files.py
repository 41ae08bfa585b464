"""Finds the logs under some paths, works out their years, and puts them in the order of time."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from tenure import InputError
from tenure.packs.soc.logs.clock import Clock
from tenure.packs.soc.logs.parsing import parse
from tenure.packs.soc.logs.reading import LONGEST_LINE, DamagedError, batches, opened

STDIN = "-"
_ROTATED = re.compile(r"(.*?)(?:\.(\d{1,4})|[-_.](\d{8,10}|\d{4}-\d\d-\d\d))?(?:\.(?:gz|bz2|xz))?", re.DOTALL).fullmatch
_SAMPLES = 20  # lines that are parsed at the start of a batch, across it, and at its end


@dataclass
class LogFile:
    path: Path
    until: float  # its last line is no later
    year: int | None = None  # of its first line that has none
    start: float = 0.0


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
    until = datetime(year, 12, 30, tzinfo=zone).timestamp() if year else None
    found: list[LogFile] = []
    contents: dict[bytes, Path] = {}
    newer: dict[str, float] = {}
    for path, named in sorted(_files(paths, warnings).items(), key=lambda item: _rotation(str(item[0]))):
        if str(path) == STDIN or not path.is_file():  # a pipe can be read only once
            found.append(LogFile(path, until or time.time(), start=float("inf")))
            continue
        # The clock of a copy says when it was copied, but no member of a rotated set ends after the next one starts.
        log = LogFile(path, min(until or path.stat().st_mtime, newer.get(family(str(path)), float("inf"))))
        try:
            digest, known = _survey(log, zone)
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
            warnings.append(f"{path} was skipped: it is in no known format.")
    found.reverse()  # where times are equal or missing, the older member of a set comes first
    return sorted(found, key=lambda log: log.start)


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


def _survey(log: LogFile, zone: tzinfo | None) -> tuple[bytes, bool]:
    """Sets the log's year and start. Returns a digest of its lines, if it has any, and whether one could be parsed."""
    digest, size, known = hashlib.blake2b(), 0, False
    clock, first_year = Clock(zone, log.until, 2000), 0  # any year will do to count the New Years
    first = last = ""  # the first line with a date, and the last with a date but no year
    with opened(log.path) as stream, suppress(DamagedError):
        for lines, size in batches(stream):  # noqa: B007
            digest.update("\n".join([*lines, ""]).encode())
            step = len(lines) // _SAMPLES + 1
            for line in lines[:_SAMPLES] + lines[_SAMPLES:-_SAMPLES:step] + lines[_SAMPLES:][-_SAMPLES:]:
                minute = clock.minute
                record = parse(line, clock) if len(line) <= LONGEST_LINE else None
                known = known or record is not None
                first = first or (line if record and record.time else "")
                if clock.minute != minute:
                    first_year, last = first_year or clock.year, line
    if last:
        parse(last, ending := Clock(zone, log.until))
        log.year = max(1971, ending.year - (clock.year - first_year))
    record = parse(first, Clock(zone, log.until, log.year))
    log.start = record.time if record else 0.0
    return digest.digest() if size else b"", known
