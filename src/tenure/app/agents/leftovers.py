"""What a person does with the changes that a run left in its copy: reads, applies or discards them."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from tenure.app.agents import desks
from tenure.app.direct import perform
from tenure.app.live import Launched, Surface
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.store import locks


@dataclass(frozen=True)
class Leftovers:
    run: str
    folder: str
    paths: tuple[str, ...]
    diff: str


def of(system: System, run: str) -> Leftovers:
    """Blocks."""
    info = desks.run_with_desk(system, run)
    found = desks.changes(system, info.settings, longest=None)
    return Leftovers(info.id, info.settings.place, found.paths, system.redact(found.diff))


async def apply(system: System, surface: Surface, run: str) -> Launched:
    """As a call through the gate, which `undo` can take back."""
    info = await asyncio.to_thread(desks.run_with_desk, system, run)
    if "apply_changes" not in system.toolbox.tools:
        raise InputError(f"The tool apply_changes is switched off by `disable` in {system.home / 'config.yaml'}.")
    settings = system.settings(Path(info.settings.workspace), "")
    return await perform(system, surface, f"agents apply {info.id}", settings, "apply_changes", {"run": info.id})


def discard(system: System, run: str) -> str:
    """Returns the run's id. Blocks."""
    info = desks.run_with_desk(system, run)
    desks.check_idle(system, info)
    with locks.hold(system.locks, info.session):
        if not desks.discard(system, info.settings):
            raise InputError(f"Run {info.id} has nothing left to discard.")
    return info.id
