"""A gateway in the hands of the one process that may poll it and send through it."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import asdict
from typing import Any, TypeVar

from tenure.app.system import System
from tenure.core.text import map_text, one_line, valid_unicode
from tenure.gateways import kinds
from tenure.gateways.contract import Attachment, Gateway, GatewayError, Incoming, Place
from tenure.store.gateways import Gateways, Record
from tenure.store.gateways_post import Post

T = TypeVar("T")
log = logging.getLogger(__name__)

COURTESY_SECONDS = 15


class Line:
    """It is also the gateway's `Inbox`."""

    def __init__(self, system: System, record: Record, gateway: Gateway) -> None:
        self.system, self.record, self.gateway = system.server, record, gateway
        self.post = Post(self.system.database, record.name)
        self.cursor, self.state = record.cursor, ""
        self.paused: dict[str, float] = {}  # by chat, until when the platform takes nothing for it
        self.bell = asyncio.Event()
        self.tasks: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def put(self, *messages: Incoming, cursor: str | None = None) -> None:
        if messages or cursor not in (None, self.cursor):
            await asyncio.to_thread(arrive, self.post, messages, cursor)
            self.cursor = self.cursor if cursor is None else cursor
            self.bell.set()
        await self.report("listening")

    async def warn(self, text: str) -> None:
        await self.report(self.state, one_line(self.system.redact(text), 400))

    async def report(self, state: str, trouble: str = "") -> None:
        if trouble or state != self.state:
            more = {"trouble": trouble, "troubled": time.time()} if trouble else {}
            await asyncio.to_thread(Gateways(self.system.database).change, self.record.name, state=state, **more)
            self.state = state

    def once(self, duty: str, key: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Begin it, unless the like is under way."""
        if (duty, key) not in self.tasks:
            self.tasks[duty, key] = asyncio.create_task(self._attend((duty, key), work))

    async def courtesy(self, place: Place, call: Callable[[], Awaitable[T]]) -> T | None:
        """For what may be lost: progress, and the removal of buttons."""
        if self.paused.get(place.chat, 0) > time.time():
            return None
        try:
            async with asyncio.timeout(COURTESY_SECONDS):
                return await call()
        except Exception as error:
            log.debug("a gateway could not show progress", exc_info=True)
            if isinstance(error, GatewayError) and error.retry_after:
                self.paused[place.chat] = time.time() + error.retry_after
            return None

    async def _attend(self, key: tuple[str, str], work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            await work()
        except Exception:  # what it was to do is still stored, and so is tried again
            log.warning("a gateway's work failed", exc_info=True)
            await asyncio.sleep(2)
        finally:
            del self.tasks[key]


def lock_of(name: str) -> str:
    return f"gateway.{name}"


def arrive(post: Post, messages: Iterable[Incoming], cursor: str | None = None) -> list[str]:
    """Returns their ids in the inbox. Blocks."""
    bodies = {kinds.digest(post.gateway, e.id): json.dumps(asdict(map_text(e, valid_unicode))) for e in messages}
    post.arrive(bodies, cursor)
    return list(bodies)


def incoming(body: str) -> Incoming:
    given = json.loads(body)
    files = tuple(Attachment(**each) for each in given["attachments"])
    return Incoming(**given | {"place": Place(**given["place"]), "attachments": files})
