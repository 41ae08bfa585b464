"""On a small tmpfs, which only the test's own processes see."""

import multiprocessing
import os
import shlex
import subprocess
from pathlib import Path

import httpx
import pytest

from tenure.testing import ScriptedModel, call
from tests import forks
from tests.hardship import apart, fill, small_disk
from tests.inside import started, tenure, tenure_json
from tests.skills.making import put, tree
from tests.support import TENURE, results, until

LONG = "A line of some length, many times over.\n" * 1000


def files(folder):
    """Without those that SQLite and the locks keep."""
    kept = {name: data for name, data in tree(folder).items() if data is not False}
    return {
        name: data for name, data in kept.items() if not ("tenure.db" in name or "lock" in name or name == "filler")
    }


def refused_and_then_done(disk, room, command):
    before, filler = files(disk), fill(disk, room)
    done = tenure(*shlex.split(command))
    assert done.returncode in (1, 2) and "space" in done.stderr and "Traceback" not in done.stderr, (command, done)
    assert files(disk) == before, (command, files(disk).keys() ^ before.keys())
    filler.unlink()
    assert (done := tenure(*shlex.split(command))).returncode == 0, (command, done)


def in_a_full_home(disk, workspace):
    with small_disk(disk):
        os.environ["TENURE_HOME"] = str(disk / "home")
        refused_and_then_done(disk, 0, "runs list")
        (disk / "home/config.yaml").write_text("".join(f"# {line}\n" for line in LONG.splitlines()))
        for room, command in [
            (0, "memory add Tea."),
            (40_000, "mcp add notes -- true"),
            (40_000, f"skills import {put(workspace, files={'more.md': LONG})}"),
        ]:
            refused_and_then_done(disk, room, command)
        assert tenure("audit", "verify").returncode == 0


def in_a_full_workspace(disk, workspace):
    edit = call("edit_file", path="notes", old="END", new="MORE")
    with (
        small_disk(disk),
        ScriptedModel([edit, call("write_file", path="new", content=LONG)], "No.", edit, "Yes.") as m,
    ):
        os.environ.update(m.env)
        os.chdir(disk)
        (disk / "notes").write_text(f"{LONG}END")
        before, filler = files(disk), fill(disk, 4096)
        tenure_json("run", "Edit.", "--mode", "accept-edits")
        assert ["No space left" in each for each in results(m.requests[1])] == [True, True], results(m.requests[1])
        assert files(disk) == before
        filler.unlink()
        tenure_json("run", "Edit.", "--mode", "accept-edits")
        assert files(disk) == {"notes": f"{LONG}MORE".encode()}
        tenure_json("soc", "triage", "--sample", "--html", "report.html")
        tenure_json("skills", "import", put(workspace, files={"more.md": LONG}))
        for command in ("skills export notes out", "soc triage --sample --html report.html"):
            refused_and_then_done(disk, 4096, command)


def under_a_server(disk, workspace):
    log, full = workspace.parent / "log", []

    def fill_and_write(request):
        full.extend([] if full else [fill(disk)])
        return "Done." if results(request) else call("write_file", path="note", content="once")

    with small_disk(disk):
        model = ScriptedModel(then=fill_and_write)
        os.environ.update(model.env, TENURE_HOME=str(disk))
        os.chdir(workspace)
        streams = [Path(os.devnull), Path(os.devnull), log]
        server = multiprocessing.get_context("fork").Process(
            target=forks.command, args=(["serve", "--port=0"], streams)
        )
        server.start()
        try:
            until(lambda: log.exists() and "is at work" in log.read_text())
            headers = {"Authorization": f"Bearer {tenure('users', 'token').stdout.strip()}"}
            with model, httpx.Client(base_url=(disk / "server.url").read_text(), headers=headers, timeout=60) as api:
                run = tenure_json("run", "Write.", "--queue", "--mode", "accept-edits")["run"]
                until(lambda: full)
                for answer in (
                    api.post("/api/runs", json={"task": "Go."}),
                    api.post("/api/uploads", files={"file": LONG}),
                ):
                    assert (answer.status_code, "disk space" in answer.text) == (503, True), answer.text
                until(lambda: "disk space" in log.read_text() and api.get("/healthz").status_code == 503)
                assert not (workspace / "note").exists()
                full[0].unlink()
                until(lambda: api.get(f"/api/runs/{run}").json()["status"] == "done")
                assert api.post("/api/uploads", files={"file": LONG}).is_success
        finally:
            server.kill()
        assert (workspace / "note").read_text() == "once" and "Traceback" not in log.read_text(), log.read_text()
        assert len(list(disk.glob("**/uploads/*"))) == 1 and tenure("audit", "verify").returncode == 0


@pytest.mark.parametrize("scene", [in_a_full_home, in_a_full_workspace, under_a_server])
def test_a_full_disk_is_named_spoils_no_file_and_all_goes_on_once_there_is_room(scene, tmp_path, workspace):
    (tmp_path / "disk").mkdir()
    apart(scene, tmp_path / "disk", workspace)


def test_output_that_has_no_room_is_an_error():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([TENURE, "--version", "--json"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "No space left on device. Free some disk space.\n")


def test_a_log_that_has_no_room_stops_no_work(model, workspace):
    model.add(call("write_file", path="note", content="once"), "Done.")
    with started("run", "Write.", "--mode", "accept-edits", stderr="/dev/full") as process:
        process.join()
        assert (process.exitcode, len(model.requests)) == (0, 2)
