"""Specialists: their positions, their standing and their inboxes."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import Field

from tenure.app import uploads
from tenure.app.agents import articles, hiring, inbox, personnel, positionfile, staff
from tenure.app.agents.personnel import PersonnelFile, Summary, personnel_file
from tenure.app.received import received
from tenure.app.services import upkeep
from tenure.app.system import System
from tenure.app.yamlfile import Document
from tenure.core.errors import InputError
from tenure.core.runs import Mode, Tier
from tenure.server.access import Me
from tenure.server.parcels import Parcel, UploadId, by_path
from tenure.server.shapes import Body, Name, Text
from tenure.store.inbox import Item

router = APIRouter(prefix="/api", tags=["agents"])

Entries = list[str | dict[str, Any]]
Revision = Annotated[
    str | None, Field(description="From `GET .../position`. If it has changed since, the answer is 409.")
]


class PositionValues(Body):
    """As in a position's file. An empty text or list clears a value."""

    charter: str | None = None
    declines: str | None = None
    instructions: str | None = None
    model: str | None = None
    mode: Mode | Literal[""] | None = None
    tools: list[str] | None = Field(None, description='Names or globs, or `["all"]`.')
    skills: list[str] | None = Field(None, description='Names or globs, or `["all"]`.')
    grants: list[str] | None = None
    checks: Entries | None = None
    retries: int | None = None
    review: float | None = None
    constitution: Entries | None = None
    budgets: Entries | None = None
    max_steps: int | Literal[""] | None = None
    worktree: bool | None = None
    host: str | None = None

    def given(self) -> positionfile.Given:
        return positionfile.Given(self.model_dump(include=set(PositionValues.model_fields)), sent=True)


class NewAgent(PositionValues):
    """Values go over the file, and the file over the template."""

    name: Name | None = None
    template: Name | None = None
    upload: UploadId | None = Field(None, description="A position's file, with any memories and skills in it.")


class PositionChange(PositionValues):
    revision: Revision = None


class WholePosition(Body):
    text: Text = Field(description="The position's file, as YAML.")
    revision: Revision = None


class Grant(Body):
    tier: Tier


class Assignment(Body):
    task: Text
    uploads: list[UploadId] = Field([], max_length=20)


class Export(Body):
    memories: bool = False
    skills: bool = False


@dataclass(frozen=True, kw_only=True)
class Hired(PersonnelFile):
    memories: int  # that its file brought
    own_skills: list[str]
    warnings: list[str]  # the scanner's, on those skills


@dataclass(frozen=True)
class WrittenPosition:
    name: str
    revision: str
    text: str
    values: dict[str, Any]  # those that differ from the defaults


@dataclass(frozen=True)
class Exported:
    name: str
    text: str


@router.get("/agents")
def list_agents(me: Me, all: bool = False) -> list[Summary]:
    """The specialists; with `all`, retired ones too."""
    return [personnel.summary(me, each) for each in me.staff.all(retired=all)]


@router.get("/agent-templates")
def list_templates(me: Me) -> list[dict[str, Any]]:
    """The positions that come with Tenure."""
    return [positionfile.as_data(positionfile.template(each)) for each in positionfile.template_names()]


@router.post("/agents", status_code=201)
def hire(me: Me, body: NewAgent) -> Hired:
    """Hire a specialist, as a Student: from a charter, a template or an exported file."""
    if not (body.name or body.template or body.upload):
        raise InputError("Give the specialist a name.")
    hired = hiring.hire(me, body.name, body.given(), body.template, _uploaded(me, body.upload) if body.upload else None)
    drafts = [draft for draft, _ in hired.luggage.skills]
    return Hired(
        **vars(personnel_file(me, hired.specialist.position.name)),
        memories=len(hired.luggage.memories),
        own_skills=[each.skill.name for each in drafts],
        warnings=[f"{each.skill.name}: {finding}" for each in drafts for finding in each.warnings],
    )


@router.get("/agents/{agent}")
def get_agent(me: Me, agent: str) -> PersonnelFile:
    """A specialist's personnel file."""
    return personnel_file(me, agent)


