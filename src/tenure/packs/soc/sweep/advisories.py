"""Reads OSV records, however they were saved, one file or line at a time."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from tenure import InputError

LARGEST = 256_000_000  # characters in one JSON value
_ENDINGS = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".zip")
_FAULTS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)

Record = dict[str, Any]
Skipped = Callable[[str], None]  # is told where something could not be read


def read(path: Path, skipped: Skipped) -> Iterator[Record]:
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"There is no file or folder of advisories at {path}.")
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file == path or (_is_data(str(file.relative_to(path))) and file.is_file()):
            try:
                yield from _of_file(file, skipped)
            except _FAULTS as error:
                skipped(f"{file.name} ({getattr(error, 'strerror', '') or error})")


def _is_data(name: str) -> bool:
    return name.lower().endswith(_ENDINGS) and not any(part.startswith(".") for part in Path(name).parts)


def _of_file(file: Path, skipped: Skipped) -> Iterator[Record]:
    with file.open("rb") as stream:
        if stream.peek(2)[:2] != b"PK":
            yield from _of_stream(
                gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream, file.name, skipped
            )
            return
        with zipfile.ZipFile(stream) as archive:
            for name in filter(_is_data, archive.namelist()):
                try:
                    with archive.open(name) as member:
                        yield from _of_stream(member, name, skipped)
                except _FAULTS as error:
                    skipped(f"{name} ({error})")


def _of_stream(stream: Any, name: str, skipped: Skipped) -> Iterator[Record]:
    text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "replace")
    for where, value in _values(text, name):
        listed = value.get("vulns", [value]) if isinstance(value, dict) else value
        for each in listed if isinstance(listed, list) else [None]:
            if isinstance(each, dict) and isinstance(each.get("id"), str) and {"modified", "affected"} & each.keys():
                yield each
            else:
                skipped(f"{where} (not JSON: {value})" if isinstance(value, Exception) else where)


def _values(text: IO[str], name: str) -> Iterator[tuple[str, Any]]:
    """One value, or one a line. What is not JSON comes as the error."""
    lines = iter(lambda: _within_limit(text.readline(LARGEST)), "")
    start = list(islice(lines, 3))
    whole = "".join(start)
    records = (line.startswith("{") and isinstance(_parsed(line), dict) for line in start)
    if whole.lstrip().startswith("[") or not any(records):
        yield name, _parsed(_within_limit(whole + text.read(LARGEST)))
    else:
        numbered = enumerate(chain(start, lines), 1)
        yield from ((f"{name}:{number}", _parsed(line)) for number, line in numbered if line.strip())


def _within_limit(text: str) -> str:
    if len(text) >= LARGEST:
        raise ValueError(f"over {LARGEST // 10**6} MB in one value; use the zip export, or JSON lines")
    return text


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return error
