"""Writes a batch's results."""

import csv
import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import fsync
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from tenure.app.batch.runner import Outcome
from tenure.app.batch.source import WORKBOOKS
from tenure.app.spreadsheets import BOM, cell
from tenure.core.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


@dataclass
class Results:
    """JSON lines, or by the name's ending a JSON array or a table."""

    file: TextIO
    suffix: str
    schema: Mapping[str, Any] | None = None
    _count: int = 0

    def add(self, record: Any) -> None:
        if separator := _SEPARATORS.get(self.suffix):
            cells, writer = _cells(record, self.schema or {}), csv.writer(self.file, delimiter=separator)
            if not self._count:
                self.file.write(BOM)
                writer.writerow(map(cell, cells))
            writer.writerow(map(cell, cells.values()))
        elif self.suffix == ".json":
            self.file.write(f"{',' if self._count else '['}\n{json.dumps(record, default=vars)}")
        else:
            self.file.write(f"{json.dumps(record, default=vars)}\n")
        self._count += 1
        self.file.flush()

    def finish(self) -> None:
        if self.suffix == ".json":
            self.file.write("\n]\n")


def check_output(path: Path, inputs: list[Path]) -> None:
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"Cannot write a workbook. Name the output {path.stem}.csv, which spreadsheets open.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"The output {path} is also an input, and would overwrite it. Choose another name.")
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    if not path.exists() or path.is_file():
        with _draft(path.resolve()) as draft:
            draft.touch()


def save(results: TextIO, path: Path, batch: str, worthy: bool) -> bool:
    """Put the results in place whole. Unless they are `worthy`, they replace only this batch's own earlier ones."""
    results.seek(0)
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(results, file)
        return True
    path = path.resolve()
    if not worthy and path.exists():
        with path.open("rb") as old:
            if (start := old.read(4_000_000)) and f"{batch}-".encode() not in start:
                return False
    with _draft(path) as draft, draft.open("x", encoding="utf-8", newline="") as file:
        if path.exists():
            shutil.copymode(path, draft)
        shutil.copyfileobj(results, file)
        file.flush()
        fsync(file.fileno())
        draft.replace(path)
    return True


def spool() -> TextIO:
    """Holds results until the batch ends, out of the rows' sight and leaving nothing behind if it is killed."""
    return TemporaryFile("w+", encoding="utf-8", newline="")


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".tenure-{secrets.token_hex(4)}.new")
    try:
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from error


def _cells(outcome: Outcome, schema: Mapping[str, Any]) -> dict[str, Any]:
    data = outcome.data if isinstance(outcome.data, dict) else {}
    return {
        **{name: getattr(outcome, name) for name in ("row", "line", "id", "status", "output")},
        **{f"data.{name}": data.get(name) for name in schema.get("properties", ())},
        **{name: getattr(outcome, name) for name in ("error", "stop_reason", "run", "session")},
        "approvals": " ".join(each.id for each in outcome.approvals),
        **{name: getattr(outcome.usage, name) for name in ("model_calls", "input_tokens", "output_tokens", "cost_usd")},
    }
