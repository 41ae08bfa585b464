"""The public API: the names here and in `.events`, `.flows`, `.gateways`, `.plugins`, `.terminal` and `.testing`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenure.app.api import Run, Tenure, run
    from tenure.app.approvals import Answer
    from tenure.app.result import Result
    from tenure.core.checks import CheckResult, Submission
    from tenure.core.context import Context
    from tenure.core.effects import Decision, Effect, Effects
    from tenure.core.errors import InputError, TenureError, ToolError
    from tenure.core.plugins import Host, Plugin
    from tenure.core.tools import Tool, ToolResult, tool

__all__ = [
    "Answer",
    "CheckResult",
    "Context",
    "Decision",
    "Effect",
    "Effects",
    "Host",
    "InputError",
    "Plugin",
    "Result",
    "Run",
    "Submission",
    "Tenure",
    "TenureError",
    "Tool",
    "ToolError",
    "ToolResult",
    "run",
    "tool",
]

# Searched in order, lightest first, so that importing any one module of the package stays cheap.
_HOMES = ("core.errors", "core.checks", "core.effects", "core.tools", "core.plugins", "app.api")


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            if found := getattr(importlib.import_module(f"tenure.{home}"), name, None):
                return found
    raise AttributeError(f"module 'tenure' has no attribute {name!r}")
