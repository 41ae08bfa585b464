"""What a route asks for to learn who is calling. The guard has found that out already."""

from typing import Annotated, cast

from fastapi import Depends
from starlette.requests import HTTPConnection

from tenure.app.system import System
from tenure.app.users.tokens import Caller
from tenure.core.errors import ForbiddenError
from tenure.server.errors import RefusedError
from tenure.server.site import Site


def unknown_caller() -> RefusedError:
    text = (
        "Sign in, or send a token as `Authorization: Bearer TOKEN`. One that has expired or was revoked does not count."
    )
    return RefusedError(401, text, {"WWW-Authenticate": "Bearer"}, code="invalid_api_key")


async def _site(connection: HTTPConnection) -> Site:
    return cast(Site, connection.scope["tenure.site"])


async def _caller(connection: HTTPConnection) -> Caller:
    if not (caller := connection.scope.get("tenure.caller")):
        raise unknown_caller()
    return cast(Caller, caller)


async def _me(connection: HTTPConnection) -> System:
    await _caller(connection)
    return cast(System, connection.scope["tenure.me"])


async def _admin(connection: HTTPConnection) -> System:
    if (await _caller(connection)).account.role != "admin":
        raise ForbiddenError("This is for admins. Ask one of them.")
    return await _me(connection)


Here = Annotated[Site, Depends(_site)]
Credential = Annotated[Caller, Depends(_caller)]  # the account, and the token or session that was shown
Me = Annotated[System, Depends(_me)]
Admin = Annotated[System, Depends(_admin)]
