"""Carries out a firing's action, and records what came of it. Doing so again repeats nothing."""

import asyncio
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from tenure.app import launch, preparing
from tenure.app.direct import perform
from tenure.app.hooking import SERVICE
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.services import notifying
from tenure.app.services.carrying import carry
from tenure.app.services.hooks import commands
from tenure.app.services.hooks.awaited import say
from tenure.app.services.hooks.firing import log_of, pause
from tenure.app.services.jobs import Job
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import DatabaseAwayError, ToolError, describe
from tenure.core.events import CallStarted, Delegated
from tenure.core.runs import CALL_SESSIONS, HOOK_SESSIONS, Mode, RunSettings
from tenure.core.text import one_line
from tenure.core.tools import Tool, ToolResult, tool
from tenure.kernel.services import Policy
from tenure.store.hooks import UNDER_WAY, Firing
from tenure.tools.shell import report
from tenure.triggers.hooks import Hook, as_text, filled

MOST_FAILURES = 3  # in a row, of an action that spends money
LONGEST_EVENT = 30_000  # characters that an agent is given


async def handle(system: System, job: Job) -> None:
    await carry_out(system, job.id)


async def carry_out(system: System, id: str) -> Firing | None:
    log = log_of(system)
    firing = await asyncio.to_thread(log.get, id)
    if not firing or firing.state not in UNDER_WAY:
        return firing
    try:
        hook = system.hooks.runtime.book.find(firing.source, firing.hook)
        if not hook or (hook.on, hook.action) != (firing.event, firing.action):
            await asyncio.to_thread(log.move, id, "skipped", detail="The hook is gone, or is no longer trusted.")
        else:
            acts = not (hook.action == "notify" or hook.read_only or _mode(system, hook, firing) == "plan")
            writes = acts or hook.to.startswith("file:")
            await asyncio.to_thread(log.move, id, "running", among=["queued"], started=time.time(), writes=writes)
            await _act(system, hook, replace(firing, writes=writes))
    except DatabaseAwayError:
        raise
    except Exception as error:  # left open, it would keep its timer or watcher from ever firing again
        await asyncio.to_thread(conclude, system, firing, "failed", describe(error))
    return await asyncio.to_thread(log.get, id)


async def ended(system: System, id: str, result: Result) -> None:
    if not (firing := await asyncio.to_thread(log_of(system).get, id)) or firing.ended:
        return
    if result.status == "waiting":
        asked = ", ".join(each.id for each in result.approvals)
        await asyncio.to_thread(
            log_of(system).move, id, "waiting", run=result.run, detail=f"It needs approval {asked}."
        )
        return
    hook = system.hooks.runtime.book.find(firing.source, firing.hook) if firing.action == "ask" else None
    if hook and hook.to:
        text = result.output or result.error
        await notifying.notify(system, id, f"Hook {hook.name}", text, hook.to, result.session, firing.workspace)
    state = "done" if result.status == "done" else "failed"
    to_a_file = bool(hook and hook.to.startswith("file:"))
    writes = to_a_file or (firing.writes and await asyncio.to_thread(_may_have_written, system, result.run))
    detail = result.error.strip().rpartition("\n")[2].strip("[]") if firing.action == "run" else result.error
    await asyncio.to_thread(conclude, system, replace(firing, run=result.run, writes=writes), state, detail)


def conclude(system: System, firing: Firing, state: str, detail: str = "", ended: float | None = None) -> None:
    """Blocks."""
    log, detail = log_of(system), one_line(system.redact(detail), 300)
    moved = log.move(firing.id, state, detail=detail, run=firing.run, writes=firing.writes, ended=ended)
    if moved and state == "failed" and firing.action in ("ask", "workflow"):
        with log.turn(firing.source, firing.hook) as turn:
            paused, since = turn.pause()
            if not paused and turn.outcomes(since, MOST_FAILURES) == ["failed"] * MOST_FAILURES:
                pause(system, turn, firing, f"failed {MOST_FAILURES} times in a row")


