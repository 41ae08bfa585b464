"""Lessons and new skills, from failures."""

import asyncio
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from tenure.app.learning import entering
from tenure.app.learning.proposing import NoBetterError, Question, propose
from tenure.app.learning.study import LEAST_CASE, Study, say
from tenure.core.events import CallFinished
from tenure.learning import lessons, mastery
from tenure.learning.candidates import Candidate, Judgement, Kind
from tenure.learning.cases import Case
from tenure.learning.clusters import Cluster, clusters
from tenure.learning.evidence import varied
from tenure.learning.lessons import GENERAL, UnusableError
from tenure.skills.bundle import Bundle
from tenure.skills.own import PROMPT_BYTES

MOST_SHOWN, MOST_PASSED, MOST_RUN = 8, 3, 4  # cases


async def reflect(study: Study) -> Judgement | None:
    return await propose(study, await asyncio.to_thread(_question, study))


def _question(study: Study) -> Question | None:
    """One failure alone may be a fluke, unless a person has corrected it."""
    settled = study.answered.union(study.outdated)
    failures = [each for each in study.cases if each.passed is False and each.id not in settled]
    found = clusters(each for each in failures if not mastery.by_script(study.events(each)))
    found = [each for each in found if len(each.cases) > 1 or each.cases[0].correction]
    if not found:
        return None
    shown = _shown(found, max(2, min(MOST_SHOWN, study.room // LEAST_CASE)))
    passed = varied([case for case in study.cases if case.passed], MOST_PASSED) if len(shown) > 2 else []
    skills, may_write = _owners(study, shown) | study.prose, study.settings.tier != "student"
    tainted = study.is_tainted([*shown, *passed])

    def told(cluster: Cluster) -> str:
        own = [case for case in shown if any(case is each for each in cluster.cases)]
        cases = study.written(own, 0.8 * len(own) / len(shown))
        return cases and say("cluster", cause=cluster.cause, count=len(cluster.cases), cases=cases)

    def prompt() -> str:
        return say(
            "reflect",
            **study.briefing(skills, ("lesson", "new"), tainted),
            failures="\n\n".join(filter(None, map(told, found))),
            passed=say("passed", cases=study.written(passed, 0.2)) if passed else "",
            may_write_skills=say("may_write_skills", count=lessons.RECURS) * may_write,
            most=lessons.MOST_EDITS,
            longest=lessons.LONGEST_LESSON,
        )

    return Question(
        f"Reflecting on {len(shown)} failures",
        sorted(each.id for each in shown),
        prompt,
        lambda reply: _candidate(study, lessons.read_reflection(reply), skills, shown, tainted),
        lambda candidate: _try_out(study, candidate, [each for each in shown if each.id in candidate.evidence]),
    )


def _candidate(
    study: Study, reflection: lessons.Reflection, skills: Mapping[str, Bundle], shown: Sequence[Case], tainted: bool
) -> Candidate | None:
    if reflection.new_skill and study.settings.tier == "student":
        raise UnusableError("A Student writes no new skills. Add lessons instead.")
    lost = (each for each in study.history if each.state in ("rejected", "rolled back", "declined"))
    refused = [text for each in lost for text in each.lessons]
    revision = lessons.revise(skills, reflection, failures=shown, refused=refused)
    if not revision.changes:
        return None
    for name in revision.changes.keys() - skills.keys():
        study.check_free(name)
    own = {name: files for name, files in revision.changes.items() if name in study.prose or name not in skills}
    if lessons.size(study.prose | own) > max(PROMPT_BYTES, lessons.size(study.prose)):
        raise UnusableError("The skills would pass their size limit. Remove or shorten lessons to make room.")
    behind = [each for each in shown if any(each.id in ids for ids in revision.evidence.values())] or shown
    kind: Kind = "new" if reflection.new_skill else "lesson"
    ids, agent = tuple(each.id for each in behind), study.settings.agent
    return Candidate(agent, revision.changes, kind, reflection.diagnosis, ids, tainted, revision.evidence)


def _shown(found: Sequence[Cluster], most: int) -> list[Case]:
    """One of each cause in turn, so that the commonest does not crowd out the rest."""
    turns = zip_longest(*(varied(each.cases, most) for each in found[: max(most // 2, 1)]))
    return [case for case in chain.from_iterable(turns) if case][:most]


def _owners(study: Study, cases: Sequence[Case]) -> dict[str, Bundle]:
    """The owner's skills that those runs followed. A change to one of them can only be proposed."""
    calls = (event for case in cases for event in study.events(case) if isinstance(event, CallFinished))
    names = {cite.name for call in calls if call.tool == "load_skill" for cite in call.cites if cite.kind == "skill"}
    found = entering.incumbents(study.system, study.settings.agent, sorted({*names, GENERAL}))
    theirs = (each.stored for each in found.values() if each.base.shelf == "user")
    return {each.skill.name: each.files for each in theirs if len(each.skill.body) < study.room // 4}


async def _try_out(study: Study, candidate: Candidate, behind: Sequence[Case]) -> Candidate:
    """Sealed cases are scarce, so none is spent on a change that mends none of the failures it was written for."""
    still = []
    for case in list(filter(study.can_judge, behind))[:MOST_RUN]:
        went, _ = await study.run(case, candidate.changes)
        if went.passed:
            return candidate
        still += [went] * (not went.transient)
    if still:
        cases = await asyncio.to_thread(study.written, still[:2], 0.3)
        raise NoBetterError(say("no_better", cases=cases), candidate, still[:2])
    return candidate
