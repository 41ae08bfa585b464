"""What a person can do to a run of a workflow, from any process."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tenure.app import preparing
from tenure.app.direct import note_change
from tenure.app.live import Surface
from tenure.app.services.workflows import attempts, queueing, records
from tenure.app.services.workflows.records import Standing
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import Mode, RunSettings
from tenure.store.workflow_runs import Sheet
from tenure.workflows import planner


async def cancel(system: System, run: str) -> None:
    """Stops its tasks wherever they are. `rerun` can go on from there."""

    def edit(standing: Standing, _: Sheet) -> None:
        if standing.head.status not in ("running", "waiting") and not (
            standing.head.hold == "paused" or standing.at_work
        ):
            raise InputError(f"Workflow run {run} is {standing.head.status} already.")
        standing.board.hold = "cancelled"
        note_change(system, "workflow cancelled", run, f"workflow cancel {run}")

    standing = await asyncio.to_thread(_audited, system, run, edit)
    await asyncio.gather(*(attempts.see_through(system, run, e.key, e.attempts, Surface()) for e in standing.at_work))
    await queueing.tell(system, standing)


def check_unchanged(model: str | None = None, max_steps: int | None = None) -> None:
    """For what `resume` can change of a run, but not of a workflow."""
    if model or max_steps:
        raise InputError("A workflow keeps the models and step limits that it began with.")


async def rerun(
    system: System,
    run: str,
    *,
    mode: Mode | None = None,
    budget: float | None = None,
    budget_tokens: int | None = None,
    leased: bool | None = None,
) -> None:
    """Go on from what failed, or was cancelled or interrupted, and keep what is done."""
    preparing.check_budget(budget, budget_tokens)
    limits = {key: value for key, value in (("usd", budget), ("tokens", budget_tokens)) if value is not None}

    def edit(standing: Standing, sheet: Sheet) -> None:
        head, plan, board = standing.head, standing.plan, standing.board
        if head.status == "done":
            raise InputError(f"Workflow run {run} is done. Start another with `tenure workflow run`.")
        if head.hold == "cancelled" and standing.at_work:
            raise InputError(
                f"Workflow run {run} is still being cancelled. `tenure workflow cancel {run}` finishes that."
            )
        if mode or limits:
            changed = partial(_changed, system, mode, limits)
            agents = {task: changed(each) for task, each in plan.agents.items()}
            sheet.update(plan=records.encode(replace(plan, settings=changed(plan.settings), agents=agents)))
        if head.status not in ("running", "waiting") and head.hold != "paused":
            planner.reopen(board)
            board.note("run again", f"{system.principal.user} said so.")
        planner.wake(board)

    standing = await asyncio.to_thread(records.change, system, run, edit, leased)
    await queueing.tell(system, standing)
    await queueing.hand_over(system, standing)


async def settle(
    system: System, run: str, name: str, verdict: planner.Verdict, output: str = "", leased: bool | None = None
) -> None:
    """Say what to make of a step whose outcome is unknown."""

    def edit(standing: Standing, _: Sheet) -> None:
        steps = {step.name: step for step in standing.board.steps.values() if step.unknown and step.status == "waiting"}
        if name not in steps:
            those = f"These are: {', '.join(steps)}." if steps else "None is."
            raise InputError(f"{name[:80]!r} is no task of {run} whose outcome is unknown. {those}")
        planner.decide(standing.board, steps[name].key, verdict, system.redact(output), system.principal.user)
        planner.wake(standing.board)
        note_change(system, "workflow settled", what := f"{run} {name} {verdict}", f"workflow settle {what}")

    await queueing.hand_over(system, await asyncio.to_thread(_audited, system, run, edit, leased))


def _audited(system: System, run: str, edit: Callable[[Standing, Sheet], None], leased: bool | None = None) -> Standing:
    with system.database.together():
        return records.change(system, run, edit, leased)


def _changed(system: System, mode: Mode | None, limits: dict[str, Any], settings: RunSettings) -> RunSettings:
    pool = settings.shared_budget and replace(settings.shared_budget, **limits)
    return replace(
        settings, mode=system.staff.mode_for(settings.agent, mode) if mode else settings.mode, shared_budget=pool
    )
