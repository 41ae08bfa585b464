"""The commands that show and change the user's skills."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure.cli.command import BAD_INPUT, AsJson, open_system
from tenure.cli.terminal import err, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.skills.catalog import Catalog, Source
    from tenure.skills.library import Library, Stored
    from tenure.store.skills import Version

Number = Annotated[int | None, typer.Argument(metavar="[VERSION]", min=1)]
NumberOption = Annotated[int | None, typer.Option("--version", min=1, help="Default: the one in use.")]
Whose = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="A specialist's skills, in place of yours.")]


def list_skills(agent: Whose = None, as_json: AsJson = False) -> None:
    """List the skills that apply here, and those skipped, with the reason."""
    with open_system() as system:
        catalog = _catalog(system, agent)
    if not as_json:
        out(listing(catalog))
        return
    rows = [
        {"name": name, "version": each.version, "source": each.source.kind, "path": each.path}
        | {key: getattr(each.card, key) for key in ("description", "category", "manual")}
        | {"untrusted": each.untrusted, "probation": each.on_probation}
        for name, each in catalog.entries.items()
    ]
    out_json({"skills": rows, "skipped": catalog.skipped})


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
    with open_system() as system:
        source, stored = _open(system, agent, name, version)
    skill, proven = stored.skill, stored.version.state == "proven"
    state = "removed" if stored.removed else "blocked" if stored.problem else _fields(stored.version)["state"]
    facts: dict[str, Any] = {"source": source.kind, "path": stored.folder, "problem": stored.problem}
    facts |= {key: getattr(skill, key) for key in ("platforms", "allowed_tools", "permissions", "secrets", "entry")}
    if as_json:
        text = {"description": skill.description, "body": skill.body, "files": list(stored.files)}
        category = skill.category or stored.version.category
        out_json(_fields(stored.version) | text | facts | {"state": state, "category": category})
        return
    out(paint(f"{skill.name}, version {stored.version.version} ({state}{', proven' * proven})", "bold"))
    out(inert(skill.description))
    for key, value in (facts | {"files": tuple(stored.files)}).items():
        if value:
            out(paint(f"{key.replace('_', '-')}: {', '.join(value) if isinstance(value, tuple) else value}", "dim"))
    out(f"\n{inert(skill.body)}")


def import_skills(path: Path, agent: Whose = None, as_json: AsJson = False) -> None:
    """Copy a skill, or a tree of them, into your own. Each is scanned first."""
    from tenure.skills.importing import import_tree

    with open_system() as system:
        done = import_tree(_library(system, agent), path.expanduser())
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
    from tenure.app.skills import library
    from tenure.skills.bundle import MAIN, File
    from tenure.skills.drafts import prepare
    from tenure.skills.format import checked_name
    from tenure.skills.frontmatter import revised

    name = checked_name(name)
    body = "The steps, the exact commands, and how to check the result."
    text = revised(f"---\nname: {name}\n---\n", description or "What it does, and when to use it.", body)
    with open_system() as system:
        own = library(system)
        if name in own.stock().copies:
            raise InputError(f"You have a skill named {name} already. `tenure skills show {name}` says where.")
        own.add(prepare({MAIN: File(text.encode(errors="replace"))}), expect={name: ""})
        path = Path(own.stock().copies[name].path, MAIN)
    out_json({"name": name, "path": path}) if as_json else out(inert(f"Now edit {path}"))


def history(name: str, agent: Whose = None, as_json: AsJson = False) -> None:
    """List a skill's versions."""
    from tenure.cli import view

    with open_system() as system:
        versions = _open(system, agent, name, removed=True)[0].library.history(name)
    if as_json:
        out_json([_fields(each) for each in versions])
        return
    rows = [(str(each.version), view.moment(each.created / 1e6), each.author, _story(each)) for each in versions]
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
    from tenure.skills import diffs

    with open_system() as system:
        after = _open(system, agent, name, new, removed=True)[1]
        old = old or after.version.version - 1
        text = diffs.diff(_open(system, agent, name, old)[1].files if old else {}, after.files)
    if as_json:
        out_json({"name": after.version.name, "old": old, "new": after.version.version, "diff": text})
        return
    out("\n".join(view.painted_diff(text)) if text else "They are the same.")


def rollback(name: str, version: Number = None, agent: Whose = None, as_json: AsJson = False) -> None:
    """Bring back an earlier version, as a new one. It also brings back a removed skill."""
    with open_system() as system:
        _check_own(system, agent, name)
        now = _library(system, agent).rollback(name, version)
    out_json(_fields(now)) if as_json else out(inert(f"{now.name} is now at version {now.version}."))


def remove(name: str, agent: Whose = None, as_json: AsJson = False) -> None:
    """Remove one of your skills. Its versions are kept."""
    from tenure.skills.format import slug

    name = slug(name)
    with open_system() as system:
        if not _library(system, agent).remove(name):
            _check_own(system, agent, name)
            raise InputError(f"{name} is removed already.")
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

    with open_system() as system:
        stored = _open(system, agent, name, version)[1]
        place = folder.expanduser().resolve() / stored.version.name
        try:
            if place.exists():
                raise InputError(f"{place} exists already. Move it, or name another folder.")
            folders.write(stored.files, place)
        except OSError as error:
            raise InputError(f"Cannot write {place}: {error.strerror}.") from None
    facts = {"name": stored.version.name, "version": stored.version.version, "path": place}
    out_json(facts) if as_json else out(inert(f"Wrote {place}"))


def _library(system: "System", agent: str | None) -> "Library":
    from tenure.app.skills import agent_named, library_of

    return library_of(system, agent_named(system, agent))


def _catalog(system: "System", agent: str | None) -> "Catalog":
    from tenure.app.skills import agent_named, catalog_at

    return catalog_at(system, Path.cwd(), agent_named(system, agent))


def _open(
    system: "System", agent: str | None, name: str, version: int | None = None, *, removed: bool = False
) -> tuple["Source", "Stored"]:
    return _catalog(system, agent).look_up(name, version, removed=removed or version is not None)


def _check_own(system: "System", agent: str | None, name: str) -> None:
    if _library(system, agent).history(name):
        return
    source, stored = _open(system, agent, name)
    if source.kind == "user":
        raise InputError(f"{stored.version.name} is one of your skills, and not {agent}'s own. Leave out --agent.")
    advice = "Set `skills: {shipped: false}`, or give a skill of yours its name."
    if source.kind == "workspace":
        advice = f"Change its files in {stored.folder}."
    raise InputError(f"{stored.version.name} is a {source.kind} skill, not one of your own. {advice}")


def _fields(version: "Version") -> dict[str, Any]:
    from datetime import UTC, datetime

    created, proven = datetime.fromtimestamp(version.created / 1e6, UTC).isoformat(), version.state == "proven"
    return vars(version) | {"created": created, "state": "active" if proven else version.state, "proven": proven}


def _story(version: "Version") -> str:
    facts = (
        version.note,
        {"proven": "proven", "probation": "on probation"}.get(version.state, ""),
        version.origin and f"from {version.origin}",
        version.run and f"in run {version.run}",
        "after untrusted content" * version.tainted,
        version.approver and f"approved by {version.approver}",
    )
    return ", ".join(filter(None, facts))
