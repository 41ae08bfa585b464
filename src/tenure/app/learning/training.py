"""Sets a specialist past work, for its real ledger. It keeps no state: a session is named after its case."""

import asyncio
import hashlib
import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tenure.app import launch, locating, preparing
from tenure.app.learning.bank import bank
from tenure.app.learning.sitting import MOST_FAULTS, Attempt, sit
from tenure.app.learning.together import together
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.events import RunEnded
from tenure.core.model import Usage
from tenure.core.runs import CASE_SESSIONS, RunSettings, SharedBudget
from tenure.core.text import counted, one_line
from tenure.learning.bank import Bank
from tenure.learning.cases import Case
from tenure.learning.outcomes import case_of


@dataclass
class Training:
    """It can be read while it runs, and after it was cancelled."""

    system: System
    settings: RunSettings
    surface: Surface = field(default_factory=Surface)
    report: Callable[[Case, Attempt], None] = lambda case, attempt: None
    total: int = 0
    earlier: int = 0  # done by another training on this model
    due: int = 0  # to be run now
    counts: Counter[str] = field(default_factory=Counter)  # passed, failed, declined, faults
    usage: Usage = field(default_factory=Usage)
    halted: Attempt | None = None  # after which no more were started
    _faults: int = 0
    _busy: int = 0
    _turn: asyncio.Condition = field(default_factory=asyncio.Condition)

    async def run(self, cases: Sequence[Case], *, limit: int | None = None, concurrency: int = 4) -> None:
        due = (await asyncio.to_thread(self._enrol, cases))[:limit]
        self.due, queue = len(due), iter(due)
        for info in self.system.journal.runs(status=["running"]):
            if info.session.startswith(self._sessions) and locating.is_dead(self.system, info):
                await launch.close(self.system, info, RunEnded("superseded"))
        await together([self._work(queue) for _ in range(concurrency)])

    @property
    def left(self) -> int:
        return self.total - self.earlier - (self.counts.total() - self.counts["faults"])

    @property
    def summary(self) -> str:
        counts = {each: self.counts[each] for each in ("passed", "failed", "declined")}
        counts |= {"done earlier": self.earlier, "left": self.left}
        return f"{counted(self.total, 'case')}: {', '.join(f'{n:,} {what}' for what, n in counts.items() if n)}"

    @property
    def _sessions(self) -> str:
        name = hashlib.sha256(f"{self.settings.agent}\0{self.settings.model}".encode()).hexdigest()[:8]
        return f"{CASE_SESSIONS}{name}-"

    def _enrol(self, cases: Sequence[Case]) -> list[Case]:
        """Puts them in the bank, and returns those that are still to do, with those that met a fault last."""
        own = bank(self.system, self.settings.agent)
        check_cases(own, cases)
        stored = own.add(cases)
        files = (each for each in own.sources() if Path(each).is_file())
        self.settings = replace(self.settings, hidden=tuple(sorted({*self.settings.hidden, *files})))
        done, tried = set[str](), set[str]()
        for session, run in self.system.journal.first_runs(self._sessions).items():
            events = [record.event for record in self.system.journal.records(run=run)]
            outcome = case_of(events)
            finished = isinstance(events[-1], RunEnded) and (outcome.passed is not None or not outcome.transient)
            (done if finished else tried).add(session.removeprefix(self._sessions).partition("-")[0])
        self.total, self.earlier = len(stored), sum(each.id in done for each in stored)
        return sorted((each for each in stored if each.id not in done), key=lambda each: each.id in tried)

    async def _work(self, queue: Iterator[Case]) -> None:
        while case := await self._next(queue):
            sessions = f"{self._sessions}{case.id}-"
            attempt = await sit(self.system, self.settings, case, scored=True, surface=self.surface, sessions=sessions)
            outcome = "declined" if attempt.stop_reason == "declined" else "passed" if attempt.passed else "failed"
            self.counts["faults" if attempt.fault else outcome] += 1
            self.usage += attempt.usage
            self._faults = self._faults + 1 if attempt.fault else 0
            if attempt.lasting_fault or self._faults >= MOST_FAULTS:
                self.halted = self.halted or attempt
            self.report(case, attempt)
            async with self._turn:
                self._busy -= 1
                self._turn.notify_all()

    async def _next(self, queue: Iterator[Case]) -> Case | None:
        async with self._turn:
            while self._busy and self._busy >= await asyncio.to_thread(self._before_promotion):
                await self._turn.wait()
            case = None if self.halted else next(queue, None)
            self._busy += bool(case)
            return case

    def _before_promotion(self) -> float:
        """Work that is under way at a promotion earns nothing, and its case could earn nothing later."""
        with self.system.staff.ledger(self.settings.agent) as ledger:
            tally = ledger.tally()
        return (tally.successes_needed or 1) if tally.tier in ("student", "intern") else math.inf


async def prepared(
    system: System, workspace: Path, agent: str, usd: float | None, tokens: int | None, pool: str = ""
) -> Training:
    """The budget is for all of its runs together, and those of others with the same `pool`."""
    preparing.check_set_up(system)
    settings = await preparing.prepare(system, workspace, agent=agent)
    preparing.check_budget(usd, tokens)
    shared = SharedBudget(f"train-{pool or secrets.token_hex(6)}", usd, tokens)
    return Training(system, replace(settings, shared_budget=shared))


def check_cases(own: Bank, cases: Sequence[Case]) -> None:
    if unjudged := [each for each in cases if not own.can_judge(each)]:
        raise InputError(
            f"Nothing could judge {len(unjudged):,} of the cases, such as {one_line(unjudged[0].input, 60)!r}. "
            f"Give each an `expected` answer or a `check`, or give {own.agent} a check."
        )
