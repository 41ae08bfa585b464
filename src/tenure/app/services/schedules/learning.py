"""Schedules on which a specialist learns, or evolves a skill."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tenure.app import preparing
from tenure.app.learning.evolving import Evolution
from tenure.app.learning.rounds import learn_all
from tenure.app.learning.studbook import Limits, subject
from tenure.app.services.schedules import planning
from tenure.app.services.schedules.outcomes import Report, trouble
from tenure.app.system import System
from tenure.learning.candidates import Judgement
from tenure.store.locks import BusyError
from tenure.store.schedules import Schedule


async def work(system: System, schedule: Schedule) -> Report:
    """Raises BusyError if another process is at it, so that the slot is tried again and not lost."""
    plan = schedule.plan
    await asyncio.to_thread(planning.check_learner, system, plan.agent)
    if plan.evolve:
        return await _evolve(system, schedule)
    [done] = [each async for each in learn_all(system, Path(plan.workspace), plan.agent, plan.budget)]
    if done.cause == "busy":
        raise BusyError(done.halted)
    return trouble("failed", done.halted) if done.cause == "outage" else _report(done.judgements, done.halted)


async def _evolve(system: System, schedule: Schedule) -> Report:
    """It carries on where it stopped, but not after a failure, which may have been the end of its budget."""
    plan = schedule.plan
    _, skill = await asyncio.to_thread(subject, system, plan.agent, plan.evolve)
    evolution = Evolution(system, await preparing.prepare(system, Path(plan.workspace), agent=plan.agent), skill)
    await evolution.run(Limits(usd=plan.budget), fresh=schedule.failures > 0)
    return _report([evolution.judgement] if evolution.judgement else [], evolution.cut_short)


def _report(judgements: Sequence[Judgement], detail: str) -> Report:
    lines = [f"{each.kind} {', '.join(each.after)}: {each.state}. {each.reason}".strip() for each in judgements]
    return Report("done" if lines else "nothing_to_report", "\n".join(lines), detail)
