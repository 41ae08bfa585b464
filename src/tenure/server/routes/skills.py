"""Skills: your own, or with `?agent=`, a specialist's."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from tenure.app import skill_uploads
from tenure.app.skill_library import Shelves, ShownSkill, SkillDiff, SkillFile, SkillList, SkillVersion, described
from tenure.server.access import Me
from tenure.server.parcels import Parcels, by_path
from tenure.server.shapes import Body, Name
from tenure.skills.bundle import MOST_FILES
from tenure.skills.hub.archives import pack
from tenure.skills.importing import Imported
from tenure.skills.scanner import Finding
from tenure.skills.scanning import Scanned

router = APIRouter(prefix="/api/skills", tags=["skills"])

_SEEN = "Of the version in use when you looked. If that has changed since, the answer is 409."


async def _shelves(
    me: Me, agent: Annotated[str | None, Query(description="A specialist's skills, in place of yours.")] = None
) -> Shelves:
    return Shelves(me, me.workspace, agent)


Whose = Annotated[Shelves, Depends(_shelves)]
Number = Annotated[int | None, Query(ge=1, le=10**9)]


class NewSkill(Body):
    name: Name
    description: str = Field("", max_length=2000, description="What it does, and when to use it.")
    body: str = ""


class SkillEdit(Body):
    digest: str = Field(description=_SEEN)
    files: dict[str, str | None] = Field(max_length=MOST_FILES, description="Each one's text by path; null deletes it.")


class Rollback(Body):
    version: int | None = Field(None, ge=1, le=10**9, description="By default, the one before.")
    digest: str | None = Field(None, description=_SEEN)


class SkillFiles(Body):
    files: Parcels = Field(min_length=1, description="A skill's files, a tree of skills, or archives of one each.")


@dataclass(frozen=True)
class Removed:
    name: str
    removed: bool = True


@router.get("")
def list_skills(shelves: Whose, query: Annotated[str, Query(max_length=1000)] = "") -> SkillList:
    """Those that apply in your workspace, and those skipped, with the reason."""
    return shelves.listed(query)


@router.post("", status_code=201)
def new_skill(shelves: Whose, body: NewSkill) -> SkillVersion:
    """Start a skill."""
    return described(shelves.new(body.name, body.description, body.body).version)


@router.post("/import")
def import_skills(me: Me, shelves: Whose, body: SkillFiles) -> Imported:
    """Each is scanned first. A name that you have gets a new version."""
    return skill_uploads.take_in(me, shelves.own, by_path(me, body.files))


@router.post("/scan")
def scan_skills(me: Me, body: SkillFiles) -> Scanned:
    """Check skills for signs of an attack. It installs and runs nothing."""
    return skill_uploads.scan(me, by_path(me, body.files))


@router.get("/{skill}")
def get_skill(shelves: Whose, skill: str, version: Number = None) -> ShownSkill:
    """A version, by default the one in use. A removed skill has the state `removed`."""
    return shelves.show(skill, version, removed=True)


@router.patch("/{skill}")
def edit_skill(shelves: Whose, skill: str, body: SkillEdit) -> SkillVersion:
    """Change some of its files, as a new version. What the scanner blocks is refused."""
    return shelves.edit(skill, body.digest, body.files)


@router.delete("/{skill}")
def remove_skill(shelves: Whose, skill: str, digest: Annotated[str | None, Query(description=_SEEN)] = None) -> Removed:
    """Its versions stay, for a rollback."""
    return Removed(shelves.remove(skill, digest))


@router.get("/{skill}/history")
def get_skill_history(shelves: Whose, skill: str) -> list[SkillVersion]:
    """Its versions, oldest first."""
    return shelves.history(skill)


@router.get("/{skill}/diff")
def get_skill_diff(shelves: Whose, skill: str, old: Number = None, new: Number = None) -> SkillDiff:
    """By default `new` is the version in use, and `old` the one before `new`."""
    return shelves.diff(skill, old, new)


@router.get("/{skill}/files/{file:path}")
def get_skill_file(shelves: Whose, skill: str, file: str, version: Number = None) -> SkillFile:
    """One file's text."""
    return shelves.file(skill, file, version)


@router.get("/{skill}/findings")
def get_skill_findings(shelves: Whose, skill: str, version: Number = None) -> list[Finding]:
    """What the scanner finds in it."""
    return shelves.findings(skill, version)


@router.get("/{skill}/export", response_class=Response, responses={200: {"content": {"application/gzip": {}}}})
def export_skill(shelves: Whose, skill: str, version: Number = None) -> Response:
    """Its folder as a .tar.gz, which `import` reads."""
    stored = shelves.open(skill, version)[1]
    name = stored.version.name
    saved_as = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.tar.gz"}
    archive = pack({f"{name}/{path}": file for path, file in stored.files.items()})
    return Response(archive, media_type="application/gzip", headers=saved_as)


@router.post("/{skill}/rollback")
def roll_back_skill(shelves: Whose, skill: str, body: Rollback) -> SkillVersion:
    """Bring back an earlier version, as a new one. It also brings back a removed skill."""
    return shelves.rollback(skill, body.version, body.digest)
