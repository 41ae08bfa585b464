"""Messages that are pushed to a gateway. A signature stands in for signing in."""

from dataclasses import dataclass

from fastapi import APIRouter, Request

from tenure.gateways import receiving
from tenure.server.access import Here

router = APIRouter(prefix="/api/webhooks", tags=["gateways"])


@dataclass(frozen=True)
class Accepted:
    messages: list[str]  # their ids, which are the same for a repeat


@router.post("/{gateway}", status_code=202, openapi_extra={"security": []})
async def receive(site: Here, gateway: str, request: Request) -> Accepted:
    """Take a signed message. It is stored before this answers, and one that came before is not run again."""
    return Accepted(await receiving.accept(site.system, gateway, dict(request.headers), await request.body()))
