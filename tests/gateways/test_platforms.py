"""Each translator alone, when its line or its inbox fails."""

import asyncio
import subprocess
import time
from contextlib import aclosing, closing

import pytest

from tenure.gateways import GatewayError, Outgoing, Place, Setup, kinds
from tenure.gateways.platforms import mail as email
from tests.gateways import discord, mail, slack, telegram
from tests.gateways.standins import RefusedError
from tests.support import program, until


class FullError(Exception):
    pass


class Inbox:
    """It is full at the first message."""

    def __init__(self, cursor="", on_open=lambda: None):
        self.cursor, self.offered, self.warnings, self._on_open = cursor, [], [], on_open

    async def put(self, *messages, cursor=None):
        self.offered += messages
        if messages:
            raise FullError
        self.cursor = cursor or self.cursor
        self._on_open()

    async def warn(self, text):
        self.warnings.append(text)


def opened(kind, platform, added=0, **options):
    found = kinds.kind_of(kind)
    options = {**found.options, **platform.options, **options}
    return aclosing(found(Setup(name=kind, options=options, secrets=platform.secrets, added=added)))


async def test_telegram_keeps_an_update_that_could_not_be_stored():
    with closing(telegram.Telegram()) as platform:
        platform.say("1", "Mine", group="-5", sender_chat={"id": -5}, reply_to_message={"from": telegram.ME})
        platform.say("1", "/approve x", forward_origin={"type": "hidden_user"})
        platform.say("1", "Read this", entities=[{"type": "text_link", "offset": 5, "length": 4, "url": platform.url}])
        platform.say("1", "@tenure_test_bot Hi", group="-5", message_thread_id=7, is_topic_message=True)
        async with opened("telegram", platform) as gateway:
            for inbox in (Inbox(), Inbox()):
                with pytest.raises(FullError):
                    await gateway.listen(inbox)
                forwarded, linked, in_topic = inbox.offered
            await gateway.send(Outgoing(id="0", place=in_topic.place, text="Hello"))
    assert (forwarded.text, forwarded.quote, in_topic.text) == ("", "/approve x", "Hi")
    assert linked.text == f"Read this\n{platform.url}"
    assert [each.thread for each in platform.posted("-5")] == ["7"]


async def test_slack_acknowledges_only_what_is_stored_and_warns_of_another_connection():
    with closing(slack.Slack()) as platform:
        platform.lines.append("another program's")

        def speak():
            platform.say("U1", "Not for the bot", channel="C1")
            platform.say("U1", "a < b & c")

        async with opened("slack", platform) as gateway:
            with pytest.raises(FullError):
                await gateway.listen(inbox := Inbox(on_open=speak))
        await asyncio.to_thread(until, lambda: len(platform.lines) == 1)
    assert [each.text for each in inbox.offered] == ["a < b & c"] and len(platform.unacknowledged) == 1
    assert inbox.warnings[0].startswith("Conflict")


@pytest.mark.parametrize(
    ("error", "fault"),
    [("ratelimited", "later"), ("rate_limited", "later"), ("fatal_error", "unknown"), ("is_archived", "refused")],
)
async def test_slacks_errors_are_sorted_by_what_became_of_the_send(error, fault):
    def refuse(_):
        raise RefusedError(200, {"ok": False, "error": error})

    with closing(slack.Slack()) as platform:
        platform.on_request = refuse
        async with opened("slack", platform) as gateway:
            with pytest.raises(GatewayError, match=error) as raised:
                await gateway.send(Outgoing(id="0", place=Place("D1"), text="Hello"))
    assert raised.value.fault == fault


async def test_discord_gives_up_a_silent_socket_and_spares_its_last_logins(monkeypatch):
    with closing(discord.Discord()) as platform:
        platform.answers_heartbeats, platform.heartbeat_ms = False, 20
        async with opened("discord", platform) as gateway:
            with pytest.raises(GatewayError, match="heartbeats"):
                await gateway.listen(Inbox())
            monkeypatch.setattr("tenure.gateways.platforms.discord.INTENTS", discord.PRIVILEGED)
            platform.heartbeat_ms = 41_250
            with pytest.raises(GatewayError, match="no longer takes") as raised:
                await gateway.listen(Inbox())
            assert raised.value.retry_after == 900
            platform.logins = 999
            with pytest.raises(GatewayError, match="logins"):
                await gateway.listen(Inbox())


async def test_email_checks_certificates_skips_old_mail_and_survives_a_renumbering(tmp_path, monkeypatch):
    pem, made = tmp_path / "mail.pem", "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail"
    subprocess.run(
        [program("openssl"), *made.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem],
        check=True,
        capture_output=True,
    )
    monkeypatch.setattr(email._Server, "needs_starttls", property(lambda self: not self.wrapped))  # as if far away
    with closing(mail.Mail(pem)) as platform:
        platform.box.append("INBOX", None, time.time() - 600, mail.letter("ann@people.example", "Old").as_bytes())
        platform.say("ann@people.example", "New")
        for imap in (platform.options["imap"], f"127.0.0.1:{platform.tls_port}"):
            async with opened("email", platform, time.time() - 300, imap=imap) as gateway:
                monkeypatch.delenv("SSL_CERT_FILE", raising=False)
                with pytest.raises(GatewayError, match="CERTIFICATE_VERIFY_FAILED"):
                    await gateway.check()
                monkeypatch.setenv("SSL_CERT_FILE", str(pem))
                assert await gateway.check() == mail.ADDRESS
                with pytest.raises(FullError):
                    await gateway.listen(inbox := Inbox(f"1 900 {int(time.time() - 300)}"))
                await gateway.send(
                    Outgoing(id="0", place=Place("ann@people.example"), text="Hi", title="A\r\nBcc: x@y")
                )
            assert [each.text for each in inbox.offered] == ["Errands\n\nNew"]
    assert [each.given["Subject"] for each in platform.posted("ann@people.example")] == ["A Bcc: x@y"] * 2
