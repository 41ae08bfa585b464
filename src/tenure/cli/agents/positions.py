"""The commands that make and change positions."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.agents import records
from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import err, inert, is_attended, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.agents.hiring import Hired
    from tenure.app.agents.positionfile import Given
    from tenure.app.system import System
    from tenure.core.events import TierChanged

Charter = Annotated[str | None, typer.Option(metavar="TEXT", help="What it takes on.")]
Declines = Annotated[str | None, typer.Option(metavar="TEXT", help="What it hands back.")]
Instructions = Annotated[str | None, typer.Option(metavar="TEXT", help="How it works.")]
Checks = Annotated[list[str] | None, typer.Option("--check", metavar="COMMAND", help="Judges each answer, on stdin.")]
Model = Annotated[str | None, typer.Option("--model", "-m", help="PROVIDER:NAME, or default.")]
Tools = Annotated[list[str] | None, typer.Option(metavar="NAMES", help="Names or globs, with commas; or all.")]
Grants = Annotated[list[str] | None, typer.Option("--grant", metavar="RULE", help="Allowed once it is Autonomous.")]
Budgets = Annotated[list[str] | None, typer.Option("--budget", metavar="USD", help="For a task; or such as 5/day.")]
MaxSteps = Annotated[int | None, typer.Option("--max-steps", min=1, help="The most replies in one run.")]
Host = Annotated[str | None, typer.Option(metavar="NAME", help="A registered SSH host for its commands.")]
Servers = Annotated[list[str] | None, typer.Option("--server", metavar="NAME", help="An MCP server that it requires.")]
Worktree = Annotated[bool | None, typer.Option("--worktree/--no-worktree", help="Work in a git worktree.")]
File = Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="The position, as YAML.")]

_VALUES = (
    *("charter", "declines", "instructions", "checks", "model", "tools"),
    *("grants", "budgets", "max_steps", "host", "servers", "worktree"),
)


def new(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Such as log-analyst.")] = None,
    charter: Charter = None,
    checks: Checks = None,
    template: Annotated[str | None, typer.Option(metavar="NAME", help="See `tenure agents templates`.")] = None,
    file: File = None,
    declines: Declines = None,
    instructions: Instructions = None,
    model: Model = None,
    tools: Tools = None,
    grants: Grants = None,
    budgets: Budgets = None,
    max_steps: MaxSteps = None,
    host: Host = None,
    servers: Servers = None,
    worktree: Worktree = None,
    as_json: AsJson = False,
) -> None:
    """Hire a specialist, as a Student. With no charter, the template of its name is used."""
    from tenure.app.agents import hiring

    if name is None and not (template or file):
        raise InputError("Name the specialist: tenure agents new NAME --charter TEXT")
    with open_system() as system:
        _welcome(system, hiring.hire(system, name, _given(context), template, file), as_json)


def import_agent(
    file: Path,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="In place of the file's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Hire a specialist from a file, with any memories and skills in it. It starts as a Student."""
    from tenure.app.agents import hiring, positionfile

    with open_system() as system:
        _welcome(system, hiring.hire(system, name, positionfile.Given({}), None, file), as_json)


def edit(
    context: typer.Context,
    name: str,
    file: File = None,
    charter: Charter = None,
    checks: Checks = None,
    declines: Declines = None,
    instructions: Instructions = None,
    model: Model = None,
    tools: Tools = None,
    grants: Grants = None,
    budgets: Budgets = None,
    max_steps: MaxSteps = None,
    host: Host = None,
    servers: Servers = None,
    worktree: Worktree = None,
    as_json: AsJson = False,
) -> None:
    """Change a position. Each option replaces its value, and '' clears it. With none, your editor opens."""
    from tenure.app.agents import hiring

    with open_system() as system:
        old, given = system.staff.get(name).position, _given(context)
        change = hiring.edit(system, name, given, file) if file or given.data else _in_editor(system, old.name)
        now = system.staff.get(name).position
        changed = [key for key, value in vars(now).items() if value != getattr(old, key)]
        said = f"Changed {old.name}'s {', '.join(changed)}." if changed else "Nothing changed."
        records.report(system, name, said, as_json, change)


