"""One conversation in an editor: its turns, and the questions that they put."""

import asyncio
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from acp import Client, RequestError, schema

from tenure.acp import prompts, updates
from tenure.acp.updates import Translator, Update
from tenure.app import conversations, launch, preparing
from tenure.app.approvals import Answer
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import InputError
from tenure.core.progress import Progress
from tenure.core.runs import Mode


@dataclass
class Session:
    system: System
    client: Client
    id: str
    workspace: Path
    busy: bool = False
    warnings: list[str] = field(default_factory=list)  # shown with the next answer
    _cancelled: bool = False
    _launched: Launched | None = None

    async def replay(self) -> None:
        translator = Translator(replaying=True)
        for record in await asyncio.to_thread(self.system.journal.records, session=self.id):
            for update in translator.updates(record.run, record.event):
                await self.client.session_update(self.id, update)

    def cancel(self) -> None:
        self._cancelled = self.busy
        if self._launched:
            self._launched.run.interrupt()

    async def aclose(self) -> None:
        self.cancel()
        if self._launched:
            await asyncio.wait([self._launched.done])

    async def turn(self, blocks: Sequence[object]) -> Result:
        """Every update has been sent when this returns."""
        if self.busy:
            raise InputError("This conversation is still at work. Wait for it, or cancel it.")
        self.busy, self._cancelled = True, False
        outbox, translator, run = asyncio.Queue[Update](), Translator(), secrets.token_hex(6)
        sending = asyncio.create_task(self._send(outbox))

        def watch(event: ev.Event | Progress) -> None:
            for update in translator.updates(run, event):
                outbox.put_nowait(update)

        async def approver(request: ev.ApprovalRequested) -> Answer | None:
            await outbox.join()  # so that the editor knows of the call
            return await self._ask(request)

        try:
            self._launched = await self._start(Surface(watch, approver), blocks, run)
            if self._cancelled:
                self.cancel()
            result = await self._launched.finish()
            remarks, self.warnings = [*self.warnings, *_remarks(result)], []
            if remarks:
                outbox.put_nowait(updates.said("".join(f"\n\n> {each}" for each in remarks)))
            await outbox.join()
            return replace(result, stop_reason="interrupted") if self._cancelled else result
        finally:
            sending.cancel()
            self.busy, self._launched = False, None

    async def _start(self, surface: Surface, blocks: Sequence[object], run: str) -> Launched:
        system = self.system
        had = await asyncio.to_thread(conversations.find, system, self.id)
        mode = cast(Mode, (await asyncio.to_thread(conversations.row_of, system, self.id)).mode) or None
        with tempfile.TemporaryDirectory() as folder:
            task, files = prompts.unpack(blocks, Path(folder))
            preparing.check_task(system, task, None)
            attached = await asyncio.to_thread(preparing.attach, system, files)
            settings = await preparing.prepare(system, self.workspace, agent=had.agent, task=task, mode=mode)
            terms = await asyncio.to_thread(preparing.with_inputs, None, settings, list(files))
        opening = [replace(each, name=name) for each, name in zip(attached, files.values(), strict=True)]
        session = self.id if had.run else None
        return await launch.start(
            system, surface, task, settings, session, opening, new_session=self.id, new_run=run, terms=terms
        )

    async def _ask(self, request: ev.ApprovalRequested) -> Answer | None:
        """Anything but a choice of what was offered leaves the request open."""
        options = [schema.PermissionOption(option_id="once", name="Allow", kind="allow_once")]
        if request.always:
            name = f"Always allow {', '.join(request.always)} here"
            options.append(schema.PermissionOption(option_id="always", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="no", name="Deny", kind="reject_once"))
        try:
            chosen = (await self.client.request_permission(self.id, updates.question(request), options)).outcome
        except (RequestError, ConnectionError):
            return None
        if isinstance(chosen, schema.AllowedOutcome) and chosen.option_id in (each.option_id for each in options):
            return Answer(chosen.option_id != "no", always=chosen.option_id == "always")
        return None

    async def _send(self, outbox: asyncio.Queue[Update]) -> None:
        while True:
            update = await outbox.get()
            try:
                await self.client.session_update(self.id, update)
            except ConnectionError:
                self.cancel()
            finally:
                outbox.task_done()


def _remarks(result: Result) -> list[str]:
    waiting = [
        f"{each.tool} waits for {f'an approver with the role `{each.role}`' if each.role else 'approval'}: "
        f"`tenure approve {each.id}`"
        for each in result.approvals
    ]
    waiting += [f"The form {each.title} waits. Answer it in words." for each in result.forms]
    failed = result.stop_reason in ("model_error", "internal_error", "interrupted")  # the editor is told otherwise
    return list(filter(None, [*waiting, *result.warnings, "" if failed else result.error, result.changes]))
