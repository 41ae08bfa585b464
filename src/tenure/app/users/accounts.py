"""Adding, changing and removing users. Each function takes the system of whoever asks, and blocks."""

import re
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from tenure.app.direct import put_on_record
from tenure.app.system import System
from tenure.app.users.directory import OWNER
from tenure.core.errors import ForbiddenError, InputError, NotFoundError
from tenure.core.events import AccountChanged
from tenure.core.text import items_in
from tenure.store.users import ROLES, Account, Quota, Role
from tenure.store.users_credentials import Tokens
from tenure.store.users_shares import EVERYONE

__all__ = ["OWNER", "ROLES", "Account", "Quota", "Role"]

MOST_ROLES = 50
_RESERVED = (EVERYONE, "me", "tenure", "assistant")
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._@-]{0,62}[a-z0-9])?")  # it also names two folders


def add(
    system: System, name: str, role: str = "member", approves: Iterable[str] = (), quota: Quota | None = None
) -> Account:
    require_admin(system, "add users")
    if not _NAME.fullmatch(name := plain(name)):
        raise InputError(
            f"{name[:80]!r} cannot be a user's name. Use up to 64 letters, digits and . _ @ -, "
            "with a letter or digit at each end."
        )
    if name in _RESERVED:
        raise InputError(f"The name {name} has a meaning of its own. Choose another.")
    account = Account(name, _role(role), _approves(approves), _quota(quota or Quota()), created=time.time())
    with system.server.database.together():
        if name == OWNER or not system.directory.rows.add(account):
            if system.directory.get(name, fresh=True).removed:
                raise InputError(f"{name} was removed, and the audit trail still uses that name. Choose another.")
            raise InputError(f"There is a user {name} already. `tenure users change {name}` changes it.")
        record(system, name, "added", _differences(None, account))
    return system.directory.get(name, fresh=True)


def get(system: System, name: str | None = None) -> Account:
    """By default one's own. Another's is for admins: to anyone else it does not exist."""
    name = system.principal.user if name is None else plain(name)
    allowed = name == system.principal.user or _is_admin(system)
    if (account := system.directory.find(name, fresh=True) if allowed else None) and not account.removed:
        return account
    raise NotFoundError(f"There is no user {name[:80]!r}. `tenure users list` shows them.")


def listed(system: System) -> list[Account]:
    """The owner first."""
    require_admin(system, "list users")
    return [each for each in system.directory.all() if not each.removed]


def change(
    system: System,
    name: str,
    *,
    role: str | None = None,
    approves: Iterable[str] | None = None,
    quota: Quota | None = None,
    disabled: bool | None = None,
) -> Account:
    """What is None stays as it is. Disabling signs the user out, stops their runs and holds back their jobs."""
    require_admin(system, "change users")
    name = get(system, name).name
    given: dict[str, Any] = {
        "role": None if role is None else _role(role),
        "approves": None if approves is None else _approves(approves),
        "quota": None if quota is None else _quota(quota),
        "disabled": disabled,
    }
    if disabled or given["role"] not in (None, "admin"):
        _spare(system, name, "disabled or demoted")
    if name == OWNER:
        if quota and replace(quota, per=Quota.per) != Quota():
            raise InputError("The owner has no quota. `budgets` in config.yaml limits everybody's spending.")
        system.directory.store_owner()
    changes = {key: value for key, value in given.items() if value is not None}
    with system.server.database.together():
        was, now = system.directory.rows.change(name, lambda had: replace(had, **changes))
        if now.disabled:
            Tokens(system.server.database).clear(name, ("session", "link"))
        if now != was:
            action = "changed" if now.disabled == was.disabled else "disabled" if now.disabled else "enabled"
            record(system, name, action, _differences(was, now))
    return system.directory.get(name, fresh=True)


def remove(system: System, name: str, *, erase: bool = False) -> None:
    """For good, with their tokens, password, secrets and shares. `erase`, then or later, leaves only their journal."""
    from tenure.agents.desks import files
    from tenure.store import users_erasing

    require_admin(system, "remove users")
    name = (system.directory.get(plain(name), fresh=True) if erase else get(system, name)).name
    _spare(system, name, "removed")
    system.directory.rows.change(name, lambda had: replace(had, disabled=True, removed=True, approves=()))
    system.directory.rows.set_password(name, "")
    system.directory.get(name, fresh=True)
    users_erasing.erase(system.database, name, everything=erase)
    for folder in ("users", "workspaces") if erase else ():
        files.remove(system.server.home / folder / name)
    record(system, name, "removed", "with their data and files" * erase)


def require_admin(system: System, to: str) -> None:
    if not _is_admin(system):
        raise ForbiddenError(f"Only an admin can {to}. Ask one.")


def in_charge_of(system: System, name: str | None) -> Account:
    """An account whose credentials this user may change: their own or, for an admin, another's."""
    account = get(system, name)
    if account.name == OWNER != system.principal.user:
        raise ForbiddenError("Only the owner can change how the owner signs in.")
    return account


def record(system: System, user: str, action: str, detail: str = "", by: str | None = None) -> None:
    """In the owner's journal, so that one trail has every account's history."""
    event = AccountChanged(user, action, detail, system.principal.user if by is None else by)
    put_on_record(system.server, f"user {user}: {action}", event)


def plain(name: str) -> str:
    return name.strip().lower()


def _is_admin(system: System) -> bool:
    return system.directory.get(system.principal.user, fresh=True).holds("admin")


def _spare(system: System, name: str, fate: str) -> None:
    if name == OWNER:
        raise ForbiddenError(f"The owner of the home cannot be {fate}.")
    if name == system.principal.user:
        raise ForbiddenError(f"You cannot be {fate} by yourself. Ask another admin.")


def _role(given: str) -> Role:
    for role in ROLES:
        if role == plain(given):
            return role
    raise InputError(f"A role is admin, member or viewer, not {given[:40]!r}. One such as ciso goes under `approves`.")


def _approves(given: Iterable[str]) -> tuple[str, ...]:
    roles = tuple(dict.fromkeys(role for each in given for role in items_in(each)))
    for role in roles:
        if not re.fullmatch(r"\w[\w.-]{0,63}", role):
            raise InputError(f"{role[:80]!r} cannot be an approver's role. Use up to 64 letters, digits and . _ -.")
        if role.lower() in ROLES:
            raise InputError(f"{role} is an account's role, not an approver's. Use a name such as ciso.")
    if len(roles) > MOST_ROLES:
        raise InputError(f"A user can hold {MOST_ROLES} approver roles at most.")
    return roles


def _quota(quota: Quota) -> Quota:
    if quota.per not in ("day", "month", "ever"):
        raise InputError(f"A quota is per day, month or ever, not {str(quota.per)[:40]!r}.")
    for key, most in (("usd", 10**9), ("tokens", 10**15), ("runs", 10**6), ("storage_mb", 10**9)):
        if (value := getattr(quota, key)) is not None and not 0 <= value <= most:
            raise InputError(f"The quota `{key}` must be a number from 0 to {most:,}.")
    return quota


def _differences(was: Account | None, now: Account) -> str:
    def facts(account: Account) -> dict[str, object]:
        quota = {f"quota {key}": value for key, value in asdict(account.quota).items()}
        return {"role": account.role, "approves": " ".join(account.approves) or None, **quota}

    before = facts(was) if was else facts(Account("")) | {"role": None}
    changed = {key: value for key, value in facts(now).items() if value != before[key]}
    return ", ".join(f"{key}: {'none' if value is None else value}" for key, value in changed.items())
