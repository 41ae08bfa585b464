"""Empties the inbox. Each sender's messages in one place are handled in order, and apart from all others."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, InputError, NotFoundError, RunLostError, TenureError
from tenure.gateways import commands, kinds, pairing, turns
from tenure.gateways.contract import Incoming
from tenure.gateways.line import Line, arrive, incoming
from tenure.gateways.posting import stored
from tenure.gateways.remarks import say
from tenure.gateways.turns import Outcome, Turn
from tenure.store.gateways import Chat, Chats, Gateways, Senders
from tenure.store.gateways_post import Post
from tenure.store.locks import BusyError

log = logging.getLogger(__name__)

AGAIN_SECONDS = 0.25  # before a message that has to wait is looked at again
RECENT_SECONDS = 86400  # what was delivered to a chat so lately joins a conversation that begins there


async def accept(system: System, name: str, headers: Mapping[str, str], body: bytes) -> list[str]:
    """Store what a request to a gateway's address holds, if it is authentic. Any process may."""
    if not (record := await asyncio.to_thread(Gateways(system.database).find, name)):
        raise NotFoundError(f"There is no webhook {name[:40]!r}.")
    async with aclosing(await asyncio.to_thread(kinds.build, system, record)) as gateway:
        messages = await gateway.receive(headers, body)
    return await asyncio.to_thread(arrive, Post(system.database, name), messages)


class Receiver:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._read: dict[str, Incoming] = {}  # by id, oldest first

    def look(self) -> bool:
        """Whether anything waits. Blocks."""
        post, read = self._line.post, {}
        for id in post.waiting():
            if message := self._read.get(id) or ((found := post.arrival(id)) and incoming(found.body)):
                read[id] = message
        self._read = read
        return bool(read)

    def begin(self) -> None:
        queues: dict[str, list[tuple[str, Incoming]]] = {}
        for id, message in self._read.items():
            queues.setdefault(_whence(message), []).append((id, message))
        for chat, queue in queues.items():
            self._line.once("receive", chat, partial(_work, self._line, queue))


async def _work(line: Line, queue: Sequence[tuple[str, Incoming]]) -> None:
    """A command does not wait behind a task, and /stop voids those that do."""
    left: dict[str, Outcome] = {}
    for id, message in queue:
        command = commands.command_in(message)
        if "waits" in left.values() and not command:
            left[id] = "waits"
        elif (outcome := await _handle(line, id, command, list(left))) == "done":
            await asyncio.to_thread(line.post.settle, id)
        else:
            left[id] = outcome
    if left:
        await asyncio.sleep(AGAIN_SECONDS)
    line.bell.set()


async def _handle(line: Line, id: str, command: tuple[str, str] | None, before: list[str]) -> Outcome:
    if not (arrival := await asyncio.to_thread(line.post.arrival, id)):
        return "done"
    message = incoming(arrival.body)  # afresh, since words of it may have been forgotten while it waited
    if not (turn := await asyncio.to_thread(_admit, line, id, message)):
        return "done"
    try:
        if not command:
            return await turns.take(turn, arrival.run)
        for each in before if command[0] == "stop" and commands.means(command[1], turn.chat.run) else ():
            await asyncio.to_thread(turns.withdraw, turn.me, each)
            await asyncio.to_thread(line.post.settle, each)
        await commands.obey(turn, *command)
    except (BusyError, RunLostError, DatabaseAwayError):
        return "waits"
    except Exception as error:  # one message must not hold back the rest
        log.log(logging.DEBUG if isinstance(error, TenureError) else logging.ERROR, "a message failed", exc_info=True)
        text = f"{kinds.explained(turn.me, error)}."
        public = message.place.group and not (command and isinstance(error, InputError))
        await asyncio.to_thread(turn.box.say, f"reply {id}", say("failed_in_group") if public else text)
    return "done"


def _admit(line: Line, id: str, message: Incoming) -> Turn | None:
    system, name, place = line.system, line.record.name, message.place
    if place.group and kinds.option(line.record, "groups") == "no":
        return None
    sender = (senders := Senders(system.database)).find(name, message.sender)
    if not (sender and sender.owner):
        pairing.greet(system, line.record, message)
        return None
    if system.directory.get(sender.owner, fresh=True).disabled:
        return None
    if not place.group and sender.chat != place.chat:
        senders.put(replace(sender, chat=place.chat, name=sender.name or message.name[:80]))
    heard = time.time() - RECENT_SECONDS
    chat = kinds.digest(name, sender.owner, _whence(message))
    new = Chat(chat, name, sender.owner, sender.sender, place.chat, stored(place), heard=heard)
    return Turn(line, system.acting_for(sender.owner), Chats(system.database).enter(new), id, message)


def _whence(message: Incoming) -> str:
    return kinds.digest(message.sender, message.place.chat, message.place.thread, message.place.group)
