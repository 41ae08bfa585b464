"""Slack's Web API, and its events by Socket Mode, which needs no public address."""

import asyncio
import html
import json
import re
from typing import Any, ClassVar
from urllib.parse import urlsplit

from tenure.core.errors import InputError
from tenure.core.text import one_line
from tenure.gateways.contract import Attachment, Fault, GatewayError, Inbox, Incoming, Outgoing, Place, Setup
from tenure.gateways.platforms.wire import HttpGateway, Json, Marks, body_of, socket

MOST_PAGES = 10  # of what was said in one place while the bot was away
_SPOKEN = (None, "file_share", "thread_broadcast")  # other subtypes are edits, joins and the like
_BAD_BLOCKS = re.compile("invalid_blocks|msg_blocks_too_long")
_FAULTS: dict[str, Fault] = dict.fromkeys(("ratelimited", "rate_limited", "service_unavailable"), "later")
_FAULTS |= dict.fromkeys(("invalid_auth", "token_revoked", "token_expired", "account_inactive"), "later")
_FAULTS |= dict.fromkeys(("internal_error", "fatal_error", "request_timeout"), "unknown")


class Slack(HttpGateway):
    secrets: ClassVar = {"bot_token": "the bot token (xoxb-...)", "app_token": "the app-level token (xapp-...)"}
    options: ClassVar = {"api": "https://slack.com/api"}
    longest = 3900  # a Markdown block takes 12,000, but the plain text that stands in for one only 4,000
    largest_file = 50_000_000
    buttons = edits = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._api, self._bot, self._app = self.url_option("api").rstrip("/"), *map(self.token, self.secrets)
        if self._bot.startswith("xapp-") or not self._app.startswith("xapp-"):
            raise InputError("Give the bot token (xoxb-...) first, and then the app-level token (xapp-...).")

    async def check(self) -> str:
        me = await self._call("auth.test")
        await self._call("apps.connections.open", self._app)
        return f"@{me['user']} in {me['team']}"

    async def listen(self, inbox: Inbox) -> None:
        me, marks, first = (await self._call("auth.test"))["user_id"], Marks(inbox.cursor), True
        while True:
            async with socket((await self._call("apps.connections.open", self._app))["url"]) as line:
                while (frame := json.loads(await line.recv()))["type"] != "disconnect":
                    if frame["type"] == "hello":
                        await inbox.put()
                        if first and frame.get("num_connections", 1) > 1:
                            await inbox.warn("Conflict: another program is connected as this app, and takes events.")
                        await self._catch_up(inbox, marks, me)
                    elif frame["type"] == "events_api":
                        await _hear(inbox, marks, frame["payload"].get("event", {}), me)
                    elif frame["type"] == "interactive":
                        await inbox.put(*_presses(frame["payload"]))
                    if "envelope_id" in frame:
                        await line.send(json.dumps({"envelope_id": frame["envelope_id"]}))
            if frame.get("reason") == "link_disabled":
                raise GatewayError("Socket Mode is turned off in the app's settings")
            first = False

    async def send(self, message: Outgoing) -> str:
        place = message.place
        if not (file := message.file):
            quiet = {"unfurl_links": False, "unfurl_media": False}  # or Slack would fetch a link that the model wrote
            return await self._write("chat.postMessage", message, thread_ts=place.thread, **quiet)
        slot = await self._call("files.getUploadURLExternal", filename=file.name, length=len(file.data))
        if not (await self.request("POST", slot["upload_url"], content=file.data)).is_success:
            raise GatewayError("Slack did not take the file")
        files = [{"id": slot["file_id"], "title": file.name}]
        await self._call("files.completeUploadExternal", files=files, channel_id=place.chat, thread_ts=place.thread)
        return str(slot["file_id"])

    async def edit(self, sent: str, message: Outgoing) -> None:
        await self._write("chat.update", message, ts=sent)

    async def delete(self, sent: str, place: Place) -> None:
        await self._call("chat.delete", channel=place.chat, ts=sent)

    async def download(self, attachment: Attachment, most: int) -> bytes:
        """The address of an external file is its sharer's choice, and must not be given the token."""
        url, api = urlsplit(attachment.source), urlsplit(self._api)
        if url.scheme != api.scheme or not f".{url.netloc}".endswith(f".{api.netloc}") or url.username:
            raise GatewayError("it is not stored in Slack")
        return await self.fetch(attachment.source, most, {"Authorization": f"Bearer {self._bot}"})

    async def _write(self, method: str, message: Outgoing, **more: Any) -> str:
        text = re.sub(r"<(?=!(?:channel|here|everyone|subteam)|@[UW])", "<\u200b", message.text)  # it pings nobody
        buttons = [
            {"type": "button", "text": {"type": "plain_text", "text": each.label}, "value": each.command}
            for each in message.buttons
        ]
        actions = [{"type": "actions", "elements": buttons}] * bool(buttons)
        more |= {"channel": message.place.chat, "text": html.escape(one_line(text, 300), quote=False)}
        try:
            sent = await self._call(method, blocks=[{"type": "markdown", "text": text}, *actions], **more)
        except GatewayError as error:
            if not _BAD_BLOCKS.search(str(error)):
                raise
            parts = (text[start : start + 2000] for start in range(0, len(text), 2000))
            plain = [{"type": "section", "text": {"type": "plain_text", "text": each}} for each in parts]
            sent = await self._call(method, blocks=[*plain, *actions], **more)
        return str(sent["ts"])

    async def _catch_up(self, inbox: Inbox, marks: Marks, me: str) -> None:
        for place, last in list(marks.last.items()):
            method, missed, cursor = "conversations.replies" if place.thread else "conversations.history", [], ""
            for _ in range(MOST_PAGES):
                try:
                    page = await self._call(method, channel=place.chat, ts=place.thread, oldest=last, cursor=cursor)
                except GatewayError as error:
                    if error.fault == "refused":  # the bot has left, or may not read there
                        break
                    if error.retry_after is None:
                        raise
                    await asyncio.sleep(error.retry_after)
                    continue
                missed += [each for each in page["messages"] if float(each["ts"]) > float(last)]
                if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                    break
            where = {"channel": place.chat, "channel_type": "channel" if place.group else "im"}
            for each in sorted(missed, key=lambda each: float(each["ts"])):
                await _hear(inbox, marks, each | where, me)

    async def _call(self, method: str, token: str = "", **given: Any) -> Json:
        form = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items() if value != ""
        }
        headers = {"Authorization": f"Bearer {token or self._bot}"}
        answer: Json = body_of(await self.request("POST", f"{self._api}/{method}", data=form, headers=headers))
        if not answer.get("ok"):
            error, needed = str(answer.get("error")), answer.get("needed")
            raise GatewayError(f"Slack said: {error}" + f" ({needed})" * bool(needed), _FAULTS.get(error, "refused"))
        return answer


