"""Joins schedules to a run. What does the work is imported at the first call."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.messages import AssistantMessage
from tenure.core.model import Usage
from tenure.core.plugins import Plugin
from tenure.core.text import one_line
from tenure.core.tools import ToolResult, tool
from tenure.kernel.notes import Remarks
from tenure.kernel.run import Run
from tenure.kernel.state import State
from tenure.kernel.steps import Step

if TYPE_CHECKING:
    from tenure.app.system import System

NAME = "schedules"
_ASKS = {"propose_schedule": "only you can make a schedule.", "pause_schedule": "only you can pause a schedule."}

say = Remarks(Path(__file__).with_name("remarks.toml"))


def plugin(system: "System") -> Plugin:
    def assess(
        context: Context,
        when: str,
        task: str,
        name: str | None,
        timezone: str | None,
        mode: str | None,
        allow: list[str] | None,
    ) -> Effects:
        from tenure.app.services.schedules import proposing

        return proposing.assess(system, context, proposing.Proposal(when, task, name, timezone, mode, allow))

    @tool(effect=assess, rare=True)
    def propose_schedule(
        context: Context,
        when: Annotated[str, 'Such as "every weekday at 9am", "every 2h", "tomorrow at 17:30", or a cron expression'],
        task: Annotated[str, "Complete in itself: each run starts afresh, and its answer is sent to the user"],
        name: str | None = None,
        timezone: Annotated[str | None, "An IANA name; by default this machine's"] = None,
        mode: Annotated[Literal["plan", "default", "accept-edits", "auto"] | None, "By default yours"] = None,
        allow: Annotated[list[str] | None, "Rules that it needs, such as web_fetch(host:example.com)"] = None,
    ) -> ToolResult:
        """Propose a task to run later or again and again: a reminder, a timer, a cron job, a daily digest.

        The user sees it and decides.
        """
        from tenure.app.services.schedules import proposing

        return proposing.accept(system, context, proposing.Proposal(when, task, name, timezone, mode, allow))

    @tool(effect="none", concurrent=True, idempotent=True, rare=True)
    def list_schedules(context: Context) -> ToolResult:
        """List the scheduled tasks (cron jobs, reminders), with the next run of each."""
        from tenure.app.services.schedules import proposing

        return proposing.listing(system, context)

    def assess_pause(context: Context, name: str) -> Effects:
        from tenure.app.services.schedules import proposing

        return Effects(effect=Effect.NONE, idempotent=True, summary=proposing.find(system, context, name).name)

    @tool(effect=assess_pause, rare=True)
    def pause_schedule(context: Context, name: str) -> str:
        """Pause a scheduled task (a cron job, a reminder), so that it stops until the user resumes it."""
        from tenure.app.services.schedules import proposing

        return proposing.pause(system, context, name)

    @tool(effect=lambda reason: Effects(effect=Effect.NONE, idempotent=True, summary=one_line(reason)))
    async def nothing_to_report(reason: Annotated[str, "One line, for the history"] = "") -> str:
        """End this scheduled run without sending the user anything."""
        return "Nothing will be sent."

    return Plugin(tools=[propose_schedule, list_schedules, pause_schedule, nothing_to_report], guard=_guard)


class Silence:
    """Ends a scheduled run that has nothing to report, with no further call to the model."""

    async def oversee(self, run: Run, step: Step) -> None:
        state = run.state
        called = state.reply and any(state.result and state.result.call_id == c.id for c in state.reply.message.calls)
        if called and _said_so(state) and not (state.open_calls or state.steered or run.interrupted):
            await run.record(ev.Continued("tool_results"), ev.Replied(AssistantMessage(say("nothing")), Usage()))


def found_nothing(state: State) -> bool:
    """No words of a model's count as that."""
    return _said_so(state) and bool(state.reply and not state.reply.usage.model_calls)


def _said_so(state: State) -> bool:
    return bool(state.result and (state.result.tool, state.result.outcome) == ("nothing_to_report", "ok"))


def _guard(context: Context, name: str, arguments: Mapping[str, Any], effects: Effects) -> Decision | None:
    return Decision("ask", _ASKS[name]) if name in _ASKS else None
