"""Messages and stop requests that wait for one owner's runs."""

import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace

from sqlalchemy import select

from tenure.core.text import storable
from tenure.store.database import Database
from tenure.store.schema.mail import mail


@dataclass(frozen=True)
class Letter:
    run: str
    text: str = ""
    stop: bool = False
    sender: str = ""  # a run; empty for the user
    untrusted: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class Mail:
    database: Database
    owner: str

    def send(self, letter: Letter) -> None:
        row = vars(replace(letter, text=storable(letter.text))) | {"owner": self.owner, "sent": time.time_ns() // 1000}
        with self.database.write() as connection:
            connection.execute(mail.insert(), row)

    def waiting(self, runs: Collection[str]) -> list[Letter]:
        """Oldest first."""
        chosen = select(*(mail.c[each.name] for each in fields(Letter))).where(mail.c.run.in_(runs))
        with self.database.read() as connection:
            rows = connection.execute(chosen.filter_by(owner=self.owner).order_by(mail.c.sent))
            return [Letter(*row) for row in rows]

    def remove(self, letter: Letter) -> bool:
        with self.database.write() as connection:
            return bool(connection.execute(mail.delete().filter_by(owner=self.owner, id=letter.id)).rowcount)
