"""Schedules that start a workflow. It goes on by itself, and its firing follows how it stands."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from tenure.app.services.schedules import keeping
from tenure.app.services.schedules.outcomes import Report, settle, trouble, waiting_for
from tenure.app.services.schedules.plugin import say
from tenure.app.services.workflows import naming, records, reports, starting
from tenure.app.services.workflows.driving import Driver
from tenure.app.services.workflows.library import Definition
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import NO_CONVERSATIONS, SCHEDULE_SERVICE
from tenure.store.schedules import Firing, Plan
from tenure.workflows import values
from tenure.workflows.definition import Workflow

RUNNING_SECONDS, WAITING_SECONDS = 3, 30  # between looks


def adopt(system: System, plan: Plan, named: str | None) -> Plan:
    """A file is copied as it is now: an agent might change it later, and the grants were not given for that."""
    found = _definition(system, plan) if named is None else starting.find(system, named, Path(plan.workspace))
    values.settled(found.workflow, plan.inputs)
    if any(system.redact(str(value)) != str(value) for value in plan.inputs.values()):
        raise InputError("An input holds a secret. Store it with `tenure secrets set`, and name it in the workflow.")
    if named is None:
        return plan
    if asked := [rule for rule in found.ungranted if rule not in plan.allow]:
        system.announce(f"Warning: it asks for rules that hold only if you give them with --allow: {', '.join(asked)}")
    return replace(plan, workflow=named, copy="" if found.version else records.encode(found.workflow))


async def start(system: System, plan: Plan, firing: Firing, here: bool) -> Report | None:
    """With `here`, this process carries it on, and needs no worker."""
    await starting.start(
        system,
        await asyncio.to_thread(_definition, system, plan),
        plan.inputs,
        id=firing.run,
        workspace=plan.workspace,
        mode=plan.mode,
        allowed=plan.allow,
        budget=plan.budget,
        leased=here,
        service=SCHEDULE_SERVICE + firing.id,
    )
    if here:
        await Driver(system).drive(firing.run)
    return await asyncio.to_thread(standing, system, plan, firing.run)


async def changed(system: System, id: str) -> None:
    store = keeping.store(system)
    if not (firing := await asyncio.to_thread(store.firing, id)):
        return
    for schedule in await asyncio.to_thread(store.find, id=firing.schedule):
        if report := await asyncio.to_thread(standing, system, schedule.plan, firing.run):
            await settle(system, firing, report, time.time())


def standing(system: System, plan: Plan, run: str) -> Report | None:
    """None if it has not begun. Blocks."""
    if not naming.runs_of(system).has(run):
        return None
    report, inspect = reports.status(system, run), say("inspect_workflow", run=run)
    if report.status == "running":
        return Report("running", look_in=RUNNING_SECONDS)
    if report.status == "waiting":
        unknown = trouble("waiting", f"{say('unknown', tasks=', '.join(report.unknown))} {inspect}")
        return replace(waiting_for(report.approvals) if report.approvals else unknown, look_in=WAITING_SECONDS)
    if report.status != "done":
        came = trouble("failed" if report.error else "interrupted", report.error or "It was stopped.")
        return replace(came, text=f"{came.text}\n\n{inspect}")
    tasks = records.look(system, run, lambda found, _: found.plan.workflow.tasks)
    if not plan.deliver and any(task.type == "notify" for task in tasks):
        return Report("done", detail="It sends its own notifications.")
    if report.output is None or not (text := values.as_text(report.output).strip()):
        return Report("nothing_to_report")
    return Report("done", text, session=_conversation(system, report))


def _conversation(system: System, report: reports.Report) -> str:
    """That of the agent whose answer is the output, if it is one's."""
    runs = [task.run for task in report.tasks.values() if task.run and task.output == report.output]
    info = system.journal.find(runs[-1]) if runs else None
    return info.session if info and not info.session.startswith(NO_CONVERSATIONS) else ""


def _definition(system: System, plan: Plan) -> Definition:
    if plan.copy:
        return Definition(records.decode(Workflow, plan.copy))
    return starting.find(system, plan.workflow, Path(plan.workspace))
