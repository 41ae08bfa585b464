"""The commands that show and change the user's skills."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import BAD_INPUT, AsJson, open_system
from tenure.cli.terminal import err, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.paths import expanded, resolved
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.skill_library import Shelves, SkillVersion
    from tenure.skills.catalog import Catalog

Number = Annotated[int | None, typer.Argument(metavar="[VERSION]", min=1)]
NumberOption = Annotated[int | None, typer.Option("--version", min=1, help="Default: the one in use.")]
Whose = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="A specialist's skills, in place of yours.")]


def list_skills(agent: Whose = None, as_json: AsJson = False) -> None:
    """List the skills that apply here, and those skipped, with the reason."""
    with _shelves(agent) as shelves:
        out_json(shelves.listed()) if as_json else out(listing(shelves.catalog))


def listing(catalog: "Catalog", words: str = "") -> str:
    from tenure.skills.offering import search

    rows = []
    for each in search(words, catalog.entries)[:10] if words else catalog.entries.values():
        source = each.source.kind + " (untrusted)" * each.untrusted + " (on probation)" * each.on_probation
        rows.append((each.name, str(each.version), source, one_line(each.card.description, 60)))
    lines = [table(["Skill", "Version", "From", ""], rows) if rows else "There are no such skills."]
    return "\n".join(lines + [paint(f"Skipped {each.path}: {each.reason}", "yellow") for each in catalog.skipped])


def show(name: str, version: NumberOption = None, agent: Whose = None, as_json: AsJson = False) -> None:
    """Show a skill."""
    with _shelves(agent) as shelves:
        skill = shelves.show(name, version)
    if as_json:
        out_json(skill)
        return
    out(paint(f"{skill.name}, version {skill.version} ({skill.state}{', proven' * skill.proven})", "bold"))
    out(inert(skill.description))
    for key in ("source", "path", "problem", "platforms", "allowed_tools", "permissions", "secrets", "entry", "files"):
        if value := getattr(skill, key):
            out(paint(f"{key.replace('_', '-')}: {value if isinstance(value, str) else ', '.join(value)}", "dim"))
    out(f"\n{inert(skill.body)}")


def import_skills(path: Path, agent: Whose = None, as_json: AsJson = False) -> None:
    """Copy a skill, or a tree of them, into your own. Each is scanned first."""
    from tenure.skills.importing import import_tree

    with _shelves(agent) as shelves:
        done = import_tree(shelves.own, expanded(path))
    if as_json:
        out_json(done)
    else:
        for name in done.updated:
            whose, flag = (f"{agent}'s", f" --agent {agent}") if agent else ("your own", "")
            err(paint(f"This replaced {whose} {name}. `tenure skills rollback {name}{flag}` undoes it.", "dim"))
        for warning in done.warnings:
            err(paint(f"Warning, {warning.path}: {warning.reason}", "yellow"))
        for each in done.refused:
            err(paint(f"Refused {each.path}: {each.reason}", "red"))
        out(inert(f"Imported {len(done.imported)}: {one_line(', '.join(done.imported), 200) or 'nothing'}"))
    if not done.imported:
        raise typer.Exit(BAD_INPUT)


def new(
    name: str,
    description: Annotated[str, typer.Option(help="What it does, and when to use it.")] = "",
    as_json: AsJson = False,
) -> None:
    """Start a skill of your own, to edit."""
    from tenure.skills.bundle import MAIN

    with _shelves(None) as shelves:
        made = shelves.new(name, description)
    path = Path(made.folder or "", MAIN)
    out_json({"name": made.version.name, "path": path}) if as_json else out(inert(f"Now edit {path}"))


def history(name: str, agent: Whose = None, as_json: AsJson = False) -> None:
    """List a skill's versions."""
    from tenure.cli import view

    with _shelves(agent) as shelves:
        versions = shelves.history(name)
    if as_json:
        out_json(versions)
        return
    rows = [
        (str(each.version), view.moment(datetime.fromisoformat(each.created).timestamp()), each.author, _story(each))
        for each in versions
    ]
    out(table(["Version", "When", "Author", ""], rows))


def diff(
    name: str,
    old: Annotated[int | None, typer.Argument(min=1, help="Default: the one before NEW.")] = None,
    new: Annotated[int | None, typer.Argument(min=1, help="Default: the one in use.")] = None,
    agent: Whose = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions."""
    from tenure.cli import view

    with _shelves(agent) as shelves:
        found = shelves.diff(name, old, new)
    if as_json:
        out_json(found)
    else:
        out("\n".join(view.painted_diff(found.diff)) if found.diff else "They are the same.")


def rollback(name: str, version: Number = None, agent: Whose = None, as_json: AsJson = False) -> None:
    """Bring back an earlier version, as a new one. It also brings back a removed skill."""
    with _shelves(agent) as shelves:
        now = shelves.rollback(name, version)
    out_json(now) if as_json else out(inert(f"{now.name} is now at version {now.version}."))


def remove(name: str, agent: Whose = None, as_json: AsJson = False) -> None:
    """Remove one of your skills. Its versions are kept."""
    with _shelves(agent) as shelves:
        name = shelves.remove(name)
    out_json({"name": name, "removed": True}) if as_json else out(inert(f"Removed {name}."))


def export(
    name: str,
    folder: Annotated[Path, typer.Argument(help="Where to put the skill's folder.")] = Path(),
    version: NumberOption = None,
    agent: Whose = None,
    as_json: AsJson = False,
) -> None:
    """Write a skill to FOLDER/NAME, for any agent that reads SKILL.md."""
    from tenure.skills import folders

    with _shelves(agent) as shelves:
        stored = shelves.open(name, version)[1]
        place = resolved(folder) / stored.version.name
        try:
            if place.exists():
                raise InputError(f"{place} exists already. Move it, or name another folder.")
            folders.write(stored.files, place)
        except OSError as error:
            shutil.rmtree(place, ignore_errors=True)
            raise InputError(f"Cannot write {place}: {error.strerror}.") from None
    facts = {"name": stored.version.name, "version": stored.version.version, "path": place}
    out_json(facts) if as_json else out(inert(f"Wrote {place}"))


@contextmanager
def _shelves(agent: str | None) -> Iterator["Shelves"]:
    from tenure.app.skill_library import Shelves

    with open_system() as system:
        yield Shelves(system, Path.cwd(), agent)


def _story(version: "SkillVersion") -> str:
    facts = (
        version.note,
        "proven" * version.proven,
        "on probation" * (version.state == "probation"),
        version.origin and f"from {version.origin}",
        version.run and f"in run {version.run}",
        "after untrusted content" * version.tainted,
        version.approver and f"approved by {version.approver}",
    )
    return ", ".join(filter(None, facts))
