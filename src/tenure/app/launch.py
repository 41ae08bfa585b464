"""Starts runs and carries them on."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from tenure.agents.terms import Terms
from tenure.app import approvals
from tenure.app.agents.articles import may_bind
from tenure.app.agents.oversight import overseers
from tenure.app.approvals import Answer
from tenure.app.live import TURN, Launched, Surface
from tenure.app.locating import agent_of, is_promised, outermost
from tenure.app.preparing import check_task
from tenure.app.publicly import plugins_for
from tenure.app.result import Result, result_of
from tenure.app.structured import Shape, shape_of
from tenure.app.system import System
from tenure.app.users import quotas
from tenure.app.users.confinement import check_may_act, check_run
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.errors import InputError, RunLostError
from tenure.core.progress import Notice, Progress
from tenure.core.runs import ASSISTANT, Parent, RunSettings
from tenure.kernel.gate import abandon
from tenure.kernel.loop import drive
from tenure.kernel.run import Run, cleaned
from tenure.kernel.screening import refusal, screen
from tenure.kernel.services import Services
from tenure.kernel.state import State
from tenure.store import locks
from tenure.store.journal import Record, RunInfo
from tenure.store.writer import Writer


@dataclass(frozen=True)
class Birth:
    """How a child comes to be."""

    run: str
    session: str  # unless it continues one
    parent: Parent
    worktree: bool
    claim: Callable[[], Awaitable[None]]  # called once nothing can refuse the task, and before it starts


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
    terms: Terms | None = None,
    birth: Birth | None = None,
    queued: bool = False,
) -> Launched:
    """`session` is one to continue. Without it a new one begins, whose id is `new_session` if that is given.

    `opening` is stored with the task: its attachments, say. `terms` add to what judges it.
    A `queued` run is recorded and left to a worker. Its result comes at once, and says that it is running.
    """
    check_may_act(system)
    check_task(system, task, session)
    if session and (had := agent_of(system, session)) not in (ASSISTANT, settings.agent):
        raise InputError(
            f"Session {session} is {had}'s, and may hold its private memory and skills. "
            f"Go on with {had}, or start a new session with {settings.agent}."
        )
    new_run, new_session = (birth.run, birth.session) if birth else (new_run, new_session)
    run_id, own = new_run or _new_id(), session or new_session or _new_id()
    settings = replace(settings, schema=shape.schema if shape else None)
    if session and settings.agent != ASSISTANT:
        terms = replace(terms or Terms(), no_credit="it follows up an earlier task")
    check_run(system, settings, own)
    with ExitStack() as held:
        held.enter_context(locks.hold(system.locks, own))
        held.enter_context(nullcontext() if queued else quotas.place(system, settings, own))
        settings, assigned = await _admit(system, run_id, own, task, settings, terms, birth)
        context = system.context(settings, run_id, own)
        history = system.journal.records(session=session) if session else []
        opening = [*opening, *await _screened(system, context, history, task)]
        context = replace(context, events=await _supersede(system, context, history))
        inherited = sum(record.session != session for record in history)
        writer = system.journal.begin(context.run, context.session, len(context.events) - inherited)
        run = Run(context, _services(system, surface, context, shape), _fitted(system, writer, settings, queued))
        await run.record(ev.RunStarted(task, settings, birth.parent if birth else None), *assigned, *opening)
        return _left(system, surface, run) if queued else _launch(system, surface, run, writer, held.pop_all(), shape)


async def branch(
    system: System,
    surface: Surface,
    past: Sequence[ev.Event],
    started: ev.RunStarted,
    message: str,
    birth: Birth | None = None,
    terms: Terms | None = None,
) -> Launched:
    """Begin a new session with a fork, whose conversation so far is `past`."""
    run_id, session = (birth.run, birth.session) if birth else (_new_id(), _new_id())
    check_run(system, started.settings, session)
    settings, assigned = replace(started.settings, service=""), list[ev.Event]()
    if terms or settings.tier or birth:
        terms = replace(terms or Terms(), no_credit="it is a fork")
        settings = settings if birth else replace(settings, desk=None)
        settings, assigned = await _admit(system, run_id, session, started.task, settings, terms, birth)
    context = replace(system.context(settings, run_id, session), events=past)
    assigned += await _screened(system, context, [], message) if message else []
    shape = None if settings.schema is None else shape_of(settings.schema)
    with ExitStack() as held:
        held.enter_context(locks.hold(system.locks, context.session))
        held.enter_context(quotas.place(system, settings, session))
        writer = system.journal.begin(context.run, context.session)
        run = Run(context, _services(system, surface, context, shape), _fitted(system, writer, settings))
        await run.record(replace(started, settings=settings), *assigned, *([ev.Steered(message)] if message else []))
        return _launch(system, surface, run, writer, held.pop_all(), shape)


async def resume(
    system: System,
    surface: Surface,
    run_id: str,
    answer: tuple[str, Answer] | None = None,
    *,
    shape: Shape | None = None,
    change: Callable[[RunSettings], RunSettings] = lambda settings: settings,
    queued: bool = False,
    only_open: bool = False,
) -> Launched:
    """Carry a run on with the settings that it had, or a `change` of them, first answering an approval if asked to.

    With `only_open`, one that has ended or parked meanwhile is left alone.
    """
    check_may_act(system)
    info = system.journal.run(run_id)
    with ExitStack() as held:
        held.enter_context(locks.hold(system.locks, info.session))
        history = system.journal.records(session=info.session)
        state = State.of(record.event for record in history if record.run == run_id)
        if only_open and state.ended:
            raise RunLostError(f"Another process has just carried on run {run_id}.")
        request = approvals.open_request(state, answer[0]) if answer else None
        if history[-1].run != run_id or (state.ended and state.ended.status == "done"):
            how = "is done" if history[-1].run == run_id else "was followed by another"
            raise InputError(f"Run {run_id} {how}. Go on with: tenure run --session {info.session} TASK")
        settings = change(had := state.settings or info.settings)
        check_run(system, settings, info.session)
        held.enter_context(nullcontext() if queued else quotas.place(system, settings, info.session))
        if settings.tier or settings.desk or settings.host:
            from tenure.app.agents.appointing import readmit

            settings = await asyncio.to_thread(readmit, system, had, settings)
        context = replace(system.context(settings, run_id, info.session), events=[each.event for each in history])
        if not (settings.fallback or settings.direct):  # a missing key should not use up an approval
            await system.models.open(settings.model, settings.base_url)
        shape = None if settings.schema is None else shape or shape_of(settings.schema)
        services = _services(system, surface, context, shape)
        if request and answer and answer[1].approved and not services.toolbox.get(request.tool):
            raise InputError(f"The tool `{request.tool}` is not installed here. Approve it in the program that has it.")
        answered = [approvals.accept(system, request, answer[1], settings.workspace)] if request and answer else []
        writer = _fitted(system, system.journal.claim(history[-1]), settings, queued)
        run = Run(context, services, writer)
        await run.record(ev.RunResumed(None if settings == state.settings else settings), *answered)
        await _dismiss(system, [request] if request else [])
        if queued:
            return _left(system, surface, run)
        await system.live.catch_up(run)
        return _launch(system, surface, run, writer, held.pop_all(), shape)


async def answer(
    system: System, surface: Surface, approval: str, given: Answer, shape: Shape | None = None, *, queued: bool = False
) -> Launched:
    """A child's question is answered by way of the outermost run that waits for it, which is then carried on."""
    try:
        asker = system.journal.run(approvals.run_of(approval))
    except InputError:
        raise InputError(f"There is no approval {approval!r}. `tenure approvals` lists those that wait.") from None
    top = outermost(system, asker)
    if top is asker:
        return await resume(system, surface, asker.id, (approval, given), shape=shape, queued=queued)
    if queued:  # the answer cannot travel with the job, so it is recorded where it was asked for
        await (await resume(system, surface, asker.id, (approval, given), queued=True)).done
        return await resume(system, surface, top.id, shape=shape, queued=True)
    approvals.check(system, approvals.open_request(approvals.state_of(system, asker.id), approval), given)
    return await resume(system, replace(surface, answers={approval: given}), top.id, shape=shape)


