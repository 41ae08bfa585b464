"""The commands, pairing's limits, secrets, and several servers."""

import asyncio
import json
import time
from contextlib import closing

import pytest

from tenure import InputError
from tenure.app.services import notifying
from tenure.app.system import System
from tenure.app.users import accounts
from tenure.cli.logs import start_logging
from tenure.gateways import Incoming, Place, managing, pairing, serving
from tenure.gateways.platforms.telegram import Telegram
from tenure.store.gateways import Gateways
from tenure.store.gateways_post import Post
from tests.gateways import slack, telegram
from tests.support import tenure, tenure_json, until


@pytest.fixture
def platform():
    with closing(telegram.Telegram()) as opened:
        yield opened


async def add(system, platform):
    await managing.add(system, managing.draft(system, "telegram", None, platform.options), platform.secrets)
    return Gateways(system.database).find("telegram")


def test_the_commands(platform, home):
    api = f"--set=API={platform.url}"
    refused = tenure("gateways", "add", "telegram", api, input="7001:some-wrong-token-Hs73kP")
    assert (refused.returncode, refused.stderr) == (1, "telegram does not work: Telegram does not know that token.\n")
    added = tenure_json("gateways", "add", "Telegram", api, input=f"\ufeff {telegram.TOKEN}\r\n\r\n")
    assert (added["account"], added["state"]) == ("@tenure_test_bot", "stopped")
    assert tenure_json("gateways", "pair", "telegram", "--sender", "42")["user"] == "owner"
    changed = tenure_json("gateways", "change", "telegram", "--set", "Groups=OFF", "--set", "mode=Accept_Edits")
    assert (changed["options"], changed["paired"]) == ({"api": platform.url, "groups": "no", "mode": "accept-edits"}, 1)
    assert tenure("gateways", "test", "telegram").stdout == "telegram works: @tenure_test_bot\n"
    assert "telegram  telegram  @tenure_test_bot  stopped  1" in tenure("gateways").stdout
    assert tenure_json("gateways", "unpair", "telegram", "42")["sender"] == "42"
    assert tenure_json("gateways", "remove", "telegram") == {"name": "telegram", "removed": True}


async def test_bad_settings_are_refused_with_their_cause_and_nothing_is_stored(platform):
    mail = {"address": "a@b.example", "imap": "127.0.0.1", "smtp": "127.0.0.1", "verified_by": "b.example"}
    cases = [
        ("telegrm", None, {}, {}, "telegram"),
        ("telegram", "a b", {}, {}, "name has up to 32"),
        ("webhook", None, {}, {}, "destination already"),
        ("telegram", None, {"token": "x"}, {}, "is a secret"),
        ("telegram", None, {"mod": "auto"}, {}, "mode"),
        ("telegram", None, {"mode": "wild"}, {}, "should be one of"),
        ("telegram", None, {"agent": "nobody"}, {}, "nobody"),
        ("telegram", None, {"group_tools": "web_fetch, shel"}, {}, "shell"),
        ("telegram", None, {"workspace": "/no/such/folder"}, {}, "not a folder"),
        ("telegram", None, {"api": "ftp://127.0.0.1"}, platform.secrets, "URL"),
        ("telegram", None, platform.options, {"token": "7001:a/../b"}, "stray character"),
        ("telegram", None, platform.options, {"token": " "}, "takes these secrets: token"),
        ("slack", None, platform.options, {"bot_token": slack.APP, "app_token": slack.BOT}, "bot token .* first"),
        ("email", None, {"address": "a@b.example"}, {}, "--set imap=... --set smtp=... --set verified_by"),
        ("email", None, mail | {"imap": "http://127.0.0.1"}, {"password": "made-up-1"}, "`imap` should be"),
        ("email", None, mail | {"every": "0"}, {"password": "made-up-1"}, "`every` should be"),
        ("webhook", "ci", {}, {"secret": "too short"}, "16 bytes"),
    ]
    async with System(announce=print) as system:
        for kind, name, options, secrets, cause in cases:
            with pytest.raises(InputError, match=cause):
                await managing.add(system, managing.draft(system, kind, name, options), secrets, check=False)
        accounts.add(system, "ann")
        with pytest.raises(InputError, match="Only an admin"):
            managing.draft(system.acting_for("ann"), "telegram", None, {})
        assert managing.listed(system) == []


