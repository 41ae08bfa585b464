"""kill -9 at seeded random points, in real processes."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from tenure import Tenure, events, tool
from tenure.app.system import System
from tenure.store.verify import verify
from tenure.testing import ScriptedModel, call
from tests.forks import fork
from tests.support import TENURE, results, tenure, tenure_json, until

STEPS = 5
RUNS = 6


def script(request):
    """Decides by the history alone, as a model would, so it needn't know about the kills."""
    step = sum(message["role"] == "assistant" for message in request["messages"])
    return [call("pay", item=f"{step}a"), call("look"), call("pay", item=f"{step}b")] if step < STEPS else "all paid"


def work(environ, folder, run, fuse):
    """Start or resume a run, and kill this process at the `fuse`th call or return inside Tenure's core."""
    os.environ.update(environ)

    def log(name, line):
        with (folder / name).open("a") as file:
            file.write(f"{line}\n")

    @tool(effect="write")
    def pay(item: str) -> str:
        """Has an effect that must not be repeated."""
        log("effects", item)
        return f"paid {item}"

    @tool(effect="read")
    def look() -> str:
        """Can safely be repeated."""
        return "looked"

    def burn(frame, event, _):
        nonlocal fuse
        name = frame.f_code.co_filename
        if name == __file__ or name.endswith(("gate.py", "loop.py", "writer.py", "database.py", "launch.py")):
            fuse -= 1
            if fuse == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    async def main():
        async with Tenure(workspace=folder, tools=[pay, look], mode="auto") as embedded:
            _ = embedded._system.toolbox  # it stores nothing, and is slow to build under a profiler
            threading.setprofile(burn)
            sys.setprofile(burn)
            if run:
                await embedded.resume(run)
            else:
                await embedded.run(folder.name)

    asyncio.run(main())


def journal_of(folder):
    system = System(announce=print)
    try:
        assert verify(system.journal).problems == ()
        found = system.journal.runs(workspace=str(folder))
        assert len(found) <= 1
        return (found[0], system.journal.records(run=found[0].id)) if found else (None, [])
    finally:
        asyncio.run(system.aclose())


def test_runs_killed_at_random_points_all_resume_losing_no_event_and_repeating_no_effect(database_url, tmp_path):
    rng, kills, unknown = random.Random(20261225), 0, 0
    with ScriptedModel(then=script) as model:
        for number in range(RUNS):
            (folder := (tmp_path / f"run{number}").resolve()).mkdir()
            info, before = None, []
            while not (info and info.status == "done"):
                process = fork(work, model.env, folder, info and info.id, rng.randint(1, 2500))
                process.join()
                assert process.exitcode in (0, -signal.SIGKILL)
                kills += process.exitcode != 0
                info, records = journal_of(folder)
                assert records[: len(before)] == before
                assert not info or info.status in ("running", "done")
                before = records

            stored = [record.event for record in before]
            finished = [event for event in stored if isinstance(event, events.CallFinished)]
            effects = Counter((folder / "effects").read_text().split())
            paid = {event.text.removeprefix("paid ") for event in finished if event.text.startswith("paid ")}
            in_doubt = [event for event in finished if event.outcome == "unknown"]
            assert stored[-1].output == "all paid"
            assert len(finished) == len({event.call_id for event in finished}) == 3 * STEPS
            assert max(effects.values()) == 1
            assert paid <= set(effects)
            assert len(paid) + len(in_doubt) == 2 * STEPS
            assert all(event.tool == "pay" for event in in_doubt)
            assert results(model.requests[-1]) == [event.text for event in finished]
            unknown += len(in_doubt)
    assert (kills >= RUNS, unknown > 0) == (True, True), (kills, unknown)


@pytest.fixture
def mid_command(model, workspace):
    """The installed command, inside a shell command that has had its effect and not returned."""
    model.add(call("shell", command="echo once >> log; sleep 60"), "recovered")
    process = subprocess.Popen([TENURE, "run", "go", "--mode", "auto", "--json"], stdout=subprocess.PIPE)
    until((workspace / "log").exists)
    yield process
    process.kill()
    process.communicate()


def test_resume_continues_a_killed_command_with_its_settings_from_anywhere(mid_command, model, workspace, monkeypatch):
    [live] = tenure_json("runs", "list")
    assert f"process {mid_command.pid}" in tenure_json("resume", live["run"], code=2)["error"]
    assert "no unfinished run" in tenure("resume").stderr
    mid_command.kill()
    mid_command.wait()
    assert "killed" in tenure("runs", "list").stdout

    monkeypatch.chdir("/")
    monkeypatch.delenv("TENURE_BASE_URL")
    monkeypatch.setenv("TENURE_MODEL", "custom:another")
    assert tenure_json("resume")["output"] == "recovered"
    assert model.requests[1]["model"] == "scripted"
    assert "outcome unknown" in results(model.requests[1])[0]
    assert (workspace / "log").read_text() == "once\n"


def test_a_killed_session_can_simply_be_continued(mid_command, model):
    mid_command.kill()
    mid_command.wait()
    assert tenure_json("run", "next", "--continue")["output"] == "recovered"
    assert "outcome unknown" in results(model.requests[1])[0]
    assert [each["status"] for each in tenure_json("runs", "list")] == ["done", "stopped"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_in_good_order(mid_command, sent):
    mid_command.send_signal(sent)
    result = json.loads(mid_command.stdout.read())
    assert (mid_command.wait(), result["status"], result["stop_reason"]) == (130, "stopped", "interrupted")
    assert tenure_json("resume")["output"] == "recovered"
