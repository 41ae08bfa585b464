"""A server as a child process. Unlike the SDK's transport, this bounds its output and ends all that it started."""

import asyncio
import json
import os
import re
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import anyio
import mcp_types as types
from mcp.shared.message import SessionMessage

from tenure.core.text import map_text, valid_unicode
from tenure.mcp.config import ServerConfig

LARGEST_MESSAGE = 32_000_000  # bytes
KEPT_STDERR = 8_000
GRACE = 1.0  # seconds to end, once its input is closed and again after SIGTERM

_INHERITED = re.compile(
    r"HOME|PATH|USER|LOGNAME|SHELL|LANG|LC_ALL|TZ|TMPDIR|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(?i:(HTTPS?|NO)_PROXY)"
)
# Its input closes when Tenure dies, however that happens.
_WATCHDOG = 'read _; kill -TERM "-$1" && sleep 1 && kill -KILL "-$1"'


def environment(environ: Mapping[str, str]) -> dict[str, str]:
    """A proxy's address is left out if it holds a password."""
    kept = {name: value for name, value in environ.items() if _INHERITED.fullmatch(name)}
    return {name: value for name, value in kept.items() if not ("@" in value and name.upper().endswith("_PROXY"))}


class Child(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self.silent = asyncio.Event()  # no more messages will come
        self._stderr = self._line = b""
        self._pieces: list[bytes] = []
        self._size = 0
        self._ending = ""
        self._arrived, self._incoming = anyio.create_memory_object_stream[SessionMessage | Exception](float("inf"))

    @property
    def last_words(self) -> str:
        """Why it is no longer there, as far as that is known."""
        said = (self._stderr or self._line).decode(errors="replace").strip()
        return f"{self._ending or 'it closed its output'}{f'. It last printed:{chr(10)}{said}' if said else '.'}"

    @asynccontextmanager
    async def running(self, server: ServerConfig, folder: Path, environ: Mapping[str, str]) -> AsyncIterator[Any]:
        """An SDK transport."""
        words = [str(Path.home()) + each[1:] if each.startswith("~/") else each for each in server.command_line]
        outgoing, queued = anyio.create_memory_object_stream[SessionMessage](0)
        with anyio.CancelScope(shield=True):
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *words, cwd=folder, env=environment(environ) | server.env, start_new_session=True
            )
        writing, watchdog = asyncio.create_task(self._write(queued)), None
        try:
            watchdog = _watchdog(process.get_pid())
            yield self._incoming, outgoing
        finally:
            writing.cancel()
            with anyio.CancelScope(shield=True):
                await self._stop()
            for stream in (outgoing, queued, self._arrived, self._incoming):
                stream.close()
            if watchdog:
                with watchdog:
                    watchdog.kill()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-KEPT_STDERR:]
        elif not self.silent.is_set():
            *ends, rest = data.split(b"\n")
            for end in ends:
                self._take(b"".join([*self._pieces, end]))
                self._pieces, self._size = [], 0
            self._pieces.append(rest)
            self._size += len(rest)
            if self._size > LARGEST_MESSAGE:
                self._ending, self._pieces = f"it sent a message of more than {LARGEST_MESSAGE // 10**6} MB", []
                self._fall_silent()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._fall_silent()

    def process_exited(self) -> None:
        self._ending = self._ending or f"it exited with code {self._process.get_returncode()}"
        self.exited.set()
        self._signal(signal.SIGKILL)  # whatever it left behind
        asyncio.get_running_loop().call_later(GRACE, self._fall_silent)  # one that left the group may hold the pipe

    def _take(self, line: bytes) -> None:
        try:
            message = _parsed(line)
        except (ValueError, RecursionError):
            self._line = line[:500] if line.strip() else self._line  # a banner, or a stray print
            return
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            self._arrived.send_nowait(SessionMessage(message))

    def _fall_silent(self) -> None:
        self.silent.set()
        self._arrived.close()

    async def _write(self, queued: AsyncIterator[SessionMessage]) -> None:
        stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))
        async for each in queued:
            if not stdin.is_closing():
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def _stop(self) -> None:
        cast(asyncio.WriteTransport, self._process.get_pipe_transport(0)).close()
        for number in (signal.SIGTERM, signal.SIGKILL, 0):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.exited.wait(), GRACE)
                break
            self._ending = self._ending or "it was ended"
            self._signal(number)
        self._process.close()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.get_pid(), number)


def _parsed(line: bytes) -> types.JSONRPCMessage:
    with suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    # It may still be a message: after a prompt with no line break, or with half a character in it.
    data = json.loads(line[max(line.find(b"{"), 0) :].decode(errors="replace"))
    return types.jsonrpc_message_adapter.validate_python(map_text(data, valid_unicode), by_name=False)


def _watchdog(group: int) -> "subprocess.Popen[bytes]":
    words, nowhere = ["/bin/sh", "-c", _WATCHDOG, "sh", str(group)], subprocess.DEVNULL
    return subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env={"PATH": os.defpath}, start_new_session=True
    )
