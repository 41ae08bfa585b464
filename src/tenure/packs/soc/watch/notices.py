"""Notifications from work that blocks."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from tenure import Host
from tenure.packs.soc.watch import settings
from tenure.packs.soc.watch.settings import Settings

Notify = Callable[[str, str, str], object]  # a key, which is told once; a title; a text
T = TypeVar("T")
_LISTED = 15


async def in_thread(host: Host, work: Callable[[Host, Settings, Notify], T], given: Settings | None = None) -> T:
    loop, chosen = asyncio.get_running_loop(), given or await asyncio.to_thread(settings.load, host)

    def notify(key: str, title: str, text: str) -> str:
        telling = host.notify(f"{host.user}:{key}", title, text, chosen.deliver)
        return asyncio.run_coroutine_threadsafe(telling, loop).result()

    return await asyncio.to_thread(work, host, chosen, notify)


def listing(lines: Sequence[str], most: int | None = _LISTED) -> str:
    shown = lines[:most]
    more = [f"and {len(lines) - len(shown):,} more"] * (len(shown) < len(lines))
    return "\n".join(f"- {' '.join(each.split())}" for each in [*shown, *more])
