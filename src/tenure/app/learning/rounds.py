"""One round of a specialist's learning: propose changes from the development cases, then try them on the sealed."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from tenure.app import preparing
from tenure.app.budgets import today
from tenure.app.learning import craft
from tenure.app.learning.exploring import explore
from tenure.app.learning.hardening import harden
from tenure.app.learning.reflecting import reflect
from tenure.app.learning.study import open_study
from tenure.app.learning.tidying import tidy
from tenure.app.learning.trial import Watch, resume_trials
from tenure.app.system import System
from tenure.core.errors import StopError, TenureError
from tenure.core.model import Usage
from tenure.core.runs import RunSettings, SharedBudget
from tenure.learning.candidates import Judgement
from tenure.store import locks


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
    pool: str = "",
    tell: Callable[[str], None] = lambda _: None,
    watch: Watch = lambda _: None,
) -> AsyncIterator[Round]:
    """A round for one specialist, or for each that is active. A budget takes the place of the day's allowance.

    Calls with the same `pool` share that budget.
    """
    pool = pool or secrets.token_hex(6)
    own = SharedBudget(f"learning-{pool}", usd, tokens) if (usd, tokens) != (None, None) else None
    preparing.check_budget(usd, tokens)
    everyone = [system.staff.get(agent)] if agent else [e for e in system.staff.all() if e.standing.state == "active"]
    for name in (each.position.name for each in everyone):
        settings = replace(await preparing.prepare(system, workspace, agent=name), shared_budget=own)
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

        def standing() -> tuple[list[Judgement], Usage]:
            return craft.history(system, agent), system.meter.used(pool=shared.account)

        (before, spent), halted, cause = await asyncio.to_thread(standing), "", ""
        try:
            if await explore(study := await open_study(system, settings, tell)):
                study = await open_study(system, settings, tell)
            if not await reflect(study):  # either would void the other
                await tidy(study)
            await harden(study)
            # All were proposed before any of the sealed cases was opened, so they can share them.
            if stopped := [each for each in await resume_trials(system, settings, watch=watch) if each.halted]:
                halted, cause = stopped[0].reason, stopped[0].cause or "outage"
        except TenureError as error:
            halted, cause = str(error), error.cause if isinstance(error, StopError) else "outage"
        after, used = await asyncio.to_thread(standing)
        return Round(agent, [each for each in after if each not in before], _since(spent, used), halted, cause)


def _since(before: Usage, now: Usage) -> Usage:
    return Usage(*(new and new - (old or 0) for old, new in zip(astuple(before), astuple(now), strict=True)))
