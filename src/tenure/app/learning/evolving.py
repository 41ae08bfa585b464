"""Runs an evolution. Whatever has been paid for is stored at once, and each step follows from what is stored."""

import asyncio
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace

from tenure.app.learning import craft, hiding, studbook
from tenure.app.learning.arms import arm
from tenure.app.learning.asking import ask
from tenure.app.learning.bank import bank
from tenure.app.learning.studbook import Book, Limits, Plan
from tenure.app.learning.together import together
from tenure.app.learning.trial import attempt, trial
from tenure.app.system import System
from tenure.core.errors import InputError, StopError, TenureError
from tenure.core.model import Usage
from tenure.core.runs import RunSettings, SharedBudget
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.evolution import edits, population
from tenure.learning.evolution.population import FIRST_FEW, Sample, Score, Variant
from tenure.learning.evolution.reflection import Brief, Shown
from tenure.learning.kinds import kinds
from tenure.learning.screening import objection
from tenure.skills.bundle import Bundle, SkillError
from tenure.skills.library import Stored
from tenure.store import locks
from tenure.store.spending import Scope

BREEDING_SHARE = 0.6  # of the budget; the rest is kept for the trial
USUAL_CASES = 20


@dataclass
class Evolution:
    """It can be read while it runs, and after it has stopped in any way."""

    system: System
    settings: RunSettings
    stored: Stored  # the version in use
    watch: Callable[[Variant | Judgement], None] = lambda _: None  # told of each change to either
    concurrency: int = 4
    plan: Plan = field(init=False)
    variants: list[Variant] = field(default_factory=list)
    resumed: bool = False
    cut_short: str = ""  # why it bred fewer variants than it was to
    judgement: Judgement | None = None
    _cases: dict[str, Case] = field(default_factory=dict)  # of the development set, which is all that it ever reads
    _storing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self, limits: Limits, sample: int = USUAL_CASES, fresh: bool = False) -> None:
        """Raises StopError at the end of the budget, and TenureError at an outage. Running it again carries on."""
        lock = f"evolve-{self.settings.agent}-{self.name}"
        if locks.is_held(self.system.locks, lock):
            raise locks.BusyError(f"{self.name} is already being evolved in another process. Wait for it, or stop it.")
        with locks.hold(self.system.locks, lock):
            await self._open(limits, sample, fresh)
            if self.plan.winner is None:
                await self._choose()
            if self.plan.winner is not None:
                await self._try(self.variants[self.plan.winner])
            await self._keep(replace(self.plan, finished=True))

    @property
    def front(self) -> list[Variant]:
        return population.front(self.variants, self.plan.sample)

    def files(self, variant: Variant) -> Bundle:
        return edits.with_texts(self.stored.files, variant.changed)

    def usage(self) -> Usage:
        """Earlier tries included. Blocks."""
        with self.system.meter.spending.reading() as books:
            lines = books.lines("agent", Scope(pool=f"evolve-{self.plan.id}"))
        return sum(
            (replace(each.usage, cost_usd=None) if each.unpriced_calls else each.usage for each in lines), Usage()
        )

    @property
    def name(self) -> str:
        return self.stored.version.name

    @property
    def _book(self) -> Book:
        return Book(self.system, self.settings.agent, self.name)

    def _budgeted(self, share: float = BREEDING_SHARE) -> RunSettings:
        usd, tokens = self.plan.usd, self.plan.tokens
        budget = SharedBudget(f"evolve-{self.plan.id}", usd and usd * share, tokens and round(tokens * share))
        return replace(self.settings, shared_budget=budget)

    async def _keep(self, each: Plan | Variant) -> None:
        if isinstance(each, Plan):
            self.plan = each
        else:
            self.variants[each.number : each.number + 1] = [each]
        async with self._storing:  # in order, so that an older state never overwrites a newer
            await asyncio.to_thread(self._book.keep, each)
        if isinstance(each, Variant):
            self.watch(each)

    async def _open(self, limits: Limits, size: int, fresh: bool) -> None:
        own = await asyncio.to_thread(bank, self.system, self.settings.agent)
        self._cases = {each.id: each for each in await asyncio.to_thread(own.development)}
        usable = {id: each for id, each in self._cases.items() if own.can_judge(each)}
        plan, variants = await asyncio.to_thread(self._book.read)
        alike = plan and (plan.base, plan.model) == (self.stored.version.digest, self.settings.model)
        if plan and alike and not (fresh or plan.finished):
            left = (tuple(id for id in part if id in usable) for part in astuple(plan.sample))
            plan = replace(plan, sample=Sample(*left))  # without those that were deleted meanwhile
            self.resumed = bool(plan.sample.shown)
        if not (plan and self.resumed):
            cases = await self._of_its_kinds(list(usable.values()))
            plan, variants = studbook.new_plan(self.settings.agent, self.stored, self.settings.model, cases, size), []
        self.plan, self.variants = plan.within(limits), variants
        await asyncio.to_thread(self._book.keep, self.plan, afresh=not self.resumed)
        if not variants:
            await self._keep(Variant(number=0, aim="incumbent", state="screened"))

    async def _of_its_kinds(self, cases: list[Case]) -> list[Case]:
        """A script is not meant for every task that its specialist gets."""
        side = arm(self.system, self.settings, {self.name: self.stored.files}, {})
        if side.program and (gap := self.system.sandbox.gap):
            raise InputError(f"No sandbox would contain the variants of a program: {gap}")
        if not side.backed:
            return cases
        chosen = []
        for kind in kinds(cases)[:USUAL_CASES]:
            if any([await side.by_program(each) for each in kind[:: len(kind) // FIRST_FEW + 1]]):
                chosen += kind
        return chosen or cases

    async def _choose(self) -> None:
        spent = False
        try:
            await self._raise(self.variants[-1])
            while len(self.variants) <= self.plan.variants:
                await self._widen(self.front[0])
                if population.is_spent(self.front[0], self.plan.sample):
                    self.cut_short = "Breeding ended early: no failure is left to learn from, and no cost to cut."
                    break
                await self._raise(await self._breed())
        except StopError as error:
            if error.cause != "shared":
                raise
            spent, self.cut_short = True, f"Breeding has used its {BREEDING_SHARE:.0%} of the budget."
        pinned = [id for id, each in self._cases.items() if each.pinned]
        if best := population.winner(self.variants, self.plan.sample, pinned):
            await self._keep(replace(self.plan, winner=best.number))
        elif spent:
            advice = "To go on, run the command again with a larger --budget or --budget-tokens."
            raise StopError("budget", f"{self.cut_short} No variant beats the version in use yet. {advice}", "shared")

    async def _widen(self, best: Variant) -> None:
        """Adds spare cases that the best variant fails to the shown ones, if it fails none of those."""
        sample = self.plan.sample
        if best.passes(sample.shown) != set(sample.shown):
            return
        looked = sample.spare[: len(sample.held)] if best.objectives(sample.ids).tokens else sample.spare
        passed = (await self._score(best, looked)).passes(looked)
        if found := [id for id in looked if id not in passed][:FIRST_FEW]:
            for each in [each for each in self.variants if each.state == "measured"]:
                await self._score(each, found)
            spare = tuple(id for id in sample.spare if id not in found)
            await self._keep(replace(self.plan, sample=Sample((*sample.shown, *found), sample.held, spare)))

    async def _breed(self) -> Variant:
        chance = random.Random(f"{self.plan.base} {len(self.variants)}")
        variant = population.next_variant(self.variants, self.plan.sample, chance)
        brief = await asyncio.to_thread(self._brief, variant)
        reply = await ask(self.system, self._budgeted(), await asyncio.to_thread(brief.prompt, variant))
        parent = self.variants[variant.parents[0]]
        variant = replace(variant, why=edits.reason_in(reply), tainted=brief.tainted)
        try:
            variant = replace(variant, changed=parent.changed | edits.edited(self.files(parent), reply))
            if twin := next((each for each in self.variants if self.files(each) == self.files(variant)), None):
                raise SkillError(f"It is the same as variant {twin.number}.")
        except SkillError as error:
            variant = replace(variant, changed={}, state="refused", reason=str(error))
        await self._keep(variant)
        return variant

    def _brief(self, variant: Variant) -> Brief:
        parent, sample, agent = self.variants[variant.parents[0]], self.plan.sample, self.settings.agent

        def shown(id: str) -> Shown:
            records = self.system.journal.records(run=parent.scores[id].run)
            return Shown(self._cases[id], parent.scores[id], [each.event for each in records])

        right = [self._cases[id] for id in sorted(parent.passes(sample.shown) - set(variant.focus))]
        held = {self._cases[id].group for id in sample.held}
        told = [each for each in self._cases.values() if each.correction and each.group not in held]
        lost = craft.history(self.system, agent, "rejected", "rolled back", "declined")
        return Brief(
            charter=self.system.staff.get(agent).position.charter,
            skill=self.stored.skill,
            files=self.stored.files,
            variants=self.variants,
            sample=sample,
            shown=[shown(id) for id in variant.focus],
            passing=right[:FIRST_FEW],
            corrected=[each for each in told if each.id not in variant.focus][-FIRST_FEW:],
            rejected=[each for each in lost if self.name in each.after][-FIRST_FEW:],
        )

    async def _raise(self, variant: Variant) -> None:
        """From wherever it stands, until it is measured, refused or dropped."""
        if variant.state == "proposed":
            why = self.system.redact(await self._objection(variant))
            await self._keep(variant := replace(variant, state="refused" if why else "screened", reason=why))
        if variant.state != "screened":
            return
        variant = await self._score(variant, variant.focus)
        if variant.parents and (why := population.falls_short(variant, self.variants[variant.parents[0]])):
            await self._keep(replace(variant, state="dropped", reason=why))
        else:
            await self._keep(replace(await self._score(variant, self.plan.sample.ids), state="measured"))

    async def _objection(self, variant: Variant) -> str:
        changes = {self.name: self.files(variant)}
        if why := await asyncio.to_thread(objection, {self.name: self.stored.files}, changes):
            return why
        settings = await asyncio.to_thread(hiding.from_its_bank, self.system, self._budgeted())
        failed = await arm(self.system, settings, changes, {}).failed_tests(self.name, changes[self.name])
        return failed and f"It fails its tests.\n{failed[:2000]}"

    async def _score(self, variant: Variant, ids: Iterable[str]) -> Variant:
        """After a fault no more runs start, but those under way are paid for, and so they finish."""
        faults: list[TenureError] = []
        settings = await asyncio.to_thread(hiding.from_its_bank, self.system, self._budgeted())

        async def work(queue: Iterator[str]) -> None:
            while not faults and (id := next(queue, None)):
                made = await attempt(self.system, settings, {self.name: self.files(variant)}, self._cases[id])
                if made.fault and not made.lasting_fault:
                    made = await attempt(self.system, settings, {self.name: self.files(variant)}, self._cases[id])
                if made.outage or (made.fault and not variant.parents):  # any other is the variant's own doing
                    faults.append(made.error)
                    return
                now, tokens = self.variants[variant.number], made.usage.input_tokens + made.usage.output_tokens
                score = Score(made.passed, tokens, made.seconds, made.run, "" if made.run else made.check_output)
                await self._keep(replace(now, scores=now.scores | {id: score}))

        queue = iter([id for id in ids if id in self._cases and id not in variant.scores])
        await together(work(queue) for _ in range(self.concurrency))
        if faults:
            raise faults[0]
        return self.variants[variant.number]

    async def _try(self, best: Variant) -> None:
        ids = self.plan.sample.ids
        fixed = sorted(best.passes(ids) - self.variants[0].passes(ids))
        line = [self.variants[number] for number in sorted(population.lineages(self.variants)[best.number])]
        why = " ".join(each.why for each in (*line, best) if each.why)
        changes = {self.name: self.files(best)}
        candidate = Candidate(self.settings.agent, changes, "evolved", why, tuple(fixed or best.focus), best.tainted)
        self.judgement = await trial(self.system, self._budgeted(1), candidate, watch=self.watch)
        if self.judgement.halted:
            why, cause = self.judgement.reason, self.judgement.cause
            raise TenureError(why) if cause == "outage" else StopError("budget", why, cause)
