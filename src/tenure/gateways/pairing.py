"""Which user a sender is. A stranger gets a code, and nothing that they write is read. Every function blocks."""

import re
import secrets
import time
from dataclasses import dataclass, replace

from tenure.app.system import System
from tenure.app.users import accounts
from tenure.core.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from tenure.core.text import one_line
from tenure.gateways import kinds
from tenure.gateways.contract import Incoming, Place
from tenure.gateways.posting import Mailbox
from tenure.gateways.remarks import say
from tenure.store.gateways import Record, Sender, Senders

ALPHABET, LENGTH = "23456789ABCDEFGHJKMNPQRSTUVWXYZ", 8
VALID_SECONDS = 3600
QUIET_SECONDS = 600  # before a stranger is answered again
MOST_STRANGERS = 20  # with a code at one time, on one gateway
MOST_GUESSES, GUESS_SECONDS = 5, 600


@dataclass(frozen=True)
class Pairing:
    gateway: str
    sender: str
    name: str
    user: str | None  # None while its code waits
    since: float


def greet(system: System, record: Record, message: Incoming) -> None:
    """A code is never shown in a group, where anybody could claim it."""
    senders, now, private = Senders(system.server.database), time.time(), not message.place.group
    senders.forget_strangers(now - VALID_SECONDS)
    strangers = {each.sender: each for each in senders.all(gateway=record.name, owner="")}
    if (had := strangers.get(message.sender)) and (not private or (had.code and now - had.since < QUIET_SECONDS)):
        return
    alike = sum(bool(each.code) == private for each in strangers.values())
    if alike >= MOST_STRANGERS and not (had and had.code):
        return
    code = "".join(secrets.choice(ALPHABET) for _ in range(LENGTH))
    name, chat = one_line(message.name), message.place.chat * private
    senders.put(Sender(record.name, message.sender, name, "", chat, kinds.digest(code) * private, now))
    text = say("stranger", code=f"{code[:4]}-{code[4:]}") if private else say("stranger_in_group")
    Mailbox(system, record, "", message.place).say(f"stranger {message.id} {now}", text)


def redeem(system: System, code: str, user: str | None = None) -> Pairing:
    """By default for oneself. An admin may pair a sender with another user."""
    account, senders, me = _account(system, user), Senders(system.server.database), system.principal.user
    if not senders.may_guess(me, time.time() - GUESS_SECONDS, MOST_GUESSES):
        raise ForbiddenError(f"Too many wrong codes. Try again in {GUESS_SECONDS // 60} minutes.")
    plain = re.sub(r"[\W_]", "", code[:100]).upper()
    if not (sender := senders.redeem(kinds.digest(plain), time.time() - VALID_SECONDS, account, me)):
        raise NotFoundError("That code is wrong, used or more than an hour old. Write to the bot again for a new one.")
    box = Mailbox(system, kinds.record_of(system, sender.gateway), account, Place(sender.chat))
    box.say(f"paired {sender.sender} {sender.since}", say("paired", user=account))
    return _noted(system, sender, "paired")


def pair_sender(system: System, gateway: str, id: str, user: str | None = None) -> Pairing:
    """Without a code, and so only for admins."""
    accounts.require_admin(system, "pair a sender without a code")
    account, record, senders = _account(system, user), kinds.record_of(system, gateway), Senders(system.server.database)
    if not re.fullmatch(r"\S{1,200}", id := _plain(record, id)):
        raise InputError("Give the sender's id on that platform, or their address.")
    had = senders.find(record.name, id) or Sender(record.name, id, "", "", "", "", 0)
    if had.owner not in ("", account):
        raise ConflictError(f"{id} is paired with {had.owner}. Unpair it first.")
    senders.put(sender := replace(had, owner=account, code="", since=time.time()))
    return _noted(system, sender, "paired")


def unpair(system: System, gateway: str, id: str) -> Pairing:
    """One's own, or for an admin anyone's. Nothing more is sent there, and a code that waits is void."""
    record = kinds.record_of(system, gateway)
    if not (found := [e for e in _visible(system) if (e.gateway, e.sender) == (record.name, _plain(record, id))]):
        raise NotFoundError(
            f"{id[:80]!r} is not paired on {record.name}. `tenure gateways senders` lists those that are."
        )
    Senders(system.server.database).remove(found[0])
    return _noted(system, found[0], "unpaired")


def listed(system: System) -> list[Pairing]:
    """One's own. An admin sees everyone's, and the strangers who have a code."""
    return [_shown(each) for each in _visible(system)]


def _visible(system: System) -> list[Sender]:
    senders, oldest = Senders(system.server.database), time.time() - VALID_SECONDS
    if system.confined:
        return senders.all(owner=system.principal.user)
    return [each for each in senders.all() if each.owner or (each.code and each.since > oldest)]


def _account(system: System, user: str | None) -> str:
    if (account := accounts.in_charge_of(system, user)).disabled:
        raise InputError(f"The user {account.name} is disabled.")
    return account.name


def _plain(record: Record, id: str) -> str:
    return id.strip().lower() if record.kind == "email" else id.strip()


def _noted(system: System, sender: Sender, action: str) -> Pairing:
    if sender.owner:
        accounts.record(system, sender.owner, action, f"{sender.sender} on {sender.gateway}")
    return _shown(sender)


def _shown(sender: Sender) -> Pairing:
    return Pairing(sender.gateway, sender.sender, sender.name, sender.owner or None, sender.since)
