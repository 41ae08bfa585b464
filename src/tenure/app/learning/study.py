"""What one round of learning works from. It holds no sealed case, so nothing that is proposed can rest on one."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.agents.rights import ALWAYS
from tenure.app.learning import craft, entering, hiding
from tenure.app.learning.bank import bank
from tenure.app.learning.shelves import shelved
from tenure.app.learning.sitting import Attempt
from tenure.app.learning.trial import attempt
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.runs import RunSettings
from tenure.kernel.notes import Remarks
from tenure.learning import evidence, lessons
from tenure.learning.candidates import Judgement, Kind
from tenure.learning.cases import Case
from tenure.learning.lessons import UnusableError
from tenure.skills.bundle import Bundle
from tenure.skills.format import parse
from tenure.skills.library import Stored

say = Remarks(Path(__file__).with_name("prompts.toml"))

MOST_TRIED = 6  # earlier changes that are shown
LEAST_CASE = 2500  # characters; fewer are shown before each is cut shorter
LARGEST_PROMPT = 60_000  # characters of cases


@dataclass(frozen=True, kw_only=True)
class Study:
    """Its plain methods block."""

    system: System
    settings: RunSettings
    shielded: RunSettings  # for runs on cases
    tell: Callable[[str], None]
    room: int  # characters of a prompt that cases may take
    history: Sequence[Judgement]
    skills: Mapping[str, Stored]
    cases: Sequence[Case]
    can_judge: Callable[[Case], bool]
    outdated: Collection[str]  # the failures from before its lessons last changed, which may not happen again
    case_files: Collection[str]  # their names

    @property
    def prose(self) -> dict[str, Bundle]:
        return {name: each.files for name, each in self.skills.items() if not each.skill.entry}

    @property
    def answered(self) -> set[str]:
        """The cases behind the changes that serve or wait."""
        return {case for each in self.history if each.serves or each.waits for case in each.behind}

    def is_tainted(self, shown: Iterable[Case] = ()) -> bool:
        """Whether a prompt with its skills and these cases holds untrusted content."""
        versions = (self.skills[name].version for name in self.prose)
        return any(each.tainted for each in shown) or any(each.tainted and not each.approver for each in versions)

    def check_free(self, name: str) -> None:
        """Or the new skill would take the place of one that its author has not seen."""
        if entering.incumbents(self.system, self.settings.agent, [name]):
            raise UnusableError(f"A skill is named {name} already. Choose another name.")

    def events(self, case: Case) -> list[ev.Event]:
        return [record.event for record in self.system.journal.records(run=case.run)] if case.run else []

    def written(self, cases: Sequence[Case], share: float = 1) -> str:
        room = int(self.room * share) // max(len(cases), 1)
        traces = (evidence.apart_from(self.case_files, case, self.events(case)) for case in cases)
        return "\n".join(evidence.written(case, events, room) for case, events in zip(cases, traces, strict=True))

    def briefing(self, skills: Mapping[str, Bundle], kinds: Collection[Kind], tainted: bool) -> dict[str, str]:
        """What every prompt starts with. It has the earlier changes of some `kinds`, unless they would taint it."""
        position = self.system.staff.get(self.settings.agent).position
        tools = [
            each.name for each in self.system.toolbox_for(self.settings).given if not (each.rare or each.name in ALWAYS)
        ]
        shown = [
            say("skill", name=name, description=parse(files, name).description, body=lessons.numbered(name, skills))
            for name, files in sorted(skills.items())
        ]
        lost = [each for each in self.history if each.kind in kinds and not each.serves and each.state != "void"]
        tried = [_told(each) for each in lost if tainted or not each.tainted]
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
        """The case as it went with those changes. Raises TenureError at an outage or the end of a budget."""
        made = await attempt(self.system, self.shielded, changes, case)
        if made.outage:
            raise made.error
        went = replace(
            case,
            run=made.run,
            passed=made.passed,
            answer=made.answer,
            check_output=made.check_output,
            stop_reason="" if made.stop_reason in ("answered", "failed_check") else made.stop_reason,
            errors=(),
            transient=made.fault,
            tainted=case.tainted or made.tainted,
        )
        return went, made


async def open_study(system: System, settings: RunSettings, tell: Callable[[str], None]) -> Study:
    window = (await system.models.engine(settings.model, settings.base_url)).facts.context_window

    def read() -> Study:
        agent, kept = settings.agent, bank(system, settings.agent)
        history = [entering.refreshed(system, each) if each.waits else each for each in craft.history(system, agent)]
        changed = max((each.changed for each in history if each.serves and each.kind != "script"), default=0)
        cases = kept.development()
        return Study(
            system=system,
            settings=settings,
            shielded=hiding.from_its_bank(system, settings),
            tell=tell,
            room=min(LARGEST_PROMPT, window or LARGEST_PROMPT),
            history=history,
            skills=shelved(system, agent),
            cases=cases,
            can_judge=kept.can_judge,
            outdated={each.id for each in cases if changed and each.passed is False and _when(system, each) < changed},
            case_files={Path(each).name for each in kept.sources()},
        )

    return await asyncio.to_thread(read)


def _when(system: System, case: Case) -> float:
    records = system.journal.records(run=case.run) if case.run else []
    return records[0].at if records else case.created


def _told(lost: Judgement) -> str:
    """What halted a trial may quote a sealed case."""
    return f"- {lost.state}: {' / '.join(lost.lessons) or lost.why} {lost.reason * (not lost.halted)}".strip()
