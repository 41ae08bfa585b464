"""`tenure soc triage`"""

import gc
from pathlib import Path
from typing import Annotated

import typer

from tenure import InputError
from tenure.plugins import require_extra
from tenure.terminal import AsJson, announce, err, out, out_json, paint

SAMPLE = Path(__file__).with_name("sample.log")


def triage(
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="LOG...", help="Files, folders, or - for stdin.", readable=False)
    ] = None,
    sigma: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="A Sigma rule, or a folder of them.")] = None,
    indicators: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A list of addresses, networks, domains and hashes.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="An address, network or host.")] = None,
    threshold: Annotated[int, typer.Option(min=1, metavar="N", help="Failed attempts that make a finding.")] = 5,
    year: Annotated[
        int | None, typer.Option(min=1972, max=2199, metavar="YYYY", help="In which a log with no years ends.")
    ] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="Of stamps with no zone. Default: yours.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every finding, with its evidence.")] = False,
    sample: Annotated[bool, typer.Option("--sample", help="Read a small example log.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report with a timeline.")] = None,
    ocsf: Annotated[Path | None, typer.Option(metavar="FILE", help="Write OCSF findings, one a line.")] = None,
    canvas: Annotated[bool, typer.Option("--canvas", help="Put the result on a canvas in the web UI.")] = False,
    narrative: Annotated[bool, typer.Option("--narrative", help="Send the findings to your model, to retell.")] = False,
    no_store: Annotated[bool, typer.Option("--no-store", help="Don't keep the findings.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find attacks in logs. It needs no model."""
    from tenure.packs.soc.logs.clock import zone_named
    from tenure.packs.soc.quoting import counted
    from tenure.packs.soc.reports import outputs
    from tenure.packs.soc.scanning import Settings, scan
    from tenure.packs.soc.summary import summary

    paths = [*(logs or []), *([SAMPLE] if sample else [])]
    if not paths:
        raise InputError("Name a log, such as /var/log/auth.log, or try: tenure soc triage --sample")
    settings = Settings(
        threshold=threshold,
        sigma=sigma or (),
        indicators=indicators or (),
        ignore=ignore or (),
        year=year,
        zone=zone_named(tz) if tz else None,
    )
    wanted = outputs.Wanted(html=html, ocsf=ocsf, canvas=canvas, narrative=narrative, store=not no_store)
    wanted.check()
    if settings.sigma:
        require_extra("sigma", announce)
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)  # more objects than the tables hold, none of which is garbage in a cycle
    try:
        result = scan(paths, settings)
    finally:
        gc.set_threshold(*usual)
    if not (result.lines_read or result.findings) and (result.lines_unread or result.warnings):
        unread = f"{counted(result.lines_unread, 'line')} could not be read. " * bool(result.lines_unread)
        problem = f"{unread}No line is in a known format: syslog, the journal's, a web server's, or JSON."
        if as_json:  # with the counts, which a script would otherwise have to find in the message
            out_json(result.as_json() | outputs.Delivered().as_json() | {"error": problem})
        err(paint("\n".join([problem, *result.warnings]), "red"))
        raise typer.Exit(2)
    if not as_json:
        for warning in result.warnings:
            err(paint(warning, "yellow"))
        out(summary(result, settings.zone, everything))
    delivered = outputs.deliver(result, settings.zone, wanted)
    out_json(result.as_json() | delivered.as_json()) if as_json else delivered.show()
    raise typer.Exit(delivered.exit_code())
