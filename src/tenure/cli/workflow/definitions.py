"""The commands that check, draw and store workflows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import err, inert, is_attended, out, out_json, paint, table
from tenure.core.paths import expanded
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.services.workflows.library import Definition
    from tenure.app.system import System

Given = Annotated[str, typer.Argument(metavar="FILE|NAME", help="A YAML or Python file, or a stored NAME[@VERSION].")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="From `tenure workflow list`.")]
Grant = Annotated[bool, typer.Option("--grant", help="Approve the rules that it lists under `allow`.")]


def check(given: Given, as_json: AsJson = False) -> None:
    """Say what is wrong with a workflow, and at which line, without running it."""
    from tenure.app.services.workflows import showing

    with open_system() as system:
        found = named(system, given)
    workflow = found.workflow
    asks = f" It asks you to allow: {', '.join(found.ungranted)}." * bool(found.ungranted)
    out_json(showing.shown(found)) if as_json else out(
        inert(f"{workflow.name} is valid. Tasks: {len(workflow.tasks)}.{asks}")
    )


def graph(
    given: Given,
    form: Annotated[Literal["text", "mermaid", "dot"], typer.Option("--format", case_sensitive=False)] = "text",
    as_json: AsJson = False,
) -> None:
    """Draw which task waits for which."""
    from tenure.app.services.workflows import showing
    from tenure.cli.workflow.view import drawing
    from tenure.workflows import graph as graphs

    with open_system() as system:
        workflow = named(system, given).workflow
    if as_json:
        out_json(showing.drawing(workflow))
    else:
        out({"text": drawing, "mermaid": graphs.mermaid, "dot": graphs.dot}[form](workflow))


def add(
    file: Annotated[Path, typer.Argument(help="YAML or Python.")], grant: Grant = False, as_json: AsJson = False
) -> None:
    """Store a workflow under its name. If it has changed, it becomes a new version."""
    from tenure.app.services.workflows import library, showing

    with open_system() as system:
        found = named(system, str(file.absolute()))
        same = library.holds(system, found)
        stored = library.add(system, found, None if same else granted(found, grant, (), as_json) or None)
    said = f"Stored {(name := stored.workflow.name)}, version {stored.version}. Run it with: tenure workflow run {name}"
    out_json(showing.shown(stored)) if as_json else out(said)


def listing(as_json: AsJson = False) -> None:
    """List the stored workflows."""
    from tenure.app.services.workflows import library, showing

    with open_system() as system:
        found = library.current(system)
    rows = [
        [each.workflow.name, str(each.version), str(len(each.workflow.tasks)), one_line(each.workflow.description)]
        for each in found
    ]
    if as_json:
        out_json([showing.shown(each) for each in found])
    else:
        out(
            table(["Name", "Version", "Tasks", "Description"], rows)
            if rows
            else "None. Store one: tenure workflow add FILE"
        )


def show(name: Name, version: Annotated[int | None, typer.Option(min=1)] = None, as_json: AsJson = False) -> None:
    """Print a stored workflow as it was written."""
    from tenure.app.services.workflows import library, showing

    with open_system() as system:
        found = library.get(system, name, version)
    if as_json:
        out_json(showing.written(found))
    else:
        err(paint(f"Version {found.version}. Granted: {', '.join(found.granted) or 'nothing'}.", "dim"))
        out(inert(found.source.rstrip("\n")))


def history(name: Name, as_json: AsJson = False) -> None:
    """List a workflow's versions."""
    from tenure.app.services.workflows import library, showing
    from tenure.cli.view import moment

    with open_system() as system:
        found = library.history(system, name)
    rows = [
        [
            f"{each.version}{' (removed)' * each.removed}",
            moment(each.at),
            str(len(each.workflow.tasks)),
            ", ".join(each.granted),
        ]
        for each in found
    ]
    out_json([showing.shown(each) for each in found]) if as_json else out(
        table(["Version", "Added", "Tasks", "Granted"], rows)
    )


def remove(name: Name, as_json: AsJson = False) -> None:
    """Remove a stored workflow. Its history stays, and runs that have begun go on."""
    from tenure.app.services.workflows import library

    with open_system() as system:
        removed = library.remove(system, name)
    out_json({"name": removed, "removed": True}) if as_json else out(f"Removed {removed}.")


def named(system: "System", given: str) -> "Definition":
    """What the user typed, which alone may be a Python file."""
    from tenure.app.services.workflows import building, starting
    from tenure.app.users.confinement import admins_only

    if given.lower().endswith(".py"):
        admins_only(system, "load a workflow written in Python, which runs outside the sandbox")
        return starting.checked(system, *building.load(expanded(given)), Path.cwd())
    return starting.find(system, given, Path.cwd())


def granted(found: "Definition", grant: bool, allowed: tuple[str, ...], as_json: bool) -> tuple[str, ...]:
    """The rules that the workflow asks for, if a person approves them."""
    asked = tuple(rule for rule in found.ungranted if rule not in allowed)
    if grant or not asked:
        return asked
    listed = "".join(f"\n    {inert(rule)}" for rule in asked)
    err(f"{paint('?', 'yellow')} {found.workflow.name} asks to do this with no further question:{listed}")
    if not as_json and is_attended(sys.stdin, sys.stderr):
        err("Allow? y/N")
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return asked
    err(paint("Not granted, so those calls will ask. --grant approves the rules.", "yellow"))
    return ()
