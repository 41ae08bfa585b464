"""One arm's way through one seed's stream. Each step is recorded as it ends, and a recorded one is never run again."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from tenure.app.learning import craft, rounds, trial
from tenure.app.learning.experiment import homes
from tenure.app.learning.experiment.notebook import Notebook
from tenure.app.learning.sitting import Attempt, sit
from tenure.app.system import System
from tenure.core.errors import StopError, TenureError
from tenure.core.model import Usage
from tenure.core.runs import RunSettings, SharedBudget
from tenure.core.text import one_line
from tenure.learning.candidates import Judgement
from tenure.learning.cases import Case
from tenure.learning.experiment.design import ARMS, Arm, Learned, Record, Retested, Worked, tokens_of
from tenure.learning.experiment.findings import spent
from tenure.learning.experiment.stream import Stream
from tenure.learning.families import Family

TRIES = 3  # at a case whose run meets a fault that is not the agent's
_OURS = "shared"  # the cause of a stop by the experiment's own budget
_LEARNERS = sum(arm.learns for arm in ARMS)

Step = TypeVar("Step", Worked, Learned, Retested)


@dataclass(frozen=True)
class Lane:
    system: System
    notebook: Notebook
    arm: Arm
    stream: Stream
    agents: Mapping[str, Sequence[Family]]
    settings: Mapping[str, RunSettings]
    watch: Callable[[Record], None]

    async def work(self, at: int) -> None:
        if len(self._records(Worked)) >= at:
            return
        family, case = self.stream.task(at)
        agent = next(name for name, families in self.agents.items() if family in families)
        budget = self._budget(f"task-{at}", 1, self._paid())
        settings = self._settings(agent, budget)
        done = await self._judged(partial(sit, self.system, settings, case, scored=True))
        seed, arm, usage = self.stream.seed, self.arm.name, self.system.meter.used(pool=budget.account)
        task = Worked(seed=seed, arm=arm, at=at, usage=usage, family=family.name, passed=False, unpaid=not done)
        self._add(replace(task, passed=done.passed, rejected=bool(done.fault)) if done else task)

    async def learn(self, at: int) -> None:
        """A round for each agent. They share what the stream has reached of the budget, and the arm has not spent."""
        for place, agent in enumerate(self.agents):
            if not any((each.at, each.agent) == (at, agent) for each in self._records(Learned)):
                reached, waiting = at / self.notebook.plan.tasks, len(self.agents) - place
                await self._round(at, agent, self._budget(f"round-{at}-{place}", reached, self._paid(), waiting))
            retested = {each.change for each in self._records(Retested)}
            for change in filter(_was_kept, await asyncio.to_thread(craft.history, self.system, agent)):
                if change.id not in retested:
                    await self._retest(at, change)

    async def _round(self, at: int, agent: str, budget: SharedBudget) -> None:
        done = await rounds.learn(self.system, self._settings(agent, budget))
        if done.halted and done.cause != _OURS:
            raise TenureError(done.halted) if done.cause == "outage" else StopError("budget", done.halted, done.cause)
        history = await asyncio.to_thread(craft.history, self.system, agent)
        earlier = [each for each in self._records(Learned) if each.agent == agent]
        self._add(
            Learned(
                seed=self.stream.seed,
                arm=self.arm.name,
                at=at,
                usage=self.system.meter.used(pool=budget.account),
                agent=agent,
                tried=len(history) - sum(each.tried for each in earlier),
                kept=sum(map(_was_kept, history)) - sum(each.kept for each in earlier),
                cut_short=bool(done.halted),
            )
        )

    async def _retest(self, at: int, change: Judgement) -> None:
        budget = self._budget(f"retest-{change.id}", 1 / _LEARNERS, spent(self._records(Retested)))
        settings = self._settings(change.agent, budget)
        sides = craft.files(self.system, change, "before"), craft.files(self.system, change, "after")
        effects = []
        for case in self.stream.unseen(self.agents[change.agent]):
            before, after = [await self._judged(partial(self._served, settings, each, case)) for each in sides]
            if not (before and after):
                break
            effects.append(after.passed - before.passed)
        self._add(
            Retested(
                seed=self.stream.seed,
                arm=self.arm.name,
                at=at,
                usage=self.system.meter.used(pool=budget.account),
                agent=change.agent,
                change=change.id,
                summary=one_line(f"{change.kind.title()}: {change.why or ', '.join(change.after)}", 200),
                cases=len(effects),
                gained=effects.count(1),
                lost=effects.count(-1),
            )
        )

    async def _served(self, settings: RunSettings, changes: craft.Changes, case: Case) -> Attempt:
        """What a script does not accept goes to the model, as it does in real work."""
        done = await trial.attempt(self.system, settings, changes, case)
        refused = done.stop_reason == "not_accepted"
        return await trial.attempt(self.system, settings, dict.fromkeys(changes), case) if refused else done

    async def _judged(self, run: Callable[[], Awaitable[Attempt]]) -> Attempt | None:
        """None if the experiment's budget could not pay for it. Any other fault stops the experiment."""
        for _ in range(TRIES):
            if not (done := await run()).fault or done.lasting_fault:
                break
        # A case that a model which otherwise works always rejects would stop every attempt to carry on.
        if not done.fault or (done.cause == "rejected" and spent(self.notebook.records).model_calls):
            return done
        if done.cause == _OURS:
            return None
        raise StopError("budget", done.fault, done.cause) if done.stop_reason == "budget" else TenureError(done.fault)

    def _settings(self, agent: str, budget: SharedBudget) -> RunSettings:
        homes.keep_tier(self.system, agent)
        return replace(self.settings[agent], shared_budget=budget)

    def _records(self, kind: type[Step]) -> list[Step]:
        own = (self.stream.seed, self.arm.name)
        return [each for each in self.notebook.records if isinstance(each, kind) and (each.seed, each.arm) == own]

    def _add(self, record: Record) -> None:
        self.notebook.add(record)
        self.watch(record)

    def _paid(self) -> Usage:
        return spent([*self._records(Worked), *self._records(Learned)])

    def _budget(self, step: str, part: float, gone: Usage, among: int = 1) -> SharedBudget:
        """What is left of some `part` of a share. A step that is begun again after a kill has the same account."""
        plan, account = self.notebook.plan, f"experiment-{self.notebook.id}-{self.arm.name}-{self.stream.seed}-{step}"
        usd = None if plan.usd is None else max(plan.usd * part - (gone.cost_usd or 0), 0) / among
        return SharedBudget(account, usd, max(int(plan.tokens * part) - tokens_of(gone), 0) // among)


def _was_kept(change: Judgement) -> bool:
    return change.serves or change.state == "rolled back"
