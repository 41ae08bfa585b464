"""Skills that others publish. A request cannot name a source: the server contacts only the configured ones."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app import skill_hub
from tenure.server.access import Me
from tenure.server.shapes import Body, Limit, Name
from tenure.skills.hub.installs import checked_hash

router = APIRouter(prefix="/api/skill-hub", tags=["skills"])


class Installation(Body):
    name: Name
    hash: str = Field("", description="Take only this content, and pin it.")
    force: bool = Field(False, description="Replace a skill of the same name.")
    dry_run: bool = False


class SkillUpdate(Body):
    names: list[Name] = Field([], max_length=1000, description="By default, all that came from a source.")
    keep: Literal["local", "upstream"] | None = Field(None, description="Whose lines win where both changed them.")
    unpin: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Offers:
    skills: list[skill_hub.OnOffer]
    failures: list[str]


@router.get("")
def search_hub(me: Me, query: Annotated[str, Query(max_length=1000)] = "", limit: Limit = 20) -> Offers:
    """Find skills to install. `failures` says why some sources could not be read; if none could, that is an error."""
    found, failures = skill_hub.search(me, query)
    return Offers(found[:limit], failures)


@router.get("/origins")
def list_origins(me: Me) -> list[dict[str, Any]]:
    """Where installed skills came from, and their hashes."""
    return skill_hub.origins(me)


@router.get("/origins/{skill}")
def get_origin(me: Me, skill: str) -> dict[str, Any]:
    """The same for one, with the diff of your edits."""
    return skill_hub.origins(me, skill)[0]


@router.post("/install")
def install_skill(me: Me, body: Installation) -> dict[str, Any]:
    """It is scanned before anything is written."""
    hub, pin = skill_hub.installs(me, body.dry_run), body.hash and checked_hash(body.hash)
    with skill_hub.open_catalogue(me) as catalogue:
        offer = catalogue.named(body.name)
        done = list(hub.carry_out([(offer.name, partial(hub.install, offer, pin=pin, replace_other=body.force))]))
    return skill_hub.report(me, done, body.dry_run)


@router.post("/update")
def update_skills(me: Me, body: SkillUpdate) -> dict[str, Any]:
    """Fetch newer versions from where they came, and merge your edits into them."""
    hub = skill_hub.installs(me, body.dry_run)
    with skill_hub.open_catalogue(me) as catalogue:
        take = partial(hub.update, catalogue=catalogue, unpin=body.unpin, keep=body.keep)
        done = list(hub.carry_out([(each.name, partial(take, each)) for each in hub.installed(body.names)]))
    return skill_hub.report(me, done, body.dry_run)
