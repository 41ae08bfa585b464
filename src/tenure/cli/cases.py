"""`tenure cases`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, group, open_system
from tenure.cli.terminal import announce, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.learning.casebook import Action, ShownCase

app = group("See and change the cases that a specialist learns from.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The specialist.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Ids, or how they begin.")]
WithSealed = Annotated[bool, typer.Option("--sealed", help="Sealed cases too. Keep them where no agent can read them.")]


@app.command("list")
def list_cases(
    name: Name,
    sealed: WithSealed = False,
    limit: Annotated[int, typer.Option(min=1, help="The most cases and causes to print.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Count a specialist's cases, and list its failures by cause."""
    from tenure.app.learning import casebook

    with open_system() as system:
        book = casebook.listed(system, name, sealed)
    counts = {"development": book.development, "sealed": book.sealed, "set aside": book.set_aside}
    if as_json:
        out_json(book)
    elif not any(counts.values()):
        out(f"{book.name} has no cases yet. They come from checked and reviewed tasks, and `cases import`.")
    else:
        out(f"{book.name}: {', '.join(f'{count:,} {place}' for place, count in counts.items() if count)}")
        if book.clusters:
            rows = [(str(len(each.cases)), each.cases[-1], each.cause) for each in book.clusters[:limit]]
            out("\n" + table(["Failures", "Latest", "Cause"], rows))
        if shown := book.cases:
            latest = [(each.id, each.place, _outcome(each), one_line(each.input, 70)) for each in shown[-limit:]]
            out("\n" + table(["Case", "Set", "Outcome", "Task"], latest))
        if len(shown) > limit:
            announce(f"These are the latest {limit:,} of {len(shown):,}. --limit shows more.")


@app.command()
def show(name: Name, id: str, as_json: AsJson = False) -> None:
    """Show a case."""
    from tenure.app.learning import casebook

    with open_system() as system:
        case = casebook.one(system, name, id)
    if as_json:
        out_json(case)
        return
    out(paint(f"{case.id} ({case.place}): {_outcome(case)}{f' in run {case.run}' * bool(case.run)}", "bold"))
    parts = {
        "Task": case.input,
        "Files": ", ".join(case.files),
        "Expected": case.expected,
        "Checks": "\n".join(each.value for each in case.checks),
        "Answer": case.answer,
        "The check said": case.check_output,
        "Tool errors": "\n".join(case.errors),
        "Passed later with": case.solution,
        "Correction": case.correction,
        "Cause": case.cause,
        "Set aside for": case.transient,
    }
    for title, text in parts.items():
        if text:
            out(f"\n{paint(title, 'dim')}\n{inert(text)}")
    if not case.can_judge:
        announce("\nIt can teach, but cannot judge a trial.")


@app.command("import")
def import_cases(
    name: Name,
    file: Annotated[Path, typer.Argument(help="JSON lines of {input, expected}, a JSON array, CSV or TSV.")],
    pin: Annotated[bool, typer.Option("--pin", help="Pin them all.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add cases from a file. None is run."""
    from tenure.app.learning import casebook
    from tenure.app.learning.casefile import read_cases

    with open_system() as system:
        agent = system.staff.get(name).position.name
        done = casebook.take_in(system, agent, read_cases(file), str(file), pin)
    if as_json:
        out_json(done)
        return
    updated = f", and updated {done.updated:,}" * bool(done.updated)
    out(f"Imported {done.imported:,}{updated}: {done.development:,} for development, {done.sealed:,} sealed.")
    if mute := done.cannot_judge:
        announce(f"{mute:,} of them can teach, but not judge a trial: they have no `expected` answer and no check.")


@app.command()
def pin(name: Name, ids: Ids, as_json: AsJson = False) -> None:
    """Keep cases for good, and let no change to a skill break them."""
    _change(name, "pinned", ids, as_json)


@app.command()
def unpin(name: Name, ids: Ids, as_json: AsJson = False) -> None:
    """Make pinned cases ordinary development cases."""
    _change(name, "unpinned", ids, as_json)


@app.command()
def delete(
    name: Name,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Ids, or how they begin.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every case of this specialist.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete cases and their files. The ledger stays as it is."""
    if bool(ids) == everything:
        raise InputError("Give the ids of the cases to delete, or else --all.")
    _change(name, "deleted", ids or None, as_json)


@app.command()
def export(name: Name, sealed: WithSealed = False, as_json: AsJson = False) -> None:
    """Print the cases as JSON lines, which `import` reads."""
    from tenure.app.learning import casebook

    with open_system() as system:
        rows, left_out = casebook.exported(system, name, sealed)
    if as_json:
        out_json(rows)
        return
    for row in rows:
        print(json.dumps(row))
    if left_out:
        announce(f"{left_out:,} sealed cases are left out. --sealed includes them.")


def _change(name: str, action: "Action", ids: Sequence[str] | None, as_json: bool) -> None:
    from tenure.app.learning import casebook

    with open_system() as system:
        done = casebook.change(system, name, action, ids)
    out_json({action: done}) if as_json else out(f"{action.title()} {len(done):,} case{'s' * (len(done) != 1)}.")


def _outcome(case: "ShownCase") -> str:
    return {True: "passed", False: "failed", None: "not judged"}[case.passed] + ", pinned" * case.pinned