async def test_codes_expire_work_once_and_are_rationed(platform, monkeypatch):
    async with System(announce=print) as system:
        record, post = await add(system, platform), Post(system.database, "telegram")
        accounts.add(system, "ann")
        ann = system.acting_for("ann")

        def codes(sender):
            pairing.greet(system, record, Incoming(id="1", sender=sender, place=Place(sender)))
            return [json.loads(each.body)["text"].split("`")[1] for each in post.pieces(chat=sender, owner="")]

        given = [codes(str(number)) for number in range(pairing.MOST_STRANGERS + 1)]
        assert [len(each) for each in given] == [1] * pairing.MOST_STRANGERS + [0] and codes("0") == given[0]
        assert pairing.listed(ann) == []
        with pytest.raises(InputError, match="no user"):
            pairing.redeem(ann, given[0][0], "owner")
        assert pairing.redeem(ann, f" {given[0][0].replace('-', ' ').lower()}\n").user == "ann"
        for _ in range(pairing.MOST_GUESSES):
            with pytest.raises(InputError, match="wrong, used"):
                pairing.redeem(ann, given[0][0])
        with pytest.raises(InputError, match="Too many wrong codes"):
            pairing.redeem(ann, given[1][0])
        pairing.redeem(system, given[1][0])
        with pytest.raises(InputError, match="not paired"):
            pairing.unpair(ann, "telegram", "1")
        with pytest.raises(InputError, match="paired with ann"):
            pairing.pair_sender(system, "telegram", "0")

        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + pairing.VALID_SECONDS)
        with pytest.raises(InputError, match="more than an hour old"):
            pairing.redeem(ann, given[2][0])
        assert pairing.redeem(ann, codes("2")[1]).sender == "2"


async def test_the_token_is_in_no_log_traceback_or_status(platform, monkeypatch, capsys):
    async def careless(self, inbox):
        (await self.client.get(f"{platform.url}/bot{telegram.TOKEN}x/getMe")).raise_for_status()

    async with System(announce=print) as adding:
        await add(adding, platform)
    monkeypatch.setattr(Telegram, "listen", careless)
    async with System(announce=print) as system:
        start_logging(system.redact, "full")
        server = asyncio.create_task(serving.serve(system))
        trouble = await asyncio.to_thread(until, lambda: managing.listed(system)[0].trouble)
        server.cancel()
        await asyncio.wait([server])
        assert not system.secrets.refresh()
    said = "".join(capsys.readouterr())
    assert "/bot[redacted:TELEGRAM_TOKEN]" in trouble
    assert "INFO httpx" in said and "Traceback" in said and telegram.TOKEN[5:] not in said


async def test_with_no_server_the_process_that_delivers_sends_it_and_a_long_text_goes_as_a_file(platform):
    async with System(announce=print) as system:
        await add(system, platform)
        with pytest.raises(InputError, match="not paired on telegram"):
            notifying.destination(system, "telegram", system.home)
        pairing.pair_sender(system, "telegram", "42")
        id = await notifying.notify(system, "key", "Report", text := "A line.\n" * 9000, "Telegram")
        assert notifying.get(system, id).state == "delivered"
    file, start = platform.posted("42")
    assert file.files == {"message.md": f"**Report**\n\n{text}".encode()}
    assert start.text.startswith("Report") and start.text.endswith("The whole is in message.md.")


async def test_of_two_servers_one_polls_and_the_other_takes_over(platform, database_url, tmp_path, home, monkeypatch):
    """On PostgreSQL each has a home of its own, as on two machines."""
    monkeypatch.setattr(serving, "LOOK_SECONDS", 0.05)
    async with System(announce=print) as first:
        await add(first, platform)
        if database_url:
            for key in home.glob("*.key"):
                (tmp_path / key.name).write_bytes(key.read_bytes())
                (tmp_path / key.name).chmod(0o600)
        async with System(announce=print, home=tmp_path if database_url else home) as second:
            servers = []
            for system in (first, second):
                servers.append(asyncio.create_task(serving.serve(system)))
                platform.say(sender := platform.new_sender(), "Hello")
                await asyncio.to_thread(until, lambda: platform.posted(sender))
            holder = Gateways(first.database).find("telegram").holder
            assert platform.conflicts == 0
            servers[0].cancel()
            await asyncio.wait(servers[:1])
            platform.say(sender := platform.new_sender(), "Hello")
            await asyncio.to_thread(until, lambda: platform.posted(sender))
            assert Gateways(first.database).find("telegram").holder != holder
            servers[1].cancel()
            await asyncio.wait(servers)
    assert [len(each) for each in platform.chats.values()] == [1, 1, 1]
