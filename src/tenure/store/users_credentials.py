"""Tokens, of which only a digest is kept, and the count of failed sign-ins."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, or_

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.schema.users import attempts, tokens

Kind = Literal["api", "session", "link"]
FORGIVEN_SECONDS = 86400  # without a failure, after which the count starts again
_ATTEMPTING = 0x7369676E696E


@dataclass(frozen=True)
class Token:
    """All but the secret. Times are Unix time."""

    id: str
    user: str
    kind: Kind  # for a program, for a browser, or a one-time code
    name: str
    created: float
    expires: float | None = None
    used: float | None = None  # to the minute


@dataclass(frozen=True)
class Tokens:
    """One that has expired is as good as gone."""

    database: Database

    def add(self, token: Token, digest: str) -> None:
        row = {key: value for key, value in vars(token).items() if key != "user"}
        with self.database.write(durable=True) as connection:
            connection.execute(tokens.delete().where(tokens.c.expires <= time.time()))
            connection.execute(tokens.insert().values(**row, owner=token.user, digest=digest))

    def of(self, user: str) -> list[Token]:
        query = tokens.select().where(tokens.c.owner == user, _valid()).order_by(tokens.c.created)
        with self.database.read() as connection:
            return [_token(row) for row in connection.execute(query)]

    def find(self, digest: str) -> Token | None:
        with self.database.read() as connection:
            row = connection.execute(tokens.select().where(tokens.c.digest == digest, _valid())).first()
        return _token(row) if row else None

    def touch(self, id: str) -> None:
        with self.database.write() as connection:
            connection.execute(tokens.update().filter_by(id=id).values(used=time.time()))

    def remove(self, user: str, id: str) -> Token | None:
        """Of all who try at once, one gets it."""
        removing = tokens.delete().filter_by(owner=user, id=storable(id)).returning(tokens)
        with self.database.write(durable=True) as connection:
            row = connection.execute(removing).first()
        return _token(row) if row else None

    def clear(self, user: str, kinds: Collection[Kind], but: str = "") -> None:
        with self.database.write(durable=True) as connection:
            connection.execute(
                tokens.delete().where(tokens.c.owner == user, tokens.c.kind.in_(kinds), tokens.c.id != storable(but))
            )


@dataclass(frozen=True)
class Attempts:
    database: Database

    def begin(self, keys: Collection[str], pause: Callable[[str, int], float]) -> tuple[float, dict[str, int]]:
        """The seconds left to wait, if any, and each key's failures. `pause` is how long so many of them cost.

        An attempt counts as failed from the start, so that many at once gain nothing.
        """
        now = time.time()
        with self.database.write(lock=_ATTEMPTING) as connection:
            connection.execute(attempts.delete().where(attempts.c.latest < now - FORGIVEN_SECONDS))
            rows = connection.execute(attempts.select().where(attempts.c.key.in_(keys))).all()
            counts = dict.fromkeys(keys, 0) | {row.key: row.failures for row in rows}
            pauses = ((row.latest, pause(row.key, row.failures)) for row in rows)
            if (left := max((latest + each - now for latest, each in pauses if each), default=0)) > 0:
                return left, counts
            for key in keys:
                counts[key] += 1
                row = {"failures": counts[key], "latest": now}
                adding = self.database.insert(attempts).values(key=key, **row)
                connection.execute(adding.on_conflict_do_update(index_elements=["key"], set_=row))
        return 0, counts

    def forgive(self, wholly: str, once: Collection[str] = ()) -> None:
        with self.database.write(lock=_ATTEMPTING) as connection:
            connection.execute(attempts.delete().filter_by(key=wholly))
            connection.execute(
                attempts.update().where(attempts.c.key.in_(once)).values(failures=attempts.c.failures - 1)
            )


def _valid() -> ColumnElement[bool]:
    return or_(tokens.c.expires.is_(None), tokens.c.expires > time.time())


def _token(row: Any) -> Token:
    return Token(row.id, row.owner, row.kind, row.name, row.created, row.expires, row.used)
