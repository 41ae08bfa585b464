"""`tenure serve`, as a process."""

import json
import os
import signal
import threading

import httpx
import pytest

from tenure.testing import call
from tests import forks
from tests.server.rig import events, ok, up_to
from tests.support import tenure, until


@pytest.fixture
def serve(tmp_path):
    started = []

    def start(*arguments):
        out, log = tmp_path / f"{len(started)}.out", tmp_path / f"{len(started)}.log"
        out.touch(), log.touch()
        started.append(forks.fork(forks.command, ["serve", *arguments, "--json"], [out, out, log]))
        until(lambda: "is at work" in log.read_text() or not started[-1].is_alive())
        assert started[-1].is_alive(), log.read_text()
        return started[-1], json.loads(out.read_text()), log

    yield start
    for each in started:
        each.kill()


def test_its_link_opens_this_folder_and_a_run_outlives_a_kill(serve, model, workspace):
    never, release = threading.Event(), threading.Event()
    (workspace / "a").write_text("in this folder")
    model.add(call("read_file", path="a"), lambda _: str(never.wait(60)), lambda _: release.wait(60) and "Carried on.")
    first, about, _ = serve("--port", "0")
    url, port = about["url"], about["url"].rpartition(":")[2]
    taken = tenure("serve", "--port", port)
    assert taken.returncode == 2 and f"Port {port} on 127.0.0.1 is in use" in taken.stderr

    with httpx.Client(base_url=url, headers={"Origin": url}, timeout=60) as browser:
        signed = ok(browser.post("/api/session", json={"code": about["link"].partition("#code=")[2]}))
        assert signed["workspace"] == str(workspace)
        id = ok(browser.post("/api/conversations", json={"text": "Read a"}))["id"]
        until(lambda: model.requests[1:])
        first.kill()
        first.join()

        second, _, log = serve("--port", port, "--drain", "600")
        stream = events(browser, f"/api/conversations/{id}/events")
        up_to(stream, "run_resumed")
        release.set()
        assert up_to(stream, "run_ended")[-1]["output"] == "Carried on."
        assert "in this folder" in json.dumps(model.requests[-1])

        release.clear()
        model.add(lambda _: release.wait(60) and "Finished first.")
        ok(browser.post(f"/api/conversations/{id}/messages", json={"text": "More"}))
        os.kill(second.pid, signal.SIGTERM)
        until(lambda: "Stopping" in log.read_text())
        ok(browser.get("/healthz"), 503)
        release.set()
        assert list(stream)[-1]["output"] == "Finished first."
    second.join()
    never.set()
    assert second.exitcode == 0 and "Traceback" not in log.read_text()


def test_two_can_run_at_once(serve, model, workspace):
    urls = {serve()[1]["url"] for _ in range(2)}
    assert [httpx.get(f"{url}/healthz").json() for url in urls] == [{"status": "ok"}] * 2
