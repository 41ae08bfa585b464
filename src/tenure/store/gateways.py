"""The home's gateways, the senders whom they know, and each sender's conversations."""

import json
import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from tenure.core.text import map_text, storable
from tenure.store import locks
from tenure.store.database import Database
from tenure.store.schema import gateways as tables
from tenure.store.schema.gateways import chats, gateways, guesses, senders

_PAIRING = locks.number("gateway pairing")


@dataclass(frozen=True)
class Record:
    name: str
    kind: str
    options: dict[str, str]
    added: float
    changed: float  # its options or secrets
    account: str = ""  # the bot's name on the platform
    holder: str = ""  # the process that last began to serve it
    state: str = ""
    trouble: str = ""  # the latest, which may be over
    troubled: float = 0
    cursor: str = ""


@dataclass(frozen=True)
class Sender:
    gateway: str
    sender: str
    name: str
    owner: str  # empty until it is paired
    chat: str  # its private chat with the bot, once that is known
    code: str  # a digest of the one that it was last given
    since: float  # it was paired, or last told to pair


@dataclass(frozen=True)
class Chat:
    """One sender's conversation in one place. In a group, each sender has their own."""

    id: str
    gateway: str
    owner: str
    sender: str
    chat: str
    place: str  # JSON
    session: str = ""
    agent: str = ""
    run: str = ""  # whose progress is shown
    progress: str = ""  # the platform's id of the message that shows it
    heard: float = 0  # what was delivered here until then is in the conversation


@dataclass(frozen=True)
class Gateways:
    database: Database

    def all(self, **only: str) -> list[Record]:
        rows = _rows(self.database, gateways.select().filter_by(**map_text(only, storable)).order_by("name"))
        return [Record(**row | {"options": json.loads(row["options"])}) for row in rows]

    def find(self, name: str) -> Record | None:
        return next(iter(self.all(name=name)), None)

    def put(self, record: Record) -> None:
        row = vars(map_text(record, storable)) | {"options": json.dumps(record.options)}
        new = {key: row[key] for key in ("options", "changed", "account", "trouble", "troubled")}
        adding = self.database.insert(gateways).values(row).on_conflict_do_update(index_elements=["name"], set_=new)
        with self.database.write(durable=True) as connection:
            connection.execute(adding)

    def change(self, name: str, **values: Any) -> None:
        with self.database.write() as connection:
            connection.execute(gateways.update().filter_by(name=name).values(map_text(values, storable)))

    def remove(self, name: str) -> None:
        with self.database.write(durable=True) as connection:
            connection.execute(gateways.delete().filter_by(name=name))
            for table in (senders, chats, tables.inbox, tables.outbox):
                connection.execute(table.delete().filter_by(gateway=name))


@dataclass(frozen=True)
class Senders:
    database: Database

    def all(self, **only: str) -> list[Sender]:
        chosen = senders.select().filter_by(**map_text(only, storable)).order_by("since")
        return [Sender(**row) for row in _rows(self.database, chosen)]

    def find(self, gateway: str, sender: str) -> Sender | None:
        return next(iter(self.all(gateway=gateway, sender=sender)), None)

    def put(self, sender: Sender) -> None:
        """One that is paired is never made a stranger by this."""
        row = vars(map_text(sender, storable))
        adding = self.database.insert(senders).values(row)
        mine = senders.c.owner.in_(["", sender.owner])
        with self.database.write(durable=True) as connection:
            connection.execute(adding.on_conflict_do_update(index_elements=["gateway", "sender"], set_=row, where=mine))

    def forget_strangers(self, before: float) -> None:
        with self.database.write() as connection:
            connection.execute(senders.delete().filter_by(owner="").where(senders.c.since < before))

    def may_guess(self, user: str, since: float, most: int) -> bool:
        """Counts the guess, unless there have been too many."""
        with self.database.write(lock=_PAIRING) as connection:
            connection.execute(guesses.delete().where(guesses.c.at < since))
            if connection.scalars(select(func.count()).select_from(guesses).filter_by(owner=user)).one() >= most:
                return False
            connection.execute(guesses.insert().values(owner=user, at=time.time()))
        return True

    def redeem(self, code: str, issued_after: float, owner: str, guesser: str) -> Sender | None:
        """A right guess does not count against the guesser."""
        pairing = senders.update().filter_by(code=code, owner="").where(senders.c.since > issued_after)
        pairing = pairing.values(owner=owner, code="", since=time.time())
        latest = select(func.max(guesses.c.at)).filter_by(owner=guesser)
        with self.database.write(durable=True, lock=_PAIRING) as connection:
            if not (row := connection.execute(pairing.returning(senders)).mappings().first()):
                return None
            connection.execute(guesses.delete().filter_by(owner=guesser, at=connection.scalar(latest)))
        return Sender(**row)

    def remove(self, sender: Sender) -> None:
        """With its conversations' places, and what has yet to be sent to it."""
        key = {"gateway": sender.gateway, "sender": sender.sender}
        its = {"gateway": sender.gateway, "owner": sender.owner}
        with self.database.write(durable=True) as connection:
            places = {sender.chat, *connection.scalars(select(chats.c.chat).filter_by(**key))}
            connection.execute(tables.outbox.delete().filter_by(**its).where(tables.outbox.c.chat.in_(places)))
            connection.execute(chats.delete().filter_by(**key))
            connection.execute(senders.delete().filter_by(**key))


@dataclass(frozen=True)
class Chats:
    database: Database

    def all(self, **only: str) -> list[Chat]:
        return [Chat(**row) for row in _rows(self.database, chats.select().filter_by(**map_text(only, storable)))]

    def find(self, id: str) -> Chat | None:
        return next(iter(self.all(id=id)), None)

    def at_work(self, gateway: str) -> list[Chat]:
        chosen = chats.select().filter_by(gateway=gateway).where(chats.c.run > "")
        return [Chat(**row) for row in _rows(self.database, chosen)]

    def enter(self, chat: Chat) -> Chat:
        """Adds it, or else only brings its place up to date."""
        adding = self.database.insert(chats).values(vars(map_text(chat, storable)))
        adding = adding.on_conflict_do_update(index_elements=["id"], set_={"place": chat.place})
        with self.database.write() as connection:
            return Chat(**connection.execute(adding.returning(chats)).mappings().one())

    def change(self, id: str, provided: dict[str, str] | None = None, **values: Any) -> None:
        with self.database.write() as connection:
            connection.execute(chats.update().filter_by(id=id, **provided or {}).values(map_text(values, storable)))


def _rows(database: Database, query: Any) -> list[dict[str, Any]]:
    with database.read() as connection:
        return [dict(row) for row in connection.execute(query).mappings()]
