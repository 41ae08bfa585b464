"""A gateway as a destination for notifications: `NAME` for the user's private chat, or `NAME:CHAT[/THREAD]`."""

import asyncio
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass

from tenure.app.system import System
from tenure.app.users import approving
from tenure.core.errors import InputError, TenureError
from tenure.gateways import asking, kinds, sending
from tenure.gateways.contract import Place
from tenure.gateways.line import Line, lock_of
from tenure.gateways.posting import NOTICE, Mailbox, place_of
from tenure.store import locks
from tenure.store.gateways import Chats, Record, Senders
from tenure.store.outbox import Notification

PATIENCE = 15  # seconds; an attempt at a notification has 20


def destination(gateway: str, place: Place) -> str:
    return f"{gateway}:{_address(place)}" if place.group else gateway


@dataclass(frozen=True)
class Channel:
    system: System
    record: Record

    def check(self, address: str) -> str:
        self._find(address)
        return address

    async def send(self, address: str, notification: Notification) -> None:
        """It is in the gateway's outbox from the first attempt on, so later ones only ask how far it has come."""
        box = await asyncio.to_thread(self._post, address, notification)
        batch, deadline = box.batch(f"notice {notification.id}"), time.monotonic() + PATIENCE
        while True:
            await self._send_unless_served(box.place.chat)
            left = [each for each in await asyncio.to_thread(box.post.pieces, batch=batch) if each.state != "sent"]
            if not left:
                return
            if left[0].state == "failed" or left[0].due > time.time() + PATIENCE or time.monotonic() > deadline:
                raise TenureError(left[0].error or f"it waits in the outbox of {self.record.name}")
            await asyncio.sleep(0.1)

    def _post(self, address: str, notification: Notification) -> Mailbox:
        place, sender = self._find(address)
        box, key = Mailbox(self.system, self.record, self.system.principal.user, place), f"notice {notification.id}"
        for piece in box.post.pieces(batch=box.batch(key), state="failed"):
            if piece.doubts <= sending.MOST_RESENDS:
                box.post.move(piece, state="pending", due=0)
        box.say(key, f"**{notification.title}**\n\n{notification.text}", purpose=NOTICE, title=notification.title)
        for each in () if place.group else approving.waiting_for(self.system):
            if each.request.id in notification.text:
                asking.offer(box, notification.id, sender, each.request, each.owner * (each.owner != box.owner))
        return box

    def _find(self, address: str) -> tuple[Place, str]:
        """Only where this user has written from, so that nobody can post to another's chat."""
        database, name = self.system.server.database, self.record.name
        mine = {"gateway": name, "owner": self.system.principal.user}
        if not (senders := Senders(database).all(**mine)):
            raise InputError(f"You are not paired on {name}. Write to the bot, and enter the code that it gives.")
        private = [(Place(each.chat or each.sender), each.sender) for each in senders]
        known = {"": private[0]} | {_address(place): (place, sender) for place, sender in private}
        for chat in Chats(database).all(**mine) if address not in known else ():
            was = place_of(chat.place)
            places = (Place(was.chat, thread, was.group) for thread in ("", was.thread))
            known |= {_address(each): (each, chat.sender) for each in places}
        if address not in known:
            raise InputError(
                f"You have not written to {name} from {address[:80]!r}. Send /status there for its address."
            )
        return known[address]

    async def _send_unless_served(self, chat: str) -> None:
        server, lock = self.system.server, lock_of(self.record.name)
        if await asyncio.to_thread(locks.is_held, server.locks, lock):
            return
        with suppress(locks.BusyError), locks.hold(server.locks, lock):
            async with aclosing(await asyncio.to_thread(kinds.build, server, self.record)) as gateway:
                await sending.drain(Line(server, self.record, gateway), chat)


def _address(place: Place) -> str:
    return f"{place.chat}/{place.thread}" if place.thread else place.chat
