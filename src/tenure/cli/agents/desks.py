"""`tenure agents diff`, `apply` and `discard`: what becomes of the changes that a run left in its copy."""

from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system, with_system
from tenure.cli.terminal import err, inert, out, out_json

if TYPE_CHECKING:
    from tenure.app.system import System

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run that worked in a copy or a worktree.")]


def diff(run: RunId, as_json: AsJson = False) -> None:
    """Show the changes that a run left in its copy."""
    from tenure.app.agents import leftovers
    from tenure.cli import view

    with open_system() as system:
        found = leftovers.of(system, run)
    if as_json:
        out_json(found)
    elif found.paths:
        out("\n".join(view.painted_diff(found.diff)))
    else:
        err(f"Run {found.run} has no changes left: it made none, or they were applied or discarded.")


def apply(run: RunId, as_json: AsJson = False) -> None:
    """Apply the changes that a run left in its copy to its workspace: all of them, or none."""
    from tenure.app import direct
    from tenure.app.agents import desks, leftovers
    from tenure.cli import view
    from tenure.cli.front import only_asking
    from tenure.cli.running import exit_code

    async def work(system: "System") -> int:
        info = desks.run_with_desk(system, run)
        launched = await leftovers.apply(system, only_asking(as_json), info.id)
        result, call = await launched.done, direct.call_of(launched)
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
    from tenure.app.agents import leftovers

    with open_system() as system:
        run = leftovers.discard(system, run)
    out_json({"discarded": run}) if as_json else out(f"Discarded the changes of run {run}.")
