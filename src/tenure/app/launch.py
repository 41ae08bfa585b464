"""Starts runs and carries them on."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tenure.app import approvals
from tenure.app.agents.oversight import overseers
from tenure.app.approvals import Answer, Approver
from tenure.app.hazards import hazard
from tenure.app.result import Result, result_of
from tenure.app.structured import Shape, shape_of
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.errors import InputError, TenureError
from tenure.core.progress import Notice, Progress
from tenure.core.runs import BATCH_SESSIONS, NO_CONVERSATIONS, Mode, Parent, RunSettings
from tenure.kernel.gate import abandon
from tenure.kernel.loop import drive
from tenure.kernel.run import Run
from tenure.kernel.services import Services
from tenure.kernel.state import State
from tenure.kernel.toolbox import Toolbox
from tenure.store import locks
from tenure.store.journal import Record, RunInfo

LONGEST_TASK = 1_000_000  # characters
STALE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Surface:
    """The terminal, program or page through which a person follows a run."""

    watch: Callable[[ev.Event | Progress], None] = lambda _: None
    approver: Approver | None = None


@dataclass(frozen=True)
class Launched:
    run: Run
    done: asyncio.Task[Result]


def check_text(text: str) -> None:
    if not text.strip():
        raise InputError("The message is empty. Say what you want done.")
    if len(text) > LONGEST_TASK:
        raise InputError(f"The message is longer than {LONGEST_TASK:,} characters. Put it in a file and name the file.")


def check_task(system: System, task: str, session: str | None) -> None:
    """Everything that can be refused before a model is opened, which may take a download."""
    check_text(task)
    if session is not None:
        last_run(system, session)
    check_set_up(system)


def check_set_up(system: System) -> None:
    _ = system.toolbox, system.policy
    if system.config.sandbox.kind != "auto":
        _ = system.sandbox.gap  # raises if the chosen kind does not work


def attach(system: System, paths: Iterable[Path]) -> list[ev.Attached]:
    from tenure.tools import files

    return [files.attach(path, system.installer) for path in paths]


async def prepare(
    system: System,
    workspace: Path,
    *,
    model: str | None = None,
    agent: str | None = None,
    budget: float | None = None,
    budget_tokens: int | None = None,
) -> RunSettings:
    """The settings of a new run. This opens its model, which may take a download."""
    if agent not in (None, "assistant"):
        raise InputError(f"There is no agent {agent!r}. The built-in one is `assistant`.")
    try:
        name = (await (system.models.open(model) if model else system.models.default())).name
    except TenureError:
        if not (system.config.fallback and (name := model or system.config.model or "")):
            raise  # with a fallback, the run itself reports the fault and goes on down the chain
    settings = system.settings(workspace, name)
    if settings.mode in ("auto", "accept-edits") and (warning := hazard(workspace)):
        system.announce(f"Warning: {warning}")
    return with_budget(settings, budget, budget_tokens)


def with_budget(settings: RunSettings, usd: float | None, tokens: int | None) -> RunSettings:
    if not (usd is None or 0 <= usd <= 1e9) or not (tokens is None or tokens > 0):
        raise InputError("A budget is a number of US dollars from 0 up, or of tokens from 1 up.")
    given: dict[str, Any] = {"budget_usd": usd, "budget_tokens": tokens}
    return replace(settings, **{key: value for key, value in given.items() if value is not None})


async def changes(
    system: System,
    *,
    model: str | None = None,
    mode: Mode | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    budget_tokens: int | None = None,
) -> Callable[[RunSettings], RunSettings]:
    """What the user asks to have different when a run is resumed or forked."""
    given: dict[str, Any] = {key: value for key, value in (("mode", mode), ("max_steps", max_steps)) if value}
    if model:
        name = (await system.models.open(model)).name
        given |= {"model": name, "base_url": system.models.address_to_store(name), "route_easy_turns": False}
    return lambda settings: with_budget(replace(settings, **given), budget, budget_tokens)


async def start(
    system: System,
    surface: Surface,
    task: str,
    settings: RunSettings,
    session: str | None = None,
    opening: Sequence[ev.Event] = (),
    shape: Shape | None = None,
    *,
    new_session: str | None = None,
    new_run: str | None = None,
    parent: Parent | None = None,
) -> Launched:
    """`session` is one to continue. Without it a new one begins, whose id is `new_session` if that is given.

    `opening` is stored with the task: its attachments, say.
    """
    check_task(system, task, session)
    settings = replace(settings, schema=shape.schema if shape else None)
    context = system.context(settings, new_run or _new_id(), session or new_session or _new_id())
    with ExitStack() as held:
        held.enter_context(locks.hold(system.locks, context.session))
        history = system.journal.records(session=session) if session else []
        context = replace(context, events=await _supersede(system, context, history))
        inherited = sum(record.session != session for record in history)
        writer = system.journal.begin(context.run, context.session, len(context.events) - inherited)
        run = Run(context, _services(system, surface, context, shape), writer)
        await run.record(ev.RunStarted(task, settings, parent), *opening)
        return _launch(system, run, held.pop_all(), shape)


async def branch(
    system: System, surface: Surface, past: Sequence[ev.Event], started: ev.RunStarted, message: str
) -> Launched:
    """Begin a new session with a fork, whose conversation so far is `past`."""
    context = replace(system.context(started.settings, _new_id(), _new_id()), events=past)
    shape = None if started.settings.schema is None else shape_of(started.settings.schema)
    with ExitStack() as held:
        held.enter_context(locks.hold(system.locks, context.session))
        writer = system.journal.begin(context.run, context.session)
        run = Run(context, _services(system, surface, context, shape), writer)
        await run.record(started, *([ev.Steered(message)] if message else []))
        return _launch(system, run, held.pop_all(), shape)


async def resume(
    system: System,
    surface: Surface,
    run_id: str,
    answer: tuple[str, Answer] | None = None,
    *,
    shape: Shape | None = None,
    change: Callable[[RunSettings], RunSettings] = lambda settings: settings,
) -> Launched:
    """Carry a run on with the settings that it had, or a `change` of them, first answering an approval if asked to."""
    info = system.journal.run(run_id)
    with ExitStack() as held:
        held.enter_context(locks.hold(system.locks, info.session))
        history = system.journal.records(session=info.session)
        state = State.of(record.event for record in history if record.run == run_id)
        request = approvals.open_request(state, answer[0]) if answer else None
        if history[-1].run != run_id or (state.ended and state.ended.status == "done"):
            how = "is done" if history[-1].run == run_id else "was followed by another"
            raise InputError(f"Run {run_id} {how}. Go on with: tenure run --session {info.session} TASK")
        settings = change(state.settings or info.settings)
        context = replace(system.context(settings, run_id, info.session), events=[each.event for each in history])
        if not (settings.fallback or settings.direct):  # a missing key should not use up an approval
            await system.models.open(settings.model, settings.base_url)
        shape = None if settings.schema is None else shape or shape_of(settings.schema)
        services = _services(system, surface, context, shape)
        if request and answer and answer[1].approved and request.tool not in services.toolbox.tools:
            raise InputError(f"The tool `{request.tool}` is not installed here. Approve it in the program that has it.")
        answered = [approvals.accept(system, request, answer[1], context.workspace)] if request and answer else []
        run = Run(context, services, system.journal.claim(history[-1]))
        await run.record(ev.RunResumed(None if settings == state.settings else settings), *answered)
        return _launch(system, run, held.pop_all(), shape)


async def answer(
    system: System, surface: Surface, approval: str, given: Answer, shape: Shape | None = None
) -> Launched:
    try:
        run_id = system.journal.run(approvals.run_of(approval)).id
    except InputError:
        raise InputError(f"There is no approval {approval!r}. `tenure approvals` lists those that wait.") from None
    return await resume(system, surface, run_id, (approval, given), shape=shape)


def last_run(system: System, session: str) -> RunInfo:
    if found := system.journal.runs(session=session, limit=1):
        return found[0]
    raise InputError(f"There is no session {session!r}. `tenure runs list` shows them; name none to start a new one.")


def toolbox_for(system: System, settings: RunSettings) -> Toolbox:
    return system.toolbox if settings.tools else Toolbox(())


def is_dead(system: System, info: RunInfo) -> bool:
    return info.status == "running" and not locks.is_held(system.locks, info.session)


def latest_unfinished(system: System) -> RunInfo:
    """The run that `resume` means when it names none. Old work and a batch's rows are revived only by name."""
    unfinished = partial(system.journal.runs, status=("running", "waiting", "stopped", "failed"), last_of_session=True)
    for info in unfinished(without=NO_CONVERSATIONS, limit=100):
        if locks.is_held(system.locks, info.session):
            continue
        if (idle := time.time() - info.updated) > STALE_SECONDS:
            raise InputError(
                f"The latest unfinished run ({info.task[:60]!r}) has been idle for {idle / 3600:.0f} hours. "
                f"If you still want it, name it: tenure resume {info.id}"
            )
        return info
    if any(info.session.startswith(BATCH_SESSIONS) for info in unfinished(limit=1)):
        raise InputError("Only rows of a batch are unfinished. Run the same `tenure batch` command again.")
    raise InputError("There is no unfinished run to resume.")


