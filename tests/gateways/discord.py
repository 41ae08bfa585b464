"""Discord's REST API and event socket. Events that come while no socket is open stay only in the channel."""

import itertools
import json
from collections import defaultdict
from contextlib import suppress

from websockets.exceptions import ConnectionClosed

from tests.gateways.standins import Message, Platform, RefusedError

TOKEN, ME = "made-up.for-tests.Zq8x1LwT0vHs73kPa9Qe", {"id": "77", "username": "tenure", "bot": True}
PRIVILEGED = 1 << 1 | 1 << 8 | 1 << 15


class Discord(Platform):
    def __init__(self):
        super().__init__()
        self.options, self.secrets = {"api": f"{self.url}/api/v10"}, {"token": TOKEN}
        self.history, self.lines, self.logins, self.answers_heartbeats = defaultdict(list), [], 0, True
        self.heartbeat_ms, self._sequence, self._last = 41_250, itertools.count(1), None
        self._socket = self.open_sockets(self._attend)

    def new_sender(self):
        return str(next(self.numbers))

    def chat_of(self, sender):
        return f"9{sender}"

    def say(self, sender, text, files=None, channel=None, **more):
        chat = channel or self.chat_of(sender)
        event = {
            "id": str(next(self.numbers)),
            "type": 0,
            "channel_id": chat,
            "author": {"id": sender, "username": "x"},
        }
        event |= {"content": text.replace("@bot", "<@77>"), "mentions": [ME] * ("@bot" in text), "attachments": []}
        for name, data in (files or {}).items():
            self.files[id := str(next(self.numbers))] = data
            event["attachments"].append({"filename": name, "size": len(data), "url": f"{self.url}/cdn/{id}"})
        self.history[chat].append(event := event | more)
        self._last = event | ({"guild_id": "5"} if channel else {})
        self.redeliver()

    def redeliver(self):
        self._push("MESSAGE_CREATE", self._last)

    def press(self, sender, command):
        event = {"id": str(next(self.numbers)), "type": 3, "token": "once", "channel_id": self.chat_of(sender)}
        self._push("INTERACTION_CREATE", event | {"user": {"id": sender}, "data": {"custom_id": command}})

    def handle(self, request):
        path = request.path.removeprefix("/api/v10").strip("/").split("/")
        if path[0] == "cdn":
            assert "Authorization" not in request.headers
            return self.files[path[1]]
        if request.headers["Authorization"] != f"Bot {TOKEN}":
            raise RefusedError(401, {"message": "401: Unauthorized", "code": 0})
        given = json.loads(request.fields["payload_json"]) if request.files else request.fields
        match request.method, *path:
            case "GET", "users", "@me":
                return ME
            case "GET", "gateway", "bot":
                return {"url": self._socket, "session_start_limit": {"remaining": 1000 - self.logins, "reset_after": 1}}
            case "GET", "channels", chat, "messages":
                return [e for e in self.history[chat] if int(e["id"]) > int(given["after"])][: int(given["limit"])][
                    ::-1
                ]
            case "POST", "channels", chat, "messages":
                same = (
                    e for e in self.chats[chat] if given.get("enforce_nonce") and e.given["nonce"] == given["nonce"]
                )
                new = Message(*_content(given, request.files), request.files, str(next(self.numbers)), chat, "", given)
                return {"id": (next(same, None) or self.post(new)).id}
            case "PATCH", "channels", chat, "messages", id:
                found = self.find(chat, id)
                found.text, found.buttons = _content(given, {})
            case "DELETE", "channels", chat, "messages", id:
                self.chats[chat].remove(self.find(chat, id))
            case _:
                assert path[-1] in ("typing", "callback")
        raise RefusedError(204, b"")

    def _push(self, kind, event):
        for line in self.lines[:]:
            with suppress(ConnectionClosed):
                line.send(json.dumps({"op": 0, "t": kind, "s": next(self._sequence), "d": event}))

    def _attend(self, line):
        line.send(json.dumps({"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}}))
        try:
            for frame in map(json.loads, line):
                if frame["op"] == 1 and self.answers_heartbeats:
                    line.send(json.dumps({"op": 11}))
                elif frame["op"] == 2 and (frame["d"]["token"] != TOKEN or frame["d"]["intents"] & PRIVILEGED):
                    line.close(4004 if frame["d"]["token"] != TOKEN else 4014)
                elif frame["op"] == 2:
                    line.send(json.dumps({"op": 0, "t": "READY", "s": next(self._sequence), "d": {"user": ME}}))
                    self.logins += 1
                    self.lines.append(line)
        finally:
            with suppress(ValueError):
                self.lines.remove(line)


def _content(given, files):
    buttons = {each["label"]: each["custom_id"] for row in given["components"] for each in row["components"]}
    if len(given["content"]) > 2000 or len(given.get("nonce", "")) > 25 or any(len(e) > 100 for e in buttons.values()):
        raise RefusedError(400, {"message": "Invalid Form Body", "code": 50035})
    if not (given["content"].strip() or files):
        raise RefusedError(400, {"message": "Cannot send an empty message", "code": 50006})
    return given["content"], buttons
