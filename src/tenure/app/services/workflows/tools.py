"""The tools that only a workflow's task can call."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from tenure.app import packs
from tenure.app.system import System
from tenure.app.task_calls import APPROVAL
from tenure.app.yamlfile import did_you_mean
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import InputError
from tenure.core.text import one_line
from tenure.core.tools import SUPPLIED, Tool, tool
from tenure.tools.files import plain as plain_files
from tenure.tools.files.tools import read_file
from tenure.tools.shell import LONGEST_TIMEOUT, plain
from tenure.workflows.definition import Task, Workflow
from tenure.workflows.values import as_list, as_text, opened

ENTRY_POINTS = "tenure.tasks"
CUSTOM = "task__"  # how the tool of a plugin's task is named, in rules too


def tool_name(task: Task) -> str:
    """For a task that needs no model."""
    fixed = {"skill": "run_skill", "session_search": "search_sessions", "approval": APPROVAL, "notify": "notify"}
    return fixed.get(task.type) or (CUSTOM + task.target if task.type == "custom" else task.target)


def find(system: System, task: Task, workspace: Path) -> Tool:
    """Raises InputError if it is not there."""
    name = tool_name(task)
    if task.type == "custom":
        return _custom(system, task.target)
    if found := own(system, [name]) if task.type in ("approval", "notify") else []:
        return found[0]
    if name in (tools := {each.name: each for each in system.toolbox.given}):
        return tools[name]
    if name.startswith(SUPPLIED):
        system.mcp.book.get(workspace, name.removeprefix(SUPPLIED).partition("__")[0])
        if supplied := system.toolbox_at(workspace).get(name):
            return supplied
    raise InputError(f"there is no tool `{name}`. {did_you_mean(name, tools)}")


def own(system: System, names: Iterable[str]) -> list[Tool]:
    """Those of the names that a task has a tool of its own for."""
    found = []
    for name in names:
        if name == APPROVAL:
            found.append(approval)
        elif name == "notify":
            found.append(_notify(system))
        elif name.startswith(CUSTOM) and name.removeprefix(CUSTOM) in _custom_names(system):
            found.append(_custom(system, name.removeprefix(CUSTOM)))
        elif name == "read_file" and system.toolbox.tools.get(name) is read_file:
            found.append(plain_files.plain(read_file))
        elif (
            name == "shell" and name in system.plugins and system.toolbox.tools.get(name) in system.plugins[name].tools
        ):
            found.append(plain.plain(system.toolbox.tools[name], system.sandbox, system.secrets))
    return found


def _asking(message: str) -> Effects:
    return Effects(effect=Effect.NONE, idempotent=True, summary=one_line(message), preview=lambda: message)


@tool(effect=_asking)
async def approval(message: str, role: str | None = None, expires: float | None = None) -> str:
    """Go on only if a person approves."""
    return "approved"


def _notify(system: System) -> Tool:
    from tenure.app.services import notifying

    def assess(context: Context, text: str, to: str) -> Effects:
        kind, _, address = notifying.destination(system, to, Path(context.settings.workspace)).partition(":")
        return Effects(
            effect=Effect.EXTERNAL,
            idempotent=True,
            summary=f"{to or 'you'}: {one_line(text)}",
            reason=f"it sends a message to {to or 'you'}",
            preview=lambda: f"To {to}:\n{text}",
            vouched="" if address else "it goes to the run's own owner",
            paths=(Path(address),) if kind == "file" else (),
            hosts=(address,) if address and kind != "file" else (),
        )

    @tool(effect=assess)
    async def notify(context: Context, text: str, title: str, to: str = "") -> str:
        """Send a notification."""
        key, workspace = context.settings.service.rpartition("/")[0], context.settings.workspace  # whatever the attempt
        id = await notifying.notify(system, key, title, text, notifying.destination(system, to, Path(workspace)))
        if error := (await asyncio.to_thread(notifying.get, system, id)).error:
            system.announce(f"Not delivered yet: {error.rstrip('.')}. To try now: tenure notifications retry {id}")
        return id

    return notify


def _custom(system: System, name: str) -> Tool:
    if name not in (known := _custom_names(system)):
        advice = did_you_mean(name, known) if known else "No plugin with tasks is installed, or pack with any added."
        raise InputError(f"there is no custom task `{name}`. {advice}")
    found = _of_packs(system).get(name) or _installed(name)
    return replace(found, spec=replace(found.spec, name=CUSTOM + name))


def _custom_names(system: System) -> set[str]:
    return {*entry_points(group=ENTRY_POINTS).names, *_of_packs(system)}


def _of_packs(system: System) -> dict[str, Tool]:
    """Looked up each time, so that a worker has them as soon as their pack is added."""
    return {
        each.name: each
        for name, pack in packs.in_force(system.server.home).items()
        if pack.tasks and name not in system.config.disable
        for each in pack.tasks(system.host(system.config.plugins.get(name) or {}))
    }


@cache
def _installed(name: str) -> Tool:
    points = entry_points(group=ENTRY_POINTS)
    try:
        found = points[name].load()
    except Exception as error:
        raise InputError(f"the task `{name}` failed to load: {type(error).__name__}: {error}") from error
    if not isinstance(found, Tool):
        raise InputError(f"{points[name].value} is not a tool. Decorate the function with @tenure.tool(effect=...).")
    return found


def fitted(tool: Tool, workflow: Workflow, task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """A task's arguments as its tool takes them. Where that wants text, a number or a list becomes text."""
    implied: dict[str, dict[str, Any]] = {
        "skill": {"name": task.target},
        "notify": {"title": workflow.name},
        "approval": {"expires": task.timeout} if task.timeout else {},
    }
    arguments = implied.get(task.type, {}) | dict(given)
    if task.is_shell and (task.timeout or 0) > plain.TIMEOUT:
        arguments.setdefault("timeout", min(task.timeout or 0, LONGEST_TIMEOUT))
    for name, schema in tool.spec.parameters.get("properties", {}).items():
        if name in arguments and schema.get("type") == "string":
            arguments[name] = as_text(arguments[name])
        elif name in arguments and schema.get("type") in ("array", "object"):
            arguments[name] = opened(arguments[name])
            if schema["type"] == "array" and isinstance(arguments[name], str):
                arguments[name] = as_list(arguments[name])
    return arguments
