"""Shows that a run is at work: the platform's typing sign, and one message that is edited and at last deleted."""

import asyncio
import time
from functools import partial

from tenure.core.events import CallStarted
from tenure.core.text import one_line
from tenure.gateways import kinds
from tenure.gateways.contract import Button, Outgoing
from tenure.gateways.line import Line
from tenure.gateways.posting import place_of
from tenure.gateways.remarks import say
from tenure.store.gateways import Chat, Chats

LOOK_SECONDS = 0.25
QUIET_SECONDS = 1.5  # a run that ends sooner shows no message
EVERY_SECONDS = 4  # Telegram takes 20 messages a minute in a group, and shows its sign for 5 seconds


async def follow(line: Line, id: str) -> None:
    """Until that chat's run is no longer at work. It reads the journal, so the run may be in any process."""
    chats, gateway = Chats(line.system.database), line.gateway
    if not ((chat := await asyncio.to_thread(chats.find, id)) and chat.run):
        return
    me, place = await asyncio.to_thread(line.system.acting_for, chat.owner), place_of(chat.place)
    sent, shown, typed, edited = chat.progress, "", 0.0, time.time() + QUIET_SECONDS - EVERY_SECONDS
    calls, buttons = _Calls(chat, line), (Button("Stop", f"/stop {chat.run}"),) * gateway.buttons
    while (await asyncio.to_thread(me.journal.run, chat.run)).status == "running":
        if time.time() - typed > EVERY_SECONDS:
            typed = time.time()
            await line.courtesy(place, partial(gateway.typing, place))
        if gateway.edits and time.time() - edited > EVERY_SECONDS:
            if not await asyncio.to_thread(chats.find, id):  # its sender was unpaired
                break
            edited, text = time.time(), await asyncio.to_thread(calls.text, place.group)
            message = Outgoing(id=kinds.digest(chat.run, edited), place=place, text=text, buttons=buttons)
            if not (sent or shown):  # it is posted once at most, even if that seemed to fail
                sent = await line.courtesy(place, partial(gateway.send, message)) or ""
                await asyncio.to_thread(chats.change, id, progress=sent)
            elif sent and text != shown:
                await line.courtesy(place, partial(gateway.edit, sent, message))
            shown = text
        await asyncio.sleep(LOOK_SECONDS)
    if sent:
        await asyncio.sleep(max(0, line.paused.get(place.chat, 0) - time.time()))
        await line.courtesy(place, partial(gateway.delete, sent, place))
        await asyncio.to_thread(chats.change, id, progress="")
    await asyncio.to_thread(chats.change, id, {"run": chat.run}, run="")


class _Calls:
    def __init__(self, chat: Chat, line: Line) -> None:
        self._entries = partial(line.system.acting_for(chat.owner).trail.entries, chat.run)
        self._seen, self._steps = 0, 0
        self._last: CallStarted | None = None

    def text(self, public: bool) -> str:
        """Names the latest call, and holds none of the model's prose. Blocks."""
        for entry in self._entries(self._seen):
            self._seen = entry.seq
            if isinstance(entry.event, CallStarted):
                self._steps, self._last = self._steps + 1, entry.event
        if not self._last:
            return say("working")
        call = one_line(f"{self._last.tool} {'' if public else self._last.summary}".replace("`", "'"))
        return say("working_at", steps=self._steps, call=f"`{call}`")
