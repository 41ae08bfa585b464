"""For load balancers and Prometheus."""

import asyncio

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from tenure.core.errors import TenureError
from tenure.server.access import Admin, Here
from tenure.server.errors import RefusedError

router = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: str = "ok"


@router.get("/healthz")
async def health(site: Here) -> Health:
    """503 while the server is stopping, or its database is away, full or damaged. It needs no token."""
    if site.running.closing:
        raise RefusedError(503, "The server is stopping.")
    try:
        await asyncio.to_thread(site.system.journal.find, "")
        site.system.database.check_note()
    except TenureError:
        raise RefusedError(503, "The database does not answer.") from None
    if site.system.presence.trouble:
        raise RefusedError(503, "The database cannot be written.")
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(_: Admin, site: Here) -> PlainTextResponse:
    """In Prometheus's text format."""
    return PlainTextResponse(generate_latest(site.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
