"""Turns a worker's duties for one user into duties for all. A user with nothing to do costs no query of their own."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from tenure.app.own_files import HOOKS
from tenure.app.services import jobs
from tenure.app.services.worker import repeat
from tenure.app.system import OWNER, System
from tenure.app.users.confinement import why_barred
from tenure.store import users_census

LOOK_SECONDS = 1.0
AUDIT_SECONDS = 30


def at_work(server: System, names: Iterable[str], viewers: bool = False) -> list[System]:
    """Those of the users for whom anything may run. Blocks."""
    accounts = filter(None, map(server.directory.find, names))
    return [server.acting_for(each.name) for each in accounts if each.works or (viewers and not each.disabled)]


async def for_each(
    server: System, names: Iterable[str], duty: Callable[[System], Awaitable[object]], viewers: bool = False
) -> None:
    """One user's fault holds up nobody else. The first is raised at the end."""
    fault = None
    for system in await asyncio.to_thread(at_work, server, names, viewers):
        try:
            await duty(system)
        except Exception as error:
            fault = fault or error
    if fault:
        raise fault


async def tick(subject: str, server: System) -> None:
    """Calls one of `jobs.WHEN_DUE` for each user who has something of that kind due."""
    if names := await asyncio.to_thread(users_census.with_work_due, server.database, subject, time.time()):
        await for_each(server, names, jobs.load(jobs.WHEN_DUE[subject]), viewers=subject == "notifications")


async def serve_hooks(server: System) -> None:
    """The timers and watchers of the owner, and of each other user who has hooks."""
    from tenure.app.services.hooks.serving import serve

    tasks: dict[System, asyncio.Task[None]] = {}
    try:
        while True:
            wanted = [server, *await asyncio.to_thread(_with_hooks, server)]
            tasks |= {e: asyncio.create_task(repeat(e, partial(serve, e), 5)) for e in wanted if e not in tasks}
            await _end([tasks.pop(each) for each in tasks.keys() - wanted])
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        await _end(list(tasks.values()))


async def stop_the_barred(server: System) -> None:
    """What a user who is disabled or demoted still has at work in this process: runs, and commands left running."""
    if not server.tenants:
        return
    await asyncio.to_thread(server.directory.all)  # which spares each a query
    for system in [each for each in server.tenants if "plugins" in vars(each) and why_barred(each)]:
        for launched in list(system.live.runs.values()):
            launched.run.interrupt()
        if (shell := system.plugins.get("shell")) and shell.close:
            await shell.close()


async def send_records(server: System) -> None:
    """Sends the audit sinks what happened outside any run, such as a sign-in, which no run's listener hears of."""
    if not server.config.plugins.get("audit") or "audit" in server.config.disable:
        await asyncio.Event().wait()
    from tenure.app import auditing

    sent: dict[str, float] = {}

    def send() -> None:
        for owner, at in users_census.last_active(server.database).items():
            if sent.get(owner) != at and not any(each.error for each in list(auditing.flush(server, [owner]))):
                sent[owner] = at

    while True:
        await asyncio.to_thread(send)
        await asyncio.sleep(AUDIT_SECONDS)


def _with_hooks(server: System) -> list[System]:
    def may_have(name: str, role: str) -> bool:
        files = (HOOKS, "trusted") if role == "admin" else (HOOKS,)  # the second holds those of trusted workspaces
        return any(os.path.lexists(f"{server.home}/users/{name}/{each}") for each in files)

    return at_work(server, [e.name for e in server.directory.all() if e.name != OWNER and may_have(e.name, e.role)])


async def _end(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
