"""A hook's command: what the gate makes of it, and how it runs."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.errors import TenureError, ToolError
from tenure.core.text import one_line, storable
from tenure.kernel import gate
from tenure.kernel.services import Policy
from tenure.skills.bundle import File
from tenure.skills.programs import local
from tenure.skills.programs.jobs import Job
from tenure.tools.shell import access
from tenure.tools.shell.output import Output
from tenure.triggers.hooks import Hook

TOOL = "shell"  # so that rules about commands hold for it
VARIABLES = ("event", "hook", "run", "session", "agent", "tool", "status")
_QUESTION = re.compile(r"^[ \t]*ask:(.*)", re.IGNORECASE | re.MULTILINE)

# Without PYTHONSAFEPATH, a json.py that an agent left in the workspace would speak for the hook that judges it.
_OPENING = """{back}. "$SKILL_DIR/variables"; export TENURE_HOOKS="$SKILL_DIR/hooks"{safe}; unset SKILL_DIR; exec 2>&1
"""


@dataclass(frozen=True)
class Said:
    """Redacted, and of bounded length."""

    output: str
    failure: str = ""
    question: str = ""  # from its first line `ask: REASON`, which the bound on `output` may have cut

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.output, self.failure)))


def arguments_of(hook: Hook) -> dict[str, Any]:
    return {"command": hook.what, "network": hook.network, "secrets": list(hook.secrets)}


def assess(system: System, context: Context, hook: Hook, *, read_only: bool) -> Effects:
    """It gets the access that its hook states, whatever it seems to need. Held to reading, it is a read."""
    found = access.assess(hook.what, context.boundary, network=hook.network, write_to=(), secrets=hook.secrets)
    if hook.network:
        return found
    reads = read_only or hook.read_only or context.settings.mode == "plan"
    most = Effect.READ if reads and not _gap(system, context) else Effect.EXECUTE
    parts = tuple(replace(part, effect=most, network=False) for part in found.parts)
    return replace(found, effect=most, parts=parts, network=False, source="workspace")


def policy(system: System, name: str) -> Policy:
    """By writing the hook, its owner answered what a mode would ask. Rules, tiers and `plan` still have their say."""

    def decide(context: Context, tool: str, effects: Effects) -> Decision:
        whole = system.policy.decide(context, tool, effects)
        written = Decision("allow", "", f"hook {name}", expires_in=whole.expires_in)
        if whole.verdict != "ask":
            return whole if whole.verdict == "deny" else written
        if gap := _gap(system, context):
            return Decision(
                "ask", f"no sandbox contains it: {gap.rstrip('.')}.", "no sandbox", whole.role, whole.expires_in
            )
        asked = (each for _, each in system.policy.judge(context, tool, effects) if each.verdict == "ask")
        first = next((each for each in asked if not each.rule.startswith("mode ")), None)
        return replace(first, role=whole.role, expires_in=whole.expires_in) if first else written

    return decide


def decide(system: System, context: Context, hook: Hook, effects: Effects) -> Decision:
    return gate.decide(policy(system, hook.name), system.plugins, context, TOOL, arguments_of(hook), effects)


async def execute(system: System, context: Context, hook: Hook, effects: Effects, event: Mapping[str, Any]) -> Said:
    apart = effects.harmless or hook.read_only or hook.blocks
    opening = _OPENING.format(back='cd "$OLDPWD" || exit; ' * apart, safe=" PYTHONSAFEPATH=1" * hook.blocks)
    files = {f"hooks/{name}": file for name, file in hook.scripts.items()} | {"variables": File(_variables(event))}
    try:
        job = Job(
            command=opening + hook.what,
            timeout=hook.timeout,
            input=json.dumps(event, default=str).encode() + b"\n",
            secrets=_secrets(system, hook),
            network=hook.network,
            apart=apart,
            wary=hook.blocks,
        )
        ran = await local.run(system.sandbox, context.boundary, files, job)
    except (TenureError, OSError) as error:
        return Said("", system.redact(f"It could not be started: {error}"))
    whole = system.redact("\n".join(filter(None, [ran.text.strip(), ran.stderr.strip(), *ran.notes])))
    output, asks = Output(None), _QUESTION.search(whole)
    output.add(whole.encode())
    return Said(output.take(), ran.failure, (one_line(asks[1], 1000) or "it gave no reason") if asks else "")


def _gap(system: System, context: Context) -> str:
    host = context.boundary.host
    return (system.sandbox.on(host) if host else system.sandbox).gap


def _secrets(system: System, hook: Hook) -> dict[str, str]:
    if missing := [name for name in hook.secrets if name not in system.secrets]:
        raise ToolError(f"there is no secret named {missing[0]}. Add it with `tenure secrets set {missing[0]}`.")
    return {name: system.secrets[name] for name in hook.secrets}


def _variables(event: Mapping[str, Any]) -> bytes:
    """A file for the shell to read. Its arguments are the event's files that exist, by their full paths."""
    named = {f"TENURE_{name.upper()}": str(event.get(name, "")) for name in VARIABLES}
    files = [each for each in event.get("files", ()) if os.path.lexists(each)]
    exports = " ".join(f"{name}={shlex.quote(storable(value))}" for name, value in named.items())
    return os.fsencode(f"export {exports}\nset -- {shlex.join(files)}\n")
