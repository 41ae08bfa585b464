"""Joins hooks to every run. Where there is no hooks file it looks for one, and imports nothing more."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.own_files import HOOKS
from tenure.core.context import Context
from tenure.core.errors import InputError
from tenure.core.events import ApprovalRequested, Event, Intervened, RunEnded, RunStarted, TierChanged
from tenure.core.plugins import Plugin, ProposedCall, Sequel
from tenure.core.runs import RunSettings
from tenure.core.sandbox import Boundary
from tenure.sandbox.protected import OWN_FOLDER

if TYPE_CHECKING:
    from tenure.app.services.hooks.runtime import Runtime
    from tenure.app.system import System
    from tenure.store.journal import RunInfo

SERVICE = "hook:"  # how the `service` of a run begins that is a hook's action


def is_command(settings: RunSettings) -> bool:
    return settings.direct and settings.service.startswith(SERVICE)


class Hooking:
    def __init__(self, system: "System") -> None:
        self._system = system

    @cached_property
    def runtime(self) -> "Runtime":
        from tenure.app.services.hooks.runtime import Runtime

        return Runtime(self._system)

    def may_fire(self, workspace: str) -> bool:
        files = (f"{self._system.home}/{HOOKS}", f"{workspace}/{OWN_FOLDER}/{HOOKS}")
        return any(map(os.path.lexists, files)) or self._system.workspaces.has_copy(Path(workspace))

    def plugin(self) -> Plugin:
        async def screen(context: Context, text: str) -> Sequence[Intervened]:
            return await self.runtime.screen(context, text) if self.may_fire(context.settings.workspace) else ()

        async def vet(context: Context, call: ProposedCall) -> Sequence[Intervened]:
            return await self.runtime.vet(context, call) if self.may_fire(context.settings.workspace) else ()

        def sequel(context: Context, call: ProposedCall) -> Sequel | None:
            return self.runtime.sequel(context, call) if self.may_fire(context.settings.workspace) else None

        async def compacting(context: Context) -> None:
            if self.may_fire(context.settings.workspace):
                await self.runtime.compacting(context)

        async def listener(context: Context, event: Event) -> None:
            heeded = isinstance(event, RunStarted | RunEnded | ApprovalRequested | TierChanged)
            if heeded and self.may_fire(context.settings.workspace):
                await self.runtime.hear(context, event)

        return Plugin(screen=screen, vet=vet, sequel=sequel, compacting=compacting, listener=listener)

    def on_record(self, key: str, events: Sequence[Event]) -> None:
        """For what a person did outside any run. Blocks."""
        for event in events:
            if isinstance(event, TierChanged) and self.may_fire(here := str(self._here())):
                from tenure.app.services.hooks.occasions import of_tier

                self.runtime.outside_a_run(of_tier(key, Path(here), event))

    def _here(self) -> Path:
        return self._system.workspace if self._system.confined else Path.cwd()

    async def on_closed(self, info: "RunInfo") -> None:
        """For a run that was ended without being carried on, so that no listener heard of it."""
        settings, workspace = info.settings, Path(info.settings.workspace)
        if self.may_fire(settings.workspace):
            events = [each.event for each in await asyncio.to_thread(self._system.journal.history, info.id)]
            principal, boundary = self._system.principal, Boundary(workspace, workspace)
            context = Context(
                run=info.id,
                session=info.session,
                principal=principal,
                settings=settings,
                boundary=boundary,
                events=events,
            )
            with suppress(InputError):  # a broken file must not keep a run from being killed
                await self.runtime.hear(context, events[-1])

    async def finish(self) -> None:
        """Carry out, or hand to a worker, all that this process has set off."""
        if "runtime" in vars(self):
            await self.runtime.firings.finish()
