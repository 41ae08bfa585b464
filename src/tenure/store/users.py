"""The accounts of a home."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.schema.users import users

Role = Literal["admin", "member", "viewer"]
ROLES: tuple[Role, ...] = ("admin", "member", "viewer")
_CHANGING = 0x7573657273


@dataclass(frozen=True)
class Quota:
    """None is no limit. Money and tokens are counted `per` UTC day or month, or for ever."""

    usd: float | None = None
    tokens: int | None = None
    per: Literal["day", "month", "ever"] = "month"
    runs: int | None = None  # at work at once
    storage_mb: int | None = None


@dataclass(frozen=True)
class Account:
    name: str
    role: Role = "member"
    approves: tuple[str, ...] = ()  # the named roles, such as ciso, whose questions this user answers
    quota: Quota = field(default_factory=Quota)
    disabled: bool = False
    removed: bool = False  # it is disabled too, and keeps its name so that nobody inherits its records
    has_password: bool = False
    created: float = 0  # Unix time

    def holds(self, role: str) -> bool:
        return not self.disabled and (role in self.approves or role == self.role == "admin")

    @property
    def works(self) -> bool:
        """Whether anything may run for it."""
        return not self.disabled and self.role != "viewer"


@dataclass(frozen=True)
class Users:
    database: Database

    def find(self, name: str) -> Account | None:
        with self.database.read() as connection:
            row = connection.execute(users.select().filter_by(owner=storable(name))).first()
        return _account(row) if row else None

    def all(self) -> list[Account]:
        with self.database.read() as connection:
            return sorted(map(_account, connection.execute(users.select())), key=lambda each: each.name)

    def add(self, account: Account) -> bool:
        """False if the name is taken."""
        row = {"owner": account.name, "password": "", "created": account.created, **_columns(account)}
        adding = self.database.insert(users).values(row).on_conflict_do_nothing().returning(users.c.owner)
        with self.database.write(durable=True) as connection:
            return connection.execute(adding).first() is not None

    def change(self, name: str, change: Callable[[Account], Account]) -> tuple[Account, Account]:
        """As it was, and as it is."""
        with self.database.write(durable=True, lock=_CHANGING) as connection:
            was = _account(connection.execute(users.select().filter_by(owner=name)).one())
            connection.execute(users.update().filter_by(owner=name).values(_columns(now := change(was))))
        return was, now

    def password(self, name: str) -> str:
        with self.database.read() as connection:
            row = connection.execute(users.select().filter_by(owner=storable(name))).first()
        return str(row.password) if row else ""

    def set_password(self, name: str, hashed: str) -> None:
        with self.database.write(durable=True) as connection:
            connection.execute(users.update().filter_by(owner=name).values(password=hashed))


def _columns(account: Account) -> dict[str, str]:
    return {
        "role": account.role,
        "state": "removed" if account.removed else "disabled" if account.disabled else "enabled",
        "approves": json.dumps(account.approves),
        "quota": json.dumps(asdict(account.quota)),
    }


def _account(row: Any) -> Account:
    given = json.loads(row.quota)  # a later release may limit more
    return Account(
        name=row.owner,
        role=row.role,
        approves=tuple(json.loads(row.approves)),
        quota=Quota(**{key: given[key] for key in Quota.__annotations__ if key in given}),
        disabled=row.state != "enabled",
        removed=row.state == "removed",
        has_password=bool(row.password),
        created=row.created,
    )
