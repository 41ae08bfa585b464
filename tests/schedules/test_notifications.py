import asyncio
import base64
import hashlib
import hmac
import json
import time

import pytest

from tenure.app.services import notifying
from tenure.app.services.notifying import destination, notify, outbox
from tenure.core.errors import InputError
from tests.support import tenure, tenure_json, write_home


async def test_a_key_gives_one_entry_which_is_read_once(database_url, open_system):
    system = open_system()
    ids = await asyncio.gather(*(notify(system, "k", "News", "One\0 \x1b[2J", session="s1") for _ in range(3)))
    assert [each["id"] for each in tenure_json("notifications")] == list(set(ids))
    shown = tenure("notifications").stdout
    assert "tenure run --session s1" in shown and "\x1b" not in shown
    await notify(system, "other", "Unread", "Two")
    assert (outbox(system).clear(), outbox(system).count_unread()) == (1, 1)


async def test_a_webhook_is_signed_redacted_and_retried_under_one_id(site, open_system, monkeypatch):
    monkeypatch.setenv("WEBHOOK_OPS_URL", f"{site.url}/in")
    monkeypatch.setenv("WEBHOOK_OPS_SECRET", f"whsec_{base64.b64encode(b'k' * 25).decode()}")
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2-hunter2")
    system, other, site.status = open_system(), open_system(), 503
    id = await notify(system, "k", "News", "It is hunter2-hunter2-hunter2.", "webhook:ops")
    await notifying.tick(system)
    assert len(site.posts) == 1 and notifying.get(system, id).error == "it answered HTTP 503"
    site.status = 204
    await asyncio.gather(*(notifying.tick(each, time.time() + 31) for each in (system, other)))
    assert [headers["Idempotency-Key"] for headers, _ in site.posts] == [id, id]
    headers, body = site.posts[1]
    signed = hmac.new(b"k" * 25, f"{id}.{headers['webhook-timestamp']}.".encode() + body, hashlib.sha256)
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signed.digest()).decode()}"
    assert json.loads(body)["text"] == "It is [redacted:DEPLOY_TOKEN]."
    assert (notifying.get(system, id).state, outbox(system).count_unread()) == ("delivered", 0)


async def test_what_cannot_be_delivered_reaches_the_inbox_and_can_be_retried(open_system, workspace):
    system, blocker = open_system(), workspace / "out"
    blocker.write_text("a file where a folder should be")
    id = await notify(system, "k", "News", "The tide is in.", "file:out/news.md", workspace=str(workspace))
    for day in range(1, 12):
        await notifying.tick(system, time.time() + day * 86400)
    warned, given_up = outbox(system).unread(9)
    assert "tried again" in warned.text and "The tide is in." in warned.text and f"retry {id}" in given_up.text
    assert notifying.get(system, id).attempts == 9
    blocker.unlink()
    assert (await notifying.retry(system, id)).state == "delivered"
    assert "The tide is in." in (blocker / "news.md").read_text()


@pytest.mark.parametrize("name", ["news.md", "news.jsonl"])
async def test_a_file_gets_an_entry_once_even_if_it_is_sent_again(name, open_system, workspace):
    system = open_system()
    sent = notifying.get(
        system, await notify(system, "k", "News", "Tide", destination(system, f"FILE: {name}", workspace))
    )
    await notifying.deliver(system, outbox(system).move(sent, state="pending"))  # as after a crash
    assert (workspace / name).read_text().count("Tide") == 1


async def test_a_link_put_in_place_of_the_file_is_not_followed(open_system, workspace, tmp_path):
    system = open_system()
    to = destination(system, "file:news.md", workspace)
    (workspace / "news.md").symlink_to(tmp_path / "elsewhere")
    assert "link" in notifying.get(system, await notify(system, "k", "News", "Tide", to)).error
    assert not (tmp_path / "elsewhere").exists()


async def test_the_default_comes_from_the_config_and_the_desktop_gets_text(open_system, workspace, monkeypatch):
    for name in ("notify-send", "osascript"):
        (workspace / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {workspace}/shown\n')
        (workspace / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(workspace))
    write_home("config.yaml", "notifications: {to: desktop}")
    await notify(system := open_system(), "k", "News", "--help $(id)")
    assert (workspace / "shown").read_text().splitlines()[-2:] == ["Tenure: News", "--help $(id)"]
    assert outbox(system).count_unread() == 1


async def test_a_package_adds_a_channel(open_system, workspace, monkeypatch):
    (info := workspace / "pager-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: pager\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tenure.channels]\npager = a_pager:Pager\n")
    (workspace / "a_pager.py").write_text(
        "class Pager:\n"
        "    def __init__(self, host): self.home = host.home\n"
        "    def check(self, address): return address.upper()\n"
        "    async def send(self, address, notification): (self.home / address).write_text(notification.text)\n"
    )
    monkeypatch.syspath_prepend(workspace)
    system = open_system()
    await notify(system, "k", "News", "Tide", destination(system, "pager:ann", workspace))
    assert (system.home / "ANN").read_text() == "Tide"


async def test_a_bad_destination_is_refused_with_its_cause(open_system, workspace):
    system = open_system()
    for to, cause in {
        "flie:x": "`file`",
        "file:": "Name the file",
        "file:.": "not a file",
        "webhook:ops": "WEBHOOK_OPS_URL",
        "https://example.com": "by its name",
        "webhook:https://example.com": "by its name",
    }.items():
        with pytest.raises(InputError, match=cause):
            destination(system, to, workspace)
