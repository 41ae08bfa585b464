"""`tenure hooks`: what runs when something happens, and what it did."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import FAILED, AsJson, agrees, group, open_system, with_system
from tenure.cli.terminal import inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.system import System

app = group("List, check and try the hooks in hooks.yaml, and see what they did.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="From `tenure hooks list`.")]


@app.command("list")
def list_hooks(as_json: AsJson = False) -> None:
    """List your hooks, and this folder's own."""
    from tenure.app.services.hooks import showing

    with open_system() as system:
        rows = showing.listing(system, Path.cwd())
    if as_json:
        out_json(rows)
    elif rows:
        cells = [(e.name, e.on, one_line(f"{e.action}: {e.what}", 50), e.workspace, e.state) for e in rows]
        out(table(["Name", "On", "Does", "Where", "State"], ([str(c or "everywhere") for c in row] for row in cells)))
    else:
        out(inert(f"There are no hooks. They go in {system.home / 'hooks.yaml'}, or in .tenure/hooks.yaml here."))


@app.command()
def check(as_json: AsJson = False) -> None:
    """Find what is wrong with the hooks, without running any."""
    from tenure.app.services.hooks import showing

    with open_system() as system:
        found = showing.check(system, Path.cwd())
    count, doubts = found.hooks, found.problems
    if as_json:
        out_json(found)
    else:
        out("\n".join(paint(each, "yellow") for each in doubts) or f"{count} hook{'s' * (count != 1)}, and no problem.")
    raise typer.Exit(FAILED if doubts else 0)


@app.command()
def test(
    name: Name,
    subject: Annotated[str, typer.Argument(help="The event's shell command, file or text.")] = "",
    tool: Annotated[str | None, typer.Option(help="A call to this tool; SUBJECT is its JSON arguments.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a hook's action, for real, on a made-up event. The call in that event is not made."""
    from tenure.app.services.hooks import managing

    async def work(system: "System") -> int:
        tried = await managing.try_out(system, Path.cwd(), name, subject, tool)
        if as_json:
            out_json(tried)
        elif tried.matches:
            out("\n".join(filter(None, [inert(tried.output), paint(tried.state.capitalize() + ".", "bold")])))
        else:
            out("The hook's filters don't match that, so it would not run.")
        return FAILED if tried.state == "failed" else 0

    with_system(work)


@app.command()
def log(
    name: Annotated[str | None, typer.Argument(help="Only this hook's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show what hooks did, the latest first."""
    from tenure.app.services.hooks import showing
    from tenure.cli.view import moment

    with open_system() as system:
        firings = showing.history(system, name, limit)
    if as_json:
        out_json(firings)
    elif firings:
        rows = [(moment(each.created), each.hook, each.event, each.state, each.run, each.detail) for each in firings]
        out(table(["When", "Hook", "On", "Outcome", "Run", "Detail"], rows))
    else:
        out(inert(f"No hook{f' named {name}' if name else ''} has fired."))


@app.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Let a hook fire again that was paused at a limit."""
    from tenure.app.services.hooks import managing

    with open_system() as system:
        managing.resume(system, Path.cwd(), name)
    out_json({"name": name, "state": "on"}) if as_json else out(inert(f"The hook {name} is on again."))


@app.command()
def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Switch them off.")] = False, as_json: AsJson = False
) -> None:
    """Show this folder's own hooks and config, and trust them as they are now, with the folder's files."""
    from tenure.app import trusting

    with open_system() as system:
        workspace = Path.cwd()
        if revoke:
            trusting.distrust_own(system, workspace)
        else:
            if not (offered := trusting.to_approve(system, workspace)):
                raise InputError("This folder has no .tenure/hooks.yaml or .tenure/config.yaml of its own.")
            if not agrees(offered.listing(), "Let these run?", as_json):
                raise typer.Exit(FAILED)
            trusting.trust_own(system, workspace, offered)
    if as_json:
        out_json({"workspace": workspace, "trusted": not revoke})
    else:
        out("This folder's own hooks and config are " + ("off." if revoke else "on, until they change."))
