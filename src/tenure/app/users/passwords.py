"""Passwords. A wrong one and an unknown name get the same answer after the same work. All of this blocks."""

import hashlib
import math
import os
import threading
import unicodedata

from tenure.app.system import System
from tenure.app.users import accounts, tokens
from tenure.app.users.directory import OWNER
from tenure.core.errors import InputError
from tenure.store.users import Account
from tenure.store.users_credentials import Attempts, Tokens

SHORTEST, LONGEST = 10, 1024  # characters
FREE_TRIES = {"name": 5, "source": 30}  # after so many failures each further one doubles the wait
LONGEST_WAIT = 15 * 60
_ARGON2 = {"length": 32, "iterations": 2, "lanes": 1, "memory_cost": 19 * 1024}  # as OWASP advises
_HASHING = threading.BoundedSemaphore(2)  # each takes 19 MB


class ThrottledError(InputError):
    def __init__(self, seconds: float) -> None:
        self.seconds = math.ceil(seconds)
        super().__init__(f"Too many failed sign-ins. Try again in {self.seconds} s, or use a sign-in link.")


def set_password(
    system: System, password: str | None, *, user: str | None = None, current: str | None = None, keep: str = ""
) -> None:
    """None removes it. The user's sessions end, but for the one whose id is `keep`.

    `current` is checked if it is given and there is one. Pass it, even empty, when the caller's session may be stolen.
    """
    account = accounts.in_charge_of(system, user)
    if password is not None:
        _check(password, account.name)
    if current is not None and account.has_password and not _proves(system, account.name, current, ""):
        raise InputError("The current password is wrong. Nothing was changed.")
    if account.name == OWNER:
        system.directory.store_owner()
    hashed = "" if password is None else _hashed(password)
    with system.server.database.together():
        system.directory.rows.set_password(account.name, hashed)
        Tokens(system.server.database).clear(account.name, ("session", "link"), but=keep)
        Attempts(system.server.database).forgive(_key("name", account.name))
        accounts.record(system, account.name, "password removed" if password is None else "password set")
    system.directory.get(account.name, fresh=True)


def sign_in(system: System, name: str, password: str, source: str = "") -> tokens.Issued | None:
    """A new session, or None. `source` is the client's address. Raises ThrottledError after too many failures."""
    account = _proves(system, accounts.plain(name[:200]), password, source)
    return tokens.open_session(system, account.name, "a password") if account else None


def _proves(system: System, name: str, password: str, source: str) -> Account | None:
    attempts, named = Attempts(system.server.database), _key("name", name)
    sources = [_key("source", source)] if source else []
    wait, failures = attempts.begin([named, *sources], _pause)
    if wait:
        raise ThrottledError(wait)
    account = system.directory.find(name, fresh=True)
    if _matches(password, system.directory.rows.password(name)) and account and not account.disabled:
        attempts.forgive(named, sources)
        return account
    if failures[named] == FREE_TRIES["name"]:  # an unknown name may be a password in the wrong field
        detail = f"{failures[named]} failures{f', the last from {source[:100]}' if source else ''}"
        accounts.record(system, name if account else "(unknown)", "sign-in throttled", detail, by="")
    return None


def _pause(key: str, failures: int) -> float:
    beyond = failures - FREE_TRIES[key.partition(":")[0]]
    return 0 if beyond < 0 else min(5 << min(beyond, 10), LONGEST_WAIT)


def _key(kind: str, value: str) -> str:
    return f"{kind}:{hashlib.sha256(value.encode(errors='replace')).hexdigest()}"


def _check(password: str, name: str) -> None:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"A password has from {SHORTEST} to {LONGEST:,} characters. A few words make a good one.")
    if len(set(password)) < 4 or password.lower() == name:
        raise InputError("That password is too easy to guess. A few words make a good one.")


def _hashed(password: str) -> str:
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    with _HASHING:
        return Argon2id(salt=os.urandom(16), **_ARGON2).derive_phc_encoded(_bytes(password))  # type: ignore[arg-type]


def _matches(password: str, hashed: str) -> bool:
    from cryptography.exceptions import InvalidKey
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    if not hashed:
        _hashed(password)  # so that it takes as long
        return False
    try:
        with _HASHING:
            Argon2id.verify_phc_encoded(_bytes(password), hashed)
    except InvalidKey:
        return False
    return True


def _bytes(password: str) -> bytes:
    """The same letters can be typed as different code points."""
    return unicodedata.normalize("NFKC", password[: LONGEST + 1]).encode(errors="surrogatepass")
