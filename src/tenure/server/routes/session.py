"""Signing in and out, and what has changed for whoever is signed in."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tenure.app.system import System
from tenure.app.users import confinement, passwords, tokens
from tenure.core.errors import InputError
from tenure.server import streams
from tenure.server.access import Credential, Here, Me
from tenure.server.errors import RefusedError
from tenure.server.shapes import Body
from tenure.server.site import Site

router = APIRouter(prefix="/api", tags=["session"])


class SignIn(Body):
    """A code, a token, or a name with its password."""

    code: str | None = Field(None, max_length=500, description="From a sign-in link.")
    token: str | None = Field(None, max_length=500)
    name: str | None = Field(None, max_length=200)
    password: str | None = Field(None, max_length=2000)


class Session(BaseModel):
    name: str
    role: str
    approves: tuple[str, ...]
    four_eyes: bool = Field(description="Nobody approves their own request for a role.")
    has_password: bool
    workspace: str
    model: str | None = Field(description="The configured one, if there is one.")
    mode: str = Field(description="That of a new conversation.")
    may_choose_auto: bool
    version: str


@router.post("/session")
def sign_in(given: SignIn, site: Here, request: Request, response: Response) -> Session:
    """Sign a browser in, with a cookie. Programs send a token with each request instead."""
    secret = _secret(site.system, given, request.client.host if request.client else "")
    if not (caller := tokens.authenticate(site.system, secret) if secret else None):
        wrong = "That token is unknown, expired or revoked." if given.token else "The name or the password is wrong."
        used = "This link was used or has expired. `tenure users link` makes another."
        raise RefusedError(401, used if given.code else wrong)
    seconds = min(tokens.SESSION_SECONDS, int((caller.token.expires or 2**40) - time.time()))
    response.set_cookie(site.cookie, secret, seconds, **_cookie(site, request))
    return _session(site.system.acting_for(caller.account.name), request)


@router.get("/session")
def who(me: Me, request: Request) -> Session:
    """Who you are."""
    return _session(me, request)


@router.delete("/session", status_code=204)
def sign_out(me: Me, shown: Credential, site: Here, request: Request, response: Response) -> None:
    """End this browser's session. A program's token stays good."""
    if shown.token.kind == "session":
        tokens.revoke(me, shown.token.id)
    response.delete_cookie(site.cookie, **_cookie(site, request))


@router.get("/changes", response_class=streams.Events)
async def changes(me: Me, site: Here, follow: streams.Follow = True) -> streams.Events:
    """`{kind}` whenever things of a kind change for you, such as `runs` or `approvals`. The first is `caught_up`."""
    return streams.Events(streams.changes(site.hub, me, follow))


def _secret(system: System, given: SignIn, address: str) -> str:
    if given.token:
        return given.token.strip()
    if given.code:
        issued = tokens.redeem(system, given.code)
    elif given.name and given.password:
        issued = passwords.sign_in(system, given.name, given.password, address)
    else:
        raise InputError("Give a sign-in code, a token, or a name and a password.")
    return issued.secret if issued else ""


def _cookie(site: Site, request: Request) -> dict[str, Any]:
    """The browser's own view of the address counts, since a proxy may have ended the TLS."""
    secure = request.headers.get("origin", site.link(request, "")).startswith("https:")
    return {"httponly": True, "samesite": "strict", "secure": secure}


def _session(me: System, request: Request) -> Session:
    account = me.account
    return Session(
        name=account.name,
        role=account.role,
        approves=account.approves,
        four_eyes=me.config.four_eyes,
        has_password=account.has_password,
        workspace=str(me.workspace),
        model=me.config.model,
        mode=me.mode_at(me.workspace),
        may_choose_auto=confinement.may_choose_auto(me),
        version=request.app.version,
    )
