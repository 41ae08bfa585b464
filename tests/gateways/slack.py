"""Slack's Web API and Socket Mode. Events that come while no socket is open are lost, and stay only in the history."""

import json
from collections import defaultdict
from contextlib import suppress

from websockets.exceptions import ConnectionClosed

from tests.gateways.standins import Message, Platform, RefusedError

BOT, APP, ME = "xoxb-made-up-for-tests-Zq8x1LwT0v", "xapp-made-up-for-tests-Hs73kPa9Qe", "UBOT"


def refusal(error):
    return RefusedError(200, {"ok": False, "error": error})


class Slack(Platform):
    def __init__(self):
        super().__init__()
        self.options, self.secrets = {"api": f"{self.url}/api"}, {"bot_token": BOT, "app_token": APP}
        self.history, self.unacknowledged, self.lines = defaultdict(list), set(), []
        self._socket, self._last = self.open_sockets(self._attend), None

    def new_sender(self):
        return f"U{next(self.numbers)}"

    def chat_of(self, sender):
        return f"D{sender[1:]}" if sender.startswith("U") else sender

    def say(self, sender, text, files=None, channel=None, shared=(), **more):
        chat, escaped = channel or self.chat_of(sender), text.replace("&", "&amp;").replace("<", "&lt;")
        event = {"type": "message", "user": sender, "text": escaped.replace("@bot", f"<@{ME}>"), "ts": self._ts()}
        for name, data in (files or {}).items():
            self.files[id := f"F{next(self.numbers)}"] = data
            shared = [{"name": name, "size": len(data), "url_private_download": f"{self.url}/private/{id}"}]
        if shared:
            event |= {"subtype": "file_share", "files": shared}
        self.history[chat].append(event := event | more)
        self._last = event | {"channel": chat}
        self.redeliver()
        if "@bot" in text:
            self._push("events_api", {"event": self._last | {"type": "app_mention"}})
        return event["ts"]

    def redeliver(self):
        self._push("events_api", {"event": self._last})

    def press(self, sender, command, channel=None, thread=None):
        where = {"channel": {"id": channel or self.chat_of(sender)}, "message": {"thread_ts": thread} if thread else {}}
        actions = [{"value": command, "action_ts": self._ts()}]
        self._push("interactive", {"type": "block_actions", "user": {"id": sender}, "actions": actions, **where})

    def handle(self, request):
        _, area, name = request.path.split("/")
        if area == "upload":
            self.files[name] = request.body
            return b"OK"
        if request.headers["Authorization"] != f"Bearer {APP if name == 'apps.connections.open' else BOT}":
            raise refusal("invalid_auth")
        return self.files[name] if area == "private" else {"ok": True, **self._answer(name, request.fields)}

    def _answer(self, method, given):
        chat, thread = given.get("channel"), given.get("thread_ts", "")
        match method:
            case "auth.test":
                return {"user_id": ME, "user": "tenure", "team": "Tests"}
            case "apps.connections.open":
                return {"url": self._socket}
            case "chat.postMessage":
                return {"ts": self.post(Message(*_content(given), {}, self._ts(), chat, thread, given)).id}
            case "chat.update":
                found = self.find(chat, given["ts"])
                found.text, found.buttons = _content(given)
                return {"ts": found.id}
            case "chat.delete":
                self.chats[chat].remove(self.find(chat, given["ts"]))
                return {}
            case "files.getUploadURLExternal":
                return {"upload_url": f"{self.url}/upload/{(id := next(self.numbers))}", "file_id": str(id)}
            case "files.completeUploadExternal":
                files = {each["title"]: self.files[each["id"]] for each in json.loads(given["files"])}
                self.post(Message("", {}, files, self._ts(), given["channel_id"], thread))
                return {}
            case "conversations.history" | "conversations.replies":
                found = [
                    e for e in self.history[chat] if e["ts"] > given["oldest"] and e.get("thread_ts") == given.get("ts")
                ]
                return {"messages": found[::-1]}
        raise refusal("unknown_method")

    def _ts(self):
        return f"1800000000.{next(self.numbers):06}"

    def _push(self, kind, payload):
        for line in self.lines[-1:]:
            self.unacknowledged.add(id := f"E{next(self.numbers)}")
            with suppress(ConnectionClosed):
                line.send(json.dumps({"type": kind, "envelope_id": id, "payload": payload}))

    def _attend(self, line):
        self.lines.append(line)
        try:
            line.send(json.dumps({"type": "hello", "num_connections": len(self.lines)}))
            for frame in line:
                self.unacknowledged.discard(json.loads(frame)["envelope_id"])
        finally:
            self.lines.remove(line)


def _content(given):
    if len(given["text"]) > 4000:
        raise refusal("msg_too_long")
    texts, buttons = [], {}
    for block in json.loads(given["blocks"]):
        if block["type"] == "actions":
            buttons |= {each["text"]["text"]: each["value"] for each in block["elements"]}
        else:
            texts.append(block["text"] if block["type"] == "markdown" else block["text"]["text"])
            if not 0 < len(texts[-1]) <= {"markdown": 12_000, "section": 3000}[block["type"]]:
                raise refusal("invalid_blocks")
    return "".join(texts), buttons
