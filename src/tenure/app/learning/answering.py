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
        system, context, assigned = self._system, run.context, run.state.assigned
        first = sum(isinstance(each, ev.RunStarted) for each in context.events) == 1
        if not first or context.settings.mode != "auto" or not may_use(context.settings, "run_skill"):
            return ""
        checked = bool(assigned and assigned.checks)
        for stored in await asyncio.to_thread(serving, system, context.settings.agent, checked=checked):
            if await accepts(system, context, stored, run.state.task):
                return stored.skill.name
        return ""
