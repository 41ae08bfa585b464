"""`worker`, `serve`, `workers` and `service`."""

import asyncio
import gc
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import INTERRUPTED, AsJson, open_system, with_system
from tenure.cli.terminal import announce, err, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.paths import resolved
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
    folders = _folders(workspaces)

    async def work(system: "System", stopped: asyncio.Event) -> None:
        from tenure.app.services.working import working

        async with working(system, concurrency=concurrency, workspaces=folders, drain=drain) as at:
            if as_json:
                out_json(_about(system, at.id))
            await _stay(system, at.id, stopped, lambda: at.load, drain)

    _until_stopped(work, concurrency)


def serve(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="By default 8365, or the next that is free.")
    ] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="To listen on; by default 127.0.0.1.")] = None,
    concurrency: Concurrency = CONCURRENCY,
    workspaces: Workspaces = None,
    drain: Drain = DRAIN,
    as_json: AsJson = False,
) -> None:
    """Serve the web UI and the API for this folder, with a worker and the home's upkeep."""
    folders = _folders(workspaces)

    async def work(system: "System", stopped: asyncio.Event) -> None:
        from tenure.app.services.working import working
        from tenure.app.users import tokens
        from tenure.server import hosting

        config, deadline = system.config.server, 0.0

        def left() -> float:
            """The server's runs drain first, since they hold their sessions in the worker's name."""
            return max(deadline - time.monotonic(), 0)

        with hosting.listen(host or config.host, config.port if port is None else port) as listening:
            hosting.choose_workspace(system)
            async with (
                working(system, concurrency=concurrency, workspaces=folders, drain=left, upkeep=True) as at,
                hosting.serving(system, listening, drain) as site,
            ):
                link = f"{site.url}/sign-in#code={await asyncio.to_thread(tokens.link_code, system)}"
                gc.freeze()  # what was imported stays, so spare the collector a look at it
                if as_json:
                    out_json({**_about(system, at.id), "url": site.url, "link": link})
                else:
                    out(inert(f"Tenure serves {system.workspace} at {site.url}\nSign in with this link:\n\n  {link}\n"))
                    announce(
                        f"It works once, for {tokens.LINK_SECONDS // 60} minutes. `tenure users link` makes another."
                    )
                if warning := hosting.exposure(system, listening):
                    err(paint(warning, "yellow"))
                await _stay(system, at.id, stopped, lambda: at.load + site.running.load, drain)
                deadline = time.monotonic() + drain

    _until_stopped(work, concurrency)


def workers(
    retry: Annotated[str | None, typer.Option(metavar="JOB", help="Put a failed job back in line, or `all`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the live workers, the queues, and the jobs that failed or that no worker can take."""
    from tenure.app.services import overview

    with open_system() as system:
        if retry is not None:
            overview.retry(system, None if retry == "all" else retry)
        found = overview.overview(system)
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
    folders = [resolved(each) for each in given or ()]
    if missing := [each for each in folders if not each.is_dir()]:
        raise InputError(f"--workspaces: {missing[0]} is not a folder on this machine.")
    return folders


def _about(system: "System", worker: str) -> dict[str, object]:
    return {"worker": worker, "machine": system.machine, "pid": os.getpid()}


async def _stay(system: "System", worker: str, stopped: asyncio.Event, load: Callable[[], int], drain: int) -> None:
    announce(f"Worker {worker} is at work on {system.machine}, with {system.database.name}.")
    await stopped.wait()
    if jobs := load():
        announce(f"Stopping. Jobs under way ({jobs}) get {drain} s to finish; a second signal leaves now.")


def _until_stopped(work: Callable[["System", asyncio.Event], Awaitable[None]], concurrency: int) -> None:
    async def main(system: "System") -> int:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16 + 4 * concurrency))
        await work(system, _on_signal())
        return 0

    try:
        with_system(main)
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
