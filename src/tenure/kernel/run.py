"""A live run: the journal that it writes, what is folded from that, and the means to steer and stop it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tenure.core.context import Context
from tenure.core.errors import TenureError
from tenure.core.events import Event, RunStarted, Steered
from tenure.core.progress import Notice, Progress
from tenure.core.text import map_text, valid_unicode
from tenure.kernel.screening import refusal, screen
from tenure.kernel.services import Services, Writer
from tenure.kernel.state import State
from tenure.kernel.transcript import Transcript

T = TypeVar("T")
log = logging.getLogger(__name__)


class InterruptError(Exception):
    """The run was interrupted while it waited for something."""


def cleaned(value: T, redact: Callable[[str], str]) -> T:
    return map_text(value, lambda text: redact(valid_unicode(text)), opaque=valid_unicode)


class Run:
    def __init__(self, context: Context, services: Services, writer: Writer) -> None:
        """`context.events` is the session so far."""
        self.services = services
        self.state = State()
        self.transcript = Transcript()
        self.interrupted = False
        self.verbatim: dict[str, str] = {}  # the open calls' arguments before redaction, by call id
        self.warnings: list[str] = []  # for the user, when it ends
        self._shown: set[str] = set()
        self._events: list[Event] = []
        self._writer = writer
        self._writing = asyncio.Lock()
        self._work: set[asyncio.Task[Any]] = set()
        self.context = replace(context, events=self._events)
        for event in context.events:
            self._apply(event)

    def clean(self, value: T) -> T:
        """`value` as it may be stored, shown and sent."""
        return cleaned(value, self.services.redact)

    async def record(self, *events: Event) -> None:
        await self.record_from(lambda: events)

    async def record_from(self, choose: Callable[[], Sequence[Event]]) -> bool:
        """Record what `choose` returns, with nothing recorded between the choice and the write."""
        async with self._writing:
            events = [self.clean(event) for event in choose()]
            if events:
                await asyncio.to_thread(self._writer.append, events)
            for event in events:
                self._apply(event)
                self.services.watch(event)
        for event in events:
            await self._tell_listeners(event)
        return bool(events)

    def show(self, progress: Progress) -> None:
        self.services.watch(self.clean(progress))

    def show_once(self, topic: str, notice: Notice | None) -> None:
        if notice and topic not in self._shown:
            self.show(notice)
        self._shown.add(topic)

    def plugin_failed(self, name: str, error: Exception) -> None:
        log.debug("plugin %s failed", name, exc_info=error)
        known = isinstance(error, TenureError)
        self.show(Notice(str(error) if known else f"The {name} plugin failed: {type(error).__name__}: {error}"))

    async def steer(self, message: str | Steered) -> bool:
        """Add a message, by default the user's. False if it comes too late for this run."""
        event = Steered(message) if isinstance(message, str) else message
        if not (event.sender or self.state.ended):
            said = await screen(self.services.plugins, self.context, event.text)
            if said and not await asyncio.shield(self.record_from(lambda: [] if self.state.ended else said)):
                return False
            if refusal(said):
                return True
        return await asyncio.shield(self.record_from(lambda: [] if self.state.ended or self.interrupted else [event]))

    def interrupt(self) -> None:
        if not self.interrupted:  # a second cancellation would cut the clean-up short
            self.interrupted = True
            for task in self._work:
                task.cancel()

    async def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Await work that an interrupt cancels. Writes to the journal never go through here."""
        if self.interrupted:
            work.close()
            raise InterruptError
        task = asyncio.create_task(work)
        self._work.add(task)
        try:
            return await task
        except asyncio.CancelledError:
            waiter = asyncio.current_task()
            if waiter and waiter.cancelling():
                raise
            raise InterruptError from None
        finally:
            self._work.discard(task)

    def _apply(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self.state = State()
        self._events.append(event)
        self.state.apply(event)
        self.transcript.apply(event)

    async def _tell_listeners(self, event: Event) -> None:
        for name, plugin in self.services.plugins.items():
            try:
                if plugin.listener:
                    await plugin.listener(self.context, event)
            except Exception as error:
                self.plugin_failed(name, error)
