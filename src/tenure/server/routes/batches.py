"""A task for each row of a file. A worker runs it."""

import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from tenure.app import uploads
from tenure.app.batch import orders, working
from tenure.app.batch.orders import BatchProgress, Order
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import Mode
from tenure.core.text import map_text, valid_unicode
from tenure.server.access import Me
from tenure.server.downloads import CSV, JSON_LINES, download, offering
from tenure.server.shapes import Body

router = APIRouter(prefix="/api/batches", tags=["batches"])

MOST_PREVIEWED = 100
Dollars = Annotated[float | None, Field(ge=0, le=1e9)]
Tokens = Annotated[int | None, Field(ge=1, le=10**15)]


class BatchRows(Body):
    rows: str | None = Field(None, description="The file's text.")
    upload: str | None = Field(None, description="In place of `rows`: an id from /api/uploads.")
    name: str | None = Field(None, max_length=200, description="Such as tickets.csv. Its ending says what kind it is.")
    template: str | None = Field(None, max_length=1_000_000, description="The task, with {{ column }} for values.")


class BatchLimits(Body):
    budget: Dollars = None
    budget_tokens: Tokens = None
    row_budget: Dollars = None
    row_budget_tokens: Tokens = None
    max_steps: int | None = Field(None, ge=1, le=100_000)
    parallel: int = Field(4, ge=1, le=64)
    rate: str | None = Field(None, description="Rows a minute, or 2/s, 500/h.")


class NewBatch(BatchRows, BatchLimits):
    shape: dict[str, Any] | None = Field(None, alias="schema", description="A JSON Schema for each answer.")
    tools: bool = True
    model: str | None = None
    mode: Mode | None = None
    agent: str | None = None


@dataclass(frozen=True)
class RowTask:
    row: int
    line: int
    id: str | int | None
    task: str
    error: str


@dataclass(frozen=True)
class RemovedBatch:
    batch: str
    removed: bool = True


@router.get("")
def list_batches(me: Me) -> list[BatchProgress]:
    return orders.listed(me)


@router.post("", status_code=202)
async def start_batch(me: Me, body: NewBatch) -> BatchProgress:
    return await working.start(me, *_ordered(me, body))


@router.post("/preview")
def preview_batch(me: Me, body: BatchRows) -> list[RowTask]:
    """The tasks of the first 100 rows. None is run."""
    order, data = _ordered(me, body)
    with tempfile.TemporaryDirectory() as folder:
        path = orders.Stored(Path(folder)).take(order, data)
        with orders.reading(path, order) as (_, tasks):
            found = [RowTask(e.row, e.line, e.id, e.text, e.problem) for e in islice(tasks, MOST_PREVIEWED)]
    return map_text(found, valid_unicode)


@router.get("/{batch}")
def get_batch(me: Me, batch: str) -> BatchProgress:
    return orders.find(me, batch).progress


@router.get("/{batch}/results", **offering(JSON_LINES, CSV))
def batch_results(
    me: Me, batch: str, form: Annotated[Literal["jsonl", "csv"], Query(alias="format")] = "jsonl"
) -> StreamingResponse:
    """In the rows' order, as far as they have come."""
    found = orders.results(orders.find(me, batch), form)
    return download(orders.RESULTS[form], CSV if form == "csv" else JSON_LINES, found)


@router.post("/{batch}/stop")
def stop_batch(me: Me, batch: str) -> BatchProgress:
    return working.stop(me, batch)


@router.post("/{batch}/resume", status_code=202)
async def resume_batch(me: Me, batch: str, body: BatchLimits) -> BatchProgress:
    """Carry on with the rows that are not done. Limits that are left out stay."""
    return await working.resume(me, batch, body.model_dump(exclude_unset=True))


@router.delete("/{batch}")
def delete_batch(me: Me, batch: str) -> RemovedBatch:
    """Its rows and results. Its runs stay in the journal."""
    working.delete(me, batch)
    return RemovedBatch(batch)


def _ordered(me: System, body: BatchRows) -> tuple[Order, bytes | Path]:
    if (body.rows is None) == (body.upload is None):
        raise InputError("Give one of `rows`, the file's text, and `upload`, the id of an upload.")
    data = valid_unicode(body.rows or "").encode() if body.upload is None else uploads.path_of(me, body.upload)
    name = body.name or (data.name if isinstance(data, Path) else "rows")
    given: dict[str, Any] = body.model_dump(exclude={"rows", "upload"}) | {"name": name}
    return Order(**map_text(given, valid_unicode)), data
