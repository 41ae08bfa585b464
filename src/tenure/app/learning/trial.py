"""A candidate's trial, from its screening to its verdict."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from tenure.app import launch, locating
from tenure.app.learning import craft, entering, hiding
from tenure.app.learning.arms import HaltedError, arm
from tenure.app.learning.bank import bank
from tenure.app.learning.bouts import Bouts
from tenure.app.learning.sitting import Attempt
from tenure.app.learning.verdicts import settle
from tenure.app.system import System
from tenure.core.errors import InputError, RunLostError
from tenure.core.events import RunEnded
from tenure.core.runs import RunSettings
from tenure.learning.betting import Tally, contest
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.screening import objection
from tenure.skills.bundle import Bundle
from tenure.skills.drafts import prepare
from tenure.skills.programs.program import CASES, tests_in
from tenure.store import locks

MOST_RESUMED = 3  # of those that wait, the latest; each costs four runs a case
ENOUGH_CASES = 150  # after which a difference worth having would have shown

Watch = Callable[[Judgement], None]  # told how things stand after each case


async def attempt(system: System, settings: RunSettings, changes: Mapping[str, Bundle | None], case: Case) -> Attempt:
    """One run with these changes, which are stored nowhere. A script that does not accept the case has failed it."""
    try:
        scanned = {
            name: files and (await asyncio.to_thread(prepare, files, name)).files for name, files in changes.items()
        }
    except InputError as error:
        return Attempt(passed=False, check_output=str(error), stop_reason="unusable")
    side = arm(system, await asyncio.to_thread(hiding.shielded, system, settings, [case]), scanned, {})
    by_program = await side.by_program(case)
    if side.program and not by_program:
        return Attempt(passed=False, check_output="The script does not accept this input.", stop_reason="not_accepted")
    return await side.attempt(case, by_program)


async def trial(
    system: System,
    settings: RunSettings,
    candidate: Candidate,
    *,
    cases: Sequence[Case] | None = None,
    watch: Watch = lambda _: None,
) -> Judgement:
    """Applies its verdict. `cases` take the place of the bank's sealed ones. An earlier trial of it is carried on."""
    if candidate.agent != settings.agent:
        raise ValueError(f"A candidate of {candidate.agent} cannot be tried with the settings of {settings.agent}.")
    judgement = await asyncio.to_thread(entering.enter, system, candidate)
    return await carry_on(system, settings, judgement, cases=cases, watch=watch)


async def resume_trials(system: System, settings: RunSettings, *, watch: Watch = lambda _: None) -> list[Judgement]:
    """Gives the sealed cases that have come since to the candidates on probation, and to the latest that wait."""
    earlier = await asyncio.to_thread(craft.history, system, settings.agent, "open", "proposed", "probation")
    live = [await asyncio.to_thread(entering.refreshed, system, each) for each in reversed(earlier)]
    unsettled = [each for each in live if each.verdict != "proven" and (each.cases < ENOUGH_CASES or each.halted)]
    waiting = [each for each in unsettled if each.waits][:MOST_RESUMED]
    decided = [each for each in live if each.waits and each.verdict == "proven"]  # a promotion may have freed them
    serving = [each for each in live if each.state == "probation" and (each in unsettled or each.verdict != each.state)]
    # All were proposed before any of these was opened, so they can share them.
    sealed = await asyncio.to_thread(bank(system, settings.agent).sealed)
    done = []
    for each in (*decided, *serving, *waiting):
        try:
            done.append(await carry_on(system, settings, each, cases=sealed, watch=watch))
        except locks.BusyError:
            continue
        if done[-1].halted:
            break
    return done


async def carry_on(
    system: System,
    settings: RunSettings,
    judgement: Judgement,
    *,
    cases: Sequence[Case] | None = None,
    watch: Watch = lambda _: None,
) -> Judgement:
    judgement = await asyncio.to_thread(entering.refreshed, system, judgement)
    on_probation = judgement.state == "probation" and await asyncio.to_thread(entering.is_in_place, system, judgement)
    if not (judgement.waits or on_probation):
        return judgement
    with locks.hold(system.locks, f"trial-{judgement.id}"):
        if judgement.verdict not in ("proven", "rejected"):
            await _close_the_dead(system)
            judgement = await _Trial(system, judgement, watch).run(settings, cases)
        return await asyncio.to_thread(settle, system, judgement, settings.tier)


