"""Hands a stored batch to the workers, and runs it there. Repeating its job costs nothing for finished rows."""

import asyncio
import secrets
import shutil
from collections import Counter
from contextlib import ExitStack, aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tenure.app import preparing
from tenure.app.batch import orders, runner
from tenure.app.batch.orders import BatchProgress, Order, Stored
from tenure.app.batch.output import Results
from tenure.app.live import Surface
from tenure.app.services import jobs
from tenure.app.structured import Shape, shape_of
from tenure.app.system import System
from tenure.app.users.confinement import check_may_act, check_mode
from tenure.core.errors import ConflictError, DatabaseAwayError, NotFoundError, TenureError
from tenure.core.model import Usage
from tenure.core.runs import BATCH_SESSIONS, RunSettings, SharedBudget
from tenure.store import locks

LOOK_SECONDS = 0.5  # between notes of its progress


async def start(system: System, order: Order, data: bytes | Path) -> BatchProgress:
    check_may_act(system)
    await _settings(system, order)
    return await _submit(system, await asyncio.to_thread(orders.keep, system, order, data))


async def resume(system: System, id: str, limits: dict[str, Any]) -> BatchProgress:
    """Carry on with the rows that are not done. `limits` replace the order's own."""
    stored = _ended(system, id)
    await _settings(system, order := replace(stored.order, **limits))
    stored.put(order)
    (stored.folder / orders.STOP).unlink(missing_ok=True)
    return await _submit(system, stored)


def stop(system: System, id: str) -> BatchProgress:
    """Rows that are at work end within a moment. Blocks."""
    check_may_act(system)
    ((stored := orders.find(system, id)).folder / orders.STOP).touch()
    if stored.progress.state != "ended" and not locks.is_held(system.locks, BATCH_SESSIONS + id):
        stored.put(replace(stored.progress, state="ended", error="Interrupted."))
    return stored.progress


def delete(system: System, id: str) -> None:
    """Its rows and results. Its runs stay in the journal. Blocks."""
    shutil.rmtree(_ended(system, id).folder)


async def handle(system: System, job: jobs.Job) -> None:
    with suppress(NotFoundError):  # it was deleted
        stored = orders.find(system, job.arguments["batch"])
        try:
            if stored.progress.state != "ended":
                with locks.hold(system.locks, BATCH_SESSIONS + stored.folder.name):
                    await _run(system, stored)
        except locks.BusyError:  # an earlier job of its own is still ending
            raise jobs.LaterError(LOOK_SECONDS) from None
        except DatabaseAwayError:
            raise
        except TenureError as error:
            stored.put(replace(stored.progress, state="ended", error=system.redact(str(error))))


def _ended(system: System, id: str) -> Stored:
    check_may_act(system)
    if (stored := orders.find(system, id)).progress.state != "ended":
        raise ConflictError(f"The batch {id} has not ended. Wait for it, or stop it first.")
    return stored


async def _submit(system: System, stored: Stored) -> BatchProgress:
    stored.put(progress := replace(stored.progress, state="queued", error=""))
    id = f"batch:{progress.batch}:{secrets.token_hex(4)}"
    await jobs.submit(system, jobs.Job("batch", id, {"batch": progress.batch}, str(system.workspace)))
    return progress


def _shape(order: Order) -> Shape | None:
    return None if order.shape is None else shape_of(order.shape)


async def _settings(system: System, order: Order) -> RunSettings:
    """Of each row. Raises InputError for whatever in the order cannot be done."""
    shape, _ = _shape(order), runner.seconds_apart(order.rate)
    check_mode(system, order.mode)
    preparing.check_set_up(system)
    preparing.check_budget(order.budget, order.budget_tokens)
    settings = await preparing.prepare(system, system.workspace, model=order.model, agent=order.agent, mode=order.mode)
    settings = preparing.with_budget(settings, order.row_budget, order.row_budget_tokens)
    return replace(
        settings,
        max_steps=order.max_steps or settings.max_steps,
        schema=shape.schema if shape else None,
        tools=order.tools,
        untrusted_task=True,
    )


async def _run(system: System, stored: Stored) -> None:
    order, before = stored.order, stored.progress
    id, earlier = await asyncio.to_thread(runner.latest_round, system, BATCH_SESSIONS + before.batch, False)
    settings = replace(
        await _settings(system, order), shared_budget=SharedBudget(id, order.budget, order.budget_tokens)
    )
    counts, used = Counter[str](), Usage()

    def count(outcome: runner.Outcome) -> None:
        nonlocal used
        counts.update({outcome.status: 1, "reused": outcome.reused})
        used += outcome.usage

    def note(**facts: Any) -> None:
        blank = BatchProgress(batch=before.batch, name=before.name, created=before.created, rows=before.rows)
        stored.put(replace(blank, **{**counts, "usage": used, **facts}))

    async def look() -> None:
        while True:
            note(state="running")
            if (stored.folder / orders.STOP).exists() and not batch.interrupted:
                batch.interrupt()
            await asyncio.sleep(LOOK_SECONDS)

    interval, parallel = (
        runner.seconds_apart(order.rate),
        min(order.parallel, system.account.quota.runs or order.parallel),
    )
    batch = runner.Batch(system, Surface(), id, earlier, settings, _shape(order), parallel, interval, count)
    with ExitStack() as stack:
        stack.callback(asyncio.create_task(look()).cancel)
        _, tasks = await asyncio.to_thread(stack.enter_context, orders.reading(stored.rows(order), order))
        sheets = [
            Results(stack.enter_context(path.open("w", encoding="utf-8", newline="")), path.suffix, settings.schema)
            for path in map(stored.folder.joinpath, orders.RESULTS.values())
        ]
        async with aclosing(batch.outcomes(tasks)) as outcomes:
            async for outcome in outcomes:
                for sheet in sheets:
                    sheet.add(outcome)
    note(state="ended", error=batch.halted)
