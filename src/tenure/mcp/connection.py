"""A server that is started when it is needed, and again when it has gone."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import httpx2
import mcp_types as types
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.client.oauth import AuthorizationRequiredError

from tenure.core.errors import ToolError
from tenure.mcp import faults
from tenure.mcp.catalogue import LONGEST_DESCRIPTION, MOST_TOOLS, Listed, Listing, named
from tenure.mcp.exchange import Asked, Exchange, Switchboard
from tenure.mcp.link import LISTED, Address, Link
from tenure.mcp.masks import Masks
from tenure.mcp.oauth import SignIn

T = TypeVar("T")
Work = Callable[[Client, Exchange], Awaitable[T]]

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0  # seconds after a failed start, doubling
PATIENCE = 2.0  # the longest pause that a call sits out
IDLE_SECONDS = 1800
MOST_PAGES = 200
FRESH_SECONDS, FRESH_IF_ANNOUNCED = 5, 300  # for which a list of tools is taken to hold


class Connection:
    def __init__(self, name: str, address: Address, sign_in: SignIn | None, masks: Masks) -> None:
        self.name, self.address, self.sign_in, self.masks = name, address, sign_in, masks
        self.switchboard = Switchboard()
        self.questions: dict[tuple[str, str], tuple[Exchange, Asked]] = {}  # that wait, by session and id
        self.failures = 0  # to start, in a row
        self.link: Link | None = None
        self._worked = self._closed = False
        self._fault, self._next_try = "", 0.0
        self._listing: Listing | None = None
        self._listed_at = -math.inf
        self._starting, self._listing_lock = asyncio.Lock(), asyncio.Lock()
        self._idling: asyncio.Task[None] | None = None
        if not logging.getLogger().isEnabledFor(logging.INFO):  # each fault is reported where it matters
            for logger in ("mcp.client", "client"):
                logging.getLogger(logger).setLevel(logging.CRITICAL)

    @property
    def alive(self) -> bool:
        return bool(self.link and self.link.alive)

    async def listing(self, *, afresh: bool = False) -> Listing:
        """The same object for as long as it is taken to hold."""
        async with self._listing_lock:
            link = await self.connect()
            lasts = FRESH_IF_ANNOUNCED if link.announces_changes else FRESH_SECONDS
            if afresh or not self._listing or time.monotonic() - self._listed_at > lasts:
                self._listing = None
                self._listing = await self.look_up(self._list)
            return self._listing

    async def look_up(self, work: Work[T]) -> T:
        """A request that changes nothing, and for which the server may ask nothing back."""
        exchange = await self.begin("", work, repeatable=True)
        try:
            await self.next(exchange)
            result: T = self.result(exchange)
            return result
        finally:
            exchange.task.cancel()

    async def begin(self, session: str, work: Work[Any], *, repeatable: bool) -> Exchange:
        await self.connect()
        if self._idling:
            self._idling.cancel()
        self._idling = asyncio.create_task(self._idle())
        return self.switchboard.begin(session, partial(self._request, work, repeatable))

    async def next(self, exchange: Exchange) -> Asked | None:
        try:
            return await exchange.next(seconds := self.address.server.timeout)
        except TimeoutError:
            raise ToolError(
                f"The MCP server {self.name} gave no answer within its `timeout` of {seconds:g} s, and was told to "
                f"stop. {faults.UNKNOWN}"
            ) from None

    def result(self, exchange: Exchange) -> Any:
        if exchange.task.cancelled():
            raise ToolError(f"The call to the MCP server {self.name} was given up. {faults.UNKNOWN}")
        return exchange.task.result()

    async def connect(self) -> Link:
        """One that has worked before is probably restarting, and is given a few tries."""
        async with self._starting:
            while not (self.link and self.link.alive):
                if self._closed:
                    raise ToolError(f"The MCP server {self.name} was closed or reconfigured meanwhile. Try again.")
                if (pause := self._next_try - time.monotonic()) > PATIENCE:
                    raise ToolError(f"{self._fault}\nIt will be tried again after {math.ceil(pause)} s.")
                await asyncio.sleep(max(pause, 0))
                try:
                    await self._start()
                    self.failures, self._worked = 0, True
                except Exception as error:
                    self._fault = await self._explain(error, self.link.status if self.link else 0, starting=True)
                    if faults.is_refusal(error):  # which a person can mend at any moment
                        raise ToolError(self._fault) from None
                    self._next_try = time.monotonic() + min(FIRST_PAUSE * 2 ** min(self.failures, 10), LONGEST_PAUSE)
                    self.failures += 1
                    if not self._worked or isinstance(error, TimeoutError):
                        raise ToolError(self._fault) from None
            return self.link

    async def aclose(self) -> None:
        self._closed = True
        tasks = [*(each.task for each in self.switchboard.exchanges), *filter(None, [self._idling])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self.link:
            await self.link.close()

    async def _start(self) -> None:
        """Many older programs answer no request before `initialize`, so one is not asked which protocol it speaks."""
        if self.address.server.kind == "http":
            return await self._open("auto")
        try:
            await self._open("legacy")
        except Exception as error:
            cause = faults.cause(error)
            if not isinstance(cause, MCPError) or isinstance(cause, ConnectionClosedError):
                raise
            await self._open("auto")

    async def _open(self, mode: str) -> None:
        if self.link:
            await self.link.close()
        self._changed()
        self.link = Link(self.address, self.sign_in.auth if self.sign_in else None, self.switchboard, self._changed)
        await self.link.open(mode)

    def _changed(self) -> None:
        self._listed_at = -math.inf

    async def _request(self, work: Work[T], repeatable: bool, exchange: Exchange, again: bool = True) -> T:
        """It is sent a second time only if the first is known to have done nothing."""
        link, exchange.status = await self.connect(), 0
        try:
            return await work(link.client, exchange)
        except Exception as error:
            cause = faults.cause(error)
            unsent = (exchange.status == 404 and link.has_session) or isinstance(cause.__cause__, httpx2.ConnectError)
            cut = isinstance(cause, ConnectionClosedError)
            if unsent or (cut and self.address.server.kind != "http"):
                await link.close()
            if not (again and (unsent or (cut and repeatable))):
                told = await self._explain(error, exchange.status, link=link)
                raise ToolError(f"{told}\n{faults.UNKNOWN}" if cut and not (unsent or repeatable) else told) from None
        return await self._request(work, repeatable, exchange, again=False)

    async def _explain(self, error: Exception, status: int, *, link: Link | None = None, starting: bool = False) -> str:
        if self.sign_in and isinstance(cause := faults.cause(error), AuthorizationRequiredError):
            await self.sign_in.remember(cause.challenge)
        link = link or self.link
        text = faults.explain(self.name, self.address, error, status, link.child if link else None, starting)
        return faults.shortened(self.masks.in_error(text))

    async def _list(self, client: Client, _: Exchange) -> Listing:
        self._listed_at, offered = time.monotonic(), client.server_capabilities
        listed = [Listed(**each.meta[LISTED]) for each in await paged(client.list_tools, "tools")]
        listed = [replace(each, description=self.masks(each.description)) for each in listed]
        instructions = self.masks((client.instructions or "")[:LONGEST_DESCRIPTION])
        return Listing(named(self.name, listed), instructions, bool(offered.resources), bool(offered.prompts))

    async def _idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        while self.switchboard.exchanges:
            await asyncio.sleep(IDLE_SECONDS)
        async with self._starting:
            if self.link:
                await self.link.close()


async def paged(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Up to the first cursor that comes round again. Nothing, from a server that has no such list."""
    found: list[Any] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MOST_PAGES and len(found) < MOST_TOOLS:
        try:
            page = await fetch(cursor=cursors[-1])
        except MCPError as error:
            if found or error.code != types.METHOD_NOT_FOUND or isinstance(error, SessionNotFoundError):
                raise
            break
        found += getattr(page, field)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return found[:MOST_TOOLS]
