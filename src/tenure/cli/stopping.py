"""Lets a signal stop a long command in good order."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from typing import Any

from tenure.cli.command import INTERRUPTED


async def unless_stopped(work: Coroutine[Any, Any, object]) -> bool:
    """False if a signal cancelled it. A second one ends the process, which a rerun makes up for."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [each for each in signals if each == signal.SIGINT or signal.getsignal(each) != signal.SIG_IGN]
    for each in heeded:
        loop.add_signal_handler(each, lambda: os._exit(INTERRUPTED) if task.cancelling() else task.cancel())
    try:
        await task
    except asyncio.CancelledError:
        return False
    finally:
        for each in heeded:
            loop.remove_signal_handler(each)
    return True
