"""What an evolution has bred so far, from the one at work or from what is stored. All of this blocks."""

from dataclasses import dataclass, replace
from pathlib import Path

from tenure.app.learning import craft
from tenure.app.learning.entering import incumbents
from tenure.app.learning.evolving import Evolution
from tenure.app.learning.studbook import Book
from tenure.app.system import System
from tenure.core.errors import NotFoundError
from tenure.core.model import Usage
from tenure.core.runs import ASSISTANT
from tenure.learning.candidates import Judgement
from tenure.learning.evolution.population import Variant
from tenure.skills.bundle import digest
from tenure.skills.diffs import diff
from tenure.skills.format import slug
from tenure.skills.library import Stored


@dataclass(frozen=True)
class Bred:
    number: int  # 0 is the version that was in use
    parents: tuple[int, ...]
    aim: str
    why: str
    state: str
    reason: str
    accuracy: float | None  # these three are None until it is measured
    tokens: float | None
    seconds: float | None
    diff: str


@dataclass(frozen=True, kw_only=True)
class Pedigree:
    agent: str
    skill: str
    finished: bool
    resumed: bool
    cases: int
    variants: list[Bred]
    front: list[int]
    winner: int | None
    verdict: str | None
    evidence: float | None
    trial: Judgement | None
    usage: Usage
    error: str


def of(evolution: Evolution, error: str = "") -> Pedigree:
    plan, judgement = evolution.plan, evolution.judgement
    return Pedigree(
        agent=evolution.settings.agent,
        skill=evolution.name,
        finished=plan.finished,
        resumed=evolution.resumed,
        cases=len(plan.sample.ids),
        variants=[_bred(evolution, each) for each in evolution.variants],
        front=[each.number for each in evolution.front],
        winner=plan.winner,
        verdict=judgement.verdict if judgement else None,
        evidence=judgement.evidence if judgement else None,
        trial=judgement,
        usage=evolution.usage(),
        error=error,
    )


def latest(system: System, workspace: Path, agent: str, skill: str) -> Pedigree:
    agent, skill = system.staff.get(agent).position.name, slug(skill)
    plan, variants = Book(system, agent, skill).read()
    if not (plan and variants and (base := _base(system, agent, skill, plan.base))):
        raise NotFoundError(f"{agent} has not evolved {skill[:80]!r}.")
    evolution = Evolution(system, replace(system.settings(workspace, ""), agent=agent), base, variants=variants)
    evolution.plan = plan
    if plan.winner is not None:
        won = {skill: digest(evolution.files(variants[plan.winner]))}
        evolution.judgement = next((each for each in craft.history(system, agent)[::-1] if each.after == won), None)
    return of(evolution)


def _base(system: System, agent: str, skill: str, wanted: str) -> Stored | None:
    """The version that it began from, which its winner may have replaced."""
    for library in (craft.library(system, agent), craft.library(system, ASSISTANT)):
        if found := next((each for each in library.shelf.versions(skill) if each.digest == wanted), None):
            return library.get(skill, found.version)
    shipped = incumbents(system, ASSISTANT, [skill]).get(skill)
    return shipped.stored if shipped and shipped.base.digest == wanted else None


def _bred(evolution: Evolution, variant: Variant) -> Bred:
    measured = variant.state == "measured"
    accuracy, tokens, seconds = variant.objectives(evolution.plan.sample.ids) if measured else (None, None, None)
    story = variant.number, variant.parents, variant.aim, variant.why, variant.state, variant.reason
    return Bred(*story, accuracy, tokens, seconds, diff(evolution.stored.files, evolution.files(variant)))
