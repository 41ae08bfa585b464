"""Lets a signal stop a long command in good order."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from tenure.cli.command import INTERRUPTED


@contextmanager
def on_signal(stop: Callable[[], object], is_stopping: Callable[[], object]) -> Iterator[None]:
    """The first signal calls `stop`. A second ends the process, which a resume or a rerun makes up for."""
    loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [each for each in signals if each == signal.SIGINT or signal.getsignal(each) != signal.SIG_IGN]
    for each in heeded:
        loop.add_signal_handler(each, lambda: os._exit(INTERRUPTED) if is_stopping() else stop())
    try:
        yield
    finally:
        for each in heeded:
            loop.remove_signal_handler(each)


async def unless_stopped(work: Coroutine[Any, Any, object]) -> bool:
    """False if a signal cancelled it."""
    task = asyncio.create_task(work)
    try:
        with on_signal(task.cancel, task.cancelling):
            await task
    except asyncio.CancelledError:
        return False
    return True
