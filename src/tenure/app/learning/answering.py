"""Lets a hardened script answer before the model is asked. The checks follow as for any answer."""

import asyncio
import json

from tenure.agents.rights import may_use
from tenure.app.learning.scripts import accepts, serving
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.kernel.gate import Gate
from tenure.kernel.run import Run
from tenure.kernel.steps import Step
from tenure.skills.own import on_probation

CALL = "script_1"


class Scripts:
    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        state = run.state
        if step == ev.Continued("task") and not state.steered and (name := await run.wait_for(self._taker(run))):
            call = ToolCall(CALL, "run_skill", json.dumps({"name": name, "input": state.task}, ensure_ascii=False))
            await run.record(step, ev.Replied(AssistantMessage(calls=(call,)), Usage()))
            run.verbatim = {call.id: call.arguments}
            await Gate(run).settle()
        result = state.result
        # After anything but a plain success the model goes on, and sees what happened.
        answered = result and result.call_id == CALL and result.outcome == "ok" and "stdout" not in result.display
        if result and answered and state.steps == 1 and state.reply and not (state.steered or run.interrupted):
            await run.record(ev.Continued("tool_results"), ev.Replied(AssistantMessage(result.text), Usage()))

    async def _taker(self, run: Run) -> str:
        """Only a task that stands alone: a follow-up means what the conversation makes it mean."""
        system, context = self._system, run.context
        first = sum(isinstance(each, ev.RunStarted) for each in context.events) == 1
        if not first or context.settings.mode != "auto" or not may_use(context.settings, "run_skill"):
            return ""
        for stored in await asyncio.to_thread(serving, system, context.settings.agent):
            if await accepts(system, context, stored, run.state.task) and (
                not on_probation(stored) or _is_checked(run)
            ):
                return stored.skill.name
        return ""


def _is_checked(run: Run) -> bool:
    """A check that passes junk would pass whatever a script said."""
    assigned, probed = run.state.assigned, run.state.probed
    return bool(assigned and assigned.checks and probed and not probed.passed)
