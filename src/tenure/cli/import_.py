"""`tenure import`: moving in from another product."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import FAILED, AsJson, group, open_system
from tenure.cli.terminal import inert, out, out_json, paint
from tenure.core.runs import ASSISTANT

if TYPE_CHECKING:
    from tenure.app.hermes.source import Item, Report

app = group("Move in from another product.")


@app.callback()
def several() -> None:  # without one, Typer would make a lone command the group itself
    pass


@app.command()
def hermes(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: $HERMES_HOME or ~/.hermes.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be imported.")] = False,
    restore: Annotated[bool, typer.Option("--restore", help="Also what you removed after an earlier import.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import a Hermes Agent home: model, persona, memories, skills, schedules, MCP servers, history and profiles."""
    from tenure.app.hermes.importing import import_home
    from tenure.cli.memory.changing import warn_of_overflow

    with open_system() as system:
        folder = folder or Path(os.environ.get("HERMES_HOME") or "~/.hermes")
        report = import_home(system, folder, Path.cwd(), dry_run=dry_run, restore=restore)
        warn_of_overflow(system)
    out_json(report) if as_json else out(_written(report))
    raise typer.Exit(FAILED if report.failed else 0)


def _written(report: "Report") -> str:
    lines = []
    for title, style, items in (
        ("Would import" if report.dry_run else "Imported", "green", report.imported),
        ("Not carried over", "yellow", report.skipped),
        ("Could not be read", "red", report.failed),
    ):
        lines += [paint(title, style), *map(_line, items), ""] if items else []
    if report.present:
        lines.append(f"Already here from an earlier import: {len(report.present):,}.")
    if report.dry_run or not report.imported:
        lines.append("Nothing was changed.")
    elif any(each.kind == "schedule" for each in report.imported):
        lines.append("The schedules are paused. Pause each in Hermes, then: tenure cron resume NAME")
    return "\n".join(lines).rstrip()


def _line(item: "Item") -> str:
    whose = f" ({item.agent})" * (item.agent != ASSISTANT)
    return f"  {item.kind.replace('_', ' '):<11}{inert(item.name + whose)}  {paint(item.note, 'dim')}".rstrip()