@router.patch("/agents/{agent}")
def change_position(me: Me, agent: str, body: PositionChange) -> PersonnelFile:
    """Change some of a position's values. A new model costs an earned tier."""
    hiring.edit(me, agent, body.given(), None, body.revision)
    return personnel_file(me, agent)


@router.get("/agents/{agent}/position")
def get_position(me: Me, agent: str) -> WrittenPosition:
    """A position as its file, to edit."""
    position = me.staff.get(agent).position
    text, values = positionfile.write(position), positionfile.as_data(position)
    return WrittenPosition(position.name, staff.revision(position), text, values)


@router.put("/agents/{agent}/position")
def replace_position(me: Me, agent: str, body: WholePosition) -> PersonnelFile:
    """Replace the whole position."""
    name = me.staff.get(agent).position.name
    file = positionfile.sent(f"{name}.yaml", body.text.encode(errors="replace"))
    hiring.edit(me, name, positionfile.Given({}), file, body.revision)
    return personnel_file(me, name)


@router.post("/agents/{agent}/export")
def export_agent(me: Me, agent: str, body: Export) -> Exported:
    """The position as one YAML file, with its private memories and skills if asked. It is audited."""
    name = me.staff.get(agent).position.name
    return Exported(name, hiring.export(me, name, memories=body.memories, skills=body.skills))


@router.post("/agents/{agent}/grant")
def grant_tier(me: Me, agent: str, body: Grant) -> PersonnelFile:
    """Give a tier that was not earned. It is audited, shown as granted, and can be lost."""
    me.staff.grant(agent, body.tier)
    return personnel_file(me, agent)


@router.post("/agents/{agent}/sign-off")
def sign_off(me: Me, agent: str) -> PersonnelFile:
    """Make a Supervised specialist Autonomous, once it is ready."""
    me.staff.sign_off(agent)
    return personnel_file(me, agent)


@router.post("/agents/{agent}/pause")
def pause_agent(me: Me, agent: str) -> PersonnelFile:
    """Stop giving it new tasks. Its inbox still takes them."""
    me.staff.set_state(agent, "paused")
    return personnel_file(me, agent)


@router.post("/agents/{agent}/resume")
def resume_agent(me: Me, agent: str) -> PersonnelFile:
    """Put a paused or retired specialist back to work."""
    me.staff.set_state(agent, "active")
    return personnel_file(me, agent)


@router.post("/agents/{agent}/retire")
def retire_agent(me: Me, agent: str) -> PersonnelFile:
    """Take it off the staff. It keeps its name, record, memory and skills."""
    me.staff.set_state(agent, "retired")
    return personnel_file(me, agent)


@router.get("/agents/{agent}/inbox")
def list_tasks(me: Me, agent: str) -> list[Item]:
    """The tasks that wait for it, oldest first."""
    return inbox.inbox_of(me, agent).items()


@router.post("/agents/{agent}/inbox", status_code=202)
async def assign_task(me: Me, agent: str, body: Assignment) -> Item:
    """Queue a task. A worker runs it, and you are notified of the result."""

    def assign() -> Item:
        files = by_path(me, (Parcel(upload=each) for each in body.uploads))
        with received(me, files) as folder:
            return inbox.assign(me, agent, body.task, me.workspace, [folder / each for each in files])

    item = await asyncio.to_thread(assign)
    await upkeep.offer_inboxes(me)
    return item


@router.delete("/agents/{agent}/inbox/{task}", status_code=204)
def drop_task(me: Me, agent: str, task: str) -> None:
    """Take a task out."""
    inbox.drop(me, agent, [task])


@router.get("/constitution")
def get_constitution(me: Me, agent: str | None = None) -> list[dict[str, Any]]:
    """The articles that every run is checked against, and those of one specialist."""
    return [articles.as_data(*each) for each in articles.in_force(me, agent)]


def _uploaded(me: System, id: str) -> Document:
    with (path := uploads.path_of(me, id)).open("rb") as file:
        data = file.read(positionfile.LARGEST_FILE + 1)
    uploads.remove(me, id)
    return positionfile.sent(path.name, data)