async def close(system: System, info: RunInfo, ended: ev.RunEnded) -> None:
    """End a run without carrying it on. A process that still has it can append no more."""
    records = system.journal.records(run=info.id)
    state = State.of(record.event for record in records)
    events = [ev.RunResumed(), *abandon(state, "skipped"), ended]
    writer = _fitted(system, system.journal.claim(records[-1]), info.settings)
    await asyncio.to_thread(writer.append, cleaned(events, system.redact))
    await _dismiss(system, state.pending)
    await system.hooks.on_closed(info)
    if info.settings.service:
        from tenure.app.services.endings import tell

        await tell(system, info.settings.service, writer, approvals.result_on_record(system, info))


async def _screened(system: System, context: Context, history: Sequence[Record], task: str) -> list[ev.Event]:
    """A task that is refused is never stored; only the refusal is."""
    said = await screen(system.plugins, replace(context, events=[each.event for each in history]), task)
    if refused := refusal(said):
        from tenure.app.direct import put_on_record

        await asyncio.to_thread(put_on_record, system, "a prompt was refused", *said)
        raise InputError(system.redact(f"The prompt was refused by {refused.by}: {refused.text}"))
    return said


async def _admit(
    system: System, run: str, session: str, task: str, settings: RunSettings, terms: Terms | None, birth: Birth | None
) -> tuple[RunSettings, list[ev.Event]]:
    assigned = None
    plain = settings.agent == ASSISTANT and not (terms or birth or settings.tier or may_bind(system, settings))
    if not (settings.direct or plain):
        from tenure.app.agents.appointing import admit

        worktree = bool(birth and birth.worktree)
        settings, assigned = await asyncio.to_thread(
            admit, system, run, session, task, settings, terms or Terms(), worktree
        )
    if birth:
        await birth.claim()
    return settings, [assigned] if assigned else []


