"""`tenure database`: check, repair, prune and move the home's database."""

import sys
from typing import Annotated

import typer

from tenure.cli.backup import AcceptLoss, bare_home, show_held, show_journal
from tenure.cli.command import FAILED, AsJson, group, open_system
from tenure.cli.terminal import inert, out, out_json
from tenure.core.errors import InputError

app = group("Check, repair and prune the database, or move it to PostgreSQL.")


@app.command()
def check(as_json: AsJson = False) -> None:
    """Check every page and index of a SQLite database, and everybody's journal."""
    from tenure.app import auditing

    with open_system() as system:
        system.database.check(thorough=True)
        found = auditing.verify(system, auditing.owners(system, everyone=True))
    out_json(found) if as_json else show_journal(found)
    if found.problems:
        raise typer.Exit(FAILED)


@app.command()
def repair(accept_loss: AcceptLoss = False, as_json: AsJson = False) -> None:
    """Make the database and its indexes anew from the rows that can be read. The old file is set aside."""
    from tenure.app.keeping import repair as repairing

    with bare_home() as home:
        done = repairing.repair(home, accept_loss=accept_loss)
    if as_json:
        out_json(done)
        return
    lost = f"These tables have lost rows: {', '.join(done.torn)}." if done.torn else "Every row could be read."
    if done.finished:
        out("Finished what was cut short. `tenure notifications` shows any work that is held.")
    else:
        out(f"The database is made anew. {lost}" if done.replaced else "The search indexes are made anew.")
    show_journal(done.journal)
    if done.replaced:
        out(inert(f"The old files are in {done.replaced}."))
    show_held(done.held)


@app.command()
def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would go, and remove nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove the history that is older than `retention` in config.yaml allows. Workers do so every hour."""
    from tenure.app.keeping import retention

    with open_system() as system:
        if not any(dict(ages := system.config.retention).values()):
            raise InputError(f"Everything is kept. Set `retention: {{runs: 90d}}`, say, in {system.home}/config.yaml.")
        done = retention.prune(system, ages, dry_run=dry_run)
        if not dry_run:
            system.database.shred()
    if as_json:
        out_json(done)
        return
    out(f"{'Would remove' if dry_run else 'Removed'} {done}.")
    for why, count in done.kept.items():
        out(f"Old runs that stay since {retention.WHY_KEPT[why]}: {count:,}.")


@app.command()
def move(
    url: Annotated[str, typer.Argument(help="Of an empty PostgreSQL database; `-` reads it from stdin.")],
    as_json: AsJson = False,
) -> None:
    """Copy the SQLite database to PostgreSQL, verify the copy, and use it from now on."""
    from tenure.app.keeping import moving

    with bare_home() as home:
        done = moving.move(home, (sys.stdin.readline() if url == "-" else url).strip("\ufeff \t\r\n"))
    if as_json:
        out_json(done)
        return
    out(inert(f"Copied {sum(done.rows.values()):,} rows to {done.database}, and each table reads back the same."))
    show_journal(done.journal)
    out(inert(f"config.yaml now names it. {done.source} is as it was, and no longer used."))
