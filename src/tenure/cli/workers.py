"""`worker`, `serve`, `workers` and `service`."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import INTERRUPTED, AsJson, open_system, with_system
from tenure.cli.terminal import announce, err, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.services.overview import Overview
    from tenure.app.system import System

Concurrency = Annotated[int, typer.Option(min=1, max=256, metavar="N", help="The most jobs at once.")]
Workspaces = Annotated[
    list[Path] | None, typer.Option(metavar="PATH", help="A shared disk: also take other machines' jobs under it.")
]
Drain = Annotated[int, typer.Option(min=0, max=86400, metavar="SECONDS", help="For jobs to finish once it is stopped.")]
CONCURRENCY, DRAIN = 8, 30


def worker(
    concurrency: Concurrency = CONCURRENCY, workspaces: Workspaces = None, drain: Drain = DRAIN, as_json: AsJson = False
) -> None:
    """Do queued runs, workflows and schedules until stopped. Any number can share a database."""
    _stay(concurrency, _folders(workspaces), drain, as_json, upkeep=False)


def serve(
    concurrency: Concurrency = CONCURRENCY, workspaces: Workspaces = None, drain: Drain = DRAIN, as_json: AsJson = False
) -> None:
    """Keep working with nobody watching: a worker, and the home's upkeep."""
    _stay(concurrency, _folders(workspaces), drain, as_json, upkeep=True)


def workers(
    retry: Annotated[str | None, typer.Option(metavar="JOB", help="Put a failed job back in line, or `all`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the live workers, the queues, and the jobs that failed or that no worker can take."""
    from tenure.app.services.jobs import jobs_of
    from tenure.app.services.overview import overview

    with open_system() as system:
        if retry is not None and not jobs_of(system).retry(None if retry == "all" else retry) and retry != "all":
            raise InputError(f"There is no failed job {retry!r}. `tenure workers` lists them.")
        found = overview(system)
    out_json(found) if as_json else out("\n\n".join(_sections(found)))


def service(
    show: Annotated[bool, typer.Option("--print", help="Show the file, and write nothing.")] = False,
    manager: Annotated[str | None, typer.Option(help="systemd or launchd; by default this system's.")] = None,
    only_worker: Annotated[bool, typer.Option("--worker", help="Run `worker`, and not `serve`.")] = False,
    concurrency: Concurrency = CONCURRENCY,
    workspaces: Workspaces = None,
    drain: Drain = DRAIN,
    as_json: AsJson = False,
) -> None:
    """Write a systemd user unit or a launchd agent that keeps `tenure serve` running."""
    from tenure.app.services import unit

    manager = (manager or ("launchd" if sys.platform == "darwin" else "systemd")).lower()
    if manager not in ("systemd", "launchd"):
        raise InputError("--manager should be systemd or launchd.")
    arguments = ["worker" if only_worker else "serve", f"--concurrency={concurrency}", f"--drain={drain}"]
    with open_system() as system:
        made = unit.unit_for(system, manager, [*arguments, *(f"--workspaces={e}" for e in _folders(workspaces))], drain)
        if not show:
            unit.write(made)
    if as_json:
        out_json({**vars(made), "written": not show})
        return
    steps = "".join(f"\n  {each}" for each in made.enable)
    out(made.text.rstrip() if show else inert(f"Wrote {made.path}. To start it, now and from now on:{steps}"))
    if made.left_out:
        advice = "Put settings in config.yaml, and keys in `tenure secrets set NAME`."
        err(paint(f"The service will not have {', '.join(made.left_out)}. {advice}", "yellow"))


def _folders(given: Sequence[Path] | None) -> list[Path]:
    folders = [each.expanduser().resolve() for each in given or ()]
    if missing := [each for each in folders if not each.is_dir()]:
        raise InputError(f"--workspaces: {missing[0]} is not a folder on this machine.")
    return folders


def _stay(concurrency: int, workspaces: list[Path], drain: int, as_json: bool, *, upkeep: bool) -> None:
    from tenure.app.services.working import working

    async def work(system: "System") -> int:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16 + 4 * concurrency))
        stopped = _on_signal()
        async with working(system, concurrency=concurrency, workspaces=workspaces, drain=drain, upkeep=upkeep) as at:
            if as_json:
                out_json({"worker": at.id, "machine": system.machine, "pid": os.getpid()})
            announce(f"Worker {at.id} is at work on {system.machine}, with {system.database.name}.")
            await stopped.wait()
            if at.load:
                announce(f"Stopping. Jobs under way ({at.load}) get {drain} s to finish; a second signal leaves now.")
        return 0

    try:
        with_system(work)
    except typer.Exit as leaving:  # a normal exit would wait for the threads of the calls that were given up
        os._exit(leaving.exit_code)


def _on_signal() -> asyncio.Event:
    """Not the loop's own handlers, with which a second signal would wait for a loop that is stuck."""
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [each for each in signals if signal.getsignal(each) != signal.SIG_IGN]

    def first(*_: object) -> None:
        for each in heeded:
            signal.signal(each, lambda *_: os._exit(INTERRUPTED))
        loop.call_soon_threadsafe(stopped.set)

    for each in heeded:
        loop.add_signal_handler(each, lambda: None)  # wakes the loop, whichever thread the signal reaches
        signal.signal(each, first)
    return stopped


def _sections(found: "Overview") -> list[str]:
    from tenure.cli.view import moment

    rows = [
        (
            each.id,
            each.machine,
            str(each.pid),
            moment(each.started),
            f"{each.jobs} of {each.concurrency}",
            f"only {each.group}" if each.group is not None else ", ".join(each.workspaces),
        )
        for each in found.workers
    ]
    none = "No worker is running. Start one with `tenure serve`, or for good with `tenure service`."
    sections = [table(["Worker", "Machine", "Process", "Since", "Jobs", "Workspaces"], rows) if rows else none]
    states, counts = ("ready", "later", "running", "failed"), {(e.owner, e.kind, e.state): e.jobs for e in found.queues}
    queues = [[*key, *(f"{counts.get((*key, s), 0):,}" for s in states)] for key in sorted({k[:2] for k in counts})]
    sections.append(table(["User", "Kind", *map(str.capitalize, states)], queues) if queues else "No job is waiting.")
    for title, troubles in (("No worker can take", found.stranded), ("Failed", found.failed)):
        if troubles:
            sections.append(table([title, "Kind", "Why"], [(e.job, e.kind, one_line(e.why, 300)) for e in troubles]))
    return sections + ["`tenure workers --retry JOB` tries one again."] * bool(found.failed)
