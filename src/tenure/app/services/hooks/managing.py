"""What an owner does with hooks: list, check, try and resume them, and read their log."""

import asyncio
import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenure.app import approvals
from tenure.app.direct import put_on_record
from tenure.app.own_files import HOOKS
from tenure.app.services import jobs, notifying, working
from tenure.app.services.hooks import acting, awaited, commands, occasions
from tenure.app.services.hooks.file import read_hooks
from tenure.app.services.hooks.firing import log_of, new_firing
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean
from tenure.core.context import Context
from tenure.core.errors import InputError, NotFoundError, TenureError, ToolError
from tenure.core.events import CallFinished
from tenure.core.plugins import ProposedCall
from tenure.core.runs import ASSISTANT
from tenure.core.sandbox import Boundary
from tenure.kernel.run import cleaned
from tenure.sandbox.protected import OWN_FOLDER, is_protected
from tenure.store.hooks import OPEN, Firing
from tenure.triggers.hooks import FIELDS, STATUSES, Hook, Occasion

SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb", ".pl")


@dataclass(frozen=True)
class Listed:
    hook: Hook
    state: str  # on, paused or untrusted
    why: str = ""


@dataclass(frozen=True)
class Tried:
    matches: bool
    event: Mapping[str, Any]
    state: str = ""
    output: str = ""
    run: str = ""


def listing(system: System, workspace: Path) -> list[Listed]:
    """The home's, and the workspace's own even if they are not trusted."""
    offered, paused = system.workspaces.offered(workspace), log_of(system).paused()
    found = []
    for hook in system.hooks.runtime.book.at(workspace):
        why = paused.get((hook.source, hook.name), "")
        found.append(Listed(hook, "paused" if why else "on", why))
    if offered and not system.workspaces.approves(workspace, offered):
        found += [Listed(hook, "untrusted") for hook in read_hooks(offered, workspace)]
    return found


def doubts(system: System, workspace: Path) -> list[str]:
    """What would keep a hook from doing its job. A file that cannot be read raises."""
    listed, offered = listing(system, workspace), system.workspaces.offered(workspace)
    found = [
        f"{path} is not read. Rename it to {HOOKS}."
        for folder in dict.fromkeys((system.home, workspace / OWN_FOLDER))
        if (path := (folder / HOOKS).with_suffix(".yml")).exists()
    ]
    if offered and offered.config:
        from tenure.app.own_config import read_config

        read_config(offered)
    if offered and not system.workspaces.approves(workspace, offered):
        found.append(system.workspaces.why_off(workspace))
    for each in (each for each in listed if each.state != "untrusted"):
        found += [f"{each.hook.name}: it is paused, because it {each.why}."] * bool(each.why)
        try:
            found += [f"{each.hook.name}: {doubt}" for doubt in _doubts_about(system, each.hook, workspace)]
        except TenureError as error:
            found.append(f"{each.hook.name}: {error}")
    if any(each.hook.on in ("timer", "file_changed") for each in listed) and working.warning(system):
        found.append("Timers and file watching need a worker, and none is running. Start one with `tenure serve`.")
    return found


def history(system: System, name: str | None, limit: int) -> list[Firing]:
    """The latest first."""
    if log_of(system).find(1, OPEN, action="workflow"):
        from tenure.app.services.hooks import flows

        flows.catch_up(system)
    return log_of(system).find(limit, (), **{"hook": name} if name else {})


def resume(system: System, workspace: Path, name: str) -> None:
    paused = [each for each in _named(system, workspace, name) if each.state == "paused"]
    if not paused:
        raise InputError(f"The hook {name} is not paused.")
    for each in paused:
        with log_of(system).turn(each.hook.source, each.hook.name) as turn:
            turn.set_pause("")


async def try_out(
    system: System, workspace: Path, name: str, subject: str, tool: str | None, *, queued: bool = False
) -> Tried:
    """Runs its action on a made-up event, if that matches. `subject` is a command, arguments, a file or text.

    With `queued`, an action that no run would wait for is left to a worker.
    """
    found = _named(system, workspace, name)[-1]
    if found.state == "untrusted":
        raise InputError(system.workspaces.why_off(workspace))
    hook, key = found.hook, secrets.token_hex(6)
    context = _context(system, hook, workspace)
    occasion = replace(_made_up(system, context, hook, subject, tool), key=key)
    event = cleaned(hook.event(occasion), system.redact)
    if not hook.matches(occasion):
        return Tried(False, event)
    if hook.blocks:
        said = await awaited.judge(system, context, hook, occasion)
        await asyncio.to_thread(put_on_record, system, f"hook {hook.name}: tested", said)
        return Tried(True, event, {"allow": "passed", "ask": "asked", "deny": "blocked"}[said.verdict], said.text)
    with log_of(system).turn(hook.source, hook.name) as turn:
        turn.add(firing := replace(new_firing(hook, occasion), data=event))
    if queued:
        await jobs.submit(system, jobs.Job("hook", firing.id, workspace=firing.workspace))
        return Tried(True, event, firing.state)
    done = await acting.carry_out(system, firing.id) or firing
    if not (info := system.journal.find(done.run)):
        return Tried(True, event, done.state, done.detail, done.run)
    result = approvals.result_on_record(system, info)
    return Tried(True, event, done.state, result.output or result.error or done.detail, done.run)


