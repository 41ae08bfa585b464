"""Runs of one given call. They pass the gate and leave a journal as any run does, but no model is asked what to do."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tenure.app import launch
from tenure.app.approvals import Answer
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean
from tenure.core.effects import Effect
from tenure.core.errors import InputError
from tenure.core.events import (
    Administered,
    ApprovalRequested,
    CallFinished,
    Continued,
    Event,
    Replied,
    RunEnded,
    RunStarted,
)
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.core.runs import CALL_SESSIONS, RECORD_SESSIONS, RunSettings
from tenure.core.tools import SUPPLIED
from tenure.kernel.run import cleaned


async def perform(
    system: System,
    surface: Surface,
    task: str,
    settings: RunSettings,
    tool: str,
    arguments: Mapping[str, object],
    *,
    approved: Effect = Effect.EXECUTE,
    sessions: str = CALL_SESSIONS,
    new_run: str | None = None,
) -> Launched:
    """`task` names the run in lists. Its output is the call's result, which is also `run.state.result`.

    By typing a command, a person has answered what their mode would ask about it, up to the `approved` effect.
    The questions of rules and guards are still put.
    """

    async def approver(request: ApprovalRequested) -> Answer | bool | None:
        if request.rule.startswith("mode ") and request.effect.rank <= approved.rank:
            return Answer(True, "typed as a command")
        return await surface.approver(request) if surface.approver else None

    call = ToolCall("call_1", tool, json.dumps(arguments, ensure_ascii=False))
    launched = await launch.start(
        system,
        replace(surface, approver=approver),
        task,
        replace(settings, direct=True),
        opening=(Continued("task"), Replied(AssistantMessage(calls=(call,)), Usage())),
        new_session=sessions + secrets.token_hex(6),
        new_run=new_run,
    )
    launched.run.verbatim = {call.id: call.arguments}  # the journal has them redacted
    return launched


async def call(
    system: System, surface: Surface, workspace: Path, tool: str, arguments: Mapping[str, object], title: str = ""
) -> Launched:
    """For a program or a pack. It approves nothing: the mode asks as it would of a model."""
    if not tool.startswith(SUPPLIED) and tool not in system.toolbox.tools:
        from tenure.app import packs

        pack = tool.partition("_")[0]
        missing = pack in packs.installed() and pack not in packs.added(system.server.home)
        advice = f"Add its pack: tenure packs add {pack}" if missing else did_you_mean(tool, system.toolbox.tools)
        raise InputError(f"There is no tool `{tool[:80]}`, or it is switched off. {advice}")
    settings = system.settings(workspace, "")
    return await perform(system, surface, title or tool, settings, tool, arguments, approved=Effect.NONE)


def call_of(launched: Launched) -> CallFinished | None:
    """What came of its call, unless that still waits. Raises InputError if the call made no sense."""
    made = launched.run.state.result
    if made and made.outcome == "invalid":
        raise InputError(made.text)
    return made


def with_display(launched: Launched, result: Result) -> Result:
    """The result of a `call`, with the tool's `display` as its data."""
    made = call_of(launched)
    return replace(result, data=made.display) if made and made.outcome in ("ok", "error") else result


def put_on_record(system: System, title: str, *events: Event, session: str = "") -> None:
    """Journal what a person did outside any run, so that the audit trail has it. Blocks."""
    settings, session = (
        RunSettings(str(system.home), "", direct=True),
        session or RECORD_SESSIONS + secrets.token_hex(6),
    )
    whole = [RunStarted(title, settings), *events, RunEnded("answered")]
    system.journal.begin(run := secrets.token_hex(6), session).append(cleaned(whole, system.redact))
    system.hooks.on_record(run, events)


def note_change(system: System, action: str, detail: str, title: str = "") -> None:
    """Journal a change to the set-up, in words that an audit export shows. Blocks."""
    put_on_record(system, title or f"{action}: {detail}", Administered("", action, detail, system.principal.user))