def export(
    name: str,
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
    memories: Annotated[bool, typer.Option("--memories", help="With its private memories.")] = False,
    skills: Annotated[bool, typer.Option("--skills", help="With its private skills.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a position as one YAML file. Its tier and record stay here."""
    from tenure.app import atomic
    from tenure.app.agents import hiring, positionfile

    if file and (file.is_dir() or not file.parent.is_dir() or (file.exists() and not force)):
        raise InputError(f"Cannot write {file}. Name a new file in a folder that exists, or replace one with --force.")
    with open_system() as system:
        name = system.staff.get(name).position.name
        text = hiring.export(system, name, memories=memories, skills=skills)
    if file:
        atomic.rewrite(file, lambda _: text, positionfile.LARGEST_FILE)
    if as_json:
        out_json({"name": name, "file": file, "text": text})
    elif file or sys.stdout.isatty():
        out(inert(f"Wrote {file}." if file else text.rstrip("\n")))
    else:
        sys.stdout.buffer.write(text.encode())


def templates(
    name: Annotated[str | None, typer.Argument(help="Print this one's file.")] = None, as_json: AsJson = False
) -> None:
    """List the positions that come with Tenure."""
    from tenure.app.agents import positionfile

    found = [positionfile.template(each) for each in ([name] if name else positionfile.template_names())]
    if as_json:
        data = [positionfile.as_data(each) for each in found]
        out_json(data[0] if name else data)
    elif name:
        out(positionfile.write(found[0]).rstrip("\n"))
    else:
        out(
            table(["Template", "Takes on"], [(each.name, one_line(each.charter.split(". ")[0], 100)) for each in found])
        )


def _given(context: typer.Context) -> "Given":
    from tenure.app.agents.positionfile import Given

    values = {key: context.params[key] for key in _VALUES}
    values |= {key: list(value) or None for key, value in values.items() if isinstance(value, tuple | list)}
    flags = {each.name: each.opts[0] for each in context.command.params}
    return Given(values, lambda key: flags.get(key, key))


def _welcome(system: "System", hired: "Hired", as_json: bool) -> None:
    position, brought = hired.specialist.position, hired.luggage
    skills = [draft.skill.name for draft, _ in brought.skills]
    for draft, _ in brought.skills:
        for finding in draft.warnings:
            err(paint(f"Warning: {draft.skill.name}: {finding}", "yellow"))
    rows = [("Charter", position.charter), *records.terms_of(position)]
    rows += [("Memories", str(len(brought.memories) or "")), ("Own skills", ", ".join(skills))]
    earn = (
        "Its checked tasks count toward Intern"
        if position.checks
        else "It has no check, so it earns by `tenure review`"
    )
    lines = [f"Hired {position.name}, as a Student.", *records.labelled(rows)]
    lines.append(f"{earn}. Give it a task: tenure run --agent {position.name} TASK")
    records.report(system, position.name, "\n".join(lines), as_json, memories=len(brought.memories), own_skills=skills)


def _in_editor(system: "System", name: str) -> "TierChanged | None":
    from tenure.app.agents import hiring, positionfile
    from tenure.app.agents.staff import revision

    position = system.staff.get(name).position
    editor = system.environ.get("VISUAL") or system.environ.get("EDITOR")
    if not (editor or is_attended(sys.stdin, sys.stdout)):
        raise InputError("Say what to change, with an option or --file; or set EDITOR.")
    (drafts := system.home / "drafts").mkdir(exist_ok=True)
    descriptor, path = tempfile.mkstemp(".yaml", f"{name}-", drafts)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(f"# Keys: {', '.join(positionfile.KEYS)}\n{positionfile.write(position)}")
    try:
        if code := subprocess.call(f"{editor or 'vi'} {shlex.quote(path)}", shell=True):  # as git runs it
            raise InputError(f"The editor ({editor or 'vi'}) exited with {code}.")
        change = hiring.edit(system, name, positionfile.Given({}), Path(path), revision(position))
    except InputError as error:
        again = f"tenure agents edit {name} --file {shlex.quote(path)}"
        raise InputError(f"{error}\nNothing was changed. Your text is kept; once it is mended: {again}") from None
    Path(path).unlink()
    return change
