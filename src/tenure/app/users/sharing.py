"""Sharing. A user offers a thing; another reads it, and may take a copy. Nothing reaches a run until then.

Each function takes the system of whoever asks, and blocks.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

from tenure.app.direct import put_on_record
from tenure.app.system import System
from tenure.app.users import accounts
from tenure.app.users.confinement import check_may_act
from tenure.app.users.shareable import READERS, Thing
from tenure.core.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from tenure.core.events import AccountChanged
from tenure.core.text import storable
from tenure.store.users_shares import EVERYONE, Copy, Offer, Shares

KINDS = tuple(READERS)
MOST = 1000  # that one user has given
_OTHER_NAMES = {"agent": "specialist", "memorie": "memory"}


@dataclass(frozen=True)
class Share:
    id: str
    owner: str
    kind: str
    name: str
    audience: str  # a user, or everyone
    created: float  # Unix time
    taken: str = ""  # for one who received it: what their copy is called, if they have one
    outdated: bool = False  # the original has changed since
    takers: tuple[str, ...] = ()  # for its owner


def share(system: System, kind: str, name: str, audience: str) -> Share:
    """The audience can read it as it stands at any time, until it is revoked. Sharing it again changes nothing."""
    check_may_act(system)
    kind, audience, rows = _kind(kind), accounts.plain(audience), _rows(system)
    if audience not in audiences(system):
        raise NotFoundError(f"There is no other user {audience[:80]!r}. Name one, or `{EVERYONE}`.")
    if not (thing := READERS[kind](system, storable(name).strip())):
        raise NotFoundError(f"You have no {kind} {name[:80]!r} that can be shared.")
    if len(rows.given()) >= MOST:
        raise InputError(f"You share {MOST:,} things, which is the most. Revoke one first.")
    with system.database.together():
        if rows.add(offer := Offer(secrets.token_hex(6), rows.owner, kind, thing.name, audience, time.time())):
            _record(system, offer, "shared")
    return next(e for e in given(system) if (e.kind, e.name, e.audience) == (kind, thing.name, audience))


def audiences(system: System) -> list[str]:
    """Whom this user can share with."""
    others = (each.name for each in system.directory.all() if not each.disabled)
    return [EVERYONE, *(name for name in others if name != system.principal.user)]


def given(system: System) -> list[Share]:
    """Oldest first."""
    takers = _rows(system).takers()
    return [
        Share(**vars(offer), takers=tuple(each.owner for each in takers if each.share == offer.id))
        for offer in _rows(system).given()
    ]


def received(system: System) -> list[Share]:
    """Oldest first, without those whose original is gone or whose owner is disabled."""
    copies = _rows(system).taken()
    found = ((offer, _original(system, offer)) for offer in _rows(system).received())
    return [_as_received(system, offer, thing, copies.get(offer.id)) for offer, thing in found if thing]


def preview(system: System, id: str) -> str:
    """All that taking it would bring. Its owner can look too."""
    return _find(system, id, [*_rows(system).received(), *_rows(system).given()])[1].text


def take(system: System, id: str) -> Share:
    """Make a copy, or bring one's copy up to date. One that has been changed since is never overwritten."""
    check_may_act(system)
    rows = _rows(system)
    offer, thing = _find(system, id, rows.received())
    copy = rows.taken().get(offer.id)
    if copy and (held := READERS[offer.kind](system, copy.name)):
        if copy.original == thing.digest:
            return _as_received(system, offer, thing, copy)
        if held.digest != copy.copy:
            raise ConflictError(f"You have changed your copy, {copy.name}. Remove it to take the new version.")
    else:
        copy = None
    name = thing.give(system, offer, copy.name if copy else "")
    made = READERS[offer.kind](system, name)
    rows.note(copy := Copy(rows.owner, offer.id, name, thing.digest, made.digest if made else "", time.time()))
    _record(system, offer, "share taken")
    return _as_received(system, offer, thing, copy)


def revoke(system: System, id: str) -> list[str]:
    """Also takes back each copy that is still as it was taken. Returns who keeps theirs."""
    check_may_act(system)
    if not (offer := next((each for each in _rows(system).given() if each.id == accounts.plain(id)), None)):
        raise _unknown(id)
    keeping = [each.owner for each in _rows(system).remove(offer.id) if not _take_back(system, offer, each)]
    _record(system, offer, "share revoked")
    return keeping


def _take_back(system: System, offer: Offer, copy: Copy) -> bool:
    if system.directory.get(copy.owner).removed:
        return True
    with suppress(ForbiddenError):  # it is a viewer's now, and nothing of theirs changes
        held = READERS[offer.kind](system.acting_for(copy.owner), copy.name)
        if held and held.digest == copy.copy:
            held.remove()
        return not held or held.digest == copy.copy
    return False


def _find(system: System, id: str, among: list[Offer]) -> tuple[Offer, Thing]:
    for offer in among:
        if offer.id == accounts.plain(id) and (thing := _original(system, offer)):
            return offer, thing
    raise _unknown(id)


def _original(system: System, offer: Offer) -> Thing | None:
    """The one place where a user reads what is another's. One that cannot be read must not hide the rest."""
    with suppress(InputError):
        if offer.kind in READERS and not system.directory.get(offer.owner).disabled:
            return READERS[offer.kind](system.acting_for(offer.owner), offer.name)
    return None


def _as_received(system: System, offer: Offer, thing: Thing, copy: Copy | None) -> Share:
    if not (copy and READERS[offer.kind](system, copy.name)):
        return Share(**vars(offer))
    return Share(**vars(offer), taken=copy.name, outdated=copy.original != thing.digest)


def _kind(given: str) -> str:
    word = accounts.plain(given).removesuffix("s")
    if (kind := _OTHER_NAMES.get(word, word)) not in KINDS:
        raise InputError(f"{given[:40]!r} is no kind of thing that can be shared. Use one of: {', '.join(KINDS)}.")
    return kind


def _record(system: System, offer: Offer, action: str) -> None:
    me, detail = system.principal.user, f"{offer.kind} {offer.name}, from {offer.owner} to {offer.audience}"
    put_on_record(system, f"{action}: {detail}", AccountChanged(me, action, detail, me))


def _unknown(id: str) -> NotFoundError:
    return NotFoundError(f"There is no share {id[:40]!r}. `tenure share list` shows them.")


def _rows(system: System) -> Shares:
    return Shares(system.database, system.principal.user)
