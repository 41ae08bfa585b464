"""Submitting a form, and getting its values to the agent whatever that is doing."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path
from typing import cast

from tenure.app import conversations, launch, locating, preparing
from tenure.app.canvas import board, for_plugins
from tenure.app.canvas.plugin import canvases, say
from tenure.app.live import Launched, Surface
from tenure.app.services import jobs
from tenure.app.system import System
from tenure.canvas import by_person
from tenure.canvas.block import Block
from tenure.core.errors import RunLostError
from tenure.core.runs import CHILD_SESSIONS, NO_CONVERSATIONS, Mode
from tenure.store.canvas import OpenForm
from tenure.store.journal import RunInfo
from tenure.store.locks import BusyError

GRACE_SECONDS = 3  # before a worker does what the submitter's own process should have


def waiting(system: System) -> list[OpenForm]:
    """Oldest first. Blocks."""
    return canvases(system).awaited()


def submit(system: System, session: str, id: str, seen: int, tab: str = "") -> Block:
    """It has a submission unless it has errors. A job is stored with that, so no crash can lose it. Blocks."""
    place = next((each.settings.place for each in system.journal.runs(session=session, limit=1)), "")
    with canvases(system).changing(session) as sheet, board.changing(sheet, id) as block:
        if by_person.submit(block, seen, tab):
            job = jobs.Job("form", _job(session, block), {"session": session, "id": id}, place)
            later = replace(job, not_before=time.time() + GRACE_SECONDS)
            jobs.jobs_of(system).add(jobs.placed(system, later), sheet.connection)
    for_plugins.offer(system, session, block)
    return block


def carrier(system: System, session: str, id: str) -> RunInfo | None:
    """The run to resume for a submission, or else after which to begin a turn. Blocks.

    None if nothing is to be done. BusyError while a run is at work: it may yet be told, or park, or end.
    """
    found = board.blocks(system, session, [id])
    if not (found and (submission := found[0].state.submission)) or submission.taken:
        return None
    if session.startswith((*NO_CONVERSATIONS, CHILD_SESSIONS)):
        return None
    last = locating.last_run(system, session)
    if last.status == "running" and not locating.is_dead(system, last):
        raise BusyError(f"Run {last.id} is at work, and gets the form at its next step.")
    # One that waits for something else is told when it goes on.
    return None if last.status == "waiting" and not found[0].waiter else last


async def hand_over(
    system: System, surface: Surface, session: str, id: str, *, queued: bool = False
) -> Launched | None:
    """Resume the run that waits for a submitted form. If the conversation is idle, begin a turn."""
    if not (last := await asyncio.to_thread(carrier, system, session, id)):
        return None
    block = await asyncio.to_thread(board.get, system, session, id)
    if last.status in ("running", "waiting"):
        launched = await launch.resume(system, surface, last.id, queued=queued)
    else:
        had, row = last.settings, await asyncio.to_thread(conversations.rows_of(system).find, session)
        mode = cast(Mode, row.mode) if row and row.mode else had.mode
        settings = await preparing.prepare(system, Path(had.workspace), agent=had.agent, mode=mode)
        settings = replace(settings, canvas=had.canvas)
        launched = await launch.start(
            system, surface, say("message", title=block.title), settings, session, queued=queued
        )
    await asyncio.to_thread(jobs.jobs_of(system).withdraw, _job(session, block))
    return launched


async def handle(system: System, job: jobs.Job) -> None:
    for form in await asyncio.to_thread(board.blocks, system, job.arguments["session"], [job.arguments["id"]]):
        await asyncio.to_thread(for_plugins.offer, system, job.arguments["session"], form)
    try:
        await hand_over(system, Surface(), job.arguments["session"], job.arguments["id"], queued=True)
    except (BusyError, RunLostError):
        raise jobs.LaterError(1) from None


def _job(session: str, block: Block) -> str:
    return f"form:{session}:{block.id}:{block.state.submission.version if block.state.submission else 0}"
