"""Requests under way, and what a server asks back while it works on one."""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import mcp_types as types

LONGEST_WITH_PROGRESS = 10  # times the time-out, which each report of progress starts again


@dataclass(frozen=True, eq=False)
class Asked:
    params: Any  # of sampling, or of an elicitation
    reply: "asyncio.Future[Any]"

    def answer(self, result: object) -> None:
        if not self.reply.done():  # the server may have stopped waiting
            self.reply.set_result(result)


@dataclass(eq=False)
class Exchange:
    session: str  # the conversation that it serves; empty if it serves none
    task: "asyncio.Task[Any]" = field(init=False)
    inbox: "asyncio.Queue[Asked | None]" = field(default_factory=asyncio.Queue)  # None: progress, or the end
    attended: bool = True  # and not left waiting for an answer
    status: int = 0  # with which HTTP refused it
    sampled: int = 0

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.inbox.put_nowait(None)

    async def next(self, seconds: float) -> Asked | None:
        """What the server asks, or None once the request has ended. Raises TimeoutError."""
        async with asyncio.timeout(seconds * LONGEST_WITH_PROGRESS):
            while not self.task.done():
                async with asyncio.timeout(seconds):
                    if asked := await self.inbox.get():
                        return asked
        return None


class Switchboard:
    """Puts what a server asks through to the request that it is about."""

    def __init__(self) -> None:
        self.exchanges: set[Exchange] = set()
        # The SDK calls back in the sender's context wherever the protocol ties the two together.
        self._current: ContextVar[Exchange | None] = ContextVar("exchange", default=None)

    def begin(self, session: str, work: Callable[[Exchange], Coroutine[Any, Any, Any]]) -> Exchange:
        async def marked() -> Any:
            self._current.set(exchange)
            return await work(exchange)

        def ended(task: "asyncio.Task[Any]") -> None:
            self.exchanges.discard(exchange)
            exchange.inbox.put_nowait(None)
            if not task.cancelled():
                task.exception()  # nobody may come back for it

        self.exchanges.add(exchange := Exchange(session))
        exchange.task = asyncio.create_task(marked())
        exchange.task.add_done_callback(ended)
        return exchange

    def refused(self, status: int) -> None:
        if exchange := self._current.get():
            exchange.status = status

    async def answer(self, context: object, params: Any) -> Any:
        serving = [each for each in self.exchanges if each.session and each.attended]
        current = self._current.get()
        if current in self.exchanges and current and current.session:
            serving = [current]
        if len({each.session for each in serving}) != 1:
            why = "several conversations have calls under way" if serving else "no call is under way"
            return types.ErrorData(code=types.INVALID_REQUEST, message=f"Tenure cannot tell whom to ask: {why}.")
        asked = Asked(params, asyncio.get_running_loop().create_future())
        serving[0].inbox.put_nowait(asked)
        try:
            either: list[asyncio.Future[Any]] = [asked.reply, serving[0].task]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            ended = types.ErrorData(code=types.INVALID_REQUEST, message="The call has ended.")
            return asked.reply.result() if asked.reply.done() else ended
        finally:
            asked.reply.cancel()
