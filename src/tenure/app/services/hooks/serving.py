"""A worker's watchers and timers, kept in step with the hooks files."""

import asyncio
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.own_files import HOOKS
from tenure.app.services import notifying
from tenure.app.services.worker import Duty, repeat
from tenure.app.system import System
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.services.hooks.watching import Watcher
    from tenure.triggers.hooks import Hook

LOOK_SECONDS = 1.0
RETRY_SECONDS = 2


async def serve(system: System) -> None:
    duties = _Duties(system)
    try:
        while True:
            await duties.look()
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        await duties.keep({})


class _Duties:
    def __init__(self, system: System) -> None:
        self._system = system
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._watchers: dict[Path, Watcher] = {}
        self._told: set[str] = set()

    async def look(self) -> None:
        faults: dict[str, str] = {}
        hooks = await asyncio.to_thread(lambda: list(self._hooks(faults)))
        for key in faults.keys() - self._told:
            await notifying.notify(self._system, key, "Hooks are off", faults[key])
            self._system.announce(self._system.redact(faults[key]))
        self._told = set(faults)
        await self.keep(self._timers(hooks) | self._watching(hooks) if hooks else {})
        if any(each.action == "workflow" for each in hooks):
            from tenure.app.services.hooks import flows

            await asyncio.to_thread(flows.catch_up, self._system)
        if hooks:
            await asyncio.to_thread(self._system.hooks.runtime.prune)

    async def keep(self, duties: dict[str, Duty]) -> None:
        ended = [self._tasks.pop(key) for key in self._tasks.keys() - duties.keys()]
        for task in ended:
            task.cancel()
        for key in duties.keys() - self._tasks.keys():
            self._tasks[key] = asyncio.create_task(repeat(self._system, duties[key], RETRY_SECONDS))
        await asyncio.gather(*ended, return_exceptions=True)

    def _hooks(self, faults: dict[str, str]) -> "Iterator[Hook]":
        """A file that is broken or untrusted stops only its own hooks."""
        system = self._system
        approved = [Path(folder) for folder, standing in system.workspaces.all().items() if standing.approved]
        for workspace in [None] * os.path.lexists(system.home / HOOKS) + approved:
            try:
                if workspace is None:
                    yield from system.hooks.runtime.book.of_home()
                elif (offered := system.workspaces.offered(workspace)) and offered.hooks:
                    if system.workspaces.approves(workspace, offered):
                        yield from system.hooks.runtime.book.of_workspace(workspace)
                    else:
                        faults[f"hooks:{workspace}:{offered.digest}"] = system.workspaces.why_off(workspace)
            except InputError as error:
                faults[f"hooks:{error}"] = str(error)

    def _timers(self, hooks: "list[Hook]") -> dict[str, Duty]:
        from tenure.app.services.hooks.timers import keep_time

        timers = (each for each in hooks if each.on == "timer" and (not each.workspace or each.workspace.is_dir()))
        return {repr(each): partial(keep_time, self._system, each) for each in timers}

    def _watching(self, hooks: "list[Hook]") -> dict[str, Duty]:
        watching = [each for each in hooks if each.on == "file_changed"]
        if not watching:
            self._watchers.clear()
            return {}
        from tenure.app.services.hooks.watching import Watcher

        folders = {each.workspace for each in watching if each.workspace}
        self._watchers = {each: self._watchers.get(each) or Watcher(self._system, each) for each in folders}
        for folder, watcher in self._watchers.items():
            watcher.hooks = [each for each in watching if each.workspace == folder]
        return {str(folder): watcher.watch for folder, watcher in self._watchers.items()}
