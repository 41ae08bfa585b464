"""The jobs that are stored along with a run's events, so that no crash can come between the two."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial

from tenure.app.live import TURN
from tenure.app.result import Result
from tenure.app.services import jobs
from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, describe
from tenure.core.events import Event, RunEnded, RunResumed, RunStarted
from tenure.core.runs import RunSettings
from tenure.store.writer import Errand, Writer

log = logging.getLogger(__name__)

GRACE_SECONDS = 10  # before a worker does what the run's own process should have


def errands(
    system: System, settings: RunSettings, run: str, queued: bool, events: Sequence[Event], length: int
) -> list[Errand]:
    """`length` is that of the journal with these events."""
    own, later = jobs.jobs_of(system), time.time() + GRACE_SECONDS

    def adding(job: jobs.Job) -> list[Errand]:
        return [partial(own.add, jobs.placed(system, job))]

    if isinstance(events[-1], RunEnded):
        telling = jobs.Job("ended", _ended(run, length), {"run": run}, not_before=later)
        return [partial(own.spare, run), *(adding(telling) if settings.service else ())]
    # A service waits for its run, so one that a terminal carries on is watched in case that process dies.
    watched = bool(settings.service) and not TURN.get()
    if isinstance(events[0], RunStarted | RunResumed) and (queued or watched):
        # Its place may be a desk, which is in this machine's home even if the workspace is shared.
        return adding(jobs.Job("run", f"run:{run}:{length}", {}, settings.place, 0 if queued else later, run=run))
    return []


async def tell(system: System, service: str, writer: Writer, result: Result) -> None:
    """If this fails, a worker tries again."""
    try:
        await call(system, service, result)
        await asyncio.to_thread(jobs.jobs_of(system).withdraw, _ended(writer.run, writer.head.length))
    except Exception as error:
        expected = isinstance(error, DatabaseAwayError)
        log.warning("a run's service could not be told of its end: %s", describe(error), exc_info=not expected)


async def call(system: System, service: str, result: Result) -> None:
    kind, _, id = service.partition(":")
    if kind in jobs.ENDINGS:
        await jobs.load(jobs.ENDINGS[kind])(system, id, result)


def _ended(run: str, length: int) -> str:
    return f"ended:{run}:{length}"
