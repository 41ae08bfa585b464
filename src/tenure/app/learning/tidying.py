"""Keeps a specialist's skills few and short. It leaves alone those that a person wrote."""

import asyncio
from collections.abc import Iterable

from tenure.app.learning import craft, entering
from tenure.app.learning.proposing import Question, propose
from tenure.app.learning.study import Study, say
from tenure.learning import lessons
from tenure.learning.candidates import Candidate, Judgement, Kind
from tenure.learning.lessons import GENERAL, UnusableError
from tenure.skills.choice import rank, searchable
from tenure.skills.own import PROMPT_BYTES

CROWDED = 0.75  # of the size budget
UNUSED_FOR = 50  # cases


async def tidy(study: Study) -> Judgement | None:
    agent = study.settings.agent
    own = [name for name in study.prose if study.skills[name].version.author == craft.author(agent)]
    if unused := await asyncio.to_thread(_unused, study, own):
        why = f"None of the last {UNUSED_FOR} development cases had to do with it."
        return await asyncio.to_thread(entering.enter, study.system, Candidate(agent, {unused: None}, "retire", why))
    return await propose(study, await asyncio.to_thread(_shortening, study, own))


def _unused(study: Study, names: Iterable[str]) -> str:
    """Each version is put up for retirement once."""
    recent = study.cases[-UNUSED_FOR:]
    put_up = [each.replaces for each in study.history if each.kind == "retire"]
    for name in names if len(recent) == UNUSED_FOR else ():
        version, about = study.skills[name].version, {name: searchable(name, study.skills[name].skill.description)}
        if name == GENERAL or {name: version.digest} in put_up or version.created / 1e6 >= recent[0].created:
            continue
        if not any(rank(case.input, about) for case in recent):
            return name
    return ""


def _shortening(study: Study, names: Iterable[str]) -> Question | None:
    skills, size, tainted = {name: study.prose[name] for name in names}, lessons.size(study.prose), study.is_tainted()
    if not skills or (size < CROWDED * PROMPT_BYTES and len(study.prose) < lessons.MOST_SKILLS):
        return None

    def prompt() -> str:
        return say("tidy", **study.briefing(skills, ("merge", "compress"), tainted), size=size, limit=PROMPT_BYTES)

    def read(reply: str) -> Candidate | None:
        reflection = lessons.read_reflection(reply)
        if reflection.new_skill or any(each.op == "add" for each in reflection.edits):
            raise UnusableError("Only change, remove and move lessons.")
        changes = lessons.revise(skills, reflection, most_edits=len(lessons.lessons_of(skills))).changes
        if not changes:
            return None
        for name in changes.keys() - skills.keys():
            study.check_free(name)
        kind: Kind = "merge" if None in changes.values() else "compress"
        if lessons.size(skills | changes) >= lessons.size(skills) + (kind == "merge"):
            raise UnusableError("That makes them no shorter.")
        return Candidate(study.settings.agent, changes, kind, reflection.diagnosis, tainted=tainted)

    return Question("Shortening its skills", [study.skills[name].version.digest for name in skills], prompt, read)
