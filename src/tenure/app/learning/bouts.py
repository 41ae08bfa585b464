"""Runs both arms of a trial on its cases, and keeps each result as it comes."""

import asyncio
import hashlib
import os
from collections.abc import AsyncGenerator, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from tenure.app.learning import craft
from tenure.app.learning.arms import Arm, HaltedError
from tenure.app.learning.craft import Result
from tenure.app.learning.sitting import MOST_FAULTS, UNJUDGED, Attempt
from tenure.learning.betting import Pair, Side
from tenure.learning.candidates import Judgement
from tenure.learning.cases import Case

_NO_ANSWER = Attempt(passed=False)


@dataclass
class Bouts:
    judgement: Judgement
    candidate: Arm
    incumbent: Arm
    results: list[Result] = field(default_factory=list)

    @property
    def unopposed(self) -> bool:
        """A person's first program under a name is up against nothing at all."""
        new = not any(self.incumbent.overlay.values())
        return self.judgement.kind == "manual" and new and bool(self.candidate.program) and not self.candidate.backed

    @property
    def free(self) -> bool:
        """Whether no case can need a model."""
        arms = (self.candidate,) if self.unopposed else (self.candidate, self.incumbent)
        return all(arm.program and not arm.backed for arm in arms)

    def fresh(self, cases: Iterable[Case]) -> list[Case]:
        """One of each group that has not counted, in an order that follows from the candidate's random id."""
        used = {name for each in self.results for name in (each.case, each.key)} | set(self.judgement.behind)
        ordered = sorted(cases, key=self._lot)
        used |= {_key(case) for case in ordered if case.id in used}
        chosen: dict[str, Case] = {}
        for case in ordered:
            if _key(case) not in used:
                chosen.setdefault(_key(case), case)
        return list(chosen.values())

    async def pairs(self, cases: Sequence[Case]) -> AsyncGenerator[Pair, None]:
        """In the cases' order, however many are run at once."""
        width, dropped = min(os.cpu_count() or 1, 4) if self.free else 1, list[tuple[Case, Attempt]]()
        for start in range(0, len(cases), width):
            some = cases[start : start + width]
            for case, result in zip(some, await self._several(some), strict=True):
                if isinstance(result, Attempt):
                    dropped.append((case, result))
                    if len(dropped) == MOST_FAULTS:
                        raise HaltedError(result.fault)
                    continue
                await self._keep(result)
                if result.pair:
                    await self._pass_over(dropped)
                    yield result.pair
        has_worked = any(each.pair for each in self.results)
        if dropped and len(dropped) == len(cases) and (dropped[-1][1].outage or not has_worked):
            raise HaltedError(dropped[-1][1].fault)
        await self._pass_over(dropped)

    async def breaks(self, case: Case) -> bool:
        """Whether the candidate always fails a case that the incumbent can pass."""
        result = await self._bout(case)
        if isinstance(result, Attempt):
            raise HaltedError(result.fault)
        return bool(result.pair and not result.pair.candidate.score and result.pair.incumbent.score)

    async def _keep(self, result: Result) -> None:
        await asyncio.to_thread(craft.add_result, self.candidate.system, self.judgement, result)
        self.results.append(result)

    async def _pass_over(self, dropped: list[tuple[Case, Attempt]]) -> None:
        """Where other cases can be run, a fault lies in its case, which would only meet it again."""
        for case, attempt in dropped:
            if not attempt.outage:
                await self._keep(Result(case.id, _key(case), None))
        dropped.clear()

    async def _several(self, cases: Sequence[Case]) -> list[Result | Attempt]:
        found = await asyncio.gather(*map(self._bout, cases), return_exceptions=True)
        if error := next((each for each in found if isinstance(each, BaseException)), None):
            raise error
        return [each for each in found if not isinstance(each, BaseException)]

    async def _bout(self, case: Case) -> Result | Attempt:
        """The run that met a fault, if the pair is dropped."""
        arms = self.candidate, self.incumbent
        by_program = [await self.candidate.by_program(case), self.unopposed or await self.incumbent.by_program(case)]
        if self.candidate.backed and not any(by_program):
            return Result(case.id, _key(case), None)
        first = self._lot(case)[-1] & 1  # so that neither always finds the caches warm
        turns = (first, 1 - first) if all(by_program) else (first, 1 - first, 1 - first, first)
        runs: tuple[list[Attempt], list[Attempt]] = [], []
        for side in turns:
            attempt = _NO_ANSWER if side and self.unopposed else await arms[side].attempt(case, by_program[side])
            if attempt.lasting_fault or (attempt.stop_reason, attempt.cause) == ("call_failed", "denied"):
                cause = attempt.cause if attempt.stop_reason == "budget" else "outage"
                raise HaltedError(attempt.fault or attempt.check_output, cause)
            if attempt.stop_reason == "interrupted":
                raise HaltedError("A run of it was stopped.")
            if attempt.fault == UNJUDGED:
                return Result(case.id, _key(case), None)
            # A candidate could bring other faults about, so where only it meets one, it has lost.
            if attempt.fault and (side or attempt.outage):
                return attempt
            runs[side].append(attempt)
        ids = tuple(each.run for each in (*runs[0], *runs[1]) if each.run)
        return Result(case.id, _key(case), Pair(_side(runs[0]), _side(runs[1])), ids)

    def _lot(self, case: Case) -> bytes:
        return hashlib.sha256(f"{self.judgement.id} {case.id}".encode()).digest()


def _key(case: Case) -> str:
    return case.group or case.id


def _side(runs: Sequence[Attempt]) -> Side:
    return Side(
        fmean(each.passed for each in runs),
        fmean(each.usage.input_tokens + each.usage.output_tokens for each in runs),
        fmean(each.seconds for each in runs),
    )
