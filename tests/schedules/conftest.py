import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tenure.app.system import System


class Handler(BaseHTTPRequestHandler):
    """A search provider, a proxy with a news site behind it, and a webhook's receiver."""

    def do_GET(self):
        found = {"results": [{"url": "http://news.test/story", "title": "Tides"}]}
        self.answer(200, json.dumps(found).encode() if self.path.startswith("/search") else b"High water at noon")

    def do_POST(self):
        self.server.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer(self.server.status, b"")

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.posts, server.status = f"http://127.0.0.1:{server.server_port}", [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
async def open_system(workspace):
    opened = []
    yield lambda: opened.append(System(announce=print)) or opened[-1]
    for system in opened:
        await system.aclose()
