"""What one user has offered to others, what others have offered to them, and who has taken a copy."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.schema.users import copies, shares

EVERYONE = "everyone"


@dataclass(frozen=True)
class Offer:
    id: str
    owner: str
    kind: str
    name: str
    audience: str  # a user, or everyone
    created: float  # Unix time


@dataclass(frozen=True)
class Copy:
    owner: str  # who took it
    share: str
    name: str  # there
    original: str  # a digest of what was offered then
    copy: str  # and of what that became
    taken: float


@dataclass(frozen=True)
class Shares:
    database: Database
    owner: str

    def add(self, offer: Offer) -> bool:
        """False if that is shared with that audience already."""
        adding = self.database.insert(shares).values(vars(offer) | {"owner": self.owner})
        with self.database.write(durable=True) as connection:
            return connection.execute(adding.on_conflict_do_nothing().returning(shares.c.id)).first() is not None

    def given(self) -> list[Offer]:
        return self._offers(shares.c.owner == self.owner)

    def received(self) -> list[Offer]:
        return self._offers(shares.c.owner != self.owner, shares.c.audience.in_((self.owner, EVERYONE)))

    def remove(self, id: str) -> list[Copy]:
        """One that this user gave. Returns the copies that were taken of it."""
        with self.database.write(durable=True) as connection:
            if not connection.execute(shares.delete().filter_by(owner=self.owner, id=storable(id))).rowcount:
                return []
            return [
                Copy(**row._mapping)
                for row in connection.execute(copies.delete().filter_by(share=id).returning(copies))
            ]

    def taken(self) -> dict[str, Copy]:
        """By this user, by share."""
        with self.database.read() as connection:
            return {
                row.share: Copy(**row._mapping)
                for row in connection.execute(copies.select().filter_by(owner=self.owner))
            }

    def takers(self) -> list[Copy]:
        """Of what this user gave."""
        query = copies.select().where(copies.c.share.in_(select(shares.c.id).filter_by(owner=self.owner)))
        with self.database.read() as connection:
            return [Copy(**row._mapping) for row in connection.execute(query.order_by(copies.c.owner))]

    def note(self, copy: Copy) -> None:
        row = vars(copy) | {"owner": self.owner}
        noting = self.database.insert(copies).values(row)
        with self.database.write(durable=True) as connection:
            connection.execute(noting.on_conflict_do_update(index_elements=["owner", "share"], set_=row))

    def _offers(self, *where: ColumnElement[bool]) -> list[Offer]:
        with self.database.read() as connection:
            return [
                Offer(**row._mapping) for row in connection.execute(shares.select().where(*where).order_by("created"))
            ]
