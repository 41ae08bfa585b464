"""The ways out for a notification. A destination is `KIND` or `KIND:ADDRESS`."""

import asyncio
import base64
import datetime
import hmac
import html
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from tenure.app.system import System
from tenure.app.users.confinement import check_channel
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError, TenureError
from tenure.core.paths import expanded
from tenure.core.text import one_line
from tenure.store.gateways import Gateways
from tenure.store.outbox import Notification

INBOX = "inbox"
BUILT_IN = (INBOX, "file", "webhook", "desktop")
ENTRY_POINTS = "tenure.channels"
TIMEOUT = 20  # seconds for one attempt


class Channel(Protocol):
    """What an entry point returns, given a Host."""

    def check(self, address: str) -> str:
        """The address as it should be stored. Raises InputError with the fix, and contacts nobody."""

    async def send(self, address: str, notification: Notification) -> None:
        """Returns once it has arrived, or raises. After a crash it may be given the same one again."""


def channel(system: System, kind: str, folder: Path) -> Channel:
    """`folder` is what a file's path is relative to."""
    check_channel(system, kind)
    built_in: dict[str, Channel] = {"file": _File(folder), "webhook": _Webhook(system), "desktop": _Desktop()}
    if kind in built_in:
        return built_in[kind]
    gateways = {each.name: each for each in Gateways(system.server.database).all()}
    if kind in gateways:
        chat: Channel = resolve_name("tenure.gateways.delivering:Channel")(system, gateways[kind])
        return chat
    points = entry_points(group=ENTRY_POINTS)
    if kind not in points.names:
        raise InputError(f"There is no channel `{kind}`. {did_you_mean(kind, [*BUILT_IN, *gateways, *points.names])}")
    found: Channel = points[kind].load()(system.host(system.config.plugins.get(kind) or {}))
    return found


def with_reply(notification: Notification) -> str:
    reply = f'\n\nTo follow up: tenure run --session {notification.session} "..."'
    return notification.text + reply * bool(notification.session)


def as_json(notification: Notification) -> str:
    at = datetime.datetime.fromtimestamp(notification.created, datetime.UTC).isoformat(timespec="seconds")
    shown = {"id": notification.id, "timestamp": at, "title": notification.title, "text": notification.text}
    return json.dumps(shown | {"session": notification.session or None})


@dataclass(frozen=True)
class _File:
    folder: Path

    def check(self, address: str) -> str:
        if not address or "\0" in address:
            raise InputError("Name the file to append to, as in file:digest.md")
        path = Path(os.path.realpath(self.folder / os.path.expanduser(address)))  # noqa: PTH111 - Path's may raise
        if address.endswith("/") or (os.path.lexists(path) and not path.is_file()):
            raise InputError(f"{path} is not a file. Name one to append to, as in file:digest.md")
        return str(path)

    async def send(self, address: str, notification: Notification) -> None:
        path = Path(os.path.normpath(self.folder / expanded(address)))
        if path.suffix.lower() == ".jsonl":
            entry = f"{as_json(notification)}\n"
        else:
            at = datetime.datetime.fromtimestamp(notification.created).astimezone()
            entry = f"## {notification.title}\n\n{at:%F %R %Z} ({notification.id})\n\n{with_reply(notification)}\n\n"
        await asyncio.to_thread(_append_once, path, entry.encode())


def _append_once(path: Path, entry: bytes) -> None:
    # The file may lie in a workspace, where an agent could have put a link to somewhere it cannot write.
    if os.path.realpath(path) != str(path):
        raise TenureError(f"{path} now leads through a link, which is not followed")
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    try:
        if not stat.S_ISREG((found := os.fstat(descriptor)).st_mode):
            raise TenureError(f"{path} is not a file")
        span = min(found.st_size, len(entry) + 1_000_000)
        if entry not in (tail := os.pread(descriptor, span, found.st_size - span)):
            try:
                with open(descriptor, "ab", closefd=False) as file:
                    file.write(b"\n" * (tail[-1:] not in b"\n") + entry)
            except OSError:
                os.ftruncate(descriptor, found.st_size)  # the next try adds it whole
                raise
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class _Webhook:
    """Follows the Standard Webhooks specification."""

    system: System

    def check(self, address: str) -> str:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", address):
            raise InputError("A webhook is given by its name, as in webhook:ops, and its URL in config.yaml.")
        self._url(address)
        self._key(address)
        return address.lower()

    async def send(self, address: str, notification: Notification) -> None:
        import httpx

        url, key = await asyncio.to_thread(lambda: (self._url(address), self._key(address)))
        id, now, body = notification.id, str(int(time.time())), as_json(notification)
        headers = {"Content-Type": "application/json", "Idempotency-Key": id}
        headers |= {"webhook-id": id, "webhook-timestamp": now}
        if key:
            headers["webhook-signature"] = signature(key, id, now, body.encode())
        try:
            async with (
                httpx.AsyncClient(timeout=TIMEOUT) as client,
                client.stream("POST", url, content=body, headers=headers) as response,
            ):
                if not response.is_success:
                    raise TenureError(f"it answered HTTP {response.status_code}")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TenureError(str(error).replace(url, "its URL") or type(error).__name__) from None

    def _url(self, name: str) -> str:
        configured = {key.lower(): url for key, url in self.system.config.notifications.webhooks.items()}
        url = configured.get(name.lower()) or self._secret(name, "URL")
        if not re.match(r"(?i)https?://[^/\s]", url):
            raise InputError(
                f"The webhook `{name}` has no http(s) URL. Put one under `notifications.webhooks` in config.yaml, "
                f"or store it: tenure secrets set {_variable(name, 'URL')}"
            )
        return url

    def _key(self, name: str) -> bytes:
        return signing_key(self._secret(name, "SECRET"), _variable(name, "SECRET"))

    def _secret(self, name: str, part: str) -> str:
        variable = _variable(name, part)
        return (self.system.secrets.refresh().get(variable) or self.system.environ.get(variable, "")).strip()


def signing_key(secret: str, called: str) -> bytes:
    try:
        return base64.b64decode(f"{secret[6:]}==") if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        raise InputError(f"{called} starts with whsec_, but the rest is not base64.") from None


def signature(key: bytes, id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def _variable(name: str, part: str) -> str:
    return f"WEBHOOK_{name.upper().replace('-', '_')}_{part}"


class _Desktop:
    _PROGRAM = "osascript" if sys.platform == "darwin" else "notify-send"
    _SCRIPT = "on run given\ndisplay notification (item 2 of given) with title (item 1 of given)\nend run"

    def check(self, address: str) -> str:
        if address:
            raise InputError("`desktop` takes no address.")
        if not shutil.which(self._PROGRAM):
            raise InputError(f"Desktop notifications need the program {self._PROGRAM}. Install it, or use `inbox`.")
        return ""

    async def send(self, address: str, notification: Notification) -> None:
        title, text = f"Tenure: {notification.title}", one_line(notification.text, 200)
        if self._PROGRAM == "osascript":
            words = ["-e", self._SCRIPT, title, text]
        else:
            words = ["--", title, html.escape(text, quote=False)]
        done = await asyncio.to_thread(subprocess.run, [self._PROGRAM, *words], capture_output=True, timeout=TIMEOUT)
        if done.returncode:
            raise TenureError(f"{self._PROGRAM} failed: {one_line(done.stderr.decode(errors='replace'), 200)}")
