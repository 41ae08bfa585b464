"""What agents have learned, on what evidence, and the changes that wait for a person."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from tenure.app.learning import by_hand, pedigree, portfolio, roster, verdicts
from tenure.app.skills import agent_named
from tenure.core.runs import ASSISTANT
from tenure.learning.candidates import Judgement
from tenure.server.access import Me
from tenure.server.shapes import Body, Name

router = APIRouter(prefix="/api", tags=["craft"])


class Rejection(Body):
    why: str = Field("", max_length=2000, description="The agent learns from it.")


class Publication(Body):
    skill: Name
    to: Name | None = Field(None, description="Another specialist. By default, your own skills.")
    replace: bool = False


@dataclass(frozen=True)
class Published:
    name: str
    version: int
    to: str
    warning: str


@router.get("/roster")
def get_roster(me: Me, all: bool = False) -> list[roster.Line]:
    """As `/api/agents`, with each one's curves and what waits for you."""
    return [roster.line(me, each) for each in me.staff.all(retired=all)]


@router.get("/agents/{agent}/craft")
def get_craft(me: Me, agent: str) -> portfolio.Portfolio:
    """How its skills have changed, and how its success and cost have gone. `assistant` stands for your own."""
    return portfolio.portfolio(me, agent_named(me, agent))


@router.get("/agents/{agent}/trials/{candidate}")
def get_trial(me: Me, agent: str, candidate: str) -> portfolio.TrialRecord:
    """A candidate's trial, case by case."""
    return portfolio.trial_record(me, agent_named(me, agent), candidate)


@router.get("/agents/{agent}/evolutions/{skill}")
def get_evolution(me: Me, agent: str, skill: str) -> pedigree.Pedigree:
    """The latest evolution of a skill, finished or not."""
    return pedigree.latest(me, me.workspace, agent, skill)


@router.get("/proposals")
def list_proposals(me: Me, agent: str | None = None) -> list[Judgement]:
    """The changes to skills that wait for you, oldest first."""
    everyone = [agent_named(me, agent)] if agent else [ASSISTANT, *(each.position.name for each in me.staff.all())]
    return sorted((each for name in everyone for each in verdicts.proposals(me, name)), key=lambda each: each.created)


@router.post("/agents/{agent}/proposals/{candidate}/accept")
def accept_proposal(me: Me, agent: str, candidate: str) -> Judgement:
    """Make a change that was proposed, or is undecided."""
    return verdicts.accept(me, agent_named(me, agent), candidate)


@router.post("/agents/{agent}/proposals/{candidate}/reject")
def reject_proposal(me: Me, agent: str, candidate: str, body: Rejection) -> Judgement:
    """Refuse it for good."""
    return verdicts.decline(me, agent_named(me, agent), candidate, body.why)


@router.post("/agents/{agent}/publish")
def publish_skill(me: Me, agent: str, body: Publication) -> Published:
    """Copy a proven skill to your own, or to another specialist."""
    made = by_hand.publish(me, agent, body.skill, body.to, overwrite=body.replace)
    return Published(made.name, made.version, agent_named(me, body.to), "Its lessons may quote private work. Read it.")
