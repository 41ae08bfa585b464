"""Workflows from Python."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tenure.app.approvals import Approver
from tenure.app.live import Surface
from tenure.app.services.workflows import building, control, reports, starting
from tenure.app.services.workflows.building import Task, Workflow
from tenure.app.services.workflows.driving import Driver
from tenure.app.services.workflows.reports import Report, TaskReport
from tenure.app.system import System
from tenure.core.paths import resolved
from tenure.core.runs import Mode
from tenure.core.tools import Tool

__all__ = ["Report", "Task", "TaskReport", "Workflow", "resume", "run"]


async def run(
    workflow: Workflow | Path | str,
    inputs: Mapping[str, Any] | None = None,
    *,
    workspace: Path | str = ".",
    home: Path | str | None = None,
    model: str | None = None,
    mode: Mode | None = None,
    allow: Iterable[str] = (),
    budget: float | None = None,
    tools: Iterable[Tool] = (),
    approver: Approver | None = None,
) -> Report:
    """Run a workflow, a YAML file or a stored workflow until it ends or waits for a person.

    `allow` are rules that you approve for this run. Cancelling it stops the run as Ctrl-C does.
    """
    flags, place = {"model": model, "mode": mode}, resolved(workspace)
    async with System(announce=logging.getLogger("tenure").info, home=home, flags=flags, tools=tools) as system:
        if isinstance(workflow, Workflow):
            found = await asyncio.to_thread(starting.checked, system, *building.document_of(workflow), place)
        else:
            found = await asyncio.to_thread(starting.find, system, workflow, place)
        driver, rules = Driver(system, Surface(approver=approver)), [allow] if isinstance(allow, str) else allow
        id = await starting.start(system, found, inputs, workspace=place, allowed=rules, budget=budget, leased=True)
        await driver.drive(id)
        return await asyncio.to_thread(reports.status, system, id)


async def resume(
    run: str, *, home: Path | str | None = None, tools: Iterable[Tool] = (), approver: Approver | None = None
) -> Report:
    """Carry on a run that waits, failed or was stopped. Its open questions are put to `approver`."""
    async with System(announce=logging.getLogger("tenure").info, home=home, tools=tools) as system:
        await control.rerun(system, run, leased=True)
        await Driver(system, Surface(approver=approver)).drive(run)
        return await asyncio.to_thread(reports.status, system, run)
