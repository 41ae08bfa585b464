"""Email, read by IMAP and sent by SMTP. The mailbox is never changed."""

import asyncio
import hashlib
import imaplib
import ipaddress
import json
import mimetypes
import re
import smtplib
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from functools import partial
from typing import ClassVar
from urllib.parse import urlsplit

from tenure.core.errors import InputError
from tenure.core.text import one_line
from tenure.core.threads import in_daemon
from tenure.gateways.contract import Attachment, Gateway, GatewayError, Inbox, Incoming, Outgoing, Place, Setup
from tenure.gateways.platforms import letters

TIMEOUT = 60
LARGEST_MAIL = 40_000_000  # bytes
AT_ONCE = 20
OURS = "<tenure."  # how the ids of our own mails begin
_NEEDED = ("address", "imap", "smtp", "verified_by")
_PORTS = {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}


@dataclass(frozen=True)
class _Server:
    host: str
    port: int
    wrapped: bool  # in TLS from the start; or else it must offer STARTTLS, unless it is on this machine

    @property
    def needs_starttls(self) -> bool:
        with suppress(ValueError):
            return not (self.wrapped or ipaddress.ip_address(self.host).is_loopback)
        return not (self.wrapped or self.host == "localhost")


class Email(Gateway):
    secrets: ClassVar = {"password": "the mailbox's password"}
    options: ClassVar = {**dict.fromkeys(_NEEDED), "login": "", "folder": "INBOX", "every": "20"}
    longest = 500_000
    largest_file = 15_000_000

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self._address, self._imap, self._smtp = options["address"], self._server("imap"), self._server("smtp")
        self._login = options["login"] or self._address, setup.secrets["password"]
        if not re.fullmatch(r"[\w.+-]+@[\w.-]+", self._address, re.ASCII):
            raise InputError("The option `address` should be the bot's own, as in agent@example.com.")
        if not re.fullmatch(r"\d{1,5}(\.\d+)?", options["every"]) or not float(options["every"]):
            raise InputError("The option `every` should be the seconds between two looks at the mailbox, as in 20.")
        if not all(each.isascii() and each.isprintable() for each in (*self._login, options["folder"])):
            raise InputError("The login, the password and the folder's name can have only ASCII characters.")

    async def check(self) -> str:
        def log_in() -> None:
            with self._mailbox(), self._sender():
                pass

        await in_daemon(log_in)
        return self._address

    async def listen(self, inbox: Inbox) -> None:
        while True:
            found, ignored, cursor = await in_daemon(partial(self._look, before := inbox.cursor))
            await inbox.put(*found, cursor=cursor)
            for why in ignored:
                await inbox.warn(f"Ignored {why}.")
            if cursor == before:
                await asyncio.sleep(float(self.setup.options["every"]))

    async def send(self, message: Outgoing) -> str:
        mail, place = EmailMessage(SMTP.clone(cte_type="7bit")), message.place
        subject, parent = json.loads(place.reply) if place.reply else (message.title or "Tenure", "")
        id = f"{OURS}{message.id}@{self._address.rpartition('@')[2]}>"
        mail["From"], mail["To"], mail["Message-ID"], mail["Date"] = self._address, place.chat, id, formatdate()
        mail["Subject"] = "Re: " * bool(parent and not subject.lower().startswith("re:")) + one_line(subject, 200)
        mail["Auto-Submitted"] = "auto-replied" if parent else "auto-generated"
        if parent:
            mail["In-Reply-To"], mail["References"] = parent, " ".join(dict.fromkeys([place.thread, parent]))
        mail.set_content(message.text or "The file is attached.")
        if file := message.file:
            guessed = mimetypes.guess_type(file.name)[0] or "message/"
            kind = "application/octet-stream" if guessed.startswith(("message/", "multipart/")) else guessed
            mail.add_attachment(file.data, *kind.split("/"), filename=file.name)
        await in_daemon(partial(self._send, mail))
        return id

    async def download(self, attachment: Attachment, most: int) -> bytes:
        def fetch() -> bytes:
            validity, uid, index = attachment.source.split()
            with self._mailbox() as (box, now):
                if now != validity or not (data := _fetched(box, uid)):
                    raise GatewayError("its mail is no longer in the mailbox")
            return letters.files(letters.parsed(data))[int(index)][1]

        if len(data := await in_daemon(fetch)) > most:
            raise GatewayError("it is too large")
        return data

    def _look(self, cursor: str) -> tuple[list[Incoming], list[str], str]:
        """The cursor has the last mail's number and, for when a server numbers its mails afresh, a time: all that came
        before it has been seen. It stays an hour or two behind, since the server has a clock of its own.
        """
        had, last, since = cursor.split() or ("", "0", str(int(self.setup.added)))
        found, ignored, lately = list[Incoming](), list[str](), int(time.time() // 3600 - 1) * 3600
        with self._mailbox() as (box, validity):
            after, day = int(last) if had == validity else 0, imaplib.Time2Internaldate(max(int(since) - 86400, 0))
            numbers = (box.uid("SEARCH", f"UID {after + 1}:* SINCE {day[1:12].strip()}")[1][0] or b"").split()
            new = sorted(each for each in map(int, numbers) if each > after)[:AT_ONCE]
            for uid in map(str, new):
                facts = box.uid("FETCH", uid, "(INTERNALDATE RFC822.SIZE)")[1][0] or b""
                arrived, size = imaplib.Internaldate2tuple(facts), re.search(rb"RFC822.SIZE (\d+)", facts)
                if not (arrived and size) or time.mktime(arrived) < int(since):
                    continue
                if int(size[1]) > LARGEST_MAIL:
                    ignored.append(f"a mail of more than {LARGEST_MAIL // 10**6} MB")
                    continue
                data = _fetched(box, uid)
                try:
                    found += self._incoming(data, f"{validity} {uid}")
                except Exception as error:  # the parser raises all sorts on a malformed mail, which must block no other
                    ignored.append(str(error) if isinstance(error, InputError) else "a mail that cannot be read")
        return found, ignored, f"{validity} {max([after, *new])} {since if new else max(int(since), lately)}"

    def _incoming(self, data: bytes, source: str) -> list[Incoming]:
        if letters.is_automatic(mail := letters.parsed(data)):
            return []
        sender, name = letters.proved_sender(mail, self.setup.options["verified_by"], self._address)
        own = next(iter(letters.ids(mail, "Message-ID")), f"<{hashlib.sha256(data).hexdigest()[:24]}@unknown>")
        before, subject = letters.ids(mail, "References", "In-Reply-To"), one_line(str(mail.get("Subject", "")), 200)
        text, quote = letters.words(mail)
        if not (before or text.startswith(("/", "!"))):
            text = f"{subject}\n\n{text}".strip()
        return [
            Incoming(
                id=f"{sender} {own}",
                sender=sender,
                place=Place(sender, [*before, own][0], reply=json.dumps([subject, own])),
                text=text,
                name=name,
                quote="" if before and before[-1].startswith(OURS) else quote,
                attachments=tuple(
                    Attachment(called, f"{source} {index}", len(content))
                    for index, (called, content) in enumerate(letters.files(mail))
                ),
            )
        ]

    def _send(self, mail: EmailMessage) -> None:
        with self._sender() as server:
            try:
                server.send_message(mail)
            except smtplib.SMTPRecipientsRefused as error:
                raise _refusal(*next(iter(error.recipients.values()))) from None
            except smtplib.SMTPResponseException as error:
                raise _refusal(error.smtp_code, error.smtp_error) from None
            except smtplib.SMTPNotSupportedError:
                raise GatewayError("the SMTP server cannot send to such an address") from None
            except OSError as error:
                raise GatewayError(f"the SMTP server did not answer ({type(error).__name__})", "unknown") from None

    @contextmanager
    def _sender(self) -> Iterator[smtplib.SMTP]:
        where, here = self._smtp, self._address.rpartition("@")[2]
        try:
            opener = partial(smtplib.SMTP_SSL, context=ssl.create_default_context()) if where.wrapped else smtplib.SMTP
            server = opener(where.host, where.port, here, timeout=TIMEOUT)
            try:
                if where.needs_starttls:
                    server.starttls(context=ssl.create_default_context())
                server.ehlo()
                if server.has_extn("auth"):
                    server.login(*self._login)
                yield server
                with suppress(OSError):
                    server.quit()
            finally:
                server.close()
        except OSError as error:
            raise GatewayError(f"SMTP at {where.host}: {error}", "later") from None

    @contextmanager
    def _mailbox(self) -> Iterator[tuple[imaplib.IMAP4, str]]:
        """With the number that changes when its mails' numbers do."""
        where, folder = self._imap, self.setup.options["folder"]
        try:
            secure = partial(imaplib.IMAP4_SSL, ssl_context=ssl.create_default_context()) if where.wrapped else None
            box = (secure or imaplib.IMAP4)(where.host, where.port, timeout=TIMEOUT)
            try:
                if where.needs_starttls:
                    box.starttls(ssl.create_default_context())
                box.login(*self._login)
                if box.select(json.dumps(folder), readonly=True)[0] != "OK":
                    raise GatewayError(f"The mailbox has no folder {folder!r}")
                yield box, (box.response("UIDVALIDITY")[1][0] or b"0").decode()
            finally:
                with suppress(OSError, imaplib.IMAP4.error):
                    box.logout()
        except (OSError, imaplib.IMAP4.error) as error:
            said = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else error
            raise GatewayError(f"IMAP at {where.host}: {said}", "later") from None

    def _server(self, protocol: str) -> _Server:
        given = self.setup.options[protocol]
        with suppress(ValueError):
            url = urlsplit(given if "://" in given else f"//{given}")
            scheme = url.scheme or (protocol if url.port in (25, 143, 587) else f"{protocol}s")
            if scheme in (protocol, f"{protocol}s") and url.hostname and not url.username:
                return _Server(url.hostname, url.port or _PORTS[scheme], scheme != protocol)
        raise InputError(f"The option `{protocol}` should be HOST, {protocol}s://HOST:PORT or {protocol}://HOST:PORT.")


def _fetched(box: imaplib.IMAP4, uid: str) -> bytes:
    return next((each[1] for each in box.uid("FETCH", uid, "(BODY.PEEK[])")[1] if isinstance(each, tuple)), b"")


def _refusal(code: int, said: bytes | str) -> GatewayError:
    text = said.decode(errors="replace") if isinstance(said, bytes) else said
    return GatewayError(f"the SMTP server said: {code} {text}", "refused" if code >= 500 else "later")
