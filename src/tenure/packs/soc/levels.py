"""Who must approve what. Passive work is whatever is not named here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tenure import Context, Decision, Effects, Host, ToolError, events
from tenure.packs.soc.targets import RefusedError, Response

ROLES = {"soc_probe": "analyst"} | dict.fromkeys(("soc_block", "soc_lock", "soc_isolate", "soc_revert"), "ciso")


@dataclass(frozen=True)
class Approval:
    id: str
    run: str
    by: str
    preview: str


def check_user(host: Host, options: Response) -> None:
    if host.confined and host.user not in map(str.lower, options.members):
        raise RefusedError(
            f"{host.user} is no admin. An admin can let them respond, under `plugins.soc.response.members`"
        )


def guard(tool: str, arguments: Mapping[str, Any], effects: Effects) -> Decision | None:
    """No mode, tier, rule or "always" answers a guard's question."""
    if tool not in ROLES or arguments.get("dry_run"):
        return None
    return Decision("ask", f"{effects.insists}.", role=ROLES[tool])


def approval_of(context: Context, tool: str) -> Approval:
    """The answer that let this call start. A tool that somebody has loaded without its guard thus does nothing."""
    past = list(reversed(context.events))
    rule = next((e.rule for e in past if isinstance(e, events.CallStarted) and e.call_id == context.call), "")
    asked = next((e for e in past if isinstance(e, events.ApprovalRequested) and rule == f"approval {e.id}"), None)
    answer = asked and next((e for e in past if isinstance(e, events.ApprovalAnswered) and e.id == asked.id), None)
    if not (asked and answer and answer.approved and (asked.tool, asked.role) == (tool, ROLES[tool])):
        raise ToolError(f"Nobody with the role `{ROLES[tool]}` has approved this.")
    return Approval(asked.id, context.run, answer.by, asked.preview)
