"""Telegram's Bot API, with the limits and errors that its documentation gives."""

import html
import json
import re
import threading

from tests.gateways.standins import Message, Platform, RefusedError, units

TOKEN = "7001:made-up-for-tests-Zq8x1LwT0v"
ME = {"id": 7001, "is_bot": True, "username": "tenure_test_bot"}
TAGS = {"b", "i", "u", "s", "a", "code", "pre", "blockquote"}


def refusal(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return RefusedError(status, body | ({"parameters": parameters} if parameters else {}))


def parsed(markup):
    """The text that is left, if the HTML is as strict as Telegram wants."""
    opened, text, bad = [], "", refusal(400, "Bad Request: can't parse entities")
    for part in re.split(r"(<[^<>]*>)", markup):
        if tag := re.fullmatch(r'<(/?)(\w+)(?: (?:href|class)="[^"]*")?>', part):
            closes, name = tag.groups()
            if closes and opened[-1:] != [name]:
                raise bad
            in_code = {"pre", "code"} & {*opened} and (opened[-1], name) != ("pre", "code")
            if not closes and (name not in TAGS or in_code or (name in ("a", "blockquote") and name in opened)):
                raise bad
            opened.pop() if closes else opened.append(name)
        elif re.search(r"[<>]|&(?!(?:lt|gt|amp|quot|#\d+);)", part):
            raise bad
        else:
            text += html.unescape(part)
    if opened:
        raise bad
    return text


class Telegram(Platform):
    def __init__(self):
        super().__init__()
        self.options, self.secrets = {"api": self.url}, {"token": TOKEN}
        self.updates, self.conflicts = [], 0
        self._changed, self._poll, self._last = threading.Condition(), None, None

    def new_sender(self):
        return str(next(self.numbers))

    def say(self, sender, text, files=None, group=None, **more):
        message = {"message_id": next(self.numbers), "from": _user(sender), "chat": _chat(group or sender), **more}
        for name, data in (files or {}).items():
            self.files[id := f"F{next(self.numbers)}"] = data
            message["document"] = {"file_id": id, "file_name": name, "file_size": len(data)}
        self._push({"message": message | {"caption" if files else "text": text}})

    def press(self, sender, command, group=None):
        assert len(command.encode()) <= 64
        message = {"message_id": 1, "chat": _chat(group or sender)}
        self._push(
            {
                "callback_query": {
                    "id": str(next(self.numbers)),
                    "from": _user(sender),
                    "message": message,
                    "data": command,
                }
            }
        )

    def redeliver(self):
        with self._changed:
            self.updates.append(self._last | {"again": True})
            self._changed.notify_all()

    def handle(self, request):
        if request.path.startswith(f"/file/bot{TOKEN}/"):
            return self.files[request.path.rpartition("/")[2]]
        token, _, method = request.path.removeprefix("/bot").partition("/")
        if token != TOKEN:
            raise refusal(401, "Unauthorized")
        return {"ok": True, "result": self._result(method, request.fields, request.files)}

    def _result(self, method, given, files):
        chat = str(given.get("chat_id"))
        if method in ("editMessageText", "deleteMessage") and not (found := self.find(chat, given["message_id"])):
            raise refusal(400, "Bad Request: message not found")
        match method:
            case "getMe":
                return ME
            case "getUpdates":
                return self._updates(given)
            case "getFile":
                return {"file_path": f"documents/{given['file_id']}"}
            case "sendMessage" | "sendDocument":
                text, buttons = ("", {}) if files else _content(given)
                thread = str(given.get("message_thread_id", ""))
                sent = self.post(Message(text, buttons, files, str(next(self.numbers)), chat, thread, given))
                return {"message_id": int(sent.id)}
            case "editMessageText":
                found.text, found.buttons = _content(given)
            case "deleteMessage":
                self.chats[chat].remove(found)
            case _:
                assert method in ("sendChatAction", "answerCallbackQuery")
        return True

    def _updates(self, given):
        with self._changed:
            self._poll = mine = object()
            self._changed.notify_all()
            self.updates = [
                e for e in self.updates if e["update_id"] >= given.get("offset", 0) or e.pop("again", False)
            ]
            self._changed.wait_for(lambda: self.updates or self._poll is not mine, given.get("timeout", 0))
            if self._poll is not mine:
                self.conflicts += 1
                raise refusal(409, "Conflict: terminated by other getUpdates request")
            for each in self.updates:
                each.pop("again", None)
            return json.loads(json.dumps(self.updates[:100]))

    def _push(self, update):
        with self._changed:
            self._last = {"update_id": next(self.numbers), **update}
            self.updates.append(self._last)
            self._changed.notify_all()


def _content(given):
    text = parsed(given["text"]) if given.get("parse_mode") == "HTML" else given["text"]
    if units(text) > 4096 or len(given["text"].encode()) > 32 * 1024:
        raise refusal(400, "Bad Request: message is too long")
    if not text.strip():
        raise refusal(400, "Bad Request: message text is empty")
    buttons = [each for row in given.get("reply_markup", {}).get("inline_keyboard", ()) for each in row]
    if any(len(each["callback_data"].encode()) > 64 for each in buttons):
        raise refusal(400, "Bad Request: BUTTON_DATA_INVALID")
    return text, {each["text"]: each["callback_data"] for each in buttons}


def _user(id):
    return {"id": int(id), "is_bot": False, "first_name": f"Sender {id}"}


def _chat(id):
    return {"id": int(id), "type": "supergroup" if id.startswith("-") else "private"}
