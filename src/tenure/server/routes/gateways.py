"""Chat platforms, for admins; and each user's identities on them."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from tenure.gateways import kinds, managing, pairing
from tenure.server.access import Admin, Me
from tenure.server.shapes import Body, Name

router = APIRouter(prefix="/api", tags=["gateways"])

Values = Annotated[dict[Name, Annotated[str, Field(max_length=10_000)]], Field(max_length=50)]
Check = Annotated[bool, Field(description="Store nothing unless the platform takes it.")]


class NewGateway(Body):
    kind: Name
    name: Name | None = None
    options: Values = Field(default_factory=dict)
    secrets: Values = Field(default_factory=dict)
    check: Check = True


class GatewayChange(Body):
    options: Values = Field(default_factory=dict, description="An empty one goes back to its default.")
    secrets: Values | None = None
    check: Check = True


class Code(Body):
    code: Name
    user: Name | None = Field(default=None, description="For admins; by default oneself.")


@dataclass(frozen=True)
class Tested:
    name: str
    account: str


@router.get("/gateways")
def list_gateways(me: Admin) -> list[managing.Standing]:
    """Each gateway's state, its queues, and its latest trouble."""
    return managing.listed(me)


@router.get("/gateway-kinds")
def list_kinds(me: Admin) -> list[managing.Kind]:
    """What can be added, and the secrets and options that each takes."""
    return [managing.described(each) for each in kinds.installed()]


@router.post("/gateways", status_code=201)
async def add_gateway(me: Admin, body: NewGateway) -> managing.Standing:
    """Its secrets go to the vault, and are never given back."""
    draft = await asyncio.to_thread(managing.draft, me, body.kind, body.name, body.options)
    return await managing.add(me, draft, body.secrets, check=body.check)


@router.patch("/gateways/{gateway}")
async def change_gateway(me: Admin, gateway: str, body: GatewayChange) -> managing.Standing:
    """Change some options, or replace its secrets. Senders stay paired."""
    return await managing.change(me, gateway, body.options, body.secrets, check=body.check)


@router.post("/gateways/{gateway}/test")
async def test_gateway(me: Admin, gateway: str) -> Tested:
    """Check that the platform answers and takes the secrets. It sends no message."""
    return Tested(gateway, await managing.test(me, gateway))


@router.delete("/gateways/{gateway}", status_code=204)
def remove_gateway(me: Admin, gateway: str) -> None:
    """With its secrets and pairings. Its conversations stay."""
    managing.remove(me, gateway)


@router.get("/pairings")
def list_pairings(me: Me) -> list[pairing.Pairing]:
    """The senders that act as you. An admin sees everyone's, and the strangers who have a code."""
    return pairing.listed(me)


@router.post("/pairings", status_code=201)
def pair(me: Me, body: Code) -> pairing.Pairing:
    """Let the sender who was given this code act as you, with all of your rights."""
    return pairing.redeem(me, body.code, body.user)


@router.delete("/pairings/{gateway}/{sender}", status_code=204)
def unpair(me: Me, gateway: str, sender: str) -> None:
    """Make a sender a stranger again."""
    pairing.unpair(me, gateway, sender)
