"""Skills, specialists, workflows and memories that users offer one another."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from tenure.app.users import sharing
from tenure.app.users.sharing import Share
from tenure.server.access import Me
from tenure.server.shapes import Body, Name

router = APIRouter(prefix="/api/shares", tags=["shares"])


class NewShare(Body):
    kind: Name = Field(description=f"One of: {', '.join(sharing.KINDS)}.")
    name: str = Field(max_length=1000, description="For a memory, its path.")
    audience: Name = Field(description="A user, or `everyone`.")


@dataclass(frozen=True)
class ShareList:
    given: list[Share]
    received: list[Share]


@dataclass(frozen=True)
class SharedText:
    id: str
    text: str


@dataclass(frozen=True)
class RevokedShare:
    id: str
    kept_by: list[str]  # who has changed their copy
    revoked: bool = True


@router.get("")
def list_shares(me: Me) -> ShareList:
    return ShareList(sharing.given(me), sharing.received(me))


@router.post("", status_code=201)
def add_share(me: Me, body: NewShare) -> Share:
    return sharing.share(me, body.kind, body.name, body.audience)


@router.get("/audiences")
def list_audiences(me: Me) -> list[str]:
    """Whom you can share with."""
    return sharing.audiences(me)


@router.get("/{share}")
def preview_share(me: Me, share: str) -> SharedText:
    """All that taking it would bring."""
    return SharedText(share, sharing.preview(me, share))


@router.post("/{share}/take")
def take_share(me: Me, share: str) -> Share:
    """Make a copy, or bring yours up to date."""
    return sharing.take(me, share)


@router.delete("/{share}")
def revoke_share(me: Me, share: str) -> RevokedShare:
    """Also takes back each copy that is still as it was taken."""
    return RevokedShare(share, sharing.revoke(me, share))
