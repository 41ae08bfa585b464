"""A model on loopback that writes its reply piece by piece, as the test says."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Trickle(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.pieces = f"http://127.0.0.1:{self.server_port}/v1", queue.Queue()

    def write(self, text, last=False, field="content"):
        self.pieces.put({"index": 0, "delta": {field: text}, "finish_reason": "stop" if last else None})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.write("", last=True)
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Tests hang up on it."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        choice = {"finish_reason": None}
        while not choice["finish_reason"]:
            choice = self.server.pieces.get()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 404 Not Found\r\n\r\n")
