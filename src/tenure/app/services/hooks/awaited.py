"""The commands that a run waits for: on a prompt, before a call and after it."""

import asyncio
import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tenure.app.services.hooks import commands
from tenure.app.services.hooks.commands import Said
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.errors import TenureError, ToolError
from tenure.core.events import Intervened
from tenure.core.runs import ASSISTANT
from tenure.core.text import one_line
from tenure.kernel.notes import Remarks
from tenure.sandbox.boundary import open_file
from tenure.triggers.hooks import Hook, Occasion

LARGEST_COMPARED = 20_000_000  # bytes of a file

say = Remarks(Path(__file__).with_name("prompts.toml"))


async def judge(system: System, context: Context, hook: Hook, occasion: Occasion, call: str = "") -> Intervened:
    """Whatever goes wrong blocks. It acts for the owner, so it has neither the tier nor the host of the agent."""
    owners = replace(context.settings, agent=ASSISTANT, tier=None, ancestors=())
    here = replace(context, settings=owners, boundary=replace(context.boundary, host=""))
    said = await _run(system, here, hook, occasion, read_only=True)
    found = _intervention(context, hook, said, call)
    if said.failure:
        return replace(found, verdict="deny", text=said.output or said.failure)
    if hook.on == "prompt":
        return replace(found, text=said.output and say("context", name=hook.name, output=said.output))
    if said.question:
        return replace(found, verdict="ask", text=said.question)
    return replace(found, untrusted=False)


async def follow(
    system: System, context: Context, hook: Hook, occasion: Occasion, call: str, *, writes: bool
) -> Intervened:
    files = hook.files_in(occasion) if writes else []
    before = await asyncio.to_thread(_digests, files)
    said = await _run(system, context, hook, occasion, read_only=not writes)
    after = await asyncio.to_thread(_digests, files)
    changed = [os.path.relpath(each, context.workspace) for each in files if before.get(each) != after.get(each)]
    shown = said.text if hook.show == "always" or (said.failure and hook.show == "failure") else ""
    text = "\n".join(filter(None, [shown, say("changed", files=", ".join(changed)) if changed else ""]))
    found = _intervention(context, hook, said, call)
    return replace(found, text=text, untrusted=found.untrusted and bool(shown))


async def _run(system: System, context: Context, hook: Hook, occasion: Occasion, *, read_only: bool) -> Said:
    try:
        effects = commands.assess(system, context, hook, read_only=read_only)
        decision = commands.decide(system, context, hook, effects)
    except TenureError as error:
        return Said("", f"Its command was not run: {error}")
    if decision.verdict != "allow":
        return Said("", f"Its command was not run, because {decision.reason}")
    return await commands.execute(system, context, hook, effects, hook.event(occasion))


def _intervention(context: Context, hook: Hook, said: Said, call: str) -> Intervened:
    return Intervened(
        by=f"hook {hook.name}",
        on="prompt" if hook.on == "prompt" else "call" if hook.on == "before_tool" else "result",
        call_id=call,
        how=f"`{one_line(hook.what, 200)}`. {said.failure}".strip(),
        untrusted=bool(said.output) and context.distrusts("outside" if hook.network else "workspace"),
    )


def _digests(files: list[str]) -> dict[str, bytes]:
    found = {}
    for each in files:
        with suppress(OSError, ToolError), open_file(Path(each)) as file:
            found[each] = hashlib.sha256(file.read(LARGEST_COMPARED)).digest()
    return found
