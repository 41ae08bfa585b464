"""An experiment's folder: its plan, a record of each step as it ends, the arms' homes and the report."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from tenure.app import atomic
from tenure.core.errors import InputError
from tenure.learning.experiment.design import Plan, Record
from tenure.learning.experiment.findings import Findings
from tenure.learning.experiment.report import report
from tenure.learning.experiment.verdict import verdict
from tenure.store import locks

PLAN, RECORDS, REPORT, RESULTS, HOMES = "plan.json", "records.jsonl", "report.html", "results.json", "homes"
_LOCK = ".lock"
_LARGEST = 10**9  # bytes


@dataclass(frozen=True)
class _Cover:
    id: str
    plan: Plan


@dataclass(frozen=True)
class Notebook:
    folder: Path
    id: str
    plan: Plan
    records: list[Record]

    def add(self, record: Record) -> None:
        with (self.folder / RECORDS).open("a", encoding="utf-8") as file:
            print(json.dumps(asdict(record)), file=file, flush=True)
            os.fsync(file.fileno())
        self.records.append(record)

    def publish(self, found: Findings) -> None:
        atomic.rewrite(self.folder / REPORT, lambda _: report(found), _LARGEST)
        atomic.rewrite(self.folder / RESULTS, lambda _: json.dumps(as_json(found), indent=1) + "\n", _LARGEST)


def as_json(found: Findings) -> dict[str, Any]:
    return {"verdict": asdict(verdict(found)), **asdict(found)}


def has_begun(folder: Path, plan: Plan) -> bool:
    """Raises if the folder cannot serve for this plan."""
    return _cover(folder, plan) is not None


@contextmanager
def open_notebook(folder: Path, plan: Plan) -> Iterator[Notebook]:
    """Begins one, or carries on the one that is there."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(locks.hold(folder, _LOCK))
        except locks.BusyError:
            raise InputError(f"The experiment in {folder} is running. Wait for it, or stop it first.") from None
        except OSError as error:
            raise InputError(f"Cannot use {folder} as the experiment's folder: {error.strerror}.") from error
        if not (cover := _cover(folder, plan)):
            cover = _Cover(secrets.token_hex(4), plan)
            atomic.rewrite(folder / PLAN, lambda _: json.dumps(asdict(cover), indent=1) + "\n")
        (folder / HOMES).mkdir(0o700, exist_ok=True)
        (folder / HOMES / ".gitignore").write_text("*\n")
        yield Notebook(folder.resolve(), cover.id, plan, _records(folder / RECORDS))


def _cover(folder: Path, plan: Plan) -> _Cover | None:
    other = "Name another folder with --output"
    if not (folder / PLAN).is_file():
        if folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir()):
            raise InputError(f"{folder} holds other files. {other}.")
        return None
    try:
        cover = TypeAdapter(_Cover).validate_json((folder / PLAN).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / PLAN} is not an experiment's plan. {other}.") from None
    for name, was in vars(cover.plan).items():
        if was != (now := getattr(plan, name)):
            change = "its tasks differ" if name == "content" else f"`{name}` is {was} there, and {now} here"
            raise InputError(f"{folder} holds another experiment: {change}. {other}, or repeat its command.")
    return cover


def _records(path: Path) -> list[Record]:
    if not path.exists():
        return []
    whole, newline, _ = path.read_bytes().rpartition(b"\n")
    os.truncate(path, len(whole + newline))  # a kill may have cut the last line short
    reader = TypeAdapter[Record](Annotated[Record, Field(discriminator="step")])
    try:
        return [reader.validate_json(line) for line in whole.splitlines()]
    except ValidationError:
        raise InputError(f"{path} is damaged. Start again in another folder, with --output.") from None
