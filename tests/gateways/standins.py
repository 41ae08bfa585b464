"""What the platforms' stand-ins share: HTTP and WebSockets on loopback, and a record of what the bot posted."""

import itertools
import json
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tenure.testing import Posted

HANG_UP = object()  # the connection ends with no answer


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes
    fields: dict = field(default_factory=dict)  # from the query, a form or JSON
    files: dict = field(default_factory=dict)


@dataclass
class Message(Posted):
    id: str = ""
    chat: str = ""
    thread: str = ""
    given: dict = field(default_factory=dict)


class RefusedError(Exception):
    def __init__(self, status, body, headers=None):
        self.answer = status, body, headers or {}


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Platform:
    """A subclass has `handle(request)`, which returns JSON or bytes, or raises RefusedError."""

    def __init__(self):
        self.numbers, self.chats, self.files, self.requests = itertools.count(1001), defaultdict(list), {}, []
        self.on_post = self.on_request = lambda _: None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.platform, self._sockets = self, None
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.1,), daemon=True).start()

    def open_sockets(self, attend):
        def quietly(connection):
            with suppress(ConnectionClosed):
                attend(connection)

        self._sockets = serve(quietly, "127.0.0.1", 0)
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        return f"ws://127.0.0.1:{self._sockets.socket.getsockname()[1]}"

    def chat_of(self, sender):
        return sender

    def posted(self, sender):
        return list(self.chats[self.chat_of(sender)])

    def post(self, message):
        self.chats[message.chat].append(message)
        self.on_post(message)
        return message

    def find(self, chat, id):
        return next((each for each in self.chats[chat] if each.id == str(id)), None)

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        if self._sockets:
            self._sockets.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def respond(self):
        url, kind = urlsplit(self.path), self.headers.get("Content-Type", "")
        body, platform = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server.platform
        request = Request(self.command, url.path, self.headers, body, dict(parse_qsl(url.query)))
        if "json" in kind:
            request.fields |= json.loads(body)
        elif "urlencoded" in kind:
            request.fields |= parse_qsl(body.decode())
        elif "multipart" in kind:
            form = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body, policy=policy.HTTP)
            for part in form.iter_parts():
                if name := part.get_filename():
                    request.files[name] = part.get_payload(decode=True)
                else:
                    request.fields[part.get_param("name", header="content-disposition")] = part.get_content()
        platform.requests.append(request)
        try:
            platform.on_request(request)
            status, answer, headers = 200, platform.handle(request), {}
        except RefusedError as refused:
            status, answer, headers = refused.answer
        if answer is HANG_UP:
            self.close_connection = True
            return
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
