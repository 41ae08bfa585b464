"""Starts and carries on runs in the background, so that they outlast the request, and the server too."""

import asyncio
import contextvars
import logging
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast
from weakref import WeakValueDictionary

from tenure.app import approvals, control, conversations, launch, locating, preparing, uploads
from tenure.app.live import TURN, Launched, Surface, Turn
from tenure.app.result import Result
from tenure.app.services import jobs
from tenure.app.services.workflows import control as workflows
from tenure.app.services.workflows import naming
from tenure.app.structured import Shape
from tenure.app.system import System
from tenure.core.errors import ConflictError, TenureError
from tenure.core.runs import ASSISTANT, Mode, RunSettings
from tenure.server.errors import RefusedError
from tenure.store.journal import RunInfo
from tenure.store.serving import Carried

log = logging.getLogger(__name__)

STARTING_SECONDS = 600  # for which another server may still be starting a run that it has noted
LOOK_SECONDS = 0.2
PARKING_SECONDS = 1


@dataclass(frozen=True)
class Sent:
    run: str
    conversation: str
    steered: bool  # it went to a run that was under way
    result: Result | None = None  # if the sender waited for it


def new_id() -> str:
    return secrets.token_hex(6)


class Running:
    def __init__(self, system: System) -> None:
        self._system, self._carried = system, Carried(system.database, system.machine)
        self._turn = Turn(jobs.Job("", ""))  # so that the runs can be let go as a worker lets go of its own
        self._ours = Counter[str]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._speaking = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        self.closing = False
        self.ended: Callable[[Result], None] = lambda _: None

    @property
    def load(self) -> int:
        return len(self._tasks)

    async def carry(self, me: System, begin: Callable[[Surface], Awaitable[Launched]], run: str = "") -> Launched:
        """`run` is the one that `begin` will launch, if that is known, so that no crash can lose it."""
        if self.closing:
            raise RefusedError(503, "The server is stopping. Try again when it is back.", {"Retry-After": "5"})
        context, begun = contextvars.Context(), asyncio.Future[Launched]()
        context.run(TURN.set, self._turn)
        task = asyncio.create_task(self._see_through(me, begin, run, begun), context=context)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(begun)

    async def say(
        self,
        me: System,
        conversation: str,
        text: str,
        files: Sequence[str] = (),
        *,
        change: Callable[[RunSettings], RunSettings] = lambda settings: replace(settings, canvas=True),
        shape: Shape | None = None,
        steer: bool = True,
    ) -> Sent:
        """Steer its run, or else start the next. `files` are uploads, and `change` is to a new run's settings."""

        async def start() -> Sent:
            agent = conversations.agent_of(row, last.settings.agent if last else ASSISTANT)
            mode = row.mode or (last.settings.mode if last and agent == ASSISTANT else None)
            settings = change(await preparing.prepare(me, workspace, agent=agent, task=text, mode=cast(Mode, mode)))
            terms = await asyncio.to_thread(preparing.with_inputs, None, settings, waiting)
            run, session = new_id(), conversation if last else None
            begin = partial(launch.start, me, task=text, settings=settings, session=session, opening=attached)
            await self.carry(me, partial(begin, shape=shape, terms=terms, new_session=conversation, new_run=run), run)
            if not last:
                await asyncio.to_thread(conversations.rows_of(me).change, conversation, begun=None)
            return Sent(run, conversation, False)

        preparing.check_text(text)
        async with self._speaking.setdefault((me.principal.user, conversation), asyncio.Lock()):
            row = await asyncio.to_thread(conversations.row_of, me, conversation)
            last = await asyncio.to_thread(me.journal.run, row.last) if row.last else None
            workspace = Path(last.settings.workspace) if last else me.workspace
            waiting = [uploads.path_of(me, each) for each in dict.fromkeys(files)]
            async with uploads.delivering(me, waiting, workspace) as attached:
                named = "".join(f"\n[Attached: {each.name}]" for each in attached)
                if last and steer and await _steer(me, last, text + named):
                    return Sent(last.id, conversation, True)
                if last:
                    await let_go(me, last)
                return await start()

    async def take_up(self) -> None:
        """Hand the workers each run that a server on this machine was carrying when it stopped or died."""
        for owner, run, since in await asyncio.to_thread(self._carried.all):
            if run in self._ours:
                continue
            system = self._system.acting_for(owner)
            info = await asyncio.to_thread(system.journal.find, run) if system.account.works else None
            state = await asyncio.to_thread(locating.state_of, system, info) if info else ""
            if info and state == "dead" and time.time() - info.updated < locating.STALE_SECONDS:
                await jobs.submit(system, jobs.Job("run", f"run:{run}:cut:{since}", {}, info.settings.place, run=run))
            elif state == "running" or time.time() - since < STARTING_SECONDS:
                continue
            await asyncio.to_thread(self._carried.remove, owner, run)

    async def close(self, seconds: float) -> None:
        """Give the runs so long to finish. The rest are left as a crash would leave them, for any worker."""
        self.closing = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        if left := [*self._turn.drop(), *self._tasks]:
            for task in left:
                task.cancel()
            await asyncio.wait([asyncio.gather(*left, return_exceptions=True)], timeout=5)
            with suppress(TenureError, TimeoutError):  # the next start does it then
                await asyncio.wait_for(self.take_up(), 5)

    async def _see_through(
        self, me: System, begin: Callable[[Surface], Awaitable[Launched]], run: str, begun: asyncio.Future[Launched]
    ) -> None:
        noted: list[str] = []

        async def note(id: str) -> None:
            if id and id not in noted:
                noted.append(id)
                self._ours[id] += 1
                await asyncio.to_thread(self._carried.add, me.principal.user, id)

        try:
            await note(run)
            launched = await begin(Surface())
            await note(launched.run.context.run)
            begun.set_result(launched)
            self.ended(await asyncio.shield(launched.done))
            for id in noted:
                await asyncio.to_thread(self._carried.remove, me.principal.user, id)
                if self._ours[id] > 1:  # a quick answer has carried it on already
                    await asyncio.to_thread(self._carried.add, me.principal.user, id)
        except Exception as error:  # what was noted stays for `take_up`
            log.debug("a run was refused or lost", exc_info=True)
            if not begun.done():
                begun.set_exception(error)
        finally:
            self._ours -= Counter(noted)
            if not begun.done():
                begun.set_exception(RefusedError(503, "The server has stopped. Try again when it is back."))


