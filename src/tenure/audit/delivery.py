"""Copies the journal to each sink. A cursor moves only after a send, so every event arrives at least once."""

import asyncio
import fcntl
import hashlib
import logging
import queue
import threading
from collections.abc import Collection, Iterator
from itertools import islice

from tenure.audit import sinks
from tenure.audit.ocsf import Json, Translator
from tenure.core.context import Context
from tenure.core.errors import TenureError
from tenure.core.events import Event, RunEnded
from tenure.core.plugins import Host, Plugin, Trail

BATCH = 100
GRACE_SECONDS = 2  # that the end of a process waits for its sinks
LONGEST_PAUSE = 60  # seconds between attempts

log = logging.getLogger(__name__)


def reader_of(sink: sinks.Sink) -> str:
    """The name under which the journal notes how far a sink has got."""
    return f"audit-{hashlib.sha256(sink.address.encode()).hexdigest()[:16]}"


class Courier:
    def __init__(self, host: Host, sink: sinks.Sink) -> None:
        if host.trail is None:
            raise TenureError("The audit plugin needs a host with a journal.")
        self.sink = sink
        self._trail: Trail = host.trail()
        self._reader = reader_of(sink)
        self._lock = (host.server or host).home / "locks" / self._reader
        self._live: dict[str, Translator] = {}  # so that a run under way is not read again for each event

    def deliver(self, among: Collection[str] | None = None) -> Iterator[int]:
        """Send what the sink lacks of some runs, or of all. Yields the size of each batch that has arrived."""
        self._lock.parent.mkdir(exist_ok=True)
        with self._lock.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # or two processes would both send the same backlog
            records = self._unsent(among)
            while batch := list(islice(records, BATCH)):
                self.sink.send(batch)
                places = (record["metadata"] for record in batch)
                self._trail.advance(self._reader, {each["correlation_uid"]: each["sequence"] for each in places})
                yield len(batch)

    def _unsent(self, among: Collection[str] | None) -> Iterator[Json]:
        for run, sent in self._trail.behind(self._reader, among).items():
            translator, ended = self._live.pop(run, None), True
            if translator is None or translator.seq > sent:
                translator = Translator()
            for entry in self._trail.entries(run, translator.seq):
                record, ended = translator.translate(entry), isinstance(entry.event, RunEnded)
                if entry.seq > sent:
                    yield record
            if not ended:
                self._live[run] = translator


class _Worker(threading.Thread):
    """A daemon, so that a sink that hangs cannot keep the process alive."""

    def __init__(self, courier: Courier, news: queue.SimpleQueue[str]) -> None:
        super().__init__(name="audit", daemon=True)
        self.courier = courier
        self.grown: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # runs with new events; None at the end
        self.closing = threading.Event()
        self.abandoned = False
        self.failure = ""
        self._news = news

    def run(self) -> None:
        among: set[str] | None = None  # all runs at first and after a failure, which is how a backlog goes out
        pause = 1
        while True:
            last = self.closing.is_set()
            while not self.grown.empty():
                if (run := self.grown.get()) and among is not None:
                    among.add(run)
            self._attempt(among)
            if last or self.abandoned:
                return
            if self.failure:
                self.closing.wait(pause)
                among, pause = None, min(pause * 2, LONGEST_PAUSE)
            else:
                among, pause = set(), 1
                if not self.closing.is_set() and (run := self.grown.get()):  # waits for news
                    among.add(run)

    def _attempt(self, among: set[str] | None) -> None:
        shown, before = self.courier.sink.shown, self.failure
        try:
            for _ in self.courier.deliver(among):
                if self.abandoned:
                    return
        except Exception as error:
            log.debug("delivery to %s failed", shown, exc_info=error)
            self.failure = cause_of(error)
            if not before:
                self._news.put(undelivered(shown, self.failure))
        else:
            self.failure = ""
            if before:
                self._news.put(f"The audit sink {shown} is back, and has caught up.")


def live(host: Host) -> Plugin:
    configured = sinks.configured(host)
    news: queue.SimpleQueue[str] = queue.SimpleQueue()
    workers: list[_Worker] = []

    def tell() -> None:
        while not news.empty():
            log.warning("%s", text := news.get())
            host.announce(text)

    async def listener(context: Context, _: Event) -> None:
        for sink in configured[len(workers) :]:  # not at load: a command that starts no run sends nothing
            workers.append(worker := _Worker(Courier(host, sink), news))
            worker.start()
        for worker in workers:
            worker.grown.put(context.run)
        tell()

    async def close() -> None:
        for worker in workers:
            worker.closing.set()
            worker.grown.put(None)
        await asyncio.gather(*(asyncio.to_thread(worker.join, GRACE_SECONDS) for worker in workers))
        for worker in workers:
            worker.abandoned = True
            if worker.is_alive() and not worker.failure:
                news.put(undelivered(worker.courier.sink.shown, f"it had not caught up after {GRACE_SECONDS} s"))
        tell()

    return Plugin(listener=listener, close=close)


def cause_of(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else "") or str(error) or type(error).__name__


def undelivered(shown: str, cause: str) -> str:
    return (
        f"Audit events have not reached {shown}: {cause}. They are safe in the journal, "
        "and will be sent by the next run that reaches it, or by `tenure audit flush`."
    )