async def _close_the_dead(system: System) -> None:
    """The runs of a trial that was killed cannot be resumed: their cases are run afresh."""
    for info in await asyncio.to_thread(lambda: system.journal.runs(status=["running"])):
        if info.settings.trying and locating.is_dead(system, info):
            with suppress(RunLostError):
                await launch.close(system, info, RunEnded("interrupted", error="Its trial was killed."))


def needs_model(system: System, settings: RunSettings, judgement: Judgement) -> bool:
    """Blocks."""
    return not _bouts(system, settings, judgement).free


def _bouts(system: System, settings: RunSettings, judgement: Judgement) -> Bouts:
    before, after = craft.files(system, judgement, "before"), craft.files(system, judgement, "after")
    return Bouts(
        judgement,
        arm(system, settings, after, dict.fromkeys(after, judgement.tainted)),
        arm(system, settings, before, {name: base.tainted for name, base in judgement.before.items() if base}),
        craft.results(system, judgement),
    )


class _Trial:
    def __init__(self, system: System, judgement: Judgement, watch: Watch) -> None:
        self._system, self._judgement, self._watch = system, judgement, watch

    async def run(self, settings: RunSettings, cases: Sequence[Case] | None) -> Judgement:
        system, judgement = self._system, self._judgement
        before, after = [await asyncio.to_thread(craft.files, system, judgement, side) for side in ("before", "after")]
        if not judgement.screened and (why := await asyncio.to_thread(objection, before, after)):
            return await self._amend(verdict="rejected", reason=why)
        kept = await asyncio.to_thread(bank, system, judgement.agent)
        pinned = [] if judgement.screened else await asyncio.to_thread(kept.pinned)
        cases = await asyncio.to_thread(kept.sealed) if cases is None else cases
        settings = await asyncio.to_thread(hiding.shielded, system, settings, [*cases, *pinned])
        bouts = await asyncio.to_thread(_bouts, system, settings, judgement)
        tally = Tally(
            filter(None, (each.pair for each in bouts.results)), backed=bouts.candidate.backed, free=bouts.free
        )
        try:
            if not judgement.screened:
                if why := await self._screen(bouts, before, after, pinned):
                    return await self._amend(verdict="rejected", reason=why)
                await self._amend(screened=True)
            async with aclosing(bouts.pairs(bouts.fresh(cases))) as pairs:
                verdict = await contest(tally, pairs, lambda: self._watch(replace(judgement, **_figures(tally))))
            return await self._amend(verdict=verdict, halted=False, cause="", reason="", **_figures(tally))
        except HaltedError as error:
            verdict = "probation" if judgement.state == "probation" else "undecided"
            why = system.redact(str(error))
            return await self._amend(verdict=verdict, halted=True, cause=error.cause, reason=why, **_figures(tally))
        finally:
            await asyncio.to_thread(kept.retire, [each.case for each in bouts.results if each.pair])

    async def _screen(self, bouts: Bouts, before: craft.Changes, after: craft.Changes, pinned: Sequence[Case]) -> str:
        """Why the candidate may not go on to the sealed cases. Empty if it may."""
        if (bouts.candidate.program or bouts.incumbent.program) and (gap := self._system.sandbox.gap):
            raise HaltedError(f"No sandbox would contain its program: {gap}")
        for name, files in after.items():
            suites = [files] if files else []
            # An agent cannot get past a test by changing it.
            if files and (old := before[name]) and self._judgement.kind != "manual":
                tests = {path: old[path] for path in (*tests_in(old), *filter(CASES.fullmatch, old))}
                suites += [{**files, **tests}] * any(files.get(path) != file for path, file in tests.items())
            for suite in suites:
                if failed := await bouts.candidate.failed_tests(name, suite):
                    return f"{name} fails its tests.\n{failed[:2000]}"
        for case in pinned:
            if await bouts.breaks(case):
                return f"It breaks the pinned case {case.id}."
        return ""

    async def _amend(self, **fields: object) -> Judgement:
        self._judgement = await asyncio.to_thread(craft.amend, self._system, self._judgement, **fields)
        return self._judgement


def _figures(tally: Tally) -> dict[str, Any]:
    counts = {"cases": len(tally.pairs), "wins": tally.wins, "losses": tally.losses}
    return counts | {"evidence": tally.evidence, "on_cost": tally.on_cost}
