"""One round of a specialist's learning: propose changes from the development cases, then try them on the sealed."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from tenure.app import launch
from tenure.app.budgets import today
from tenure.app.learning import craft
from tenure.app.learning.bank import bank
from tenure.app.learning.hardening import harden
from tenure.app.learning.reflecting import reflect, tidy
from tenure.app.learning.study import LARGEST_PROMPT, Study
from tenure.app.learning.trial import Watch, resume_trials
from tenure.app.system import System
from tenure.core.errors import StopError, TenureError
from tenure.core.model import Usage
from tenure.core.runs import RunSettings, SharedBudget
from tenure.learning.candidates import Judgement
from tenure.store import locks

MOST_EXPLORED = 12  # cases in a round


@dataclass(frozen=True)
class Round:
    agent: str
    judgements: list[Judgement] = field(default_factory=list)  # those that it made or moved on
    usage: Usage = field(default_factory=Usage)
    halted: str = ""  # why it ended early; the next round goes on from there
    cause: str = ""  # `outage`, `busy`, or the budget that is spent


def allowance(system: System) -> SharedBudget:
    """What all of an owner's specialists together may spend on learning today."""
    return SharedBudget(f"learning-{today()}", system.config.learning.usd, system.config.learning.tokens)


async def learn_all(
    system: System,
    workspace: Path,
    agent: str | None = None,
    usd: float | None = None,
    tokens: int | None = None,
    *,
    tell: Callable[[str], None] = lambda _: None,
    watch: Watch = lambda _: None,
) -> AsyncIterator[Round]:
    """A round for one specialist, or for each that is active. A budget takes the place of the day's allowance."""
    own = SharedBudget(f"learning-{secrets.token_hex(6)}", usd, tokens) if (usd, tokens) != (None, None) else None
    launch.check_budget(usd, tokens)
    everyone = [system.staff.get(agent)] if agent else [e for e in system.staff.all() if e.standing.state == "active"]
    for name in (each.position.name for each in everyone):
        settings = replace(await launch.prepare(system, workspace, agent=name), shared_budget=own)
        yield await learn(system, settings, tell=tell, watch=watch)


async def learn(
    system: System,
    settings: RunSettings,
    *,
    tell: Callable[[str], None] = lambda _: None,
    watch: Watch = lambda _: None,
) -> Round:
    """With nothing new to learn from, it calls no model. Without a shared budget, it has the day's allowance."""
    shared = settings.shared_budget or allowance(system)
    settings, agent = replace(settings, shared_budget=shared), settings.agent
    if locks.is_held(system.locks, lock := f"learner-{agent}"):
        return Round(agent, halted=f"{agent} is already learning, in another process.", cause="busy")
    with locks.hold(system.locks, lock):
        before, spent = {each.id: each for each in craft.history(system, agent)}, system.meter.used(pool=shared.account)
        window = (await system.models.engine(settings.model, settings.base_url)).facts.context_window
        study = Study(system, settings, tell, min(LARGEST_PROMPT, window or LARGEST_PROMPT))
        halted = cause = ""
        try:
            await _explore(study)
            study = replace(study)  # which reads the cases again
            if not await reflect(study):  # either would void the other
                await tidy(study)
            await harden(study)
            # All were proposed before any of the sealed cases was opened, so they can share them.
            if stopped := [each for each in await resume_trials(system, settings, watch=watch) if each.halted]:
                halted, cause = stopped[0].reason, stopped[0].cause or "outage"
        except TenureError as error:
            halted, cause = str(error), error.cause if isinstance(error, StopError) else "outage"
        moved = [each for each in craft.history(system, agent) if each != before.get(each.id)]
        return Round(agent, moved, _since(spent, system.meter.used(pool=shared.account)), halted, cause)


async def _explore(study: Study) -> None:
    """Lessons come only from real runs. So run the cases that were imported, and failures from before a change."""
    kept = bank(study.system, study.settings.agent)
    evidence = {case for each in study.history for case in each.behind}  # which stays as it was
    unknown = (case for case in reversed(study.cases) if case.passed is None or case.id in study.outdated)
    chosen = [case for case in unknown if case.id not in evidence and kept.can_judge(case)][:MOST_EXPLORED]
    if chosen:
        study.tell(f"Running {len(chosen)} development cases, to see how they go now.")
    for case in chosen:
        went, _ = await study.run(case, {})
        await asyncio.to_thread(kept.add, [went])


def _since(before: Usage, now: Usage) -> Usage:
    return Usage(*(new and new - (old or 0) for old, new in zip(astuple(before), astuple(now), strict=True)))
