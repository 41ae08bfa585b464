"""Finds changes by looking. The system's own watchers follow links, which a confined user could aim anywhere."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

from watchfiles import Change

SECONDS = 1.0  # between looks, at least
MOST_FILES = 50_000


async def polled(root: Path) -> AsyncGenerator[set[tuple[Change, str]], None]:
    before, pause = await asyncio.to_thread(_stamps, root), SECONDS
    while True:
        await asyncio.sleep(pause)
        began = time.monotonic()
        now = await asyncio.to_thread(_stamps, root)
        pause = max(SECONDS, 20 * (time.monotonic() - began))
        changed = (path for path, stamp in now.items() if before.get(path) != stamp)
        changes = {(Change.modified if path in before else Change.added, path) for path in changed}
        yield changes | {(Change.deleted, path) for path in before.keys() - now.keys()}
        before = now


def _stamps(root: Path) -> dict[str, tuple[int, int, int]]:
    found: dict[str, tuple[int, int, int]] = {}
    for above, folders, files, descriptor in os.fwalk(root):
        folders[:] = sorted(each for each in folders if each != ".git")
        for name in files:
            with suppress(OSError):  # it has just gone
                status = os.lstat(name, dir_fd=descriptor)
                found[f"{above}/{name}"] = (status.st_ino, status.st_mtime_ns, status.st_size)
        if len(found) > MOST_FILES:
            break
    return found
