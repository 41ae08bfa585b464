"""Accounts, and how they sign in. The name `me` stands for the caller; any other is for admins."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field, SecretStr

from tenure.app.users import accounts, passwords, quotas, tokens
from tenure.app.users.accounts import Account, Quota, Role
from tenure.app.users.tokens import Token
from tenure.core.errors import ForbiddenError
from tenure.server.access import Admin, Credential, Here, Me
from tenure.server.shapes import Body, Name

router = APIRouter(prefix="/api/users", tags=["users"])


async def _named(me: Me, user: str) -> str:
    return me.principal.user if user == "me" else accounts.plain(user)


async def _lasting(caller: Credential) -> None:
    """Or whoever was lent a token for a day could keep the account."""
    if caller.token.kind == "api" and caller.token.expires:
        raise ForbiddenError("A token that expires cannot make other ways to sign in. Use a link or a password first.")


MAKES_CREDENTIALS = [Depends(_lasting)]
Whose = Annotated[str, Depends(_named)]
Approves = Annotated[tuple[Name, ...], Field(max_length=accounts.MOST_ROLES, description="Named roles, such as ciso.")]


class QuotaLimits(Body):
    """Null is no limit."""

    usd: float | None = None
    tokens: int | None = None
    per: Literal["day", "month", "ever"] = "month"
    runs: int | None = Field(default=None, description="At work at once.")
    storage_mb: int | None = None


class NewUser(Body):
    name: Name
    role: Role = "member"
    approves: Approves = ()
    quota: QuotaLimits = QuotaLimits()
    token: bool = Field(True, description="Issue a first token.")


class UserChange(Body):
    role: Role | None = None
    approves: Approves | None = None
    quota: QuotaLimits | None = Field(None, description="It replaces the whole quota.")
    disabled: bool | None = None


class NewPassword(Body):
    password: SecretStr | None = Field(description="Null removes it.")
    current: SecretStr = Field(SecretStr(""), description="Needed to change your own.")


class NewToken(Body):
    name: Name = "api"
    expires_in: float | None = Field(None, description="Seconds. By default it lasts until it is revoked.")


class NewLink(Body):
    expires_in: float = Field(tokens.LINK_SECONDS, description="Seconds.")


@dataclass(frozen=True)
class AddedUser:
    name: str
    token: str | None  # shown only now
    role: Role


@dataclass(frozen=True, kw_only=True)
class ShownUser(Account):
    workspace: str
    used: quotas.Standing


@dataclass(frozen=True)
class RemovedUser:
    name: str
    erased: bool
    removed: bool = True


@dataclass(frozen=True)
class PasswordState:
    name: str
    has_password: bool


@dataclass(frozen=True, kw_only=True)
class ListedToken(Token):
    current: bool  # this request came with it


@dataclass(frozen=True)
class IssuedToken:
    name: str  # the user's
    token: str  # shown only now
    id: str
    expires: float | None


@dataclass(frozen=True)
class RevokedToken:
    id: str
    revoked: bool = True


@dataclass(frozen=True)
class SignInLink:
    name: str
    code: str
    link: str


@router.get("")
def list_users(me: Admin) -> list[Account]:
    return accounts.listed(me)


@router.post("", status_code=201, dependencies=MAKES_CREDENTIALS)
def add_user(me: Admin, body: NewUser) -> AddedUser:
    account = accounts.add(me, body.name, body.role, body.approves, Quota(**body.quota.model_dump()))
    first = tokens.issue(me, "first", user=account.name).secret if body.token else None
    return AddedUser(account.name, first, account.role)


@router.get("/{user}")
def get_user(me: Me, whose: Whose) -> ShownUser:
    """With how much of their quota is used."""
    account = accounts.get(me, whose)
    theirs = me.acting_for(account.name)
    return ShownUser(**vars(account), workspace=str(theirs.workspace), used=quotas.standing(theirs))


@router.patch("/{user}")
def change_user(me: Admin, whose: Whose, body: UserChange) -> Account:
    """Disabling signs the user out, stops their runs and holds back their jobs."""
    quota = Quota(**body.quota.model_dump()) if body.quota else None
    return accounts.change(me, whose, role=body.role, approves=body.approves, quota=quota, disabled=body.disabled)


@router.delete("/{user}")
def remove_user(
    me: Admin, whose: Whose, erase: Annotated[bool, Query(description="Also delete their files and data.")] = False
) -> RemovedUser:
    """For good. Their journal stays, for the audit trail."""
    accounts.remove(me, whose, erase=erase)
    return RemovedUser(whose, erase)


@router.put("/{user}/password", dependencies=MAKES_CREDENTIALS)
def set_password(me: Me, caller: Credential, whose: Whose, body: NewPassword) -> PasswordState:
    """The user's other sessions end."""
    new = None if body.password is None else body.password.get_secret_value()
    current = body.current.get_secret_value() if whose == me.principal.user else None
    passwords.set_password(me, new, user=whose, current=current, keep=caller.token.id)
    return PasswordState(whose, new is not None)


@router.get("/{user}/tokens")
def list_tokens(me: Me, caller: Credential, whose: Whose) -> list[ListedToken]:
    """Tokens and browser sessions, oldest first."""
    return [ListedToken(**vars(each), current=each.id == caller.token.id) for each in tokens.listed(me, whose)]


@router.post("/{user}/tokens", status_code=201, dependencies=MAKES_CREDENTIALS)
def issue_token(me: Me, whose: Whose, body: NewToken) -> IssuedToken:
    issued = tokens.issue(me, body.name, user=whose, expires_in=body.expires_in)
    return IssuedToken(whose, issued.secret, issued.token.id, issued.token.expires)


@router.delete("/{user}/tokens/{token}")
def revoke_token(me: Me, whose: Whose, token: str) -> RevokedToken:
    """Revoking a session signs it out."""
    return RevokedToken(tokens.revoke(me, token, user=whose).id)


@router.post("/{user}/link", status_code=201, dependencies=MAKES_CREDENTIALS)
def issue_link(me: Me, site: Here, request: Request, whose: Whose, body: NewLink) -> SignInLink:
    """A link that signs the user in, once."""
    code = tokens.link_code(me, whose, expires_in=body.expires_in)
    return SignInLink(whose, code, site.link(request, f"/sign-in#code={code}"))
