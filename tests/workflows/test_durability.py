import asyncio
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import tenure as package
from tenure import tool
from tenure.app import launch
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services import working
from tenure.app.services.workflows import records, reports, starting
from tenure.app.system import System
from tests import forks
from tests.inside import tenure_json
from tests.support import until
from tests.workflows.making import states, write


def begin(folder, *arguments):
    (folder / "stdin").touch()
    return forks.fork(forks.command, [*arguments, "--json"], [folder / name for name in ("stdin", "stdout", "stderr")])


def lines(path):
    return path.read_text().split() if path.exists() else []


def test_kills_and_interrupts_at_any_point_lose_nothing_and_repeat_no_effect(workspace, tmp_path):
    chance, effects = random.Random(8), workspace / "effects"
    flow = write("""
max_concurrent_tasks: 2
tasks:
  - {id: each, tool: shell, for_each: [0, 1, 2, 3, 4], with: {command: "echo {{ item }} >> effects; sleep 0.02"}}
  - {id: last, tool: shell, depends_on: each, with: {command: "echo 5 >> effects"}}
""")
    arguments = ["workflow", "run", flow, "--mode", "auto"]
    for sign in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        before, process = len(lines(effects)), begin(tmp_path, *arguments)
        until(lambda: len(lines(effects)) > before or not process.is_alive())  # noqa: B023
        time.sleep(chance.random() * 0.04)
        if process.is_alive():
            os.kill(process.pid, sign)
        process.join()
        arguments = ["resume"]
    begin(tmp_path, "resume").join()
    report = tenure_json("workflow", "status")
    while report["unknown"]:
        name = report["unknown"][0]
        verdict = "done" if (name[5:-1] or "5") in lines(effects) else "again"
        begin(tmp_path, "workflow", "settle", report["run"], name, verdict).join()
        report = json.loads((tmp_path / "stdout").read_text())
    assert (report["status"], sorted(lines(effects))) == ("done", list("012345"))


def test_after_a_crash_only_an_idempotent_task_runs_again_unasked(workspace, tmp_path):
    command = "with: {command: 'echo x >> %s; test -e go || sleep 60'}"
    flow = write(f"""
tasks:
  - {{id: safe, tool: shell, idempotent: true, {command % "safe"}}}
  - {{id: risky, tool: shell, retry: 3, {command % "risky"}}}
  - {{id: after, tool: shell, depends_on: risky, with: {{command: "echo {{{{ tasks.risky.output }}}}"}}}}
""")
    process = begin(tmp_path, "workflow", "run", flow, "--mode", "auto")
    until(lambda: lines(workspace / "safe") and lines(workspace / "risky"))
    process.kill()
    process.join()
    (workspace / "go").touch()
    report = tenure_json("resume", code=3)
    assert (states(report), report["unknown"]) == ({"safe": "done", "risky": "waiting", "after": "pending"}, ["risky"])
    assert tenure_json("workflow", "settle", report["run"], "risky", "done", "--output", "seen")["output"] == "seen"
    assert (lines(workspace / "safe"), lines(workspace / "risky")) == (["x", "x"], ["x"])


def test_an_interrupted_agent_goes_on_and_kill_cancels_a_workflow_in_another_terminal(workspace, model, tmp_path):
    released = threading.Event()
    model.add(*[lambda _: released.wait(60) and "Late."] * 2)
    flow = write(
        "tasks: [{id: a, agent: assistant, prompt: Go}, {id: b, approval: 'Sure?'}, {id: c, notify: x, depends_on: a}]"
    )
    process = begin(tmp_path, "workflow", "run", flow)
    until(lambda: model.requests)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    run = json.loads((tmp_path / "stdout").read_text())["run"]
    assert process.exitcode == 130
    process = begin(tmp_path, "resume", run)
    until(lambda: len(model.requests) == 2)
    report = tenure_json("kill", run)
    process.join()
    released.set()
    assert (process.exitcode, set(states(report).values()), report["tasks"]["a"]["attempts"]) == (130, {"cancelled"}, 1)
    assert tenure_json("ps") == []


@pytest.mark.anyio
async def test_workers_carry_queued_workflows_through_retries_questions_and_a_dead_terminal(workspace, monkeypatch):
    monkeypatch.setattr(working, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(records, "LEASE_SECONDS", 0.2)
    busy, most, calls = set(), [], []

    @tool(effect="none")
    async def work(n: int) -> int:
        busy.add(n)
        most.append(len(busy))
        calls.append(n)
        await asyncio.sleep(0.05)
        busy.remove(n)
        return 1 // (calls.count(n) - 1) if n == 2 else n

    flow = write("""
max_concurrent_tasks: 2
tasks:
  - {id: each, tool: work, for_each: [1, 2, 3, 4], with: {n: "{{ item }}"}, retry: {attempts: 2, backoff: 50ms}}
  - {id: ask, approval: "Go on?", depends_on: each}
  - {id: tell, notify: "{{ tasks.each.output }}", depends_on: ask}
""")
    expiring = write("tasks: [{id: ask, approval: {message: 'Go on?', expires: 100ms}}]", "expiring.yaml")

    async with System(announce=print, tools=[work]) as system:

        async def reaches(run, status):
            async with asyncio.timeout(60):
                while (report := await asyncio.to_thread(reports.status, system, run)).status != status:
                    await asyncio.sleep(0.05)
            return report

        for _ in range(2):
            assert await starting.start(system, flow, id="slot:1/a", workspace=workspace) == "slot:1/a"
        orphan = await starting.start(system, expiring, workspace=workspace, leased=True)
        async with working.working(system):
            [asked] = (await reaches("slot:1/a", "waiting")).approvals
            assert "in time" in (await reaches(orphan, "failed")).error
            await launch.answer(system, Surface(), asked.id, Answer(True), queued=True)
            report = await reaches("slot:1/a", "done")
        assert (report.output, sorted(calls), max(most) <= 2) == (["1", "1", "3", "4"], [1, 2, 2, 3, 4], True)
        assert records.runs_of(system).due(10) == []


def test_a_pending_workflow_finishes_after_an_upgrade_of_the_code(workspace, tmp_path):
    flow = write("kind: sequential\ntasks: [{id: a, approval: 'Go?'}, {id: b, tool: shell, with: {command: echo ran}}]")
    [asked] = tenure_json("workflow", "run", flow, code=3)["approvals"]
    tenure_json("approve", asked["id"], "--queue")
    later = shutil.copytree(Path(package.__file__).parent, tmp_path / "later" / "tenure")
    changes = {
        "workflows/definition.py": ("    idempotent: bool", "    priority: int = 0\n    idempotent: bool"),
        "workflows/steps.py": ("    failures: int", "    queue: str = ''\n    failures: int"),
        "app/services/workflows/queueing.py": (
            "    given = job.arguments",
            "    given = job.arguments; open('new', 'w')",
        ),
    }
    for name, (old, new) in changes.items():
        text = (later / name).read_text()
        assert old in text
        (later / name).write_text(text.replace(old, new))
    Path(flow).unlink()
    environ = os.environ | {"PYTHONPATH": str(later.parent)}
    with subprocess.Popen([sys.executable, "-m", "tenure", "worker"], env=environ) as worker:
        try:
            system = System(announce=print)
            until(lambda: time.sleep(0.1) or records.runs_of(system).heads(status=["done"]))
            asyncio.run(system.aclose())
        finally:
            worker.kill()
    assert (tenure_json("workflow", "status")["output"], (workspace / "new").exists()) == ("ran", True)
