"""Long work. Each route checks what it can at once, and leaves the rest to a worker."""

import asyncio
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from tenure.app import memory_changing, received
from tenure.app.agents.appointing import available
from tenure.app.learning import by_hand, studbook, training
from tenure.app.learning.bank import bank
from tenure.app.learning.casefile import read_cases
from tenure.app.services.errands import book
from tenure.app.services.errands.book import Errand
from tenure.app.skill_uploads import unpacked
from tenure.app.skills import agent_named
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT
from tenure.server.access import Me
from tenure.server.parcels import Parcels, by_path
from tenure.server.routes.cases import CaseFile
from tenure.server.shapes import Body, Name
from tenure.skills import folders
from tenure.skills.format import checked_name

router = APIRouter(prefix="/api", tags=["errands"])

Concurrency = Annotated[int, Field(ge=1, le=64, description="Runs at once.")]


class Spending(Body):
    budget: float | None = Field(None, ge=0, le=1e9, description="US dollars, for all of it.")
    budget_tokens: int | None = Field(None, ge=1, le=10**12)


class TrainingOrder(Spending, CaseFile):
    limit: int | None = Field(None, ge=1, le=10**6, description="Run at most so many cases.")
    concurrency: Concurrency = 4


class EvolutionOrder(Spending):
    skill: Name | None = Field(None, description="By default, its only one.")
    variants: int | None = Field(None, ge=1, le=200)
    sample: int = Field(20, ge=4, le=500)
    concurrency: Concurrency = 4
    fresh: bool = False


class TrialOrder(Spending):
    candidate: Parcels = Field(min_length=1, description="The new version's files, or one archive of them.")
    cases: CaseFile


@router.get("/errands")
def list_errands(me: Me, agent: str | None = None) -> list[Errand]:
    """The latest first. Memory's, and trials of your own skills, are the `assistant`'s."""
    return book.listed(me, agent and agent_named(me, agent))


@router.get("/errands/{errand}")
def get_errand(me: Me, errand: str) -> Errand:
    """Where it stands, or how it came out."""
    return book.get(me, errand)


@router.post("/errands/{errand}/stop")
def stop_errand(me: Me, errand: str) -> Errand:
    """What it has done so far stays, and the same request carries on from there."""
    return book.stop(me, errand)


@router.post("/agents/{agent}/learn", status_code=202)
async def learn(me: Me, agent: str, body: Spending) -> Errand:
    """One round of learning. Without a budget, it has the day's allowance."""
    agent = await asyncio.to_thread(_at_work, me, agent)
    return await book.start(me, "learn", agent, me.workspace, body.model_dump())


@router.post("/agents/{agent}/train", status_code=202)
async def train(me: Me, agent: str, body: TrainingOrder) -> Errand:
    """Run past work as real, scored tasks."""

    def checked() -> tuple[str, Path]:
        name = _at_work(me, agent)
        with body.opened(me, keep=True) as file:
            training.check_cases(bank(me, name), read_cases(file, sent=True))
        return name, file

    name, file = await asyncio.to_thread(checked)
    given = body.model_dump(exclude={"upload", "files"}) | {"folder": str(file.parent), "cases": file.name}
    return await book.start(me, "train", name, me.workspace, given)


@router.post("/agents/{agent}/evolve", status_code=202)
async def evolve(me: Me, agent: str, body: EvolutionOrder) -> Errand:
    """Breed variants of a skill, and put the best on trial."""

    def checked() -> tuple[str, dict[str, str | None]]:
        name, skill = studbook.subject(me, _at_work(me, agent), body.skill)
        plan, _ = studbook.Book(me, name, skill.version.name).read()
        # It names the plan to leave, since a job that is taken up again must not start over once more.
        return name, {"skill": skill.version.name, "abandons": plan.id if plan and body.fresh else None}

    name, subject = await asyncio.to_thread(checked)
    return await book.start(me, "evolve", name, me.workspace, body.model_dump() | subject)


@router.post("/skills/{skill}/trial", status_code=202)
async def try_skill(me: Me, skill: str, body: TrialOrder, agent: str | None = None) -> Errand:
    """Try a new version against the one in use, and keep it if it wins."""

    def checked() -> tuple[str, dict[str, str]]:
        whose, name, cases = agent_named(me, agent), checked_name(skill), body.cases.by_path(me, "cases/")
        files = cases | by_path(me, body.candidate, f"candidate/{name}/")
        with received.received(me, files, keep=True) as folder:
            found, _ = folders.found_in(unpacked(folder / "candidate" / name))
            if len(found) != 1:
                raise InputError("A candidate is one skill, with one SKILL.md.")
            candidate, file = Path(found[0].path), folder / next(iter(cases))
            by_hand.entry(me, me.workspace, whose, name, candidate, file, sent=True)
        return whose, {"skill": name, "folder": str(folder), "candidate": str(candidate), "cases": str(file)}

    whose, places = await asyncio.to_thread(checked)
    return await book.start(me, "trial", whose, me.workspace, body.model_dump(exclude={"candidate", "cases"}) | places)


@router.post("/memory/extract", status_code=202)
async def extract_facts(me: Me) -> Errand:
    """Draw facts from recent conversations now."""
    await asyncio.to_thread(memory_changing.check_extraction, me)
    return await book.start(me, "extract", ASSISTANT, me.workspace, {})


@router.post("/memory/reindex", status_code=202)
async def reindex_memory(me: Me) -> Errand:
    """Fetch the search models if they are missing, rebuild the indexes, and archive what is stale."""
    return await book.start(me, "reindex", ASSISTANT, me.workspace, {})


def _at_work(me: System, agent: str) -> str:
    return available(me, me.staff.get(agent).position.name, "").position.name
