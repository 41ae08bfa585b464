"""A disk that really fills up, and a line to the model that really breaks."""

import ctypes
import http.client
import os
import socket
import struct
import tempfile
import threading
import traceback
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests import forks
from tests.support import lacking

_NEW_MOUNTS, _NEW_USER, _ALL_PRIVATE, _DETACH = 0x20000, 0x10000000, 0x44000, 2


def apart(function, *arguments):
    """Run a module-level function in a process of its own, which has no threads yet, and fail if it does."""
    with tempfile.NamedTemporaryFile("r") as outcome:
        process = forks.fork(_reporting, outcome.name, function, arguments)
        try:
            process.join()
        finally:
            process.kill()  # if the test timed out
        if (said := outcome.read()).startswith("unshare"):
            lacking(f"no mount namespace can be made ({said})")
        assert not (process.exitcode or said), said


def _reporting(path, function, arguments):
    try:
        function(*arguments)
    except Exception as error:
        refused = isinstance(error, OSError) and str(error.strerror).startswith("unshare")
        Path(path).write_text(error.strerror if refused else traceback.format_exc())


def _system(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@cache
def own_mounts():
    """From now on nobody else sees what this process mounts. It must have no threads yet."""
    user, group = os.getuid(), os.getgid()
    try:
        _system("unshare", _NEW_MOUNTS)
    except PermissionError:
        _system("unshare", _NEW_MOUNTS | _NEW_USER)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    _system("mount", None, b"/", None, _ALL_PRIVATE, None)


@contextmanager
def small_disk(folder):
    own_mounts()
    _system("mount", b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=12m,mode=700")
    try:
        yield folder
    finally:
        _system("umount2", bytes(folder), _DETACH)


def fill(disk, room=0):
    """Leave only so many bytes of a small disk, until the file that is returned is deleted."""
    assert (found := os.statvfs(disk)).f_blocks * found.f_frsize <= 12 * 2**20
    with (path := disk / "filler").open("ab", buffering=0) as file:
        with suppress(OSError):
            while file.write(bytes(2**20)):
                pass
        file.truncate(max(0, file.tell() - room))
    return path


class Line(ThreadingHTTPServer):
    """Stands between Tenure and a scripted model."""

    FAULTS = ("reset", "cut", "hang")

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.url = urlsplit(url).port, f"http://127.0.0.1:{self.server_port}/v1"
        self.fault, self.left, self.mended = "", 0, threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextmanager
    def failing(self, fault, after=0):
        """Once so many more replies have passed, none does."""
        self.fault, self.left, self.mended = fault, after, threading.Event()
        try:
            yield
        finally:
            self.fault = ""
            self.mended.set()


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        line, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        line.left -= bool(body)
        fault = line.fault if body and line.left < 0 else ""
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
            return
        with closing(http.client.HTTPConnection("127.0.0.1", line.port)) as model:
            model.request(self.command, self.path, body)
            data = (reply := model.getresponse()).read()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(data[: data.index(b"\n\n") + 2] if fault else data)
        if fault == "hang":
            line.mended.wait(120)

    do_GET = do_POST

    def log_message(self, *_):
        pass
