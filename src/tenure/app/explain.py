"""What the gate would decide about a call, with nothing run."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.app.locating import last_run
from tenure.app.system import System
from tenure.core.effects import Effect, Verdict
from tenure.core.errors import InputError, ToolError
from tenure.core.runs import Mode
from tenure.kernel.gate import decide


@dataclass(frozen=True)
class Explanation:
    command: str
    effect: Effect
    reason: str
    decision: Verdict
    rule: str
    dangers: tuple[str, ...]
    always: tuple[str, ...]
    parts: tuple["Explanation", ...] = ()


class Explainer:
    def __init__(self, system: System, workspace: Path, session: str | None, mode: Mode | None = None) -> None:
        self._system = system
        settings = system.settings(workspace, "local")
        self._context = system.context(replace(settings, mode=mode or settings.mode), "check", session or "check")
        if session:
            last_run(system, session)
            events = [record.event for record in system.journal.records(session=session)]
            self._context = replace(self._context, events=events)

    def explain(self, text: str, tool_name: str | None = None) -> Explanation:
        """`text` is a shell command, or the JSON arguments of the tool named."""
        system, context = self._system, self._context
        try:
            tool, given = system.toolbox_at(Path(context.settings.workspace)).resolve(
                tool_name or "shell", text if tool_name else json.dumps({"command": text})
            )
            arguments = tool.validate(given)
        except ToolError as error:
            raise InputError(str(error)) from None
        try:
            effects = tool.assess(context, arguments)
        except ToolError as error:
            return Explanation(text, Effect.DESTRUCTIVE, str(error), "deny", "the tool itself", (), ())
        whole = decide(system.policy.decide, system.plugins, context, tool.name, arguments, effects)
        parts = tuple(
            Explanation(part.summary, part.effect, each.reason, each.verdict, each.rule, part.dangers, each.always)
            for part, each in system.policy.judge(context, tool.name, effects)
        )
        return Explanation(
            text, effects.effect, whole.reason, whole.verdict, whole.rule, effects.dangers, whole.always, parts
        )
