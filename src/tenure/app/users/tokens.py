"""Tokens for programs, sessions for browsers, and one-time sign-in codes. All of this blocks."""

import hashlib
import secrets
import time
from dataclasses import dataclass, field

from tenure.app.system import System
from tenure.app.users import accounts
from tenure.core.errors import ForbiddenError, InputError, NotFoundError
from tenure.store.users import Account
from tenure.store.users_credentials import Kind, Token, Tokens

__all__ = ["Token"]

PREFIX = "tenure_"  # by which redaction and secret scanners know one
SESSION_SECONDS = 30 * 86400
LINK_SECONDS = 15 * 60
LONGEST_LIFE = 3650 * 86400
LONGEST_NAME = 100
MOST = 100  # of each kind, for one user
_USE_SECONDS = 60  # between writes of a token's last use


@dataclass(frozen=True)
class Issued:
    token: Token
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Caller:
    account: Account
    token: Token


def issue(system: System, name: str = "api", *, user: str | None = None, expires_in: float | None = None) -> Issued:
    """A token for a program: one's own or, by an admin, another `user`'s. `expires_in` is in seconds."""
    account = _enabled(accounts.in_charge_of(system, user))
    if not (name := name.strip()) or len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"Name the token in one line of up to {LONGEST_NAME} characters, such as `laptop`.")
    check_life(expires_in)
    if sum(each.kind == "api" for each in _rows(system).of(account.name)) >= MOST:
        raise InputError(f"{account.name} has {MOST} tokens, which is the most. Revoke one first.")
    with system.server.database.together():
        issued = _make(system, account.name, "api", name, expires_in)
        accounts.record(system, account.name, "token issued", f"{issued.token.id} ({name})")
    return issued


def check_life(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= LONGEST_LIFE:
        raise InputError("A token can last up to ten years. Give no expiry for one that lasts until it is revoked.")


def listed(system: System, user: str | None = None) -> list[Token]:
    """Tokens and sessions, oldest first."""
    return [each for each in _rows(system).of(accounts.get(system, user).name) if each.kind != "link"]


def revoke(system: System, id: str, *, user: str | None = None) -> Token:
    """Revoking a session signs it out."""
    name = accounts.in_charge_of(system, user).name
    with system.server.database.together():
        if not (token := _rows(system).remove(name, id.strip().lower())):
            raise NotFoundError(f"{name} has no token {id[:40]!r}. `tenure users tokens {name}` lists them.")
        action = "signed out" if token.kind == "session" else "token revoked"
        accounts.record(system, name, action, f"{token.id} ({token.name})")
    return token


def authenticate(system: System, secret: str) -> Caller | None:
    """Whose token or session this is. None if it is unknown, expired or revoked, or its user is disabled."""
    caller = _caller(system, secret)
    if not caller or caller.token.kind == "link":
        return None
    if time.time() - (caller.token.used or 0) > _USE_SECONDS:
        _rows(system).touch(caller.token.id)
    return caller


def link_code(system: System, user: str | None = None, *, expires_in: float = LINK_SECONDS) -> str:
    """For a sign-in link. It works once."""
    account = _enabled(accounts.in_charge_of(system, user))
    if not 0 < expires_in <= SESSION_SECONDS:
        raise InputError("A sign-in code can last up to 30 days.")
    with system.server.database.together():
        issued = _make(system, account.name, "link", "sign-in code", expires_in)
        accounts.record(system, account.name, "sign-in code issued", issued.token.id)
    return issued.secret


def redeem(system: System, code: str) -> Issued | None:
    """A new session, unless the code is unknown, expired or used."""
    caller = _caller(system, code)
    if not (caller and caller.token.kind == "link" and _rows(system).remove(caller.token.user, caller.token.id)):
        return None
    return open_session(system, caller.account.name, "a sign-in code")


def open_session(system: System, user: str, how: str) -> Issued:
    """For a user who has just proved who they are, with `how`."""
    with system.server.database.together():
        issued = _make(system, user, "session", f"signed in with {how}", SESSION_SECONDS)
        accounts.record(system, user, "signed in", f"{issued.token.id} (with {how})", by=user)
    return issued


def _caller(system: System, secret: str) -> Caller | None:
    token = _rows(system).find(_digest(secret))
    account = system.directory.find(token.user, fresh=True) if token else None
    return Caller(account, token) if token and account and not account.disabled else None


def _make(system: System, user: str, kind: Kind, name: str, seconds: float | None) -> Issued:
    rows, now, secret = _rows(system), time.time(), PREFIX + secrets.token_hex(24)
    token = Token(secrets.token_hex(6), user, kind, name, now, None if seconds is None else now + seconds)
    rows.add(token, _digest(secret))
    for oldest in [each for each in rows.of(user) if each.kind == kind != "api"][:-MOST]:
        rows.remove(user, oldest.id)
    return Issued(token, secret)


def _enabled(account: Account) -> Account:
    if account.disabled:
        raise ForbiddenError(f"{account.name} is disabled. Enable it with: tenure users change {account.name} --enable")
    return account


def _digest(secret: str) -> str:
    """A secret is 192 random bits, so a quick hash is as safe as a slow one."""
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _rows(system: System) -> Tokens:
    return Tokens(system.server.database)
