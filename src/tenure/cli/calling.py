"""A command that is one call to a tool."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.cli.command import with_system
from tenure.cli.running import exit_code
from tenure.cli.terminal import err, inert, out, out_json, paint

if TYPE_CHECKING:
    from tenure.app.system import System


def call_and_exit(tool: str, arguments: Mapping[str, object], *, title: str = "", as_json: bool = False) -> None:
    """Make one call through the gate, with no model, and end the command as `tenure run` would."""
    from tenure.app import direct
    from tenure.app.live import Surface
    from tenure.cli import view
    from tenure.cli.front import Plain, stopped_by_signals

    async def work(system: "System") -> int:
        surface = Surface(approver=Plain(as_json).surface.approver)
        launched = await direct.call(system, surface, Path.cwd(), tool, arguments, title)
        with stopped_by_signals(launched):
            result = direct.with_display(launched, await launched.done)
        if as_json:
            out_json(result)
        elif result.status == "done":
            out(inert(result.output))
        else:
            err("\n".join(view.outcome(result, "")) if result.approvals else paint(result.error, "red"))
        for role in filter(None, (each.role for each in result.approvals)):
            if not any(account.holds(role) for account in system.directory.all()):
                roles = "".join(f" --approves {each}" for each in (*system.account.approves, role))
                advice = f"An admin can give it, as in: tenure users change {system.account.name}{roles}"
                err(paint(f"Nobody has the role {role}. {advice}", "yellow"))
        return exit_code(result)

    with_system(work)
