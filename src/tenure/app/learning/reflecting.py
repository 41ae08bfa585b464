"""Lessons and new skills from failures; and keeping the skills few and short."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from tenure.app import skills as shelves
from tenure.app.learning import craft, entering
from tenure.app.learning.bank import bank
from tenure.app.learning.study import LEAST_CASE, NoBetterError, Study, say
from tenure.core.events import CallFinished
from tenure.learning import lessons, mastery
from tenure.learning.candidates import Candidate, Judgement, Kind
from tenure.learning.cases import Case
from tenure.learning.clusters import Cluster, clusters
from tenure.learning.evidence import varied
from tenure.learning.lessons import GENERAL, UnusableError
from tenure.skills.bundle import Bundle
from tenure.skills.choice import rank, searchable
from tenure.skills.own import PROMPT_BYTES

MOST_SHOWN, MOST_PASSED = 8, 3  # cases in a prompt
CROWDED = 0.75  # of the size budget
UNUSED_FOR = 50  # cases


async def reflect(study: Study) -> Judgement | None:
    """One failure alone may be a fluke, unless a person has corrected it."""
    answered = {case for each in study.history if each.serves or each.waits for case in each.behind}
    failures = [e for e in study.cases if e.passed is False and e.id not in answered and e.id not in study.outdated]
    found = clusters(each for each in failures if not mastery.by_script(study.events(each)))
    found = [each for each in found if len(each.cases) > 1 or each.cases[0].correction]
    if not found:
        return None
    shown = _shown(found, max(2, min(MOST_SHOWN, study.room // LEAST_CASE)))
    passed = varied([case for case in study.cases if case.passed], MOST_PASSED) if len(shown) > 2 else []
    skills, may_write = _loaded(study, shown) | study.prose, study.settings.tier != "student"
    refused = [
        text for each in study.history if each.state in ("rejected", "rolled back", "declined") for text in each.lessons
    ]

    async def vet(reply: str) -> Candidate | None:
        reflection = lessons.read_reflection(reply)
        if reflection.new_skill and not may_write:
            raise UnusableError("A Student writes no new skills. Add lessons instead.")
        revision = lessons.revise(skills, reflection, failures=shown, refused=refused)
        if not revision.changes:
            return None
        if (
            _size({**study.prose, **{n: f for n, f in revision.changes.items() if n in study.prose or n not in skills}})
            > PROMPT_BYTES
        ):
            raise UnusableError("The skills would pass their size limit. Remove or shorten lessons to make room.")
        behind = [e for e in shown if any(e.id in ids for ids in revision.evidence.values())] or shown
        kind: Kind = "new" if reflection.new_skill else "lesson"
        ids, tainted = tuple(each.id for each in behind), any(each.tainted for each in (*shown, *passed))
        candidate = Candidate(
            study.settings.agent, revision.changes, kind, reflection.diagnosis, ids, tainted, revision.evidence
        )
        await _try_out(study, candidate, behind)
        return candidate

    groups = [(each, [case for case in each.cases if case in shown]) for each in found]
    prompt = say(
        "reflect",
        **study.briefing(skills, "lesson", "new"),
        failures="\n\n".join(
            say(
                "cluster",
                cause=each.cause,
                count=len(each.cases),
                cases=study.written(own, 0.8 * len(own) / len(shown)),
            )
            for each, own in groups
            if own
        ),
        passed=say("passed", cases=study.written(passed, 0.2)) if passed else "",
        may_write_skills=say("may_write_skills", count=lessons.RECURS) * may_write,
        most=lessons.MOST_EDITS,
        longest=lessons.LONGEST_LESSON,
    )
    return await study.propose(f"Reflecting on {len(shown)} failures", sorted(e.id for e in shown), prompt, vet)


def _shown(found: Sequence[Cluster], most: int) -> list[Case]:
    """One of each cause in turn, so that the commonest does not crowd out the rest."""
    turns = zip_longest(*(varied(each.cases, most) for each in found[: max(most // 2, 1)]))
    return [case for case in chain.from_iterable(turns) if case][:most]


def _loaded(study: Study, cases: Sequence[Case]) -> dict[str, Bundle]:
    """The owner's skills that those runs followed. A change to one of them can only be proposed."""
    calls = (event for case in cases for event in study.events(case) if isinstance(event, CallFinished))
    names = {cite.name for call in calls if call.tool == "load_skill" for cite in call.cites if cite.kind == "skill"}
    found = (shelves.library(study.system).get(name) for name in sorted(names))
    return {each.skill.name: each.files for each in found if each and len(each.skill.body) < study.room // 4}


async def _try_out(study: Study, candidate: Candidate, behind: Sequence[Case]) -> None:
    """Sealed cases are scarce, so none is spent on a change that mends none of the failures it was written for."""
    judged, still = list(filter(bank(study.system, candidate.agent).can_judge, behind))[:4], []
    for case in judged:
        went, _ = await study.run(case, candidate.changes)
        if went.passed:
            return
        still.append(went)
    if still:
        raise NoBetterError(say("no_better", cases=study.written(still[:2], 0.3)), candidate)


async def tidy(study: Study) -> Judgement | None:
    """Merges and compresses its own skills when they near their budget, and retires one that no task calls for."""
    skills, agent = (
        {name: files for name, files in study.prose.items() if _is_its_own(study, name)},
        study.settings.agent,
    )
    if unused := _unused(study):
        why = f"None of the last {UNUSED_FOR} development cases had to do with it."
        return entering.enter(study.system, Candidate(agent, {unused: None}, "retire", why))
    if not skills or (_size(study.prose) < CROWDED * PROMPT_BYTES and len(study.prose) < lessons.MOST_SKILLS):
        return None

    async def vet(reply: str) -> Candidate | None:
        reflection = lessons.read_reflection(reply)
        if reflection.new_skill or any(each.op == "add" for each in reflection.edits):
            raise UnusableError("Only change, remove and move lessons.")
        revision = lessons.revise(skills, reflection, most_edits=len(lessons.lessons_of(skills)))
        if revision.changes and _size(skills | revision.changes) >= _size(skills):
            raise UnusableError("That makes them no shorter.")
        kind: Kind = "merge" if None in revision.changes.values() else "compress"
        return Candidate(agent, revision.changes, kind, reflection.diagnosis) if revision.changes else None

    prompt = say("tidy", **study.briefing(skills, "merge", "compress"), size=_size(study.prose), limit=PROMPT_BYTES)
    return await study.propose(
        "Shortening its skills", [study.skills[name].version.digest for name in skills], prompt, vet
    )


def _is_its_own(study: Study, name: str) -> bool:
    return study.skills[name].version.author == craft.author(study.settings.agent)


def _unused(study: Study) -> str:
    recent = study.cases[-UNUSED_FOR:]
    for name in study.prose if len(recent) == UNUSED_FOR else ():
        stored = study.skills[name]
        about = {name: searchable(name, stored.skill.description)}
        older = stored.version.created / 1e6 < recent[0].created
        if (
            name != GENERAL
            and older
            and _is_its_own(study, name)
            and not any(rank(case.input, about) for case in recent)
        ):
            return name
    return ""


def _size(skills: Mapping[str, Bundle | None]) -> int:
    return sum(len(lessons.body_of(name, files).encode()) for name, files in skills.items() if files)
