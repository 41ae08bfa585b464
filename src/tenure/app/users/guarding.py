"""Holds each call of a user's runs to their account. It is a guard, so no mode, rule or approval lifts it."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tenure.app.system import System
from tenure.app.users import quotas
from tenure.app.users.confinement import why_barred
from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.events import CallFinished, Event, RunResumed, RunStarted
from tenure.core.plugins import Plugin
from tenure.sandbox.boundary import is_inside

_COMMANDS = ("shell", "run_skill", "test_skill")
_DELETERS = ("rm", "rmdir", "unlink")


def plugin(system: System) -> Plugin:
    used = 0

    async def listener(_: Context, event: Event) -> None:
        nonlocal used
        if isinstance(event, RunStarted | RunResumed | CallFinished) and system.account.quota.storage_mb is not None:
            used = await asyncio.to_thread(quotas.stored, system)

    def guard(context: Context, tool: str, _: Mapping[str, Any], effects: Effects) -> Decision | None:
        if why := why_barred(system) or (_may_grow(tool, effects) and quotas.why_no_room(system, used)):
            return Decision("deny", why)
        return _confining(system, context, effects) if system.confined and tool in _COMMANDS else None

    def sections(_: Context) -> dict[str, str]:
        if not system.confined:
            return {}
        network = "only if an admin approves" if system.config.members.network == "ask-admin" else "never"
        return {"account": Path(__file__).with_suffix(".txt").read_text("utf-8").strip().format(network=network)}

    return Plugin(listener=listener, guard=guard, sections=sections)


def _confining(system: System, context: Context, effects: Effects) -> Decision | None:
    """The sandbox would refuse all this too, but only after somebody had been asked in vain."""
    if gap := system.sandbox.gap:
        return Decision("deny", f"no command can run: {gap}.")
    reaches = effects.effect.rank >= Effect.EXTERNAL.rank
    if reaches and not all(is_inside(context.boundary, path) for path in effects.paths):
        return Decision("deny", "a member's command can write only in the workspace and $TMPDIR.")
    if not effects.network:
        return None
    if system.config.members.network == "never":
        return Decision("deny", "a member's commands have no network. web_fetch reaches public pages.")
    return Decision("ask", "a member's command would have the server's network.", role="admin")


def _may_grow(tool: str, effects: Effects) -> bool:
    if tool == "shell" and effects.parts:
        return not all(part.harmless or (part.words[:1] or ("",))[0] in _DELETERS for part in effects.parts)
    return not effects.harmless if tool in _COMMANDS else effects.effect is Effect.WRITE
