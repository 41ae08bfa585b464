"""One session with a server, from its start to its end."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from tenure.mcp.catalogue import read_tool
from tenure.mcp.config import ServerConfig
from tenure.mcp.exchange import Switchboard
from tenure.mcp.stdio import LARGEST_MESSAGE, Child

LISTED = "tenure/listed"  # the key in a tool's _meta under which it passes the SDK


@dataclass(frozen=True)
class Address:
    """All that it takes to reach a server."""

    server: ServerConfig  # filled in
    folder: Path  # in which a command starts
    environ: Mapping[str, str]


class TooLargeError(httpx2.RequestError):
    pass


class _Bounded(httpx2.AsyncByteStream):
    """A reply's body, counted once it is decompressed."""

    def __init__(self, response: httpx2.Response) -> None:
        self._whole = httpx2.Response(response.status_code, headers=response.headers.copy(), stream=response.stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        room = LARGEST_MESSAGE
        async with aclosing(self._whole.aiter_bytes()) as chunks:
            async for chunk in chunks:
                if (room := room - len(chunk)) < 0:
                    raise TooLargeError(f"sent a message of more than {LARGEST_MESSAGE // 10**6} MB")
                yield chunk

    async def aclose(self) -> None:
        await self._whole.aclose()


class Link:
    """The SDK's client must be entered and left by one task, so it has a task of its own."""

    def __init__(
        self, address: Address, auth: httpx2.Auth | None, switchboard: Switchboard, on_change: Callable[[], None]
    ) -> None:
        self.child = Child() if address.server.command else None
        self.has_session = self.announces_changes = False
        self.status = 0  # of the latest HTTP request that failed
        self._address, self._auth, self._switchboard, self._on_change = address, auth, switchboard, on_change
        self._scope = anyio.CancelScope()
        self._task: asyncio.Task[None] | None = None

    @property
    def alive(self) -> bool:
        gone = self.child and (self.child.silent.is_set() or self.child.exited.is_set())
        return bool(self._task and not self._task.done() and not gone)

    async def open(self, mode: str) -> None:
        ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._hold(mode, ready), context=contextvars.Context())
        try:
            async with asyncio.timeout(self._address.server.connect_timeout):
                self.client = await ready
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        """If this is cancelled, the closing goes on, and a second call waits for it."""
        self._scope.cancel()
        if self._task:
            await asyncio.wait([self._task])

    async def _hold(self, mode: str, ready: "asyncio.Future[Client]") -> None:
        try:
            with self._scope:
                async with self._client(mode) as client:
                    tools = client.server_capabilities.tools
                    self.has_session = client.protocol_version not in MODERN_PROTOCOL_VERSIONS
                    self.announces_changes = bool(tools and tools.list_changed and self.has_session)
                    if not ready.done():
                        ready.set_result(client)
                    await (self.child.silent.wait() if self.child else anyio.sleep_forever())
                    await asyncio.sleep(0.1)  # its last reply may still be on its way through the session
        except Exception as error:  # later, the requests under way are told
            if not ready.done():
                ready.set_exception(error)
        finally:
            if not ready.done():
                ready.set_exception(ConnectionAbortedError("it was closed meanwhile"))

    def _client(self, mode: str) -> Client:
        server, answer = self._address.server, self._switchboard.answer
        return Client(
            self._transport(),
            mode=mode,
            client_info=types.Implementation(name="tenure", version=version("tenure")),
            sampling_callback=answer if server.sampling else None,
            elicitation_callback=answer if server.elicitation else None,
            message_handler=self._hear,
            middleware=[_tool_by_tool],
            validate_tool_results=False,  # the call has had its effect, so the model should see what came of it
            cache=None,
        )

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server, url = self._address.server, self._address.server.url or ""
        if self.child:
            async with self.child.running(server, self._address.folder, self._address.environ) as streams:
                yield streams
        elif server.kind == "sse":
            async with sse_client(url, httpx_client_factory=self._http, max_sse_event_size=LARGEST_MESSAGE) as streams:
                yield streams
        else:
            options: dict[str, Any] = {"max_sse_event_size": LARGEST_MESSAGE, "keep_open_on_network_error": True}
            async with self._http() as http, streamable_http_client(url, http_client=http, **options) as streams:
                yield streams

    def _http(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        async def note(response: httpx2.Response) -> None:
            if response.status_code >= 400 and response.request.method == "POST":
                self.status = response.status_code
                self._switchboard.refused(404 if await _session_is_gone(response) else response.status_code)

        server = self._address.server
        patience = httpx2.Timeout(server.connect_timeout, read=None)  # each request has its own clock
        return httpx2.AsyncClient(
            headers=server.headers, auth=self._auth, timeout=patience, event_hooks={"response": [_bound, note]}
        )

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_change()


async def _bound(response: httpx2.Response) -> None:
    """The SDK bounds each event of a stream, but reads any other reply whole."""
    ours, theirs = response.request.headers.get("accept", ""), response.headers.get("content-type", "").lower()
    if not (response.is_success and "text/event-stream" in ours and theirs.startswith("text/event-stream")):
        response.stream = _Bounded(response)
        response.headers.pop("content-encoding", None)


async def _session_is_gone(response: httpx2.Response) -> bool:
    """The protocol says 404 for that, but the reference server and those made after it say 400."""
    had_one = "mcp-session-id" in response.request.headers
    return had_one and response.status_code == 400 and b"session" in (await response.aread()).lower()


async def _tool_by_tool(message: Any, call_next: Any) -> dict[str, Any]:
    """The SDK would refuse a whole list for one bad tool."""
    result: dict[str, Any] = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    tools = [
        {"name": each.name, "inputSchema": each.schema or {"type": "object"}, "_meta": {LISTED: vars(each)}}
        for each in filter(None, map(read_tool, result["tools"]))
    ]
    return result | {"tools": tools}
