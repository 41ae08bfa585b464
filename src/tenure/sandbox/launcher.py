"""Tenure's side of the warden."""

import asyncio
import marshal
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tenure.core.errors import ToolError
from tenure.core.sandbox import Exit, Sink
from tenure.sandbox.warden import Launch, send

# Isolated, and started outside the workspace, so that nothing there is imported.
_BOOT = "import sys; sys.path.append(sys.argv[1]); from tenure.sandbox.warden import main; main()"
_PROBE_SECONDS = 30


class Launcher:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._env = {name: environ[name] for name in ("LD_LIBRARY_PATH", "LANG", "LC_ALL") if name in environ}
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._lock = threading.Lock()

    def start(self, launch: Launch, output: Sink, ruleset: int | None = None) -> "LocalProcess":
        try:
            return LocalProcess(*self._request(launch, ruleset), output)
        except OSError as error:
            raise ToolError(f"The command could not start: {error}.") from error

    def fault(self, launch: Launch, ruleset: int | None = None) -> str:
        """Run a probe, and return what went wrong with it, if anything."""
        try:
            line, pipe = self._request(launch, ruleset)
            with line, open(pipe, "rb", buffering=0) as printed:  # noqa: PTH123
                line.settimeout(_PROBE_SECONDS)
                reply = line.recv(65536)
                said = (printed.read(65536) or b"").decode(errors="replace").strip()
        except OSError as error:
            return str(error)
        return "" if reply and marshal.loads(reply)[0] == 0 else said.rpartition("\n")[2] or "it failed with no message"

    def _request(self, launch: Launch, ruleset: int | None) -> tuple[socket.socket, int]:
        line, far_line = socket.socketpair()
        pipe, far_pipe = os.pipe()
        try:
            with self._lock:
                socket.send_fds(self._requests(), [b"r"], [far_line.fileno(), far_pipe, *filter(None, [ruleset])])
            far_line.close()
            send(line, launch)
        except BaseException:
            line.close()
            os.close(pipe)
            raise
        finally:
            far_line.close()
            os.close(far_pipe)
        os.set_blocking(pipe, False)
        return line, pipe

    def _requests(self) -> socket.socket:
        if self._server is None or self._server[0].poll() is not None:
            self.close()
            ours, theirs = socket.socketpair()
            with theirs:
                argv = [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parents[2])]
                quiet = subprocess.DEVNULL
                server = subprocess.Popen(
                    argv,
                    stdin=theirs.fileno(),
                    stdout=quiet,
                    stderr=quiet,
                    cwd="/",
                    env=self._env,
                    start_new_session=True,
                )
            self._server = server, ours
        return self._server[1]

    def close(self) -> None:
        if self._server:
            (server, requests), self._server = self._server, None
            requests.close()
            server.kill()
            server.wait()


class LocalProcess:
    def __init__(self, line: socket.socket, pipe: int, output: Sink) -> None:
        self._line, self._pipe, self._output = line, pipe, output
        self._loop = asyncio.get_running_loop()
        self._exit: asyncio.Future[Exit] = self._loop.create_future()
        self._loop.add_reader(pipe, self._relay)
        self._loop.add_reader(line, self._finish)

    def _relay(self) -> bool:
        try:
            data = os.read(self._pipe, 65536)
        except BlockingIOError:
            return False
        if data:
            self._output(data)
        else:
            self._loop.remove_reader(self._pipe)
        return bool(data)

    def _finish(self) -> None:
        self._loop.remove_reader(self._line)
        reply = b""
        with self._line, suppress(ConnectionError):
            reply = self._line.recv(65536)
        for _ in range(32):  # what the pipe holds, and no more: on some systems a stray process could feed it for ever
            if not self._relay():
                break
        self._loop.remove_reader(self._pipe)
        os.close(self._pipe)
        code, notes, refused = marshal.loads(reply) if reply else (137, ["The command's warden was killed."], False)
        self._exit.set_result(Exit(code, tuple(notes), refused))

    async def wait(self) -> Exit:
        return await asyncio.shield(self._exit)

    async def stop(self) -> Exit:
        with suppress(OSError):  # it has ended already
            self._line.shutdown(socket.SHUT_WR)
        return await self.wait()
