"""A mailbox on a real IMAP server, Dovecot, and an SMTP server that keeps what the bot sends."""

import asyncio
import grp
import imaplib
import itertools
import logging
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
from collections import defaultdict
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.gateways.standins import Message
from tests.support import lacking, until

ADDRESS, PASSWORD, VERIFIER = "agent@bot.example", "made-up-for-tests-Zq8x1LwT0v", "mx.bot.example"
CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
{tls}
disable_plaintext_auth = no
auth_failure_delay = 0
first_valid_uid = 1
mail_location = maildir:{folder}/mail/box
mail_fsync = never
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap {{
  service_count = 0
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def letter(sender, text, verdict=None, **headers):
    """As the receiving server would have stored it."""
    mail = EmailMessage()
    passed = f"{VERIFIER}; dmarc=pass (p=REJECT) header.from={sender.rpartition('@')[2]}"
    for each in [passed] if verdict is None else verdict:
        mail["Authentication-Results"] = each
    for name, value in ({"From": sender, "To": ADDRESS, "Subject": "Errands"} | headers).items():
        mail[name.replace("_", "-")] = value
    mail.set_content(text)
    return mail


class Mail:
    def __init__(self, certificate=None):
        """With a file that holds a certificate and its key, IMAP has TLS on `tls_port`, and both offer STARTTLS."""
        self.tls_port, tls = free_port() if certificate else 0, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            tls.load_cert_chain(certificate)
        program = shutil.which("dovecot", path="/usr/sbin:/usr/local/sbin") or lacking("dovecot is not installed")
        user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        self._folder, self.port = Path(tempfile.mkdtemp(dir="/tmp")), free_port()
        self._folder.chmod(0o755)
        (self._folder / "mail").mkdir()
        os.chown(self._folder / "mail", user.pw_uid, user.pw_gid)
        given = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name, "password": PASSWORD}
        given["tls"] = f"ssl_cert = <{certificate}\nssl_key = <{certificate}" if certificate else "ssl = no"
        given["tls_port"] = self.tls_port
        (config := self._folder / "dovecot.conf").write_text(
            CONFIG.format(folder=self._folder, port=self.port, **given)
        )
        self._dovecot = subprocess.Popen([program, "-F", "-c", config], stdin=subprocess.DEVNULL)
        logging.getLogger("mail.log").setLevel(logging.ERROR)
        self._smtp = Controller(
            self,
            "127.0.0.1",
            free_port(),
            ready_timeout=60,
            server_hostname="smtp.bot.example",
            tls_context=tls if certificate else None,
            auth_require_tls=bool(certificate),
            authenticator=lambda *given: AuthResult(success=given[-1].password == PASSWORD.encode(), handled=False),
        )
        self._smtp.start()
        servers = {"imap": f"imap://127.0.0.1:{self.port}", "smtp": f"smtp://127.0.0.1:{self._smtp.port}"}
        self.options = {"address": ADDRESS, "verified_by": VERIFIER, "every": "0.2", **servers}
        self.secrets, self.on_post, self.verdict = {"password": PASSWORD}, lambda _: None, "250 OK"
        self.numbers, self.chats, self._threads, self._last = itertools.count(1), defaultdict(list), {}, None
        self.box = until(self._log_in)

    def new_sender(self):
        return f"sender{next(self.numbers)}@people.example"

    def say(self, sender, text, files=None):
        id, root = f"<{next(self.numbers)}@people.example>", self._threads.get(sender)
        mail = letter(sender, text, Message_ID=id, **{"References": root} if root else {})
        for name, data in (files or {}).items():
            mail.add_attachment(data, "application", "octet-stream", filename=name)
        self._threads.setdefault(sender, id)
        self.store(mail.as_bytes())

    press = say

    def store(self, data):
        self._last = data
        assert self.box.append("INBOX", None, None, data)[0] == "OK"

    def redeliver(self):
        self.store(self._last)

    def posted(self, sender):
        return list(self.chats[sender])

    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 Authentication required"
        if self.verdict.startswith("250"):
            mail = message_from_bytes(envelope.content, policy=policy.default)
            text = mail.get_body(("plain",)).get_content().replace("\r\n", "\n")
            files = {each.get_filename(): each.get_payload(decode=True) for each in mail.iter_attachments()}
            [reader] = envelope.rcpt_tos
            self.chats[reader].append(sent := Message(text, {}, files, mail["Message-ID"], reader, "", dict(mail)))
            await asyncio.to_thread(self.on_post, sent)
        return self.verdict

    def close(self):
        self.box.logout()
        self._smtp.stop()
        self._dovecot.terminate()
        self._dovecot.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _log_in(self):
        assert self._dovecot.poll() is None, "dovecot did not start"
        with suppress(ConnectionError):
            (box := imaplib.IMAP4("127.0.0.1", self.port)).login(ADDRESS, PASSWORD)
            return box
        return None
