"""A program that signs its messages, tries them until they are taken, and checks the signature of each reply."""

import base64
import hmac
import json
import queue
import threading
import time
from contextlib import suppress

import httpx

from tests.gateways.standins import Message, Platform, RefusedError

KEY = b"made-up-for-tests-Zq8x1LwT0v"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


def signed(id, body, at=None, key=KEY):
    at = str(int(at or time.time()))
    digest = base64.b64encode(hmac.digest(key, f"{id}.{at}.".encode() + body, "sha256")).decode()
    return {"webhook-id": id, "webhook-timestamp": at, "webhook-signature": f"v1,{digest}"}


class Caller(Platform):
    def __init__(self, address):
        super().__init__()
        self.options, self.secrets = {"reply_url": f"{self.url}/replies"}, {"secret": SECRET}
        self._address, self._line, self._last, self._open = address, queue.Queue(), None, True
        threading.Thread(target=self._keep_sending, daemon=True).start()

    def new_sender(self):
        return f"program{next(self.numbers)}"

    def say(self, sender, text, files=None):
        listed = [{"name": name, "data": base64.b64encode(data).decode()} for name, data in (files or {}).items()]
        self._last = f"m{next(self.numbers)}", json.dumps({"sender": sender, "text": text, "files": listed}).encode()
        self.redeliver()

    press = say

    def redeliver(self):
        self._line.put(self._last)

    def handle(self, request):
        id, given = request.headers["webhook-id"], request.fields
        right = signed(id, request.body, int(request.headers["webhook-timestamp"]))
        if request.headers["webhook-signature"] != right["webhook-signature"]:
            raise RefusedError(401, {})
        if not self.find(given["sender"], id):
            buttons = {each["label"]: each["command"] for each in given["buttons"]}
            files = {each["name"]: base64.b64decode(each["data"]) for each in given["files"]}
            self.post(Message(given["text"], buttons, files, id, given["sender"], given["conversation"]))
        return {}

    def close(self):
        self._open = False
        self._line.put(None)
        super().close()

    def _keep_sending(self):
        with httpx.Client(verify=False, timeout=60) as client:
            for id, body in iter(self._line.get, None):
                while self._open:
                    with suppress(httpx.TransportError):
                        client.post(self._address, content=body, headers=signed(id, body)).raise_for_status()
                        break
                    time.sleep(0.1)


def github_signature(body):
    return f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}"
