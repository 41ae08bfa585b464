"""Who a home's users are, as this process last saw them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from tenure.core.errors import NotFoundError
from tenure.store.database import Database
from tenure.store.users import Account, Users

OWNER = "owner"  # the person whose home this is
FRESH_SECONDS = 1  # for which another process's change to an account can go unseen


class Directory:
    def __init__(self, database: Callable[[], Database], owner_approves: Sequence[str]) -> None:
        self._database, self._owner_approves = database, owner_approves
        self._seen: dict[str, tuple[float, Account]] = {}

    @property
    def rows(self) -> Users:
        return Users(self._database())

    def find(self, name: str, *, fresh: bool = False) -> Account | None:
        """Removed ones too."""
        until, account = self._seen.get(name, (0, None))
        if account and not fresh and time.monotonic() < until:
            return account
        stored = self.rows.find(name) or (Account(OWNER, "admin") if name == OWNER else None)
        return self._note(stored) if stored else None

    def get(self, name: str, *, fresh: bool = False) -> Account:
        if account := self.find(name, fresh=fresh):
            return account
        raise NotFoundError(f"There is no user {name[:80]!r}. `tenure users list` shows them.")

    def all(self) -> list[Account]:
        """The owner first, and removed ones too."""
        stored = {OWNER: Account(OWNER, "admin")} | {each.name: each for each in self.rows.all()}
        return [self._note(each) for each in stored.values()]

    def store_owner(self) -> None:
        """The owner needs no row until there is something to keep in it."""
        self.rows.add(Account(OWNER, "admin", created=time.time()))

    def _note(self, account: Account) -> Account:
        if account.name == OWNER:
            account = replace(account, approves=tuple(dict.fromkeys((*self._owner_approves, *account.approves))))
        self._seen[account.name] = (time.monotonic() + FRESH_SECONDS, account)
        return account
