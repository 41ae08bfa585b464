"""`tenure agents diff`, `apply` and `discard`: what becomes of the changes that a run left in its copy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system, with_system
from tenure.cli.terminal import err, inert, out, out_json
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.system import System

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run that worked in a copy or a worktree.")]


def diff(run: RunId, as_json: AsJson = False) -> None:
    """Show the changes that a run left in its copy."""
    from tenure.app.agents import desks
    from tenure.cli import view

    with open_system() as system:
        info = desks.run_with_desk(system, run)
        found = desks.changes(system, info.settings, longest=None)
        text = system.redact(found.diff)
    if as_json:
        out_json({"run": info.id, "folder": info.settings.place, "paths": found.paths, "diff": text})
    elif found:
        out("\n".join(view.painted_diff(text)))
    else:
        err(f"Run {info.id} has no changes left: it made none, or they were applied or discarded.")


def apply(run: RunId, as_json: AsJson = False) -> None:
    """Apply the changes that a run left in its copy to its workspace: all of them, or none."""
    from tenure.app.agents import desks
    from tenure.app.direct import perform
    from tenure.app.live import Surface
    from tenure.cli import view
    from tenure.cli.front import Plain
    from tenure.cli.running import exit_code

    async def work(system: "System") -> int:
        info = desks.run_with_desk(system, run)
        if "apply_changes" not in system.toolbox.tools:
            raise InputError(f"The tool apply_changes is switched off by `disable` in {system.home / 'config.yaml'}.")
        surface, settings = (
            Surface(approver=Plain(as_json).surface.approver),
            system.settings(Path(info.settings.workspace), ""),
        )
        launched = await perform(
            system, surface, f"agents apply {info.id}", settings, "apply_changes", {"run": info.id}
        )
        result, call = await launched.done, launched.run.state.result
        if call and call.outcome == "invalid":
            raise InputError(call.text)
        if result.status != "done" or not call:
            out_json(result) if as_json else err("\n".join(view.outcome(result, f"tenure agents apply {info.id}")))
        elif as_json:
            out_json({"run": result.run, "applied": info.id, "paths": call.display["paths"]})
        else:
            out(inert(call.text))
            err(f"To take it back: tenure undo {result.run}")
        return exit_code(result)

    with_system(work)


def discard(run: RunId, as_json: AsJson = False) -> None:
    """Delete a run's copy, with the changes in it."""
    from tenure.app.agents import desks
    from tenure.store import locks

    with open_system() as system:
        info = desks.run_with_desk(system, run)
        desks.check_idle(system, info)
        with locks.hold(system.locks, info.session):
            if not desks.discard(system, info.settings):
                raise InputError(f"Run {info.id} has nothing left to discard.")
    out_json({"discarded": info.id}) if as_json else out(f"Discarded the changes of run {info.id}.")
