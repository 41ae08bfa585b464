"""Batches that nobody waits for. Each is a folder in its owner's home, which a worker fills. All of this blocks."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter

from tenure.app.atomic import rewrite
from tenure.app.batch.source import Source, open_source
from tenure.app.batch.tasks import Task, bind, tasks_of, wanted_columns
from tenure.app.system import System
from tenure.app.users import quotas
from tenure.core.errors import InputError, NotFoundError
from tenure.core.model import Usage
from tenure.core.runs import Mode

T = TypeVar("T")

MOST_KEPT, MOST_BYTES = 100, 1_000_000_000  # for one user
RESULTS = {"jsonl": "results.jsonl", "csv": "results.csv"}
STOP = "stop"  # a file whose presence stops it
_ORDER, _PROGRESS = "order.json", "progress.json"


@dataclass(frozen=True, kw_only=True)
class Order:
    """Stored: add fields only with defaults."""

    name: str  # of the file, whose ending says what kind it is
    template: str | None = None
    shape: dict[str, Any] | None = None  # a JSON Schema
    tools: bool = True
    parallel: int = 4
    rate: str | None = None
    model: str | None = None
    mode: Mode | None = None
    agent: str | None = None
    max_steps: int | None = None
    budget: float | None = None
    budget_tokens: int | None = None
    row_budget: float | None = None
    row_budget_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class BatchProgress:
    """Stored: add fields only with defaults."""

    batch: str
    name: str
    created: float
    rows: int
    state: Literal["queued", "running", "ended"] = "queued"
    done: int = 0
    failed: int = 0
    waiting: int = 0
    stopped: int = 0
    running: int = 0
    pending: int = 0
    reused: int = 0
    usage: Usage = field(default_factory=Usage)
    error: str = ""  # why it stopped early


@dataclass(frozen=True)
class Stored:
    folder: Path

    @property
    def order(self) -> Order:
        return _read(self.folder / _ORDER, Order)

    @property
    def progress(self) -> BatchProgress:
        return _read(self.folder / _PROGRESS, BatchProgress)

    def put(self, value: Order | BatchProgress) -> None:
        text = TypeAdapter(type(value)).dump_json(value).decode()
        rewrite(self.folder / (_ORDER if isinstance(value, Order) else _PROGRESS), lambda _: text, MOST_BYTES)

    def rows(self, order: Order) -> Path:
        return self.folder / f"rows{''.join(re.findall(r'[.][a-z]{1,8}$', order.name.lower()))}"

    def take(self, order: Order, data: bytes | Path) -> Path:
        shutil.copyfile(data, self.rows(order)) if isinstance(data, Path) else self.rows(order).write_bytes(data)
        return self.rows(order)


@contextmanager
def reading(path: Path, order: Order) -> Iterator[tuple[Source, Iterator[Task]]]:
    with open_source(path, wanted_columns(order.template), name=order.name) as source:
        yield source, tasks_of(source, bind(order.template, source))


def keep(system: System, order: Order, data: bytes | Path) -> Stored:
    """Refuses what would fail in every row."""
    sizes = [each.stat().st_size for each in _shelf(system).glob("*/rows*")]
    if len(sizes) >= MOST_KEPT or sum(sizes) >= MOST_BYTES:
        raise InputError(f"You can keep {MOST_KEPT} batches, of 1 GB in all. Delete some that have ended.")
    quotas.check_storage(system, data.stat().st_size if isinstance(data, Path) else len(data))
    (folder := _shelf(system) / secrets.token_hex(6)).mkdir(0o700, parents=True)
    stored = Stored(folder)
    try:
        with reading(stored.take(order, data), order) as (source, _):
            stored.put(order)
            stored.put(BatchProgress(batch=folder.name, name=order.name, created=time.time(), rows=source.count))
    except BaseException:
        shutil.rmtree(folder)
        raise
    return stored


def find(system: System, id: str) -> Stored:
    if re.fullmatch("[0-9a-f]{12}", id) and (_shelf(system) / id / _PROGRESS).exists():
        return Stored(_shelf(system) / id)
    raise NotFoundError(f"There is no batch {id[:40]!r}.")


def listed(system: System) -> list[BatchProgress]:
    """The newest first."""
    found = [Stored(each.parent).progress for each in _shelf(system).glob(f"*/{_PROGRESS}")]
    return sorted(found, key=lambda each: each.created, reverse=True)


def results(stored: Stored, form: str) -> Iterator[str]:
    """In the rows' order, as far as they have come."""
    if (path := stored.folder / RESULTS[form]).exists():
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            yield from (line for line in file if line.endswith(("\n", "\r")))


def _shelf(system: System) -> Path:
    return system.home / "batches"


def _read(path: Path, kind: type[T]) -> T:
    return TypeAdapter(kind).validate_json(path.read_bytes())