async def result(me: System, run: str, wait: bool) -> Result:
    """As it stands; or once it has ended or parked, in whichever process. Giving up the wait leaves it at work."""
    if wait and (launched := me.live.runs.get(run)):
        await asyncio.wait([launched.done])
        if not (launched.done.cancelled() or launched.done.exception()):
            return launched.done.result()
    while True:
        info = await asyncio.to_thread(me.journal.run, run)
        if not wait or await asyncio.to_thread(locating.state_of, me, info) not in ("running", "queued"):
            return await asyncio.to_thread(approvals.result_on_record, me, info)
        await asyncio.sleep(LOOK_SECONDS)


async def let_go(me: System, info: RunInfo) -> None:
    """A run holds its session for a moment after it has shown its question, or its end."""
    if (launched := me.live.runs.get(info.id)) and (launched.run.state.ended or launched.run.state.pending):
        await asyncio.wait([launched.done], timeout=control.PATIENCE)
    for above in reversed(info.settings.ancestors):  # each is about to park too, unless it has other work
        if launched := me.live.runs.get(above.run):
            await asyncio.wait([launched.done], timeout=PARKING_SECONDS)


async def stop(me: System, info: RunInfo) -> None:
    """A workflow would only carry its task's run on again, so that stands for the workflow."""
    if not info.delegator and (flow := await asyncio.to_thread(naming.behind, me, info.id)):
        await workflows.cancel(me, flow)
        return
    if launched := me.live.runs.get(info.id):
        launched.run.interrupt()
        await asyncio.wait([launched.done], timeout=control.PATIENCE)
    if (await asyncio.to_thread(me.journal.run, info.id)).status in approvals.OPEN:
        await control.kill(me, info)


async def _steer(me: System, info: RunInfo, text: str) -> bool:
    """False if the run is over, or nothing will carry it on."""
    if launched := me.live.runs.get(info.id):
        if await launched.run.steer(text):
            return True
        await asyncio.wait([launched.done])  # it holds the session until then
    elif await asyncio.to_thread(locating.state_of, me, info) in ("running", "queued"):
        with suppress(ConflictError):
            await control.send(me, info, text)
            return True
    return False
