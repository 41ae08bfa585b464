"""The one way to a model: down the fallback chain, and within the budget."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from tenure.core.errors import InputError, ModelError, StopError, TenureError
from tenure.core.events import FailedOver, Overflowed, Spent
from tenure.core.messages import UserMessage
from tenure.core.model import Completion, Request, Usage
from tenure.core.progress import HiddenDelta, Notice, Retrying, TextDelta, ThinkingDelta
from tenure.kernel.pieces import BYTES_PER_TOKEN, tokens
from tenure.kernel.run import InterruptError, Run
from tenure.kernel.services import Engine, Hold

T = TypeVar("T")

UNKNOWN_WINDOW = 128_000  # until an overflow shows otherwise
LONGEST_WAIT_WITH_A_FALLBACK = 5  # seconds
MOST_BROKEN_REPLIES = 3
LONGEST_REPLY = 1_000_000  # tokens, thinking and calls included
LEAST_CAP = 256  # output tokens; a reply with less room is not worth paying the input for


def window_of(run: Run, engine: Engine) -> int:
    """The tokens that a request may have."""
    stated = engine.facts.context_window or UNKNOWN_WINDOW
    window = min(stated, run.transcript.windows.get(engine.model.name, stated))
    return window - min(engine.reply_room, window // 2)


class PassOverError(Exception):
    """Nothing is wrong with this model, but the next should take this call."""


async def with_fallback(run: Run, role: str, attempt: Callable[[Engine, bool], Awaitable[T]]) -> T:
    """`attempt` gets each model in turn, and whether it is the last, which alone is worth waiting for."""
    router, names = run.services.router, list(run.services.router.chain(run.context, role))
    resting = await asyncio.to_thread(router.resting, names) if len(names) > 1 else {}
    if names[0] in resting:
        run.show_once(names[0], Notice(resting[names[0]]))
    names.sort(key=resting.__contains__)  # they are still tried last: a rest is a guess
    for name, successor in zip(names, [*names[1:], None], strict=True):
        try:
            result = await attempt(await run.wait_for(router.open(run.context, name)), successor is None)
        except PassOverError:
            continue
        except TenureError as error:
            if not _another_may_do(error):
                raise
            if len(names) > 1 and not isinstance(error, StopError):
                await asyncio.to_thread(router.rest, name, error)
            if successor is None:
                raise ModelError(str(error), "rejected") if isinstance(error, InputError) else error from None
            run.show_once(name, None)
            await run.record(FailedOver(name, successor, str(error)))
            continue
        if name in resting:
            await asyncio.to_thread(router.rest, name, None)
        return result
    raise AssertionError("the last model is never passed over")


def _another_may_do(error: TenureError) -> bool:
    if isinstance(error, ModelError):
        return error.fault not in ("overflow", "image")
    return error.cause == "unpriced" if isinstance(error, StopError) else isinstance(error, InputError)


@dataclass
class Call:
    """One request to one model."""

    run: Run
    engine: Engine
    purpose: str
    request: Request
    size: int  # estimated tokens
    most_tokens: int  # a bound on them
    patient: bool
    text: list[str] = field(default_factory=list)  # the reply so far
    _written: int = 0

    async def complete(self) -> Completion:
        """Whoever gets the completion journals its usage. Calls that gave none are journalled here."""
        for _ in range(MOST_BROKEN_REPLIES):
            try:
                if completion := await self._attempt(await self._reserve()):
                    return completion
            except ModelError as error:
                if error.fault == "overflow":
                    await self.run.record(Overflowed(self.engine.model.name, self._window_after(error), self.purpose))
                raise
        raise ModelError(f"{self.engine.model.name} broke off {MOST_BROKEN_REPLIES} replies. Try again.", "transient")

    async def _reserve(self) -> Hold:
        meter, context = self.run.services.meter, self.run.context
        reserve = partial(meter.reserve, context, self.engine, self.most_tokens)
        while not (hold := reserve() if meter.is_unlimited(context) else await asyncio.to_thread(reserve)):
            await self.run.wait_for(asyncio.sleep(0.1))
        return hold

    async def _attempt(self, hold: Hold) -> Completion | None:
        self.text, self._written = [], 0
        completion, sent = None, not self.run.interrupted
        try:
            cap = min(filter(None, (self._fitted(hold.cap), self.request.max_output_tokens)), default=None)
            completion = await self.run.wait_for(self._stream(replace(self.request, max_output_tokens=cap)))
        finally:
            # A provider bills a call that was cut short, but never says how much, so it is estimated.
            billed = self._written or (sent and self.run.interrupted)
            counted = replace(completion.usage, model_calls=1) if completion else Usage(1, self.size, self._written)
            used = self.engine.priced(counted) if completion or billed else Usage()
            await asyncio.to_thread(hold.settle, used)
            if billed and not completion:
                await self.run.record(Spent("unfinished", self.engine.model.name, used))
        return completion and replace(completion, usage=used)

    def _fitted(self, cap: int | None) -> int | None:
        """Some servers count a cap that reaches past the window as an overflow."""
        left = window_of(self.run, self.engine) + self.engine.reply_room - int(self.size * 1.05)
        return cap and min(cap, max(left, LEAST_CAP))

    async def _stream(self, request: Request) -> Completion | None:
        """None if the reply broke off after it had begun to cost, so that the next try needs a hold of its own."""
        completion = None
        async with aclosing(self.engine.model.stream(request)) as stream:
            async for item in stream:
                if isinstance(item, Completion):
                    completion = item
                elif isinstance(item, TextDelta | ThinkingDelta | HiddenDelta):
                    self._take(item)
                elif isinstance(item, Notice):
                    self.run.show(item)
                elif isinstance(item, Retrying) and await self._retry(item):
                    return None
        if completion is None:
            raise ModelError(f"{self.engine.model.name} ended its stream without a reply. Try again.", "transient")
        return completion

    def _take(self, delta: TextDelta | ThinkingDelta | HiddenDelta) -> None:
        self._written += tokens(delta.text)
        if self._written > LONGEST_REPLY:
            problem = f"{self.engine.model.name} wrote more than {LONGEST_REPLY:,} tokens in one reply"
            raise ModelError(f"{problem}. Set its `max_output_tokens`, or choose another model.", "rejected")
        if isinstance(delta, TextDelta):
            self.text.append(delta.text)
        if self.purpose == "main":
            self.run.show(delta)

    async def _retry(self, retrying: Retrying) -> bool:
        if not self.patient and (retrying.attempt > 1 or retrying.wait_seconds > LONGEST_WAIT_WITH_A_FALLBACK):
            raise ModelError(retrying.reason, "transient", retrying.wait_seconds)
        self.text.clear()
        self.run.show(retrying)
        if self._written:
            await asyncio.sleep(retrying.wait_seconds)
        return bool(self._written)

    def _window_after(self, error: ModelError) -> int:
        """The window that the server names; but if our estimate fitted that, it is the estimate that is off."""
        if error.window and error.window < self.size:
            return error.window
        return int(self.size * (0.9 if error.window else 0.7))


async def aside(run: Run, purpose: str, request: Request, engine: Engine, patient: bool) -> Completion:
    """A call that is no step of the conversation, such as for a summary."""
    size = 30 + tokens(request.system) + sum(tokens(message.text) for message in request.messages)
    completion = await Call(run, engine, purpose, run.clean(request), size, BYTES_PER_TOKEN * size, patient).complete()
    await run.record(Spent(purpose, engine.model.name, completion.usage))
    return completion


async def ask_for_tool(run: Run, tool: str, prompt: str, model: str = "small", most_tokens: int | None = None) -> str:
    """`Context.ask`. The tool may be cancelled, but the call's bookkeeping must not be."""
    request = Request("", (UserMessage(prompt),), max_output_tokens=most_tokens)
    asking = asyncio.create_task(with_fallback(run, model, partial(aside, run, tool, request)))
    try:
        return (await asyncio.shield(asking)).message.text
    except asyncio.CancelledError:
        await asyncio.gather(asking, return_exceptions=True)
        raise
    except InterruptError:
        raise asyncio.CancelledError from None
