"""Has a specialist write mastered work as a script, and mend that script where it falls short."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tenure.agents.rights import may_use
from tenure.app.learning.proposing import NoBetterError, Question, propose
from tenure.app.learning.sitting import UNJUDGED
from tenure.app.learning.study import LEAST_CASE, Study, say
from tenure.learning import lessons, mastery
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.evidence import varied
from tenure.learning.kinds import kinds
from tenure.learning.lessons import UnusableError
from tenure.skills.bundle import File
from tenure.skills.format import parse
from tenure.skills.library import Stored

MOST_SHOWN, MOST_RUN = 10, 30  # cases
LEAST_MISSES = 3  # before a script is mended
_JUNK = {mastery.RUN: File(b"print('qxzzqx')"), mastery.ACCEPTS: File(b"pass")}


async def harden(study: Study) -> Judgement | None:
    """One kind of task a round, the commonest first."""
    for question in await asyncio.to_thread(list, _questions(study)) if study.settings.tier != "student" else ():
        position = (await asyncio.to_thread(study.system.staff.get, study.settings.agent)).position
        if not may_use(study.settings, "run_skill") or position.mode not in (None, "auto"):
            study.tell("It has mastered a kind of task, but a script needs the tool run_skill, and auto mode.")
            return None
        if proposed := await propose(study, question):
            return proposed
    return None


def _questions(study: Study) -> Iterator[Question]:
    for kind in kinds(filter(study.can_judge, study.cases)):
        ids = {case.id for case in kind}
        earlier = [each for each in study.history if each.kind == "script" and ids.intersection(each.behind)]
        if any(each.waits for each in earlier):
            continue
        serving = [(each, study.skills.get(name)) for each in earlier if each.serves for name in each.after]
        judgement, script = serving[-1] if serving else (None, None)
        if judgement and script:
            since = [case for case in kind if case.created > judgement.changed and case.passed is not None]
            misses = [case for case in since if _missed(study, case)]
            if len(misses) >= LEAST_MISSES:
                yield _question(study, kind, misses, script)
        elif mastery.mastered([case for case in kind if case.id not in study.outdated], study.events):
            yield _question(study, kind, [case for case in kind if case.passed or case.expected is not None], None)


def _missed(study: Study, case: Case) -> bool:
    """In live work, since no script is asked when a case is run again for study."""
    events = study.events(case)
    return not (mastery.is_exercise(events) or (case.passed and mastery.by_script(events)))


def _question(study: Study, kind: Sequence[Case], known: Sequence[Case], script: Stored | None) -> Question:
    examples = varied(known, max(2, min(MOST_SHOWN, study.room // LEAST_CASE)))
    tried = list({case.id: case for case in (*varied(kind, MOST_RUN), *examples)}.values())
    tainted = study.is_tainted(tried)

    def prompt() -> str:
        # What went wrong before its lessons changed is beside the point: these show only what is right.
        shown = [
            case if case.passed or script else replace(case, passed=True, run="", answer=case.expected or "")
            for case in examples
        ]
        files = script.files if script else {}
        programs = [f"{path}\n```python\n{files[path].text}```" for path in _JUNK if path in files]
        return say(
            "harden",
            **study.briefing(study.prose, ["script"], tainted),
            cases=study.written(shown),
            script=say("script", files="\n\n".join(programs)) if script else "",
        )

    def read(reply: str) -> Candidate | None:
        if not (written := mastery.script_from(reply, script.skill.name if script else "")):
            return None
        name, files = written
        if not script:
            study.check_free(name)
        why, behind = parse(files, name).description, tuple(each.id for each in examples)
        return Candidate(study.settings.agent, {name: files}, "script", why, behind, tainted)

    # It is asked again only once there is twice as much to go by.
    about = (kind[0].id, len(kind).bit_length(), script and (script.version.digest, len(known).bit_length()))
    title = f"{'Mending' if script else 'Writing'} a script"
    return Question(title, about, prompt, read, lambda candidate: _try_out(study, candidate, tried))


async def _try_out(study: Study, candidate: Candidate, cases: Sequence[Case]) -> Candidate | None:
    """It may refuse some, but get none wrong. Those that it gets right become its tests."""
    [(name, files)] = candidate.changes.items()
    assert files
    by_check_alone = next((case for case in cases if case.expected is None), None)
    if by_check_alone and (await study.run(by_check_alone, {name: {**files, **_JUNK}}))[1].passed:
        study.tell("The check passes a junk answer, so it could prove no script.")
        return None
    passed, wrong, refused = [], [], []
    for case in cases:
        went, made = await study.run(case, candidate.changes)
        if made.stop_reason == "unusable":
            raise UnusableError(made.check_output)
        if made.stop_reason == "not_accepted":
            refused.append(replace(case, run=""))
        elif made.passed:
            passed.append(replace(case, expected=made.answer))
        elif made.fault != UNJUDGED:
            wrong.append(replace(went, run="", solution=case.answer if case.passed else case.solution))
        if len(wrong) == 3:
            break
    if wrong:
        raise NoBetterError(say("wrong", cases=await asyncio.to_thread(study.written, wrong, 0.3)), candidate, wrong)
    if 2 * len(refused) > len(cases) or {each.id for each in refused}.issuperset(candidate.evidence):
        shown = await asyncio.to_thread(study.written, refused[-2:], 0.2)
        raise NoBetterError(say("refuses", refused=len(refused), count=len(cases), cases=shown), candidate, refused)
    return replace(candidate, changes={name: {**files, **await asyncio.to_thread(lessons.tests_of, passed)}})
