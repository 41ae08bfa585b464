import os
import plistlib
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tenure.testing import call
from tests import forks
from tests.support import program, results, tenure, tenure_json, until


@pytest.fixture
def start_worker(tmp_path):
    started = []

    def start(*arguments):
        log = tmp_path / f"worker{len(started)}.log"
        started.append(forks.fork(forks.command, list(arguments), [Path(os.devnull), Path(os.devnull), log]))
        until(lambda: log.exists() and "is at work" in log.read_text())
        return started[-1], log

    yield start
    for each in started:
        each.kill()


def states():
    return [each["state"] for each in tenure_json("ps")]


def test_a_queued_run_outlives_its_worker_and_is_approved_from_the_queue(model, workspace, start_worker):
    release = threading.Event()

    def hang(_):
        release.wait(60)
        return "Too late."

    model.add(hang, call("write_file", path="a", content="x"), hang, "Done.")
    queued = tenure("run", "Write", "--queue")
    assert "No worker is running" in queued.stderr and states() == ["queued"] and not model.requests
    assert "is queued" in tenure("run", "More", "--continue").stderr
    assert "Jobs are waiting" in tenure("doctor").stdout

    first, _ = start_worker("worker")
    until(lambda: model.requests)
    first.kill()
    second, log = start_worker("serve", "--drain", "600")
    approval = until(lambda: model.requests[1:] and tenure_json("approvals"))[0]
    assert [each["pid"] for each in tenure_json("workers")["workers"]] == [second.pid]
    until(lambda: states() == ["waiting"])
    assert tenure_json("approve", approval["id"], "--queue")["status"] == "queued"
    until(lambda: model.requests[2:])

    os.kill(second.pid, signal.SIGTERM)
    until(lambda: "Stopping" in log.read_text())
    release.set()
    second.join()
    assert second.exitcode == 0 and (workspace / "a").read_text() == "x" and len(results(model.requests[-1])) == 1
    assert states() == [] and tenure_json("workers") == {"workers": [], "queues": [], "stranded": [], "failed": []}


def test_a_second_signal_leaves_at_once(model, workspace, start_worker):
    release = threading.Event()
    model.add(lambda _: str(release.wait(60)))
    tenure("run", "Wait", "--queue")
    worker, log = start_worker("worker", "--drain", "600")
    until(lambda: model.requests)
    os.kill(worker.pid, signal.SIGTERM)
    until(lambda: "Stopping" in log.read_text())
    os.kill(worker.pid, signal.SIGTERM)
    worker.join()
    release.set()
    assert worker.exitcode == 130 and states() == ["queued"]


def test_a_service_keeps_odd_paths_whole_and_holds_no_secret(tmp_path, monkeypatch):
    odd = tmp_path / '100% "odd" $HOME \\ <é>'
    odd.mkdir()
    monkeypatch.setenv("TENURE_HOME", str(odd))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-a-unit")
    agent = plistlib.loads(tenure("service", "--print", "--manager", "launchd", "--workspaces", odd).stdout.encode())
    assert agent["ProgramArguments"][-1] == f"--workspaces={odd}"
    assert agent["EnvironmentVariables"]["TENURE_HOME"] == str(odd)

    made = tenure_json("service", "--manager", "systemd", "--workspaces", odd)
    unit = Path(made["path"])
    assert "sk-not" not in unit.read_text() and "OPENAI_API_KEY" in made["left_out"]
    assert '/100%% \\"odd\\" $$HOME \\\\ <é>"\n' in unit.read_text()
    unit.write_text("# Mine\n")
    assert tenure("service", "--manager", "systemd").returncode == 2 and unit.read_text() == "# Mine\n"

    unit.write_text(made["text"])
    verify = [program("systemd-analyze"), "verify", unit]
    verified = subprocess.run(verify, capture_output=True, text=True, env={"SYSTEMD_LOG_LEVEL": "debug"})
    assert verified.returncode == 0 and f"Environment: TENURE_HOME={odd}\n" in verified.stdout


def test_a_service_is_refused_a_database_that_only_a_variable_names(monkeypatch):
    monkeypatch.setenv("TENURE_DATABASE_URL", "postgresql://me:secret@db.invalid/tenure")
    refused = tenure("service", "--print")
    assert refused.returncode == 2 and "database_url" in refused.stderr and "secret" not in refused.stderr
