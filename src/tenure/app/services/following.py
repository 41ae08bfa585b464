"""Waits here for a run that was left to the workers."""

import asyncio
import time
from collections.abc import Callable

from tenure.app import control, locating
from tenure.app.live import Surface
from tenure.app.result import Result
from tenure.app.services import working
from tenure.app.services.carrying import LOOK_SECONDS, carry, recorded
from tenure.app.system import System

ALONE_SECONDS = 5  # between looks at whether any worker is left


async def follow(system: System, run: str, surface: Surface, stopped: Callable[[], bool]) -> Result:
    """It is carried on in this process if no worker is left to take it."""
    looked = time.monotonic()
    while (info := await asyncio.to_thread(system.journal.run, run)).status == "running":
        if stopped():
            await control.kill(system, info)
        elif time.monotonic() - looked > ALONE_SECONDS:
            looked = time.monotonic()
            if await asyncio.to_thread(
                lambda: locating.state_of(system, system.journal.run(run)) != "running" and working.warning(system)
            ):
                return await carry(system, run, None, surface)
        await asyncio.sleep(LOOK_SECONDS)
    return await recorded(system, info)
