"""A command that is one call to a tool, or one task."""

from collections.abc import Callable, Mapping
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
    from tenure.cli import view
    from tenure.cli.front import only_asking, stopped_by_signals

    async def work(system: "System") -> int:
        launched = await direct.call(system, only_asking(as_json), Path.cwd(), tool, arguments, title)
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


def run_and_exit(
    task: str,
    *,
    agent: str | None = None,
    budget: float | None = None,
    here: bool = True,
    show: Callable[[str], str] = str,
    as_json: bool = False,
) -> None:
    """Run a task and end the command as `tenure run` would. `show` words the answer of a run that is done."""
    from tenure.app import launch, preparing
    from tenure.cli import view
    from tenure.cli.front import Plain, stopped_by_signals

    async def work(system: "System") -> int:
        preparing.check_task(system, task, None)
        workspace = Path.cwd() if here and not system.confined else system.workspace
        settings = await preparing.prepare(system, workspace, agent=agent, task=task, budget=budget)
        front = Plain(as_json)
        launched = await launch.start(system, front.surface, task, settings)
        with stopped_by_signals(launched):
            result = await launched.done
        if as_json:
            out_json(result)
        elif result.status == "done":
            out(inert(show(result.output)))
        for line in view.closing(result):
            front.say(line)
        return exit_code(result)

    with_system(work)
