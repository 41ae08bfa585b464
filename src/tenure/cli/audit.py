"""`tenure audit`: check the journal, and copy it to a SIEM."""

from typing import Annotated

import typer

from tenure.cli.command import FAILED, AsJson, group, open_system
from tenure.cli.terminal import inert, out, out_json, paint

app = group("Verify the journal, and export it for a SIEM.")

Everyone = Annotated[bool, typer.Option("--everyone", help="Every user's journal, and not only yours.")]


@app.command()
def verify(everyone: Everyone = False, as_json: AsJson = False) -> None:
    """Find events that were edited, removed, added or reordered."""
    from tenure.app import auditing

    with open_system() as system:
        found = auditing.verify(system, auditing.owners(system, everyone))
    if as_json:
        out_json(found)
    elif found.problems:
        out("\n".join(paint(str(problem), "red") for problem in found.problems))
    else:
        amended = f" Amended by `memory forget`: {found.amended:,}." if found.amended else ""
        expired = f" Runs removed by retention: {found.expired:,}." if found.expired else ""
        out(f"The journal is intact. Runs: {found.runs:,}. Events: {found.events:,}.{amended}{expired}")
    if found.problems:
        raise typer.Exit(FAILED)


@app.command()
def export(
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run's events.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="An ISO date or time, or an age like 12h.")] = None,
    everyone: Everyone = False,
    as_json: AsJson = False,
) -> None:
    """Print events as OCSF, one JSON object a line."""
    from tenure.app import auditing
    from tenure.audit import ocsf

    sieve = auditing.Sieve(run, auditing.moment(since))
    with open_system() as system:
        for record in auditing.export(system, auditing.owners(system, everyone), sieve):
            print(ocsf.line(record))


@app.command()
def flush(as_json: AsJson = False) -> None:
    """Send each configured sink the events that it lacks, and wait until it has them."""
    from tenure.app import auditing
    from tenure.audit import delivery

    reports = []
    with open_system() as system:
        for each in auditing.flush(system):
            reports.append(each)
            if not as_json:
                done = inert(f"{each.sink} is up to date. Events sent: {each.sent:,}.")
                out(paint(delivery.undelivered(each.sink, each.error), "red") if each.error else done)
    if as_json:
        out_json(reports)
    if any(each.error for each in reports):
        raise typer.Exit(FAILED)
