"""What schedules, workflows and hooks have sent."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app.services import notifying
from tenure.server.access import Me
from tenure.server.shapes import Body
from tenure.store.outbox import Notification

router = APIRouter(prefix="/api/notifications", tags=["notifications"])


class Reading(Body):
    ids: list[str] | None = Field(None, max_length=1000, description="By default, all.")


@dataclass(frozen=True)
class MarkedRead:
    read: int


@dataclass(frozen=True)
class Cleared:
    deleted: int


@router.get("")
def list_notifications(
    me: Me,
    everything: Annotated[bool, Query(alias="all", description="The latest, read or not.")] = False,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> list[Notification]:
    """The unread ones, oldest first. None is marked."""
    box = notifying.outbox(me)
    return box.latest(limit) if everything else box.unread(limit)


@router.post("/read")
def read_notifications(me: Me, body: Reading) -> MarkedRead:
    ids = None if body.ids is None else [notifying.get(me, id).id for id in body.ids]
    return MarkedRead(notifying.outbox(me).mark_read(ids))


@router.delete("")
def clear_notifications(me: Me) -> Cleared:
    """Delete all but the unread ones, and those that are still being sent."""
    return Cleared(notifying.outbox(me).clear())


@router.post("/{notification}/retry")
async def retry_notification(me: Me, notification: str) -> Notification:
    """Try now to deliver one that has not arrived."""
    return await notifying.retry(me, notification)
