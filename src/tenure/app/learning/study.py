"""What one round of learning works from. It holds no sealed case, so nothing that is proposed can rest on one."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from tenure.agents.rights import ALWAYS
from tenure.app.direct import put_on_record
from tenure.app.learning import craft, entering
from tenure.app.learning.asking import ask
from tenure.app.learning.bank import bank
from tenure.app.learning.shelves import shelved
from tenure.app.learning.sitting import Attempt
from tenure.app.learning.trial import attempt
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import StopError, TenureError
from tenure.core.runs import RECORD_SESSIONS, RunSettings
from tenure.kernel.notes import Remarks
from tenure.learning import evidence, lessons
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.lessons import UnusableError
from tenure.skills.bundle import Bundle
from tenure.skills.format import parse
from tenure.skills.library import Stored

T = TypeVar("T")
say = Remarks(Path(__file__).with_name("prompts.toml"))

MOST_REPLIES = 3  # for one change: the first, and two more with what was wrong
MOST_TRIED = 6  # earlier changes that are shown
LEAST_CASE = 2500  # characters; fewer are shown before each is cut shorter
LARGEST_PROMPT = 60_000  # characters of cases


class NoBetterError(UnusableError):
    """A well-formed change did not do what it was for."""

    def __init__(self, message: str, candidate: Candidate) -> None:
        super().__init__(message)
        self.candidate = candidate


@dataclass(frozen=True)
class Study:
    """It reads each thing once, and that blocks."""

    system: System
    settings: RunSettings
    tell: Callable[[str], None]
    room: int  # characters of a prompt that cases may take

    @cached_property
    def history(self) -> list[Judgement]:
        return craft.history(self.system, self.settings.agent)

    @cached_property
    def skills(self) -> dict[str, Stored]:
        return shelved(self.system, self.settings.agent)

    @cached_property
    def prose(self) -> dict[str, Bundle]:
        return {name: each.files for name, each in self.skills.items() if not each.skill.entry}

    @cached_property
    def cases(self) -> list[Case]:
        return bank(self.system, self.settings.agent).development()

    @cached_property
    def outdated(self) -> set[str]:
        """The failures from before its lessons last changed. They may not happen again."""
        changed = max((each.changed for each in self.history if each.serves and each.kind != "script"), default=0)
        failed = (case for case in self.cases if case.passed is False)
        return {case.id for case in failed if changed and self._when(case) < changed}

    def _when(self, case: Case) -> float:
        records = self.system.journal.records(run=case.run) if case.run else []
        return records[0].at if records else case.created

    def events(self, case: Case) -> list[ev.Event]:
        return [record.event for record in self.system.journal.records(run=case.run)] if case.run else []

    def written(self, cases: Sequence[Case], share: float = 1) -> str:
        room = int(self.room * share) // max(len(cases), 1)
        return "\n".join(evidence.written(case, self.events(case), room) for case in cases)

    def briefing(self, skills: Mapping[str, Bundle], *kinds: str) -> dict[str, str]:
        """What every prompt starts with. `kinds` are those of the earlier changes that bear on it."""
        position = self.system.staff.get(self.settings.agent).position
        tools = [
            each.name for each in self.system.toolbox_for(self.settings).given if not (each.rare or each.name in ALWAYS)
        ]
        shown = [
            say("skill", name=name, description=parse(files, name).description, body=lessons.numbered(name, skills))
            for name, files in sorted(skills.items())
        ]
        lost = [each for each in self.history if each.kind in kinds and not each.serves and each.state != "void"]
        tried = [f"- {each.state}: {' / '.join(each.lessons) or each.why} {each.reason}".strip() for each in lost]
        instructions = f"\nIts instructions: {position.instructions}" * bool(position.instructions)
        about = {"name": position.name, "charter": position.charter, "tools": ", ".join(tools) or "none"}
        return {
            "position": say("position", **about, instructions=instructions),
            "skills": say("skills", skills="\n".join(shown)) if shown else say("no_skills"),
            "tried": say("tried", changes="\n".join(evidence.clipped(e, 900) for e in tried[-MOST_TRIED:])) + "\n"
            if tried
            else "",
        }

    async def run(self, case: Case, changes: Mapping[str, Bundle | None]) -> tuple[Case, Attempt]:
        """The case as it went with those changes."""
        made = await attempt(self.system, self.settings, changes, case)
        if made.fault:
            raise (
                StopError("budget", made.fault, made.cause) if made.stop_reason == "budget" else TenureError(made.fault)
            )
        stop = "" if made.stop_reason in ("answered", "failed_check") else made.stop_reason
        went = {"run": made.run, "answer": made.answer, "check_output": made.check_output, "stop_reason": stop}
        return replace(case, passed=made.passed, cause="", errors=(), **went), made  # type: ignore[arg-type]

    async def propose(
        self, title: str, about: Sequence[object], prompt: str, vet: Callable[[str], Awaitable[Candidate | None]]
    ) -> Judgement | None:
        """Ask for a change until one survives `vet`, and enter it for trial. The same question is never put twice."""
        system, agent = self.system, self.settings.agent
        mark = RECORD_SESSIONS + hashlib.sha256(repr((agent, title, *about)).encode()).hexdigest()[:16]
        if system.journal.runs(session=mark, limit=1):
            return None
        self.tell(f"{title}.")
        judgement, outcome, asked = None, "", prompt
        for _ in range(MOST_REPLIES):
            reply = await ask(system, self.settings, asked, f"{agent}: {title}")
            try:
                candidate = await vet(reply)
            except UnusableError as error:
                outcome = await asyncio.to_thread(self._refuse, error)
                fault = str(error) if isinstance(error, NoBetterError) else say("unusable", why=error)
                asked = say("again", prompt=prompt, reply=evidence.clipped(reply, self.room // 3), fault=fault)
                continue
            judgement = await asyncio.to_thread(entering.enter, system, candidate) if candidate else None
            outcome = f"Candidate {judgement.id}: {judgement.why}" if judgement else "It proposed nothing."
            break
        self.tell(outcome)
        noted = ev.Administered(agent, "reflected", f"{title}. {outcome}")
        await asyncio.to_thread(put_on_record, system, f"{agent}: reflected", noted, session=mark)
        return judgement

    def _refuse(self, error: UnusableError) -> str:
        if not isinstance(error, NoBetterError):
            return f"Its reply could not be used. {error}"
        reason = "It did not get the development cases right."
        if (judgement := entering.enter(self.system, error.candidate)).state == "open" and not judgement.screened:
            craft.amend(self.system, judgement, state="rejected", verdict="rejected", reason=reason)
        return f"Candidate {judgement.id} was dropped. {reason}"
