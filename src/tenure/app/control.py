"""Process control: what is at work or waiting, and stopping or steering it from anywhere."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tenure.app import approvals, launch, locating, preparing
from tenure.app.canvas.plugin import canvases
from tenure.app.system import System
from tenure.core.errors import ConflictError, InputError, RunLostError, TenureError
from tenure.core.events import RunEnded
from tenure.core.model import Usage
from tenure.store import locks
from tenure.store.journal import RunInfo
from tenure.store.mail import Letter

PATIENCE = 15  # seconds for which a live run may ignore its mail
OPEN = approvals.OPEN


@dataclass(frozen=True)
class Process:
    run: str
    agent: str
    state: str  # running, waiting, queued for a worker, or dead: its process was killed, and `resume` carries it on
    task: str
    workspace: str
    updated: float
    usage: Usage  # with that of all its children, finished ones too
    approvals: tuple[str, ...]
    children: list["Process"] = field(default_factory=list)
    forms: tuple[str, ...] = ()  # the ids of those on the canvas that it waits for


def processes(system: System) -> list[Process]:
    """Oldest first."""
    found: dict[str, Process] = {}
    roots: list[Process] = []
    asked, used, parents = approvals.pending(system), system.meter.used_by_each(OPEN), system.journal.parents(OPEN)
    forms = canvases(system).awaited()
    for info in reversed(system.journal.runs(status=OPEN)):
        state, settings = locating.state_of(system, info), info.settings
        found[info.id] = Process(
            info.id,
            settings.agent,
            state,
            info.task,
            settings.workspace,
            info.updated,
            system.meter.used(info.id) if info.id in parents else used.get(info.id, Usage()),
            tuple(each.id for each in asked.get(info.id, ())),
            forms=tuple(each.id for each in forms if each.run == info.id),
        )
        (found[info.delegator].children if info.delegator in found else roots).append(found[info.id])
    return roots


def named(system: System, given: str) -> RunInfo:
    """A run by its id, or by the start of the id of one that is open."""
    whole = system.journal.find(given)
    matches = (
        [whole] if whole else [e for e in system.journal.runs(status=OPEN) if given and e.id.startswith(given.lower())]
    )
    if len(matches) > 1:
        raise InputError(f"{given!r} could mean {', '.join(each.id for each in matches[:5])}. Give more of the id.")
    info = matches[0] if matches else system.journal.run(given)
    if info.status not in OPEN:
        raise InputError(f"Run {info.id} is {info.status} already. `tenure ps` lists those that are not.")
    return info


async def send(system: System, info: RunInfo, text: str) -> bool:
    """True once the run has the message. False if it is kept for when the run is resumed."""
    preparing.check_text(text)
    letter = Letter(info.id, system.redact(text))
    if await _delivered(system, info, letter):
        return True
    if system.journal.run(info.id).status in OPEN or not system.mail.remove(letter):
        return False
    raise ConflictError(f"Run {info.id} ended first. Go on with: tenure run --session {info.session} TEXT")


async def kill(system: System, info: RunInfo) -> None:
    """Stops it and its children as Ctrl-C does. One that does not listen loses its journal, and so can do no more."""
    letter, deadline = Letter(info.id, stop=True), time.monotonic() + PATIENCE
    await _delivered(system, info, letter)
    while _is_live(system, info) and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    system.mail.remove(letter)
    await end(system, info, f"Killed by {system.principal.user}.")


async def end(system: System, info: RunInfo, why: str) -> None:
    """Record the end of a run that no process is carrying on, and of its children."""
    await end_children(system, info.id)
    for _ in range(3):
        with suppress(RunLostError):  # it has just moved on
            if system.journal.run(info.id).status in OPEN:
                await launch.close(system, info, RunEnded("interrupted", error=why))
            return
    raise TenureError(f"Run {info.id} does not stop. End its process.")


async def end_children(system: System, run: str) -> None:
    for child in system.journal.runs(parent=run, status=OPEN):
        if child.delegator:
            await kill(system, child)


async def _delivered(system: System, info: RunInfo, letter: Letter) -> bool:
    system.mail.send(letter)
    deadline = time.monotonic() + PATIENCE
    while letter in system.mail.waiting([info.id]):
        if not _is_live(system, info) or time.monotonic() > deadline:
            return letter not in system.mail.waiting([info.id])
        await asyncio.sleep(0.05)
    return True


def _is_live(system: System, info: RunInfo) -> bool:
    return locks.is_held(system.locks, info.session) and system.journal.run(info.id).status == "running"
