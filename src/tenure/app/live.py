"""The runs at work in this process, and the delivery of their mail."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tenure.app.result import Result
from tenure.core import events as ev
from tenure.core.errors import TenureError
from tenure.core.progress import Progress
from tenure.kernel.run import Run
from tenure.store.mail import Letter, Mail

if TYPE_CHECKING:
    from tenure.app.approvals import Answer, Approver
    from tenure.store.jobs import Job

log = logging.getLogger(__name__)

MAIL_SECONDS = 0.3  # between looks, while any run is at work


@dataclass(frozen=True)
class Surface:
    """The terminal, program or page through which a person follows a run and its children."""

    watch: Callable[[ev.Event | Progress], None] = lambda _: None
    approver: "Approver | None" = None
    answers: "dict[str, Answer]" = field(default_factory=dict)  # given beforehand to children's requests, by id
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)  # a person answers one question at a time


@dataclass(frozen=True, eq=False)
class Launched:
    run: Run
    done: asyncio.Task[Result]
    surface: Surface
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)  # its children start one at a time

    async def finish(self) -> Result:
        """Cancelling the wait stops the run, in good order."""
        try:
            return await asyncio.shield(self.done)
        except asyncio.CancelledError:
            self.run.interrupt()
            await asyncio.wait([self.done])
            raise


@dataclass(eq=False)
class Turn:
    """One worker's hold on one job, and so on every run that is started for it."""

    job: "Job"
    dropped: bool = False  # those runs can store nothing more
    runs: set[Launched] = field(default_factory=set)

    def drop(self) -> list[asyncio.Task[Result]]:
        """Returns the runs' tasks, for the caller to cancel."""
        self.dropped = True
        for each in self.runs:
            each.run.interrupted = True  # so that whoever waits for it does not cancel its clean-up too
        return [each.done for each in self.runs]


TURN: ContextVar[Turn | None] = ContextVar("turn", default=None)


class Live:
    def __init__(self, mail: Callable[[], Mail]) -> None:
        self.runs: dict[str, Launched] = {}
        # Told of every run's events and progress, by session and run, whichever surface has it.
        self.overhear: Callable[[str, str, ev.Event | Progress], None] = lambda *_: None
        self._mail = mail
        self._delivering: asyncio.Task[None] | None = None

    def add(self, launched: Launched) -> None:
        run = launched.run.context.run
        self.runs[run] = launched
        launched.done.add_done_callback(lambda _: self.runs.get(run) is launched and self.runs.pop(run))
        if turn := TURN.get():
            turn.runs.add(launched)
            launched.done.add_done_callback(lambda _: turn.runs.discard(launched))
        if not self._delivering or self._delivering.done():
            self._delivering = asyncio.create_task(self._keep_delivering(), context=Context())  # it serves every turn

    async def catch_up(self, run: Run) -> None:
        """What came while it was not at work. A request to stop was for the process that had it then."""
        for letter in await asyncio.to_thread(self._mail().waiting, [run.context.run]):
            await (asyncio.to_thread(self._mail().remove, letter) if letter.stop else self._deliver(letter, run))

    async def aclose(self) -> None:
        if self._delivering and not self._delivering.done():
            self._delivering.cancel()
            await asyncio.wait([self._delivering])

    async def _keep_delivering(self) -> None:
        while self.runs:
            await asyncio.sleep(MAIL_SECONDS)
            try:
                for letter in await asyncio.to_thread(self._mail().waiting, list(self.runs)) if self.runs else ():
                    if launched := self.runs.get(letter.run):
                        await self._deliver(letter, launched.run)
            except TenureError:  # each run meets the same fault at its next step, and reports it
                log.debug("mail could not be delivered", exc_info=True)

    async def _deliver(self, letter: Letter, run: Run) -> None:
        """The journal has a letter's id, so one that outlived its delivery is not delivered twice."""
        if letter.stop:
            run.interrupt()
        elif not any(isinstance(each, ev.Steered) and each.mail == letter.id for each in run.context.events):
            message = ev.Steered(letter.text, letter.sender, untrusted=letter.untrusted, mail=letter.id)
            if not await run.steer(message):
                return
        await asyncio.to_thread(self._mail().remove, letter)
