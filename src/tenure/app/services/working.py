"""A worker in this process, and what can be told of those elsewhere."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.services import jobs
from tenure.app.system import System
from tenure.core.errors import InputError, TenureError
from tenure.store.jobs import Offer
from tenure.store.presence import Peer

if TYPE_CHECKING:
    from tenure.app.services.worker import Duty, Worker

CONCURRENCY = 8
TICK_SECONDS = 1.0
SWEEP_SECONDS = 5
PRUNE_SECONDS = 600
NO_WORKER = "No worker is running, so this waits. Start one with `tenure serve`, or for good with `tenure service`."


@asynccontextmanager
async def working(
    system: System,
    group: str | None = None,
    *,
    concurrency: int = CONCURRENCY,
    workspaces: Sequence[Path] = (),
    drain: float | Callable[[], float] = 0,
    upkeep: bool = False,
) -> AsyncIterator["Worker"]:
    """With `group` it takes only that group's jobs, and runs no ticks or services. A process has one at a time.

    At the end, jobs get `drain` seconds to finish. The rest are handed back.
    """
    from tenure.app.services.worker import Worker, repeat
    from tenure.app.users import serving

    system = system.server
    if system.locks.worker:
        raise TenureError("This process is a worker already.")
    await asyncio.to_thread(check_key, system)
    offer = Offer(sorted(jobs.HANDLERS), system.machine, [str(each) for each in workspaces], group, concurrency)
    worker = Worker(system, offer)
    duties = [(worker.dispatch, 0.0), (worker.take_over, min(1, system.presence.patience / 4))]
    duties += [(worker.report, TICK_SECONDS), (worker.sweep, SWEEP_SECONDS), (worker.prune, PRUNE_SECONDS)]
    if group is None:
        duties += [(partial(serving.tick, each, system), TICK_SECONDS) for each in jobs.WHEN_DUE]
        duties += [(partial(jobs.load(each), system), TICK_SECONDS) for each in jobs.TICKS]
        duties += [(partial(jobs.load(each), system), 5) for each in (*jobs.SERVICES, *jobs.UPKEEP * upkeep)]
    await worker.open()
    faults: dict[Duty, str] = {}
    tasks = [asyncio.create_task(repeat(system, *each, faults)) for each in duties]
    try:
        yield worker
    finally:
        for task in tasks:
            task.cancel()
        try:
            await asyncio.wait(tasks, timeout=5)
        finally:
            await worker.close(drain() if callable(drain) else drain)


def workers(system: System) -> list[Peer]:
    """The live ones, oldest first. One whose `offer.group` is set serves that group alone. Blocks."""
    return [each for each in system.presence.peers() if each.offer and each.state == "live"]


def warning(system: System) -> str:
    """One line if nothing would take up a new job; otherwise empty. Blocks."""
    return "" if any(each.offer and each.offer.group is None for each in workers(system)) else NO_WORKER


def check_key(system: System) -> None:
    """A worker with another key would add events that nobody else can verify. Blocks."""
    if not system.database.shared:
        return
    used = {each.key_id for each in workers(system)} or system.journal.key_ids()
    if used and system.journal.chain.key_id not in used:
        raise InputError(
            f"{system.home / 'journal.key'} is not the key that this database's journal is kept with. "
            "Copy journal.key and secrets.key from the home of the first machine."
        )
