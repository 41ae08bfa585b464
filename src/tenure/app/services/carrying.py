"""How a job sees a run through, whatever became of an earlier try."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tenure.app import approvals, launch
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.services import endings
from tenure.app.services.jobs import Job, LaterError
from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, RunLostError, TenureError
from tenure.core.events import RunEnded
from tenure.store.journal import RunInfo
from tenure.store.locks import BusyError

LOOK_SECONDS = 0.2  # between looks at a run that is live elsewhere


async def carry(
    system: System, run_id: str, begin: Callable[[], Awaitable[Launched]] | None, surface: Surface | None = None
) -> Result:
    """`begin` starts the run, with that id, if it is new. It is taken over if dead, and waited for if live elsewhere.

    Returns once it has ended or parked. Cancelling this stops the run, as Ctrl-C does.
    """
    while not (result := await _try(system, run_id, begin, surface or Surface())):
        await asyncio.sleep(LOOK_SECONDS)
    return result


async def carry_on(system: System, job: Job) -> None:
    """The job of a queued run."""
    for pause in (0.02, 0.1, 0):  # whoever queued it may not have let go yet
        if await _try(system, job.run, None, Surface()):
            return
        await asyncio.sleep(pause)
    raise LaterError(2)


async def tell_again(system: System, job: Job) -> None:
    """The job that is left if a process dies between a run's end and telling its service."""
    info = await asyncio.to_thread(system.journal.run, job.arguments["run"])
    if info.status != "running":
        await endings.call(system, info.settings.service, await recorded(system, info))


async def recorded(system: System, info: RunInfo) -> Result:
    return await asyncio.to_thread(approvals.result_on_record, system, info)


async def _try(
    system: System, run_id: str, begin: Callable[[], Awaitable[Launched]] | None, surface: Surface
) -> Result | None:
    with suppress(BusyError, RunLostError, DatabaseAwayError):
        info = await asyncio.to_thread(system.journal.find, run_id)
        if info is None and begin:
            return await (await begin()).finish()
        if (info := info or system.journal.run(run_id)).status != "running":
            return await recorded(system, info)
        if launched := await _take_up(system, info, surface):
            return await launched.finish()
    return None


async def _take_up(system: System, info: RunInfo, surface: Surface) -> Launched | None:
    try:
        return await launch.resume(system, surface, info.id, only_open=True)
    except (BusyError, RunLostError, DatabaseAwayError):
        raise
    except TenureError as error:  # such as a workspace or a key that is gone
        if system.journal.run(info.id).status == "running":
            await launch.close(system, info, RunEnded("internal_error", error=f"A worker could not run it. {error}"))
        return None
