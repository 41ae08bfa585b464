"""`tenure packs`, and the commands that packs bring."""

import pkgutil
from pathlib import Path

import typer

from tenure.cli.command import AsJson, listing_of, open_system
from tenure.cli.overview import Overview
from tenure.cli.terminal import inert, out, out_json, table
from tenure.core.errors import InputError, describe

app = typer.Typer(help="Add teams of specialists, with their tools, skills and workflows.", rich_markup_mode=None)


@listing_of(app)
def list_packs(as_json: AsJson = False) -> None:
    """List the installed packs."""
    from tenure.app import packs

    with open_system() as system:
        added = packs.added(system.server.home)
    found = [(name, name in added, packs.load(name).summary) for name in packs.installed()]
    if as_json:
        out_json([{"name": name, "added": is_added, "summary": summary} for name, is_added, summary in found])
    else:
        rows = [[name, "yes" if is_added else "no", summary] for name, is_added, summary in found]
        out(table(["Name", "Added", "Summary"], rows) if rows else "No pack is installed.")


@app.command()
def add(name: str, as_json: AsJson = False) -> None:
    """Switch a pack's tools on, hire its specialists, and copy in its skills and workflows."""
    from tenure.app import unpacking

    with open_system() as system:
        done = unpacking.add(system, name, Path.cwd())
    said = [f"{label}: {', '.join(names)}." for label, names in (("New", done.added), ("Kept", done.kept)) if names]
    out_json(done) if as_json else out(inert("\n".join([f"Added the pack {name}.", *said])))


@app.command()
def remove(name: str, as_json: AsJson = False) -> None:
    """Switch a pack's tools and guards off. Its specialists, skills and workflows stay yours."""
    from tenure.app import unpacking

    with open_system() as system:
        unpacking.remove(system, name)
    out_json({"pack": name, "removed": True}) if as_json else out(inert(f"Removed the pack {name}."))


def mount(parent: typer.Typer, named: str, taken: set[str]) -> None:
    """A pack that cannot load fails its own command, and no other."""
    from tenure.app import packs

    installed = [name for name in packs.installed() if name not in taken]
    for name in [named] if named in installed else installed:
        try:
            if (pack := packs.load(name)).commands:
                parent.add_typer(pkgutil.resolve_name(pack.commands), name=name, help=pack.summary, cls=Overview)
        except Exception as error:
            if name == named:
                raise InputError(f"The commands of the pack `{name}` failed to load: {describe(error)}") from error
