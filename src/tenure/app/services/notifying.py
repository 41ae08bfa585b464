"""A durable outbox. A notification is stored first, and then only its delivery is retried."""

import asyncio
import hashlib
import os
import time
from dataclasses import replace
from pathlib import Path

from tenure.app.services.channels import INBOX, TIMEOUT, channel
from tenure.app.system import System
from tenure.core.errors import InputError, NotFoundError, TenureError
from tenure.core.text import one_line, valid_unicode
from tenure.store.outbox import Notification, Outbox

WAITS = (30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)  # seconds; the first outlasts an attempt
ALERT_AT = 3  # failed attempts
AT_ONCE = 8
LONGEST_TEXT = 200_000  # characters


def outbox(system: System) -> Outbox:
    """A viewer's can be written too, since a viewer may be asked for an approval."""
    return Outbox(system.server.database, system.principal.user)


def destination(system: System, to: str, workspace: Path) -> str:
    """Checks what an owner chose, and returns it as it should be stored. Empty stands for their default."""
    kind, address = _parts(to)
    if not to.strip() or (kind, address) == (INBOX, ""):
        return kind
    if kind in ("http", "https"):
        raise InputError("Give a webhook by its name, as in webhook:ops, and its URL in config.yaml or as a secret.")
    address = channel(system, kind, workspace).check(address)
    return f"{kind}:{address}" if address else kind


async def notify(
    system: System, key: str, title: str, text: str, to: str = "", session: str = "", workspace: str = ""
) -> str:
    """Store a notification unless `key` has one, try once to deliver it, and return its id.

    `to` must be its owner's choice, never a model's. A file's path is relative to `workspace`.
    """
    kind, address = _parts(to)
    if kind == "file" and workspace and not address.startswith("~"):
        to = f"file:{os.path.normpath(Path(workspace, address))}"
    new = await asyncio.to_thread(compose, system, key, title, text, to, session)
    await asyncio.to_thread(outbox(system).add, new)
    await deliver(system, new)
    return new.id


async def tell(system: System, key: str, title: str, text: str, to: str = "") -> str:
    """For a plugin, whose keys cannot take the place of Tenure's own."""
    return await notify(system, f"plugin:{key}", title, text, to)


def compose(system: System, key: str, title: str, text: str, to: str = "", session: str = "") -> Notification:
    """For a caller that stores it in a transaction of its own, and then calls `deliver`."""
    system.secrets.refresh()
    id, now = id_of(key), time.time()
    to, text = to.strip() or system.config.notifications.to, system.redact(text)
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}\n[cut short: the whole has {len(text):,} characters]"
    new = Notification(id, one_line(system.redact(title), 200), text, to, session, now)
    if _parts(to) == (INBOX, ""):
        return replace(new, destination=INBOX, state="delivered", unread=True)
    return replace(new, due=now, unread=_parts(to)[0] == "desktop")  # which shows only its start


def id_of(key: str) -> str:
    return hashlib.sha256(valid_unicode(key).encode()).hexdigest()[:16]


async def deliver(system: System, waiting: Notification, now: float | None = None) -> None:
    """One attempt, unless another process has made it. The next is booked first, in case this one never returns."""
    if waiting.state != "pending":
        return
    box, number = outbox(system), waiting.attempts + 1
    due = (now or time.time()) + WAITS[min(number, len(WAITS)) - 1]
    if not (taken := await asyncio.to_thread(box.move, waiting, attempts=number, due=due)):
        return
    if not (error := await _attempt(system, taken)):
        await asyncio.to_thread(box.move, taken, state="delivered", due=None, error="")
    elif number > len(WAITS):
        alert = _alert(system, taken, error, f"It was given up. To try again: tenure notifications retry {taken.id}")
        await asyncio.to_thread(box.move, taken, alert, state="failed", due=None, error=error)
    else:
        warning = _alert(system, taken, error, "It will be tried again.") if number == ALERT_AT else None
        await asyncio.to_thread(box.move, taken, warning, error=error)


async def retry(system: System, id: str) -> Notification:
    """Try now to deliver one that has not arrived."""
    if (found := get(system, id)).state == "delivered":
        raise InputError(f"{found.id} was delivered already.")
    await deliver(system, outbox(system).move(found, state="pending", due=time.time()) or found)
    return get(system, id)


def get(system: System, id: str) -> Notification:
    if found := outbox(system).find([id.strip().lower()]):
        return found[0]
    raise NotFoundError(f"There is no notification {id!r}. `tenure notifications --all` lists them.")


async def tick(system: System, now: float | None = None) -> None:
    due = await asyncio.to_thread(outbox(system).due, now or time.time(), AT_ONCE)
    await asyncio.gather(*(deliver(system, each, now) for each in due))


async def _attempt(system: System, notification: Notification) -> str:
    """Why it failed, or nothing."""
    kind, address = _parts(notification.destination)
    try:
        async with asyncio.timeout(TIMEOUT):
            await channel(system, kind, system.home).send(address, notification)
    except TimeoutError:
        return f"no answer in {TIMEOUT} s"
    except Exception as error:  # a channel may be anyone's code
        known = isinstance(error, TenureError | OSError)
        return one_line(system.redact(str(error) if known else f"{type(error).__name__}: {error}"), 400)
    return ""


def _alert(system: System, failed: Notification, error: str, then: str) -> Notification:
    text = f"It could not be sent to {failed.destination}: {error.rstrip('.')}. {then}\n\n{failed.text}"
    key = f"undelivered:{failed.id}:{failed.attempts}"
    return compose(system, key, f"Not delivered: {failed.title}", text, INBOX, failed.session)


def _parts(to: str) -> tuple[str, str]:
    kind, _, address = to.partition(":")
    return kind.strip().lower(), address.strip()
