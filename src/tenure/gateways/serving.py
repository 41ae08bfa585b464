"""Keeps each gateway in the hands of one process. The others stand by, and one takes over when that one dies."""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterable
from contextlib import aclosing, suppress
from functools import partial

from tenure.app.services.worker import repeat
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.gateways import kinds, progress, sending
from tenure.gateways.contract import GatewayError
from tenure.gateways.line import Line, lock_of
from tenure.gateways.receiving import Receiver
from tenure.store import locks
from tenure.store.gateways import Chat, Chats, Gateways, Record
from tenure.store.gateways_post import Piece

log = logging.getLogger(__name__)

LOOK_SECONDS = 1  # between looks at which gateways there are
BUSY_SECONDS, IDLE_SECONDS = 0.1, 0.5  # between looks at what other processes have stored for one
LINGER_SECONDS = 3  # for which it counts as busy after it last was
RECONNECT_SECONDS = (1, 2, 5, 15, 60, 120)  # the last keeps Discord within its 1,000 logins a day
STEADY_SECONDS = 120  # a connection that lasted so long starts those afresh
KEPT_SECONDS = 14 * 86400


async def serve(system: System) -> None:
    """Gateways that are added, changed or removed meanwhile are seen within a second."""
    store, holder = Gateways(system.database), secrets.token_hex(8)
    served: dict[str, tuple[Record, asyncio.Task[None], asyncio.Event]] = {}
    try:
        while True:
            holding = {name for name, (_, _, held) in served.items() if held.is_set()}
            records = {each.name: each for each in await asyncio.to_thread(store.all)}
            for name, (was, task, _) in list(served.items()):
                now = records.get(name)
                # Another has it if this process was paused for so long that it was taken for dead.
                if task.done() or not now or now.changed != was.changed or (name in holding and now.holder != holder):
                    await _end([served.pop(name)[1]])
            for name in records.keys() - served.keys():
                if not await asyncio.to_thread(locks.is_held, system.locks, lock_of(name)):
                    held = asyncio.Event()
                    served[name] = records[name], asyncio.create_task(_hold(system, name, holder, held)), held
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        await _end(task for _, task, _ in served.values())


async def _hold(system: System, name: str, holder: str, held: asyncio.Event) -> None:
    store = Gateways(system.database)
    with suppress(locks.BusyError), locks.hold(system.locks, lock_of(name)):
        await asyncio.to_thread(store.change, name, holder=holder, state="connecting")
        held.set()
        try:
            record = await asyncio.to_thread(kinds.record_of, system, name)  # with the last holder's last cursor
            gateway = await asyncio.to_thread(kinds.build, system, record)
        except InputError as error:
            system.announce(f"Gateway {name}: {(why := kinds.explained(system, error))}.")
            await asyncio.to_thread(store.change, name, state="failing", trouble=f"{why}.", troubled=time.time())
            await asyncio.sleep(RECONNECT_SECONDS[-1])
            return
        async with aclosing(gateway):
            await _operate(Line(system, record, gateway))


async def _operate(line: Line) -> None:
    duties = ((_Listener(line).listen, 0), (_Pump(line).pump, 0), (partial(_prune, line), 3600))
    tasks = [asyncio.create_task(repeat(line.system, duty, seconds)) for duty, seconds in duties]
    try:
        await asyncio.wait(tasks)
    finally:
        await _end(tasks)
        try:
            if sends := [task for (duty, _), task in line.tasks.items() if duty == "send"]:
                await asyncio.wait(sends, timeout=2)  # one that is cut short has to be sent again
        finally:
            await _end(line.tasks.values())


class _Listener:
    def __init__(self, line: Line) -> None:
        self._line, self._failures, self._told = line, 0, ""

    async def listen(self) -> None:
        """Once, and then wait before the next try."""
        line, began, least = self._line, time.monotonic(), 0.0
        try:
            await line.gateway.listen(line)
        except Exception as error:
            log.debug("a gateway stopped listening", exc_info=True)
            known = error if isinstance(error, GatewayError) else GatewayError("")
            why, least, conflict = (
                f"{kinds.explained(line.system, error)}.",
                known.retry_after or 0,
                known.fault == "conflict",
            )
            why = f"Conflict: another program takes this bot's messages. {why}" if conflict else why
            await line.report("conflict" if conflict else "failing", why)
            if why != self._told:
                line.system.announce(f"Gateway {line.record.name}: {why}")
            self._told = why
        if time.monotonic() - began > STEADY_SECONDS:
            self._failures = 0
        await asyncio.sleep(max(least, RECONNECT_SECONDS[min(self._failures, len(RECONNECT_SECONDS) - 1)]))
        self._failures += 1


class _Pump:
    def __init__(self, line: Line) -> None:
        self._line, self._receiver, self._busy = line, Receiver(line), 0.0

    async def pump(self) -> None:
        line = self._line
        line.bell.clear()
        waiting, heads, at_work = await asyncio.to_thread(self._look)
        self._receiver.begin()
        for piece in heads:
            if sending.is_due(line, piece):
                line.once("send", piece.chat, partial(sending.drain, line, piece.chat))
            else:
                line.paused[piece.chat] = max(piece.due, line.paused.get(piece.chat, 0))
        for chat in at_work:
            line.once("progress", chat.id, partial(progress.follow, line, chat.id))
        if waiting or at_work:
            self._busy = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(
                BUSY_SECONDS if time.monotonic() - self._busy < LINGER_SECONDS else IDLE_SECONDS
            ):
                await line.bell.wait()

    def _look(self) -> tuple[bool, list[Piece], list[Chat]]:
        line = self._line
        return self._receiver.look(), line.post.heads(), Chats(line.system.database).at_work(line.record.name)


async def _prune(line: Line) -> None:
    await asyncio.to_thread(line.post.prune, time.time() - KEPT_SECONDS)


async def _end(tasks: Iterable[asyncio.Task[None]]) -> None:
    for task in (ending := list(tasks)):
        task.cancel()
    for fault in await asyncio.gather(*ending, return_exceptions=True):
        if isinstance(fault, Exception):
            log.warning("a gateway failed", exc_info=fault)