def _fitted(system: System, writer: Writer, settings: RunSettings, queued: bool = False) -> Writer:
    if turn := TURN.get():
        writer.dropped = lambda: turn.dropped
    if queued or settings.service or writer.head.length:  # one that is taken up may have been queued
        from tenure.app.services.endings import errands

        writer.errands = partial(errands, system, settings, writer.run, queued)
    return writer


def _left(system: System, surface: Surface, run: Run) -> Launched:
    async def as_it_stands() -> Result:
        system.bell.set()
        return result_of(run.context.run, run.context.session, run.context.settings.model, run.state)

    return Launched(run, asyncio.create_task(as_it_stands()), surface)


def _launch(
    system: System, surface: Surface, run: Run, writer: Writer, held: ExitStack, shape: Shape | None
) -> Launched:
    async def to_the_end() -> Result:
        context, parse = run.context, shape.parse if shape else str
        with held:
            await drive(run, overseers(system, run))
            result = result_of(context.run, context.session, context.settings.model, run.state, parse)
            if context.settings.desk and result.status != "waiting":
                from tenure.app.agents.appointing import dismiss

                result = replace(result, changes=await asyncio.to_thread(dismiss, system, context))
        if result.status == "waiting":
            result = await asyncio.to_thread(approvals.with_forms, system, result)
        if any(each.role for each in result.approvals):
            from tenure.app.users.summoning import summon

            await asyncio.to_thread(summon, system, result.approvals)
        if run.state.children:
            result = await asyncio.to_thread(approvals.with_children, system, result)
        if context.settings.service:
            from tenure.app.services.endings import tell

            await tell(system, context.settings.service, writer, result)
        return result

    system.live.add(launched := Launched(run, asyncio.create_task(to_the_end()), surface))
    return launched


async def _supersede(system: System, context: Context, history: list[Record]) -> Sequence[ev.Event]:
    """End the session's last run if it was killed or is waiting, and return the session's events."""
    events = [record.event for record in history]
    if not history or (info := system.journal.run(history[-1].run)).status not in ("running", "waiting"):
        return events
    if info.status == "running" and is_promised(system, info.id):
        raise locks.BusyError(f"Run {info.id} of this session is queued. Wait for it, or: tenure kill {info.id}")
    if any(isinstance(event, ev.Delegated) for event in events):
        from tenure.app.control import end_children

        await end_children(system, info.id)
    context = replace(context, run=info.id, settings=info.settings, events=events)
    writer = _fitted(system, system.journal.claim(history[-1]), info.settings)
    run = Run(context, _services(system, Surface(), context, None), writer)
    asked = run.state.pending
    await run.record(ev.RunResumed(), *abandon(run.state, "superseded"), ev.RunEnded("superseded"))
    await _dismiss(system, asked)
    return run.context.events


async def _dismiss(system: System, settled: Sequence[ev.ApprovalRequested]) -> None:
    for request in settled:
        if request.role:
            from tenure.app.users.summoning import dismiss

            await asyncio.to_thread(dismiss, system, request.id, request.role)


def _services(system: System, surface: Surface, context: Context, shape: Shape | None) -> Services:
    async def approver(request: ev.ApprovalRequested) -> ev.ApprovalAnswered | None:
        if not (surface.approver and approvals.may_answer(system, request)):
            return None
        async with surface.asking:
            given = await surface.approver(request)
        if given is None:
            return None
        try:
            answer = given if isinstance(given, Answer) else Answer(given is True)
            return approvals.accept(system, request, answer, context.settings.workspace)
        except InputError as error:
            surface.watch(Notice(str(error)))
            return None

    def watch(event: ev.Event | Progress) -> None:
        surface.watch(event)
        system.live.overhear(context.session, context.run, event)

    return Services(
        router=system.router,
        meter=system.meter,
        toolbox=system.toolbox_for(context.settings),
        plugins=plugins_for(context.session, system.plugins),
        policy=system.policy_for(context.settings),
        redact=system.redact,
        watch=watch,
        approver=approver,
        conform=shape.conform if shape else str.strip,
    )


def _new_id() -> str:
    return secrets.token_hex(6)