def _named(system: System, workspace: Path, name: str) -> list[Listed]:
    listed = listing(system, workspace)
    if found := [each for each in listed if each.hook.name.casefold() == name.strip().casefold()]:
        return found
    hint = did_you_mean(name, (each.hook.name for each in listed)) if listed else "There are none here."
    raise NotFoundError(f"There is no hook {name!r}. {hint}")


def _context(system: System, hook: Hook, workspace: Path) -> Context:
    place = workspace if not hook.workspace or workspace.is_relative_to(hook.workspace) else hook.workspace
    return system.context(system.settings(place, ""), "test", "test")


def _doubts_about(system: System, hook: Hook, workspace: Path) -> Iterator[str]:
    context, tools = _context(system, hook, workspace), system.toolbox.tools
    for pattern in hook.calls:
        if not system.toolbox_at(context.workspace).may_have(pattern.tool):
            yield f"`{pattern}` names no installed tool. {did_you_mean(pattern.tool, tools)}"
    for agent in (each for each in (*hook.agents, hook.specialist) if each not in (None, ASSISTANT, "auto")):
        if agent and not {*"*?["} & {*agent}:
            system.staff.get(agent)
    yield from (f"there is no secret named {each}." for each in hook.secrets if each not in system.secrets)
    notifying.destination(system, hook.to, context.workspace)
    if hook.action == "workflow":
        from tenure.app.services.workflows import starting

        starting.find(system, hook.what, context.workspace)
    for script in _scripts_in(context.workspace, hook.what) if hook.blocks else ():
        yield f'an agent could rewrite {script}. Move it to the folder `hooks`, and run "$TENURE_HOOKS/{script.name}".'
    if hook.action == "run":
        decision = commands.decide(system, context, hook, commands.assess(system, context, hook, read_only=hook.blocks))
        if decision.verdict != "allow":
            yield f"its command would not run unasked, because {decision.reason}"


def _scripts_in(workspace: Path, command: str) -> Iterator[Path]:
    for word in dict.fromkeys(re.findall(r"[\w.~/-]+", command.replace("$PWD/", ""))):
        path = Path(os.path.realpath(workspace / word))
        is_own = path.is_relative_to(workspace) and not is_protected(Boundary(workspace, Path(os.devnull)), path)
        if is_own and os.path.isfile(path) and (path.suffix in SCRIPTS or os.access(path, os.X_OK)):  # noqa: PTH113
            yield path.relative_to(workspace)


def _made_up(system: System, context: Context, hook: Hook, subject: str, tool: str | None) -> Occasion:
    status = next(iter(hook.statuses or STATUSES.get(hook.on, ())), "")
    if "tool" in FIELDS[hook.on]:
        if not (subject or tool):
            raise InputError("Give the call to try it on: a shell command, or --tool NAME and its JSON arguments.")
        try:
            found, given = system.toolbox_at(context.workspace).resolve(
                tool or "shell", subject if tool else json.dumps({"command": subject})
            )
            call = ProposedCall("test", found.name, given, found.assess(context, found.validate(given)))
        except ToolError as error:
            raise InputError(str(error)) from None
        occasion = occasions.of_call(context, hook.on, call)
        return occasions.with_result(
            occasion, CallFinished("test", found.name, "error" if status == "error" else "ok", "")
        )
    if hook.on == "file_changed" and not subject:
        raise InputError("Give the file to try it on.")
    facts: dict[str, Any] = dict.fromkeys(("prompt", "task", "output"), subject or "A test.")
    facts |= {"files": [str(context.workspace / subject)], "deleted": [], "time": datetime.now(UTC).isoformat()}
    return occasions.in_run(context, hook.on, "", **facts, status=status, agent=next(iter(hook.agents), ASSISTANT))
