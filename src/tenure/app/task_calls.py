"""Joins the one call of a workflow's task to the gate. No other run imports more than this."""

from collections.abc import Mapping
from typing import Any

from tenure.core.context import Context
from tenure.core.effects import Decision, Effects
from tenure.core.runs import RunSettings

SERVICE = "workflow"
APPROVAL = "approval"


def is_task_call(settings: RunSettings) -> bool:
    return settings.direct and settings.service.startswith(f"{SERVICE}:")


def worded(tool: str, summary: str) -> str:
    """A call in one line. A workflow's question speaks for itself."""
    return summary if tool == APPROVAL else f"{tool} {summary}"


def guard(context: Context, tool: str, arguments: Mapping[str, Any], _: Effects) -> Decision | None:
    """A guard's question is one that no mode or rule can answer."""
    if tool != APPROVAL or not is_task_call(context.settings):
        return None
    reason = "the workflow goes on only if you approve."
    return Decision("ask", reason, role=arguments.get("role"), expires_in=arguments.get("expires"))
