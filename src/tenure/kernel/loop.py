"""The agent loop. It starts from whatever the journal holds, so starting and resuming are the same."""

import logging
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from tenure.core.context import Context
from tenure.core.errors import DatabaseAwayError, ModelError, RunLostError, StopError, TenureError, describe
from tenure.core.events import Briefed, Continued, Event, ImagesDropped, Replied, RunEnded
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.core.plugins import Plugin, Quoted
from tenure.core.progress import Notice
from tenure.core.text import valid_unicode
from tenure.kernel.calling import Call, PassOverError, with_fallback
from tenure.kernel.compaction import fit, fits
from tenure.kernel.gate import Gate, abandon
from tenure.kernel.run import InterruptError, Run
from tenure.kernel.services import Engine
from tenure.kernel.steps import Step, is_unchecked, next_step

log = logging.getLogger(__name__)


class Overseer(Protocol):
    """Has a say in one run: what it records there decides the next step."""

    async def oversee(self, run: Run, step: Step) -> None:
        """Called before each step, the first and the last included, with what that would be as things stand."""


async def drive(run: Run, overseers: Sequence[Overseer] = ()) -> None:
    """Carry a run on until its end is recorded. Raises only if the journal cannot be written."""
    try:
        if not run.context.settings.direct:
            await _brief(run)
            with suppress(InterruptError):  # the first step records it
                await _recall(run)
        while not run.state.ended:
            await Gate(run).settle()
            for overseer in overseers:
                with suppress(InterruptError):
                    await overseer.oversee(run, _upcoming(run))
            await run.record_from(lambda: _next(run))
            if not run.state.ended:
                with suppress(InterruptError):  # the next step records it
                    await with_fallback(run, "main", partial(_step, run))
    except Exception as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        if isinstance(cause, DatabaseAwayError | RunLostError):  # it has not failed: it is left to be carried on
            raise cause from None
        ended = _ended_by(error)
        for overseer in overseers:
            try:
                await overseer.oversee(run, ended)
            except Exception:  # the first fault is the one to report
                log.debug("an overseer of run %s failed", run.context.run, exc_info=True)
        await run.record(*abandon(run.state, "skipped"), ended)


def _ended_by(error: Exception) -> RunEnded:
    if isinstance(error, StopError):
        return RunEnded(error.reason, error=str(error), cause=error.cause)
    if isinstance(error, ModelError):
        return RunEnded("model_error", error=str(error), cause=error.fault)
    cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
    log.debug("a run failed", exc_info=error)
    return RunEnded("internal_error", error=describe(cause))


def _upcoming(run: Run) -> Step:
    return next_step(run.state, run.context.settings.max_steps, run.interrupted, run.services.conform)


def _next(run: Run) -> list[Event]:
    step = _upcoming(run)
    if isinstance(step, Continued) or step.stop_reason == "approval":
        return [step]
    if step.stop_reason == "answered" and not run.context.settings.direct:
        if is_unchecked(run.state):
            raise TenureError("Nothing checked the answer.")
        run.warnings += _review(run, step.output)
    return [*abandon(run.state, "skipped"), replace(step, warnings=tuple(run.warnings))]


def _review(run: Run, answer: str) -> tuple[str, ...]:
    warnings: list[str] = []
    for name, plugin in run.services.plugins.items():
        try:
            warnings += plugin.review(run.context, answer) if plugin.review else ()
        except Exception as error:
            run.plugin_failed(name, error)
    return tuple(warnings)


def sections_of(plugins: Mapping[str, Plugin], context: Context) -> dict[str, str | Quoted]:
    offered = (plugin.sections(context) for plugin in plugins.values() if plugin.sections)
    return {name: section for sections in offered for name, section in sections.items()}


async def _brief(run: Run) -> None:
    """Record the prompt sections and tools that differ from what the session has been told."""
    told, untrusted = run.transcript.sections, False
    sections = dict.fromkeys(told, "")
    for name, section in sections_of(run.services.plugins, run.context).items():
        sections[name] = run.clean(section.text if isinstance(section, Quoted) else section)
        untrusted |= isinstance(section, Quoted) and run.context.distrusts(section.source)
    changed = {name: text for name, text in sections.items() if text != told.get(name, "")}
    tools = run.clean(run.services.toolbox.specs)
    if changed or tools != run.transcript.tools:
        await run.record(Briefed(changed, None if tools == run.transcript.tools else tools, untrusted))


async def _recall(run: Run) -> None:
    """Once for each task. A plugin that fails costs the run only what it would have added."""
    for name, plugin in run.services.plugins.items():
        if not plugin.recall or run.state.asked or run.state.forked or name in run.state.recalled_by:
            continue
        try:
            found = await run.wait_for(plugin.recall(run.context, run.state.task))
        except InterruptError:
            raise
        except Exception as error:
            run.plugin_failed(name, error)
        else:
            if found:
                await run.record(replace(found, plugin=name))


async def _step(run: Run, engine: Engine, patient: bool) -> None:
    """Record the model's reply, or what must change before it can give one."""
    transcript, name, settings = run.transcript, engine.model.name, run.context.settings
    # The history is never shrunk for a model that only stands in to save money.
    if not patient and name not in (settings.model, *settings.fallback) and not fits(run, engine):
        raise PassOverError
    room = await fit(run, engine)
    request = replace(transcript.request(), schema=run.context.settings.schema, answer_now=run.state.correcting)
    call = Call(
        run, engine, "main", request, int(transcript.size * transcript.scale), transcript.most_tokens(name), patient
    )
    try:
        completion = await call.complete()
    except InterruptError:
        if call.text:  # the user saw this much, so the conversation keeps it
            await run.record(Replied(AssistantMessage("".join(call.text), model=name), Usage(), "interrupted"))
        raise
    except ModelError as error:
        if error.fault == "image" and transcript.has_images:
            run.show(Notice(f"The model could not take an image, and goes on without it. {error}"))
            await run.record(ImagesDropped(str(error)))
        elif error.fault != "overflow":
            raise
        return
    calls = _with_unique_ids(completion.message.calls, transcript.call_ids)
    run.verbatim = {call.id: call.arguments for call in calls}
    await run.record(Replied(replace(completion.message, calls=calls), completion.usage, completion.finish, room))


def _with_unique_ids(calls: tuple[ToolCall, ...], taken: set[str]) -> tuple[ToolCall, ...]:
    """Some servers give no ids, and some number each reply's calls from zero."""
    unique: dict[str, ToolCall] = {}
    for call in calls:
        usable = call.id and call.id not in taken and call.id not in unique and call.id == valid_unicode(call.id)
        call = call if usable else replace(call, id=f"call_{secrets.token_hex(6)}")
        unique[call.id] = call
    return tuple(unique.values())
