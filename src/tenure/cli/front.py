"""The two ways to face a run: a live screen, or plain lines for pipes and logs."""

import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    nullcontext,
)
from typing import Protocol

from tenure.app.approvals import Answer
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.system import System
from tenure.cli import view
from tenure.cli.stdin import read_line
from tenure.cli.stopping import on_signal
from tenure.cli.terminal import err, inert, is_attended, out_json, paint
from tenure.core.events import ApprovalRequested, Event, FailedOver, Replied
from tenure.core.progress import Notice, Progress, Retrying
from tenure.core.text import valid_unicode
from tenure.core.threads import in_daemon


class Front(Protocol):
    surface: Surface
    status: str  # shown beside the input, where there is room

    def say(self, text: str) -> None: ...

    async def read(self, *, blank: bool = False) -> str | None:
        """The user's next message; None at the end of input. With `blank`, an empty line counts as one."""

    async def follow(self, launched: Launched) -> Result:
        """Show a run to its end, and its answer."""

    def suspended(self) -> AbstractAsyncContextManager[None]:
        """Leave the terminal to something else, such as a progress bar."""


@asynccontextmanager
async def open_front(system: System, as_json: bool, commands: Mapping[str, str]) -> AsyncIterator[Front]:
    """`commands` are offered for completion, each with its description."""
    if as_json or not is_attended(sys.stdin, sys.stdout, sys.stderr) or os.environ.get("TERM") == "dumb":
        yield Plain(as_json)
        return
    from tenure.cli.screen import Screen

    async with Screen(system, commands) as screen:
        yield screen


def parse_answer(text: str, request: ApprovalRequested) -> Answer | None:
    """None if the text settles nothing. Only a plain yes approves."""
    word = text.strip().lower()
    if word in ("y", "yes"):
        return Answer(True)
    if word in ("a", "always"):
        return Answer(True, always=True) if request.always else None
    return Answer(False, "" if word in ("n", "no") else text.strip()) if word else None


def stopped_by_signals(launched: Launched) -> AbstractContextManager[None]:
    return on_signal(launched.run.interrupt, lambda: launched.run.interrupted)


def only_asking(as_json: bool) -> Surface:
    """For a command that is one call: it shows no progress, but puts a rule's question to whoever is there."""
    return Surface(approver=Plain(as_json).surface.approver)


async def see_through(system: System, front: Front, launched: Launched) -> tuple[Launched, Result]:
    """Follow a run, and have the person fill in each form that it waits for. Returns its last stretch."""
    result = await front.follow(launched)
    while result.forms and front.surface.approver:
        from tenure.cli.filling import fill

        if not (resumed := await fill(system, front, result.session, result.forms[0].id)):
            break
        result = await front.follow(launched := resumed)
    return launched, result


class Plain:
    status = ""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self.surface = Surface(self._watch, self._ask if not as_json and is_attended(sys.stdin, sys.stderr) else None)

    def say(self, text: str) -> None:
        if not self._as_json:
            err(text)

    async def read(self, *, blank: bool = False) -> str | None:
        return await in_daemon(read_line) or None if sys.stdin else None

    async def follow(self, launched: Launched) -> Result:
        with stopped_by_signals(launched):
            result = await launched.done
        if self._as_json:
            out_json(result)
        elif result.output:
            print(inert(result.output) if sys.stdout.isatty() else valid_unicode(result.output), flush=True)
        return result

    def suspended(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def _watch(self, event: Event | Progress) -> None:
        if isinstance(event, Replied) and event.message.calls and event.message.text.strip():
            self.say(paint(event.message.text.strip(), "dim"))
        elif (not self._as_json or isinstance(event, Notice | Retrying | FailedOver)) and (
            lines := view.describe(event)
        ):
            err(lines)

    async def _ask(self, request: ApprovalRequested) -> Answer | None:
        err(view.question(request))
        while True:
            err(f"Allow? {view.choices(request)}")
            if (line := await self.read()) is None:
                return None
            if answer := parse_answer(line, request):
                return answer
