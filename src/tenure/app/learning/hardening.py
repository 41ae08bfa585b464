"""Has a specialist write mastered work as a script, and mend that script where it falls short."""

from collections.abc import Sequence
from dataclasses import replace

from tenure.agents.rights import may_use
from tenure.app.learning.bank import bank
from tenure.app.learning.study import LEAST_CASE, NoBetterError, Study, say
from tenure.learning import lessons, mastery
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.evidence import varied
from tenure.learning.kinds import kinds
from tenure.learning.lessons import UnusableError
from tenure.skills.format import parse
from tenure.skills.library import Stored

MOST_SHOWN, MOST_RUN = 10, 30  # cases
LEAST_MISSES = 3  # before a script is mended


async def harden(study: Study) -> Judgement | None:
    """One kind of task a round, the commonest first."""
    if study.settings.tier == "student":
        return None
    judged = filter(bank(study.system, study.settings.agent).can_judge, study.cases)
    for kind in kinds(judged):
        ids = {case.id for case in kind}
        earlier = [each for each in study.history if each.kind == "script" and ids.intersection(each.behind)]
        if any(each.waits for each in earlier):
            continue
        serving = [(each, study.skills.get(name)) for each in earlier if each.serves for name in each.after]
        judgement, script = serving[-1] if serving else (None, None)
        if judgement and script:
            since = [case for case in kind if case.created > judgement.changed]
            examples = [case for case in since if not (case.passed and mastery.by_script(study.events(case)))]
            enough = len(examples) >= LEAST_MISSES
        else:
            examples = mastery.mastered([case for case in kind if case.id not in study.outdated], study.events)
            enough = bool(examples)
        if enough and not may_use(study.settings, "run_skill"):
            study.tell("It has mastered a kind of task, but without the tool run_skill it can have no script.")
            return None
        if enough and (proposed := await _write(study, kind, examples, script)):
            return proposed
    return None


async def _write(
    study: Study, kind: Sequence[Case], examples: Sequence[Case], script: Stored | None
) -> Judgement | None:
    known = examples if script else [case for case in kind if case.passed or case.expected is not None]
    examples = varied(known, max(2, min(MOST_SHOWN, study.room // LEAST_CASE)))
    # What went wrong before its lessons changed is beside the point: these show only what is right.
    shown = [
        case if case.passed or script else replace(case, passed=True, run="", answer=case.expected or "")
        for case in examples
    ]

    async def vet(reply: str) -> Candidate | None:
        if not (written := mastery.script_from(reply, script.skill.name if script else "")):
            return None
        name, files = written
        if not script and name in study.skills:
            raise UnusableError(f"A skill is named {name} already. Choose another name.")
        tried = list({case.id: case for case in (*varied(kind, MOST_RUN), *examples)}.values())
        why, tainted = parse(files, name).description, any(case.tainted for case in tried)
        candidate = Candidate(
            study.settings.agent, {name: files}, "script", why, tuple(e.id for e in examples), tainted
        )
        passed = await _try_out(study, candidate, tried, examples)
        return replace(candidate, changes={name: {**files, **lessons.tests_of(passed)}})

    programs = (
        [
            f"{path}\n```python\n{script.files[path].text}```"
            for path in (mastery.RUN, mastery.ACCEPTS)
            if path in script.files
        ]
        if script
        else []
    )
    prompt = say(
        "harden",
        **study.briefing(study.prose, "script"),
        cases=study.written(shown),
        script=say("script", files="\n\n".join(programs)) if script else "",
    )
    # It is asked again only once there is twice as much to go by.
    about = (kind[0].id, len(kind).bit_length(), script and (script.version.digest, len(examples).bit_length()))
    return await study.propose(f"{'Mending' if script else 'Writing'} a script", about, prompt, vet)


async def _try_out(study: Study, candidate: Candidate, cases: Sequence[Case], examples: Sequence[Case]) -> list[Case]:
    """The cases that it gets right, each with its answer. It may refuse some, but get none wrong."""
    passed, wrong, refused = [], [], []
    for case in cases:
        went, made = await study.run(case, candidate.changes)
        if made.stop_reason == "unusable":
            raise UnusableError(made.check_output)
        if made.stop_reason == "not_accepted":
            refused.append(case)
        elif made.passed:
            passed.append(replace(case, expected=made.answer))
        else:
            wrong.append(replace(went, run="", solution=case.answer if case.passed else case.solution))
    if wrong:
        raise NoBetterError(say("wrong", cases=study.written(wrong[:3], 0.3)), candidate)
    if 2 * len(refused) > len(cases) or all(each in refused for each in examples):
        shown = study.written([replace(each, run="") for each in refused[-2:]], 0.2)
        raise NoBetterError(say("refuses", refused=len(refused), count=len(cases), cases=shown), candidate)
    return passed