def _launch(system: System, run: Run, held: ExitStack, shape: Shape | None) -> Launched:
    async def to_the_end() -> Result:
        with held:
            await drive(run, overseers(system, run))
        context = run.context
        return result_of(context.run, context.session, context.settings.model, run.state, shape.parse if shape else str)

    return Launched(run, asyncio.create_task(to_the_end()))


async def _supersede(system: System, context: Context, history: list[Record]) -> Sequence[ev.Event]:
    """End the session's last run if it was killed or is waiting, and return the session's events."""
    events = [record.event for record in history]
    if not history or (info := system.journal.run(history[-1].run)).status not in ("running", "waiting"):
        return events
    context = replace(context, run=info.id, settings=info.settings, events=events)
    run = Run(context, _services(system, Surface(), context, None), system.journal.claim(history[-1]))
    await run.record(ev.RunResumed(), *abandon(run.state, "superseded"), ev.RunEnded("superseded"))
    return run.context.events


def _services(system: System, surface: Surface, context: Context, shape: Shape | None) -> Services:
    async def approver(request: ev.ApprovalRequested) -> ev.ApprovalAnswered | None:
        if not (surface.approver and approvals.may_answer(system, request)):
            return None
        given = await surface.approver(request)
        if given is None:
            return None
        try:
            return approvals.accept(
                system, request, given if isinstance(given, Answer) else Answer(given is True), context.workspace
            )
        except InputError as error:
            surface.watch(Notice(str(error)))
            return None

    return Services(
        router=system.router,
        meter=system.meter,
        toolbox=toolbox_for(system, context.settings),
        plugins=system.plugins,
        policy=system.policy.decide,
        redact=system.redact,
        watch=surface.watch,
        approver=approver,
        conform=shape.conform if shape else str.strip,
    )


def _new_id() -> str:
    return secrets.token_hex(6)
