"""Telegram's Bot API, by long polling."""

import json
import re
from contextlib import suppress
from typing import Any, ClassVar

from tenure.gateways.contract import Attachment, Fault, GatewayError, Inbox, Incoming, Outgoing, Place, Setup
from tenure.gateways.platforms.markup import telegram_html
from tenure.gateways.platforms.wire import HttpGateway, Json, body_of

POLL_SECONDS = 25
LARGEST_MARKUP = 32 * 1024  # bytes
_FILES = {
    "document": "file",
    "audio": "audio.mp3",
    "video": "video.mp4",
    "voice": "voice.ogg",
    "video_note": "note.mp4",
}
_BAD_MARKUP = re.compile(r"(?i)entit|too long|url|text is empty|must be non-empty")


class Telegram(HttpGateway):
    secrets: ClassVar = {"token": "the bot's token from @BotFather"}
    options: ClassVar = {"api": "https://api.telegram.org"}
    longest = 4096
    largest_file = 50_000_000
    buttons = edits = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._api, self._token = self.url_option("api").rstrip("/"), self.token("token")

    async def check(self) -> str:
        return f"@{(await self._call('getMe'))['username']}"

    async def listen(self, inbox: Inbox) -> None:
        """Telegram forgets an update when a later offset is asked for, so that is the acknowledgement."""
        me, offset, wait = await self._call("getMe"), None, 0
        while True:
            updates = await self._call(
                "getUpdates", offset=offset, timeout=wait, allowed_updates=["message", "callback_query"]
            )
            await inbox.put(*filter(None, (_incoming(each, me) for each in updates)))
            for press in filter(None, (each.get("callback_query") for each in updates)):
                with suppress(GatewayError):  # it only stops the button's spinner
                    await self._call("answerCallbackQuery", callback_query_id=press["id"])
            # None is kept across a quiet spell: after a week the numbers start afresh, perhaps lower.
            offset, wait = updates[-1]["update_id"] + 1 if updates else None, POLL_SECONDS

    async def send(self, message: Outgoing) -> str:
        where = _where(message.place)
        if message.place.reply:
            where["reply_parameters"] = {"message_id": int(message.place.reply), "allow_sending_without_reply": True}
        if file := message.file:
            form = {key: value if isinstance(value, str) else json.dumps(value) for key, value in where.items()}
            sent = await self._post("sendDocument", data=form, files={"document": (file.name, file.data)})
        else:
            sent = await self._write("sendMessage", message, where)
        return str(sent["message_id"])

    async def edit(self, sent: str, message: Outgoing) -> None:
        await self._write("editMessageText", message, {"chat_id": message.place.chat, "message_id": int(sent)})

    async def delete(self, sent: str, place: Place) -> None:
        await self._call("deleteMessage", chat_id=place.chat, message_id=int(sent))

    async def typing(self, place: Place) -> None:
        await self._call("sendChatAction", action="typing", **_where(place))

    async def download(self, attachment: Attachment, most: int) -> bytes:
        found = await self._call("getFile", file_id=attachment.source)
        return await self.fetch(f"{self._api}/file/bot{self._token}/{found['file_path']}", most)

    async def _write(self, method: str, message: Outgoing, where: Json) -> Any:
        """A preview would have Telegram fetch a link that the model wrote."""
        common = where | {"link_preview_options": {"is_disabled": True}}
        if message.buttons:
            row = [{"text": each.label, "callback_data": each.command} for each in message.buttons]
            common["reply_markup"] = {"inline_keyboard": [row]}
        if len((marked := telegram_html(message.text)).encode()) <= LARGEST_MARKUP:
            try:
                return await self._call(method, text=marked, parse_mode="HTML", **common)
            except GatewayError as error:
                if error.fault != "refused" or not _BAD_MARKUP.search(str(error)):
                    raise
        return await self._call(method, text=message.text, **common)

    async def _call(self, method: str, **given: Any) -> Any:
        return await self._post(method, json={key: value for key, value in given.items() if value is not None})

    async def _post(self, method: str, **more: Any) -> Any:
        response = await self.request("POST", f"{self._api}/bot{self._token}/{method}", **more)
        if (answer := body_of(response)).get("ok"):
            return answer["result"]
        if response.status_code in (401, 404):
            raise GatewayError("Telegram does not know that token", "later")
        fault: Fault = "conflict" if response.status_code == 409 else "refused"
        raise GatewayError(f"Telegram said: {answer.get('description')}", fault)


def _where(place: Place) -> Json:
    return {"chat_id": place.chat} | ({"message_thread_id": int(place.thread)} if place.thread else {})


def _incoming(update: Json, me: Json) -> Incoming | None:
    press = update.get("callback_query")
    message = press.get("message") if press else update.get("message")
    sender = (press or message or {}).get("from")
    # An anonymous admin, or a channel, comes under an id that all such senders share.
    if not (message and sender) or sender.get("is_bot") or (not press and message.get("sender_chat")):
        return None
    group = message["chat"]["type"] != "private"
    thread = str(message["message_thread_id"]) if message.get("is_topic_message") else ""
    place = Place(str(message["chat"]["id"]), thread, group, str(message["message_id"]) * (group and not press))
    name = " ".join(filter(None, [sender.get("first_name"), sender.get("username") and f"@{sender['username']}"]))
    who: Json = {"id": f"{me['id']}:{update['update_id']}", "sender": str(sender["id"]), "name": name, "place": place}
    if press:
        return Incoming(**who, text=press.get("data", ""))
    mention = re.compile(rf"(?i)@{re.escape(me['username'])}\b")
    text, above = _words(message), message.get("reply_to_message", {})
    answers_me = above.get("from", {}).get("id") == me["id"]
    if group and (message.get("forward_origin") or not (answers_me or mention.search(text))):
        return None
    text, quote = mention.sub("", text).strip(), "" if answers_me else _words(above)
    if message.get("forward_origin"):
        text, quote = "", text
    return Incoming(**who, text=text, quote=quote, attachments=_attachments(message))


def _words(message: Json) -> str:
    """The address behind a link's words is no part of the text."""
    entities = message.get("entities") or message.get("caption_entities") or ()
    links = (each["url"] for each in entities if each.get("type") == "text_link")
    return "\n".join([str(message.get("text") or message.get("caption") or ""), *links])


def _attachments(message: Json) -> tuple[Attachment, ...]:
    found = [(message[kind], name) for kind, name in _FILES.items() if kind in message]
    found += [(largest, "photo.jpg") for largest in message.get("photo", [])[-1:]]
    return tuple(
        Attachment(file.get("file_name", name), file["file_id"], file.get("file_size", 0)) for file, name in found
    )