async def _hear(inbox: Inbox, marks: Marks, event: Json, me: str) -> None:
    """A mention comes as both `message` and `app_mention`, with one channel and timestamp."""
    spoken = event.get("type") in ("message", "app_mention") and event.get("subtype") in _SPOKEN
    if not spoken or event.get("bot_id") or event.get("user") in (None, me):
        return
    chat, at, text = event["channel"], event["ts"], event.get("text", "")
    group, mention = _is_group(chat), re.compile(rf"<@{re.escape(me)}(?:\|[^>]*)?>")
    if group and not mention.search(text):
        return
    place = Place(chat, event.get("thread_ts") or at * group, group)
    files = [each for each in event.get("files", ()) if each.get("url_private_download")]
    message = Incoming(
        id=f"{chat}:{at}",
        sender=event["user"],
        place=place,
        text=_readable(mention.sub("", text)),
        name=event.get("user_profile", {}).get("real_name", ""),
        quote="\n\n".join(_readable(each.get("text", "")) for each in event.get("attachments", ())).strip(),
        attachments=tuple(
            Attachment(e.get("name", "file"), e["url_private_download"], e.get("size", 0)) for e in files
        ),
    )
    if "thread_ts" not in event:
        marks.moved(Place(chat, "", group), at)
    await inbox.put(message, cursor=marks.moved(place, at))


def _presses(payload: Json) -> list[Incoming]:
    if payload.get("type") != "block_actions" or "channel" not in payload:
        return []
    chat, sender = payload["channel"]["id"], payload["user"]["id"]
    place = Place(chat, payload.get("message", {}).get("thread_ts", ""), _is_group(chat))
    return [
        Incoming(id=f"{chat}:{sender}:{each['action_ts']}", sender=sender, place=place, text=each.get("value", ""))
        for each in payload["actions"]
    ]


def _is_group(chat: str) -> bool:
    return not chat.startswith("D")


def _readable(text: str) -> str:
    text = re.sub(r"<(?:mailto:|(?=https?://))([^|>]+)(?:\|[^>]*)?>", r"\1", text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
