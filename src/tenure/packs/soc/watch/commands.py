"""`tenure soc init`, `scan`, `sweep` and `status`."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure import InputError
from tenure.packs.soc.findings import Severity
from tenure.plugins import open_host, require_extra
from tenure.terminal import AsJson, announce, out_json

if TYPE_CHECKING:
    from tenure.packs.soc.watch.settings import Settings

NONE = "none"


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Advisories = Annotated[str | None, _option("PATH", "OSV advisories: JSON, JSON lines, all.zip or a folder.")]
Root = Annotated[str | None, _option("FOLDER", "The system to sweep, such as a mounted image. Default: /")]
Python = Annotated[list[str] | None, _option("FOLDER", "A Python environment. Default: Tenure's own.")]
Ecosystem = Annotated[str | None, _option("NAME", "OSV's name for the system, such as Debian:12.")]


def init(
    logs: Annotated[list[str] | None, typer.Argument(metavar="LOG...", help="Files, folders or quoted globs.")] = None,
    every: Annotated[str | None, _option("TIME", "Between scans. Default: 5m")] = None,
    sigma: Annotated[list[str] | None, _option("PATH", "A Sigma rule, or a folder of them.")] = None,
    indicators: Annotated[list[str] | None, _option("FILE", "A list of addresses, domains and hashes.")] = None,
    ignore: Annotated[list[str] | None, _option("SOURCE", "An address, network or host.")] = None,
    threshold: Annotated[int | None, typer.Option(min=1, metavar="N", help="Failures that make a finding.")] = None,
    tz: Annotated[str | None, _option("ZONE", "Of stamps with no zone. Default: this machine's.")] = None,
    notify_from: Annotated[
        Severity | None, typer.Option(case_sensitive=False, help="The least severity to notify of. Default: medium")
    ] = None,
    deliver: Annotated[str | None, _option("TO", "Where notifications go.")] = None,
    keep_days: Annotated[
        int | None, typer.Option(min=0, max=36_500, metavar="N", help="Then findings expire. Default: 0, never.")
    ] = None,
    address: Annotated[str | None, _option("ADDRESS", "https://, splunk:https://, tcp:// or file:", "--siem")] = None,
    siem_secret: Annotated[str, _option("NAME", "The stored secret that is the SIEM's token.")] = "",
    siem_header: Annotated[list[str] | None, _option("HEADER", "Such as 'X-Api-Key: ${NAME}'.")] = None,
    advisories: Advisories = None,
    sweep_at: Annotated[str | None, _option("WHEN", "Default: daily at 03:30")] = None,
    root: Root = None,
    python: Python = None,
    ecosystem: Ecosystem = None,
    as_json: AsJson = False,
) -> None:
    """Watch logs, push findings to a SIEM, and sweep packages each night.

    Run it again to change something. What you leave out stays, and `none` clears an option.
    """
    import asyncio

    from tenure.packs.soc import siem
    from tenure.packs.soc.watch import arranging, notices, settings, telling, watching

    if (siem_secret or siem_header) and address in (None, NONE):
        raise InputError("--siem-secret and --siem-header go with --siem.")
    if deliver and deliver.lower().startswith("file:"):
        deliver = f"file:{_absolute(deliver[5:])}"
    paths = {"logs": logs or None, "sigma": sigma, "indicators": indicators}
    paths_of_sweep = {"advisories": advisories, "root": root, "python": python}
    with open_host("soc") as host:
        before = settings.load(host)
        chosen = _changed(before, paths | paths_of_sweep, every=every, ignore=ignore, threshold=threshold, tz=tz)
        chosen = _changed(chosen, {}, notify_from=notify_from, deliver=deliver, keep_days=keep_days)
        chosen = _changed(chosen, {}, sweep_at=sweep_at, ecosystem=ecosystem)
        if chosen.sigma:
            require_extra("sigma", announce)
        arranging.check(chosen, before)
        sink = None if address in (None, NONE) else siem.sink_of(host, address or "", siem_secret, siem_header or ())
        arranged = asyncio.run(arranging.arrange(host, chosen, before))
        if address is not None:
            siem.point_at(host, sink)
        first = asyncio.run(notices.in_thread(host, watching.scan)) if chosen.logs else None
        state = telling.state(host, arranged)
    if as_json:
        out_json(state | {"added": arranged.added, "scan": first and first.as_json()})
    else:
        telling.set_up(state, arranged.added, first)


def scan(as_json: AsJson = False) -> None:
    """Scan what the watched logs have gained, now."""
    import asyncio

    from tenure.packs.soc.watch import notices, telling, watching

    with open_host("soc") as host:
        done = asyncio.run(notices.in_thread(host, watching.scan))
    out_json(done.as_json()) if as_json else telling.scanned(done)


def sweep(
    advisories: Advisories = None,
    root: Root = None,
    python: Python = None,
    ecosystem: Ecosystem = None,
    everything: Annotated[bool, typer.Option("--all", help="List all that is open, not only what is new.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare the installed packages with OSV advisories, now."""
    import asyncio

    from tenure.packs.soc.sweep import inventory, sweeping
    from tenure.packs.soc.watch import notices, settings, telling

    with open_host("soc") as host:
        paths = {"advisories": advisories, "root": root, "python": python}
        chosen = _changed(settings.load(host), paths, ecosystem=ecosystem)
        inventory.check([chosen.root, *(chosen.python if python else ())])
        done = asyncio.run(notices.in_thread(host, sweeping.sweep, chosen))
    out_json(asdict(done)) if as_json else telling.swept(done, everything)


def status(as_json: AsJson = False) -> None:
    """Show what is watched, and whether the watch is at work."""
    import asyncio

    from tenure.packs.soc.watch import arranging, telling

    with open_host("soc") as host:
        state = telling.state(host, asyncio.run(arranging.standing(host)))
    out_json(state) if as_json else telling.status(state)


def _changed(settings: "Settings", paths: dict[str, Any], **others: Any) -> "Settings":
    changes = {}
    for name, value in (paths | others).items():
        if value in (NONE, [NONE]):
            changes[name] = getattr(type(settings)(), name)
        elif isinstance(value, list):
            changes[name] = list(dict.fromkeys(map(_absolute, value) if name in paths else value))
        elif value is not None:
            changes[name] = _absolute(value) if name in paths else value
    return replace(settings, **changes)


def _absolute(name: str) -> str:
    """Links are not resolved: one may point at each day's file in turn."""
    if not name.strip() or name == "-" or name.encode(errors="replace").decode() != name:
        raise InputError(f"{name!a} is not a path that can be watched.")
    return os.path.normpath(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111