def tool_of(system: System, settings: RunSettings) -> Tool:
    """The one tool of a run that is a hook's command."""

    def fired() -> tuple[Firing, Hook]:
        firing = log_of(system).get(settings.service.removeprefix(SERVICE))
        if firing and (hook := system.hooks.runtime.book.find(firing.source, firing.hook)) and hook.action == "run":
            return firing, hook
        raise ToolError("The hook is gone, or is no longer trusted.")

    def assess(context: Context, command: str) -> Effects:
        if system.redact((hook := fired()[1]).what) != system.redact(command):
            raise ToolError("The hook's command has changed since it fired.")
        return commands.assess(system, context, hook, read_only=False)

    @tool(effect=assess, name=commands.TOOL)
    async def run(context: Context, command: str, network: bool, secrets: list[str]) -> ToolResult:
        firing, hook = await asyncio.to_thread(fired)
        said = await commands.execute(system, context, hook, context.effects, firing.data)
        return report.result(said.output, said.failure, failed=bool(said.failure))

    return run


def policy_of(system: System, settings: RunSettings) -> Policy:
    firing = log_of(system).get(settings.service.removeprefix(SERVICE))
    return commands.policy(system, firing.hook if firing else "")


async def _act(system: System, hook: Hook, firing: Firing) -> None:
    if hook.action == "notify":
        text = as_text(filled(hook.what, firing.data))
        to = notifying.destination(system, hook.to, Path(firing.workspace))
        session = firing.data.get("session", "")
        sent = await notifying.notify(system, firing.id, f"Hook {hook.name}", text, to, session, firing.workspace)
        await asyncio.to_thread(conclude, system, firing, "done", f"Notification {sent}.")
    elif hook.action == "workflow":
        from tenure.app.services.hooks import flows

        await flows.start(system, hook, firing, _mode(system, hook, firing))
    else:
        begin = partial(_command if hook.action == "run" else _ask, system, hook, firing)
        await ended(system, firing.id, await carry(system, _run_of(firing), begin))


def _mode(system: System, hook: Hook, firing: Firing) -> Mode:
    """The hook's own, whatever was chosen for the workspace; but `plan` holds."""
    return "plan" if firing.plan or system.settings(Path(firing.workspace), "").mode == "plan" else hook.mode


async def _command(system: System, hook: Hook, firing: Firing) -> Launched:
    settings = _for(firing, system.settings(Path(firing.workspace), ""), _mode(system, hook, firing))
    task, arguments = f"hook {hook.name}, on {hook.on}", commands.arguments_of(hook)
    sessions = CALL_SESSIONS + HOOK_SESSIONS
    return await perform(
        system, Surface(), task, settings, commands.TOOL, arguments, sessions=sessions, new_run=_run_of(firing)
    )


async def _ask(system: System, hook: Hook, firing: Firing) -> Launched:
    base = await preparing.prepare(
        system, Path(firing.workspace), agent=hook.specialist, task=hook.what, budget=hook.budget
    )
    mode = system.staff.mode_for(base.agent, _mode(system, hook, firing))
    settings = replace(_for(firing, base, mode), allowed=hook.allow)
    event = json.dumps(firing.data, ensure_ascii=False, indent=1).replace("<", "\\u003c")
    event = event if len(event) <= LONGEST_EVENT else f"{event[:LONGEST_EVENT]}\n[cut short]"
    task = say("task", task=hook.what, name=hook.name, event=event)
    run = _run_of(firing)
    return await launch.start(system, Surface(), task, settings, new_run=run, new_session=HOOK_SESSIONS + run)


def _for(firing: Firing, settings: RunSettings, mode: Mode) -> RunSettings:
    return replace(settings, mode=mode, service=SERVICE + firing.id, untrusted_task=firing.untrusted)


def _run_of(firing: Firing) -> str:
    return firing.id[-12:]


def _may_have_written(system: System, run: str) -> bool:
    events = (record.event for record in system.journal.records(run=run))
    return any(
        isinstance(each, Delegated) or (isinstance(each, CallStarted) and each.effect.rank >= Effect.WRITE.rank)
        for each in events
    )
