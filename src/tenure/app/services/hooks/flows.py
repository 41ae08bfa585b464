"""The workflows that hooks start, each with the id of its firing, and the tasks that set hooks off."""

import asyncio
from pathlib import Path

from tenure.app import approvals
from tenure.app.live import TURN
from tenure.app.services.hooks.acting import conclude
from tenure.app.services.hooks.firing import log_of
from tenure.app.services.hooks.occasions import LONGEST_OUTPUT
from tenure.app.services.workflows import reports, starting
from tenure.app.services.workflows.driving import Driver
from tenure.app.services.workflows.records import Standing, attempt_id
from tenure.app.system import System
from tenure.core.runs import Mode
from tenure.store.hooks import OPEN, Firing
from tenure.triggers.hooks import Hook, Occasion, filled
from tenure.workflows.steps import Key


async def start(system: System, hook: Hook, firing: Firing, mode: Mode) -> None:
    """Outside a worker's job, it is also seen through."""
    driver = None if TURN.get() else Driver(system)
    await starting.start(
        system,
        hook.what,
        {name: filled(value, firing.data) for name, value in hook.inputs.items()},
        id=firing.id,
        workspace=firing.workspace,
        mode=mode,
        allowed=hook.allow,
        budget=hook.budget,
        untrusted=firing.untrusted,
        leased=bool(driver),
    )
    await asyncio.to_thread(log_of(system).move, firing.id, "running", run=firing.id)
    if driver:
        await driver.drive(firing.id)
        await asyncio.to_thread(catch_up, system)


def task_finished(system: System, standing: Standing, key: Key) -> None:
    """Once its retries are over. Blocks."""
    run, step, plan = standing.head.id, standing.board.steps[key], standing.plan
    if step.status not in ("done", "failed"):
        return
    own, settings = attempt_id(run, step), plan.agents.get(step.task, plan.settings)
    result = approvals.result_on_record(system, system.journal.run(own))
    facts = {"run": own, "session": result.session, "agent": settings.agent, "workflow": plan.workflow.name}
    facts |= {"task": step.name, "status": step.status, "stop_reason": result.stop_reason or ""}
    occasion = Occasion(
        on="task_finished",
        key=own,
        workspace=Path(settings.workspace),
        facts=facts | {"output": result.output[:LONGEST_OUTPUT], "error": step.error},
        untrusted=step.tainted or settings.untrusted_task,
        plan=settings.mode == "plan",
    )
    system.hooks.runtime.outside_a_run(occasion, run)


def catch_up(system: System) -> None:
    """Records how the workflows that hooks started have fared. Blocks."""
    for firing in log_of(system).find(states=OPEN, action="workflow"):
        if not firing.run:
            continue
        report = reports.status(system, firing.run)
        if report.status not in OPEN:
            state = "done" if report.status == "done" else "failed"
            conclude(system, firing, state, report.error, ended=report.updated)
        elif report.status != firing.state:
            detail = f"See `tenure workflow status {firing.run}`." * (report.status == "waiting")
            log_of(system).move(firing.id, report.status, detail=detail)
