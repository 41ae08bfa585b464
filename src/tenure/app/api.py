"""The Python API."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from tenure.app import approvals, direct, launch, locating, preparing
from tenure.app.approvals import Answer, Approver
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.structured import Shape, shape_of
from tenure.app.system import System
from tenure.core.events import ApprovalRequested, Event
from tenure.core.paths import expanded, resolved
from tenure.core.plugins import Host
from tenure.core.progress import Progress
from tenure.core.runs import Mode
from tenure.core.tools import Tool

log = logging.getLogger("tenure")


class TaskOptions(TypedDict, total=False):
    session: str | None
    agent: str | None  # a specialist's name, or "auto" to choose by charter
    files: Iterable[Path | str]
    schema: Any  # a JSON Schema, or a type that Pydantic can validate; the answer is then `Result.data`
    model: str | None
    budget: float | None  # US dollars
    budget_tokens: int | None


class ScheduleOptions(TypedDict, total=False):
    """Those of `tenure cron add`."""

    task: str
    workflow: str
    inputs: Mapping[str, Any]
    agent: str
    mode: Mode
    allow: list[str]
    budget: float
    deliver: str
    overlap: str
    missed: str


class Run:
    """A run under way, from `Tenure.start`. Iterate over it for its events."""

    def __init__(self, launched: Launched, events: asyncio.Queue[Event | Progress | None]) -> None:
        self._launched = launched
        self._events = events
        launched.done.add_done_callback(lambda _: events.put_nowait(None))

    @property
    def id(self) -> str:
        return self._launched.run.context.run

    @property
    def session(self) -> str:
        return self._launched.run.context.session

    async def __aiter__(self) -> AsyncIterator[Event | Progress]:
        while event := await self._events.get():
            yield event
        self._events.put_nowait(None)  # so that a later loop ends too
        await self.result()

    async def steer(self, text: str) -> bool:
        """Send the model a message with its next request. False if the run is already over."""
        preparing.check_text(text)
        return await self._launched.run.steer(text)

    def cancel(self) -> None:
        """Stop as Ctrl-C does. Every open call gets a result, and the session can go on."""
        self._launched.run.interrupt()

    async def result(self) -> Result:
        """Wait for the end. Cancelling the wait, as a time-out does, cancels the run."""
        return await self._launched.finish()


class Tenure:
    """An embedded Tenure. Whatever is not given comes from the environment and config.yaml, as for the command."""

    def __init__(
        self,
        *,
        workspace: Path | str = ".",
        home: Path | str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        mode: Mode | None = None,
        max_steps: int | None = None,
        disable: Iterable[str] | None = None,
        tools: Iterable[Tool] = (),
        approver: Approver | None = None,
        user: str | None = None,
    ) -> None:
        flags: dict[str, object] = {"model": model, "base_url": base_url, "api_key": api_key, "mode": mode}
        flags |= {"max_steps": max_steps, "disable": disable}
        server = System(announce=log.info, home=home, flags=flags, tools=tools)
        server.own_config = server.config  # the program is the server, and these arguments are its set-up
        self._system = system = server.acting_for(user) if user else server
        self._workspace = system.workspace if system.confined else resolved(workspace)
        self._approver = approver
        self._live: set[Launched] = set()
        self._shapes: dict[str, Shape] = {}  # by unfinished run: the journal holds a type's schema, not the type

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Cancel the runs that are under way, end background jobs and close everything."""
        for launched in self._live:
            launched.run.interrupt()
        await asyncio.gather(*(launched.done for launched in self._live), return_exceptions=True)
        await self._system.server.aclose()

    def host(self, plugin: str) -> Host:
        """What the plugin or pack of that name is given here."""
        return self._system.host_of(plugin)

    async def run(self, task: str, **options: Unpack[TaskOptions]) -> Result:
        """Run a task until it is done, fails, stops or waits for an approval."""
        return await (await self._start(lambda _: None, task, **options)).finish()

    async def start(self, task: str, **options: Unpack[TaskOptions]) -> Run:
        """Start a task and return at once."""
        events: asyncio.Queue[Event | Progress | None] = asyncio.Queue()
        return Run(await self._start(events.put_nowait, task, **options), events)

    async def call(self, tool: str, arguments: Mapping[str, object], *, title: str = "") -> Result:
        """Make one call through the gate, with no model. `output` is the tool's text, and `data` its display."""
        calling = direct.call(self._system, Surface(approver=self._approver), self._workspace, tool, arguments, title)
        launched = await self._track(calling, None)
        return direct.with_display(launched, await launched.finish())

    async def ask(self, prompt: str, *, title: str = "Ask") -> str:
        """Put one question to the model, which gets no tools, memory or other prompt. Raises TenureError."""
        from tenure.app.learning.asking import ask

        preparing.check_text(prompt)
        settings = await preparing.prepare_base(self._system, self._workspace, None)
        return await ask(self._system, settings, prompt, title)

    async def resume(
        self,
        run: str | None = None,
        *,
        model: str | None = None,
        budget: float | None = None,
        budget_tokens: int | None = None,
    ) -> Result:
        """Carry on a run that was killed, stopped or failed; by default the latest."""
        run = run or locating.latest_unfinished(self._system).id
        surface, shape = Surface(approver=self._approver), self._shapes.get(run)
        change = await preparing.changes(self._system, model=model, budget=budget, budget_tokens=budget_tokens)
        resuming = launch.resume(self._system, surface, run, shape=shape, change=change)
        return await (await self._track(resuming, shape)).finish()

    async def approvals(self) -> list[ApprovalRequested]:
        """The requests that wait for an answer, oldest first."""
        return [request for _, request in await asyncio.to_thread(approvals.waiting, self._system)]

    async def approve(self, approval: str, *, always: bool = False) -> Result:
        """Allow a waiting call and carry its run on."""
        return await self._answer(approval, Answer(True, always=always))

    async def deny(self, approval: str, reason: str = "") -> Result:
        """Refuse a waiting call and carry its run on."""
        return await self._answer(approval, Answer(False, reason))

    async def add_pack(self, name: str) -> list[str]:
        """As `tenure packs add`, before anything has run here. Returns what is new, such as "agent recon"."""
        from tenure.app import unpacking

        return (await asyncio.to_thread(unpacking.add, self._system, name, self._workspace)).added

    async def schedule(self, name: str, when: str, **options: Unpack[ScheduleOptions]) -> dict[str, Any]:
        """Make the schedule of that name, or change and resume it. Returns it as `schedules` does."""
        from tenure.app import arranging

        return await asyncio.to_thread(arranging.ensure, self._system, self._workspace, name, when, options)

    async def unschedule(self, name: str) -> bool:
        """False if there was none."""
        from tenure.app import arranging

        return await asyncio.to_thread(arranging.remove, self._system, name)

    async def schedules(self) -> list[dict[str, Any]]:
        """As `tenure cron list --json`."""
        from tenure.app import arranging

        return await asyncio.to_thread(arranging.listed, self._system)

    async def has_worker(self) -> bool:
        """Whether anything runs that would fire a schedule."""
        from tenure.app.services import working

        return not await asyncio.to_thread(working.warning, self._system)

    async def _start(
        self,
        watch: Callable[[Event | Progress], None],
        task: str,
        *,
        session: str | None = None,
        agent: str | None = None,
        files: Iterable[Path | str] = (),
        schema: Any = None,
        model: str | None = None,
        budget: float | None = None,
        budget_tokens: int | None = None,
    ) -> Launched:
        system, surface = self._system, Surface(watch, self._approver)
        preparing.check_task(system, task, session)
        shape = None if schema is None else shape_of(schema)
        paths = [self._workspace / expanded(file) for file in ([files] if isinstance(files, str | Path) else files)]
        attached = await asyncio.to_thread(preparing.attach, system, paths)
        settings = await preparing.prepare(
            system, self._workspace, model=model, agent=agent, task=task, budget=budget, budget_tokens=budget_tokens
        )
        terms = await asyncio.to_thread(preparing.with_inputs, None, settings, paths)
        starting = launch.start(system, surface, task, settings, session, attached, shape, terms=terms)
        return await self._track(starting, shape)

    async def _answer(self, approval: str, answer: Answer) -> Result:
        surface, shape = Surface(approver=self._approver), self._shapes.get(approvals.run_of(approval))
        return await (await self._track(launch.answer(self._system, surface, approval, answer, shape), shape)).finish()

    async def _track(self, launching: Awaitable[Launched], shape: Shape | None) -> Launched:
        launched = await launching
        self._live.add(launched)
        if shape:
            self._shapes[launched.run.context.run] = shape

        def forget(_: object) -> None:
            self._live.discard(launched)
            if (ended := launched.run.state.ended) and ended.status == "done":
                self._shapes.pop(launched.run.context.run, None)

        launched.done.add_done_callback(forget)
        return launched


def run(task: str, **options: Any) -> Result:
    """Run one task from synchronous code. `options` are those of `Tenure` and of its `run`."""
    of_task = {name: options.pop(name) for name in TaskOptions.__annotations__ if name in options and name != "model"}

    async def once() -> Result:
        async with Tenure(**options) as tenure:
            return await tenure.run(task, **of_task)

    return asyncio.run(once())
