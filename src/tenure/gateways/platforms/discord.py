"""Discord's REST API and its event socket. It asks for no privileged intent: only direct messages and mentions."""

import asyncio
import json
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

from tenure.gateways.contract import Attachment, GatewayError, Inbox, Incoming, Outgoing, Place, Setup
from tenure.gateways.platforms.markup import fenced_tables
from tenure.gateways.platforms.wire import ClosedError, HttpGateway, Json, Marks, body_of, socket
from tenure.gateways.splitting import size

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

DISPATCH, HEARTBEAT, IDENTIFY, RECONNECT, INVALID_SESSION, ACK = 0, 1, 2, 7, 9, 11
INTENTS = 1 << 9 | 1 << 12  # messages in servers, and direct ones
NO_EMBEDS = 4  # or Discord would fetch a link that the model wrote
BUTTON_PRESS, DEFERRED_UPDATE = 3, 6
PAGE, MOST_PAGES = 100, 10
_SPOKEN = (0, 19)  # a message, and a reply
_FATAL = {4004: "Discord does not know that token", 4011: "the bot is in too many servers for one socket"}
_FATAL |= dict.fromkeys((4010, 4012, 4013, 4014), "Discord no longer takes this way of connecting. Upgrade Tenure")


class Discord(HttpGateway):
    secrets: ClassVar = {"token": "the bot's token"}
    options: ClassVar = {"api": "https://discord.com/api/v10"}
    longest = 2000
    largest_file = 20 * 2**20
    buttons = edits = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._api, self._token = self.url_option("api").rstrip("/"), self.token("token")
        self._sequence: int | None = None
        self._answered = True

    async def check(self) -> str:
        return f"@{(await self._call('GET', 'users/@me'))['username']}"

    async def listen(self, inbox: Inbox) -> None:
        """A session is never resumed. What was missed is read from the channels, which works after a long gap too."""
        found = await self._call("GET", "gateway/bot")
        if (limit := found["session_start_limit"])["remaining"] < 2:  # going over it would reset the token
            raise GatewayError("the bot has used its logins for today", "later", limit["reset_after"] / 1000)
        try:
            async with socket(f"{found['url']}?v=10&encoding=json") as line:
                self._sequence, self._answered = None, True
                beating = asyncio.create_task(self._beat(line, json.loads(await line.recv())["d"]))
                events: asyncio.Queue[Json] = asyncio.Queue()
                tasks = [asyncio.create_task(self._read(line, events)), asyncio.create_task(self._hear(events, inbox))]
                try:
                    done, _ = await asyncio.wait([beating, *tasks], return_when=asyncio.FIRST_COMPLETED)
                    done.pop().result()
                finally:
                    for task in (beating, *tasks):
                        task.cancel()
                    await asyncio.gather(beating, *tasks, return_exceptions=True)
        except ClosedError as error:
            raise (GatewayError(_FATAL[error.code], retry_after=900) if error.code in _FATAL else error) from None

    async def send(self, message: Outgoing) -> str:
        """For a few minutes, Discord drops a second message with the same nonce."""
        body = self._body(message) | {"nonce": message.id, "enforce_nonce": True}
        if message.place.reply:
            body["message_reference"] = {"message_id": message.place.reply, "fail_if_not_exists": False}
        path, given = f"channels/{message.place.chat}/messages", dict[str, Any](json=body)
        if file := message.file:
            body["attachments"] = [{"id": 0, "filename": file.name}]
            given = {"data": {"payload_json": json.dumps(body)}, "files": {"files[0]": (file.name, file.data)}}
        return str((await self._call("POST", path, **given))["id"])

    async def edit(self, sent: str, message: Outgoing) -> None:
        await self._call("PATCH", f"channels/{message.place.chat}/messages/{sent}", json=self._body(message))

    async def delete(self, sent: str, place: Place) -> None:
        await self._call("DELETE", f"channels/{place.chat}/messages/{sent}")

    async def typing(self, place: Place) -> None:
        await self._call("POST", f"channels/{place.chat}/typing")

    async def download(self, attachment: Attachment, most: int) -> bytes:
        return await self.fetch(attachment.source, most)

    def _body(self, message: Outgoing) -> Json:
        text = fenced_tables(message.text)
        buttons = [{"type": 2, "style": 2, "label": each.label, "custom_id": each.command} for each in message.buttons]
        return {
            "content": text if size(text) <= self.longest else message.text,
            "components": [{"type": 1, "components": buttons}] * bool(buttons),
            "allowed_mentions": {"parse": []},
            "flags": NO_EMBEDS,
        }

    async def _beat(self, line: "ClientConnection", hello: Json) -> None:
        device = {"os": sys.platform, "browser": "tenure", "device": "tenure"}
        identity = {"token": self._token, "intents": INTENTS, "properties": device}
        await line.send(json.dumps({"op": IDENTIFY, "d": identity}))
        while self._answered:
            self._answered = False
            await line.send(json.dumps({"op": HEARTBEAT, "d": self._sequence}))
            await asyncio.sleep(hello["heartbeat_interval"] / 1000)
        raise GatewayError("Discord stopped answering heartbeats", "later")

    async def _read(self, line: "ClientConnection", events: asyncio.Queue[Json]) -> None:
        while (frame := json.loads(await line.recv()))["op"] not in (RECONNECT, INVALID_SESSION):
            if frame["op"] == ACK:
                self._answered = True
            elif frame["op"] == HEARTBEAT:
                await line.send(json.dumps({"op": HEARTBEAT, "d": self._sequence}))
            elif frame["op"] == DISPATCH:
                self._sequence = frame["s"]
                events.put_nowait(frame)

    async def _hear(self, events: asyncio.Queue[Json], inbox: Inbox) -> None:
        """Apart from the reading, so that catching up holds back no heartbeat."""
        marks, me = Marks(inbox.cursor), ""
        while frame := await events.get():
            event = frame["d"]
            if frame["t"] == "READY":
                me = event["user"]["id"]
                await inbox.put()
                for place in list(marks.last):
                    await self._catch_up(inbox, marks, place, me)
            elif frame["t"] == "MESSAGE_CREATE" and (message := _incoming(event, me, "guild_id" in event)):
                await inbox.put(message, cursor=marks.moved(message.place, message.id))
            elif frame["t"] == "INTERACTION_CREATE" and event["type"] == BUTTON_PRESS:
                sender, place = event.get("member", event)["user"], Place(event["channel_id"], "", "guild_id" in event)
                await inbox.put(
                    Incoming(id=event["id"], sender=sender["id"], place=place, text=event["data"]["custom_id"])
                )
                with suppress(GatewayError):
                    path = f"interactions/{event['id']}/{event['token']}/callback"
                    await self._call("POST", path, json={"type": DEFERRED_UPDATE})

    async def _catch_up(self, inbox: Inbox, marks: Marks, place: Place, me: str) -> None:
        for _ in range(MOST_PAGES):
            try:
                after = {"after": marks.last[place], "limit": PAGE}
                page = await self._call("GET", f"channels/{place.chat}/messages", params=after)
            except GatewayError as error:
                if error.fault == "refused":  # the bot has left, or may not read there
                    return
                if error.retry_after is None:
                    raise
                await asyncio.sleep(error.retry_after)
                continue
            if page := sorted(page, key=lambda each: int(each["id"])):
                missed = filter(None, (_incoming(each, me, place.group) for each in page))
                await inbox.put(*missed, cursor=marks.moved(place, page[-1]["id"]))
            if len(page) < PAGE:
                return

    async def _call(self, method: str, path: str, **more: Any) -> Any:
        headers = {"Authorization": f"Bot {self._token}", "User-Agent": "DiscordBot (tenure, 1)"}
        response = await self.request(method, f"{self._api}/{path}", headers=headers, **more)
        if response.status_code == 401:
            raise GatewayError(_FATAL[4004], "later")
        if not response.is_success:
            raise GatewayError(f"Discord said: {body_of(response).get('message')}")
        return body_of(response) if response.content else None


def _incoming(event: Json, me: str, group: bool) -> Incoming | None:
    author, above = event["author"], event.get("referenced_message") or {}
    if author.get("bot") or event.get("webhook_id") or event.get("type") not in _SPOKEN:
        return None
    if group and all(each["id"] != me for each in event.get("mentions", ())):
        return None
    quoted = [each["message"] for each in event.get("message_snapshots", ())]
    quoted += [above] * (above.get("author", {}).get("id") != me)
    return Incoming(
        id=event["id"],
        sender=author["id"],
        place=Place(event["channel_id"], "", group, event["id"] * group),  # a thread is a channel of its own
        text=re.sub(rf"<@!?{me}>", "", event.get("content", "")).strip(),
        name=author.get("username", ""),
        quote="\n\n".join(each.get("content", "") for each in quoted).strip(),
        attachments=tuple(
            Attachment(each["filename"], each["url"], each["size"]) for each in event.get("attachments", ())
        ),
    )
