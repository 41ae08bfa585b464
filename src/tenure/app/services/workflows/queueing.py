"""How workers carry workflows on: one job for each stretch of an attempt, and a look at what is due."""

import asyncio
import time

from tenure.app.live import Surface
from tenure.app.result import Result
from tenure.app.services import jobs
from tenure.app.services.workflows import attempts, naming, records
from tenure.app.services.workflows.records import Standing, attempt_id
from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, TenureError
from tenure.workflows.steps import Key

AT_A_TICK = 100  # runs
UNREADABLE_SECONDS = 60  # before another look at a run that this version cannot read


async def hand_over(system: System, standing: Standing) -> None:
    """Submit a job for each attempt that is to be at work, unless a terminal is seeing to them.

    The run stays due until that is done, so a crash on the way loses nothing.
    """
    run = standing.head.id
    if standing.head.status != "running":
        await tell(system, standing)
    if standing.head.lease > time.time() or not (steps := standing.at_work):
        return
    for step in steps:
        arguments = {"run": run, "task": step.task, "item": step.item, "attempt": step.attempts}
        id, place = f"task:{attempt_id(run, step)}:{step.turn}", standing.plan.settings.workspace
        await jobs.submit(system, jobs.Job("workflow", id, arguments, place, machine=standing.plan.machine))
    await asyncio.to_thread(records.handed_over, system, standing)


async def tell(system: System, standing: Standing) -> None:
    kind, _, id = standing.plan.service.partition(":")
    if kind in jobs.FOLLOWERS:
        await jobs.load(jobs.FOLLOWERS[kind])(system, id)


async def handle(system: System, job: jobs.Job) -> None:
    given = job.arguments
    key = given["task"], given["item"]
    await _go_on(system, await attempts.see_through(system, given["run"], key, given["attempt"], Surface()), key)


async def ended(system: System, service: str, _: Result) -> None:
    run, key, attempt = naming.served_by(service)
    await _go_on(system, await asyncio.to_thread(attempts.take_in, system, run, key, attempt), key)


async def tick(system: System) -> None:
    runs = naming.runs_of(system)
    for run in await asyncio.to_thread(runs.due, AT_A_TICK):
        try:
            await hand_over(system, await asyncio.to_thread(records.change, system, run))
        except DatabaseAwayError:
            raise
        except TenureError as error:  # one run must not hold up the others
            system.announce(f"Workflow run {run}: {error}")
            await asyncio.to_thread(runs.put_off, run, UNREADABLE_SECONDS)


async def _go_on(system: System, standing: Standing, key: Key) -> None:
    """An unknown outcome is no question that `tenure approvals` would show, so the owner is told of it."""
    await hand_over(system, standing)
    head, step = standing.head, standing.board.steps.get(key)
    is_untold = head.lease < time.time() and not (standing.plan.service and head.status == "waiting")
    if step and step.unknown and step.status == "waiting" and is_untold:
        from tenure.app.services.notifying import notify

        text = f"{step.name}: {step.error} Say what to do: tenure workflow status {head.id}"
        await notify(system, f"unknown:{attempt_id(head.id, step)}", f"The workflow {head.name} waits for you", text)
