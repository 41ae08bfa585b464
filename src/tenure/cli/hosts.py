"""`tenure hosts`: the SSH hosts to which skills can be deployed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, listing_of, open_system, with_system
from tenure.cli.terminal import inert, out, out_json, table

if TYPE_CHECKING:
    from tenure.app.system import System

app = typer.Typer(help="Register SSH hosts for skills to run on.", rich_markup_mode=None)


@listing_of(app)
def list_hosts(as_json: AsJson = False) -> None:
    """List the hosts, and the skills on each."""
    from tenure.app.hosts import places

    with open_system() as system:
        stored = places(system)
        found = {host: [each.skill for each in stored.deployments.find(host=host.name)] for host in stored.hosts.find()}
    if as_json:
        out_json([{**vars(host), "skills": skills} for host, skills in found.items()])
    elif found:
        out(table(["HOST", "ADDRESS", "SKILLS"], [[host.name, str(host), ", ".join(found[host])] for host in found]))
    else:
        out("There are no hosts yet. Add one with: tenure hosts add NAME USER@ADDRESS")


@app.command()
def add(
    name: str,
    target: Annotated[str, typer.Argument(metavar="[USER@]ADDRESS[:PORT]", help="Or a Host in ~/.ssh/config.")],
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A private key; by default, as ssh finds one.")
    ] = None,
    known_hosts: Annotated[Path | None, typer.Option(metavar="FILE", help="By default ~/.ssh/known_hosts.")] = None,
    as_json: AsJson = False,
) -> None:
    """Register a host, or change one. Its host key must be known already."""
    from tenure.app import hosts

    async def work(system: "System") -> int:
        host = await hosts.add(system, name, target, key, known_hosts)
        out_json(host) if as_json else out(inert(f"Registered {host.name} ({host})."))
        return 0

    with_system(work)


@app.command()
def remove(
    name: str,
    force: Annotated[bool, typer.Option("--force", help="Even with skills on it, whose files stay there.")] = False,
    as_json: AsJson = False,
) -> None:
    """Forget a host, without contacting it."""
    from tenure.app import hosts

    with open_system() as system:
        host = hosts.remove(system, name, force)
    out_json({"name": host.name, "removed": True}) if as_json else out(f"Removed {host.name}.")
