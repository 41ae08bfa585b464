"""For forgetting: one user's words in the messages that are on their way, or are kept once sent."""

import json
from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, ColumnElement, select

from tenure.store.database import Database
from tenure.store.gateways import Senders
from tenure.store.gateways_post import LONG_TEXT
from tenure.store.schema.agents import agent_inbox
from tenure.store.schema.gateways import inbox, outbox
from tenure.store.schema.mail import mail
from tenure.store.schema.schedules import notifications


def erase_in_messages(database: Database, owner: str, erase: Callable[[str], str]) -> None:
    senders = {(each.gateway, each.sender) for each in Senders(database).all(owner=owner)}

    def in_json(body: str) -> str:
        old = json.loads(body)
        new = old | {key: erase(old[key]) for key in ("text", "title", "quote") if old.get(key)}
        return body if new == old else json.dumps(new)

    def from_sender(sender: str) -> Callable[[str], str]:
        return lambda body: in_json(body) if json.loads(body)["sender"] == sender else body

    def in_file(data: bytes) -> bytes:
        text = data.decode(errors="replace")
        return data if (new := erase(text)) == text else new.encode()

    for column in (notifications.c.title, notifications.c.text, mail.c.text, agent_inbox.c.task):
        _rewrite(database, column, erase, column.table.c.owner == owner)
    _rewrite(database, outbox.c.body, in_json, outbox.c.owner == owner)
    long = outbox.c.body.contains(f'"file": "{LONG_TEXT}"') & outbox.c.data.is_not(None)
    _rewrite(database, outbox.c.data, in_file, long & (outbox.c.owner == owner))
    for gateway, sender in senders:
        _rewrite(database, inbox.c.body, from_sender(sender), (inbox.c.gateway == gateway) & (inbox.c.body != ""))


def _rewrite(database: Database, column: Column[Any], change: Callable[[Any], Any], where: ColumnElement[bool]) -> None:
    """A value that was changed meanwhile stays."""
    query = select(*column.table.primary_key, column).where(where).execution_options(yield_per=100)
    with database.read() as connection:
        changed = [(row._asdict(), new) for row in connection.execute(query) if (new := change(row[-1])) != row[-1]]
    for old, new in changed:
        with database.write() as connection:
            connection.execute(column.table.update().filter_by(**old).values({column: new}))
