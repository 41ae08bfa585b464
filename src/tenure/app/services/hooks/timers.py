"""Timers. Every worker works out the same slots, and a slot's firing is stored once."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from tenure.app.system import System
from tenure.triggers import phrases
from tenure.triggers.hooks import Hook, Occasion
from tenure.triggers.zones import zone_named


def slot_after(hook: Hook, environ: Mapping[str, str], after: float) -> int | None:
    """Intervals count from 1970, so that workers agree. Raises InputError, or ValueError."""
    zone = zone_named(hook.timezone or None, environ)
    timing = phrases.parse(hook.when, zone, after)
    if not (timing.crons or timing.every):
        raise ValueError("a timer repeats. For one time only, use `tenure cron add`.")
    return replace(timing, at=0).next(zone, after)


async def keep_time(system: System, hook: Hook) -> None:
    while slot := slot_after(hook, system.environ, time.time()):
        while (left := slot - time.time()) > 0:
            await asyncio.sleep(min(left, 5))  # the clock may jump, as when a laptop wakes
        facts = {"time": datetime.fromtimestamp(slot, UTC).isoformat()}
        # A firing's id becomes that of its run, and another user may have a timer of the same name.
        key = str(slot) if system is system.server else f"{system.principal.user}:{slot}"
        occasion = Occasion(on="timer", key=key, workspace=hook.workspace or system.home, facts=facts)
        await system.hooks.runtime.firings.fire(hook, occasion)
