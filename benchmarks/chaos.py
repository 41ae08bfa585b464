"""Three workers on PostgreSQL, under kill -9, a pause and a crash of the database.

    python -m benchmarks.chaos [--runs N] [--seed N]

Each worker has a home and a machine name of its own, and they share a folder of workspaces. One that is killed is
replaced on another "machine", so only its silence shows that it died. Every run appends two lines to a file, by
shell commands that are not safe to repeat. Beside them go a workflow for every ten runs, and a schedule.
The exit code is 1 if anything was lost or repeated.
"""

import argparse
import asyncio
import json
import os
import random
import secrets
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psycopg

from tenure.app import launch, preparing
from tenure.app.live import Surface
from tenure.app.services.schedules import keeping
from tenure.app.services.workflows import reports, starting
from tenure.app.system import System
from tenure.core.events import CallFinished, Replied, RunEnded
from tenure.core.runs import RECORD_SESSIONS
from tenure.store.verify import verify
from tenure.testing import ScriptedModel, call
from tests.postgres import postgres_server

WORKERS, CONCURRENCY, STEPS, RUNS_TO_A_WORKFLOW = 3, 4, 2, 10
WORKFLOW = """
name: diamond
tasks:
  - {id: a, tool: shell, with: {command: echo a >> effects; sleep 0.1}}
  - {id: b, tool: shell, with: {command: echo b >> effects; sleep 0.1}, depends_on: [a]}
  - {id: c, agent: assistant, prompt: Append., depends_on: [a]}
  - {id: d, tool: shell, with: {command: echo d >> effects; sleep 0.1}, depends_on: [b, c]}
"""
PATIENCE = 120  # seconds
UNFINISHED = "SELECT 1 FROM jobs WHERE state IN ('waiting', 'running') AND kind != 'ended'"  # those are late on purpose


@dataclass
class Report:
    faults: Counter = field(default_factory=Counter)
    takeovers: list[float] = field(default_factory=list)  # seconds until a worker's last job was in other hands
    counts: Counter = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)


def answer(request):
    """It never repeats a call, whatever became of it."""
    done = sum(message["role"] == "tool" for message in request["messages"])
    return call("shell", command=f"echo {secrets.token_hex(8)} >> effects; sleep 0.1") if done < STEPS else "Done."


class Fleet:
    def __init__(self, root, url, environ, report):
        self.root, self.url, self.environ, self.report = root, url, environ, report
        self.workers, self.logs, self.watchers = [], {}, []

    def add(self):
        home = self.root / f"machine{len(self.logs)}"
        home.mkdir(mode=0o700)
        for name in ("journal.key", "config.yaml"):
            shutil.copy(self.root / "home" / name, home)
        command = [sys.executable, "-m", "tenure", "worker", f"--concurrency={CONCURRENCY}"]
        environ = self.environ | {"TENURE_HOME": str(home), "TENURE_MACHINE": home.name}
        with (home / "log").open("w") as log:
            worker = subprocess.Popen([*command, f"--workspaces={self.root / 'shared'}"], env=environ, stderr=log)
        self.workers.append(worker)
        self.logs[worker] = home / "log"

    def await_all(self):
        wait(lambda: all("is at work" in self.logs[each].read_text() for each in self.workers), "the workers to start")

    def ask(self, query, *values):
        while True:
            with suppress(psycopg.OperationalError), psycopg.connect(self.url) as connection:
                return connection.execute(query, values).fetchall()
            time.sleep(0.2)

    def held_by(self, worker):
        query = "SELECT j.id, turn FROM jobs j JOIN processes p ON p.id = worker WHERE state = 'running' AND pid = %s"
        return self.ask(query, worker.pid)

    def freeze_one(self, chance):
        """Stop a worker that holds a job, and begin to time the takeover."""
        victim, began = chance.choice(self.workers), time.monotonic()
        if not self.held_by(victim):
            return None
        victim.send_signal(signal.SIGSTOP)
        if not (held := self.held_by(victim)):
            victim.send_signal(signal.SIGCONT)
            return None
        self.watchers.append(threading.Thread(target=self._time, args=(held, began), daemon=True))
        self.watchers[-1].start()
        return victim

    def _time(self, held, began):
        query = "SELECT 1 FROM jobs WHERE turn = ANY(%s) AND state IN ('running', 'waiting')"
        while self.ask(query, [turn for _, turn in held]):
            time.sleep(0.2)
        self.report.takeovers.append(time.monotonic() - began)

    def kill(self, chance):
        victim = wait(lambda: self.freeze_one(chance), "a busy worker")
        victim.kill()
        victim.wait()
        self.report.faults["SIGKILL"] += 1
        self.workers.remove(victim)
        self.add()
        self.await_all()

    def pause(self, chance):
        victim = wait(lambda: self.freeze_one(chance), "a busy worker")
        self.report.faults["SIGSTOP"] += 1
        known = "SELECT 1 FROM processes WHERE pid = %s"
        wait(lambda: not self.ask(known, victim.pid), "the paused worker to be written off")
        self.watchers[-1].join(PATIENCE)
        victim.send_signal(signal.SIGCONT)
        wait(lambda: self.ask(known, victim.pid), "the paused worker to join again")

    def close(self):
        for worker in self.workers:
            if worker.poll() is not None:
                self.report.wrong.append(f"A worker ended by itself: {self.logs[worker].read_text()[-2000:]}")
            worker.kill()
            worker.wait()


def wait(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited in vain for {what}.")
        time.sleep(0.05)
    return value


async def queue_work(system, shared, runs):
    """Returns the ids of the workflow runs."""
    settings, flows = replace(await preparing.prepare(system, shared), mode="auto"), []
    (definition := shared / "flow.yaml").write_text(WORKFLOW)
    for number in range(runs):
        (workspace := shared / f"run{number}").mkdir()
        await launch.start(system, Surface(), "Append.", replace(settings, workspace=str(workspace)), queued=True)
        if number % RUNS_TO_A_WORKFLOW == 0:
            (workspace := shared / f"flow{number}").mkdir()
            flows.append(await starting.start(system, definition, workspace=workspace, mode="auto"))
    return flows


def add_schedule(system, workspace, seconds):
    workspace.mkdir()
    wishes = keeping.Wishes(when=f"every {seconds} seconds", zone="UTC", task="Append.", mode="auto", overlap="allow")
    return keeping.add(system, keeping.draft(system, wishes, workspace, time.time()))


def audit_effects(system, shared, report):
    """Each call appends a word of its own to its workspace's file."""
    lines = Counter((path.parent, word) for path in shared.glob("*/effects") for word in path.read_text().split())
    report.wrong += [f"{effect} happened {count} times" for effect, count in lines.items() if count > 1]
    for info in system.journal.runs(without=[RECORD_SESSIONS]):
        events = [record.event for record in system.journal.records(run=info.id)]
        calls = {one.id: one for each in events if isinstance(each, Replied) for one in each.message.calls}
        finished = [each for each in events if isinstance(each, CallFinished)]
        for each in finished:
            word = json.loads(calls[each.call_id].arguments)["command"].split()[1]
            happened = lines.pop((Path(info.settings.workspace), word), 0)
            if not (each.outcome == "unknown" or (each.outcome == "ok" and happened)):
                report.wrong.append(f"A call of {info.id} was lost: {each}")
            report.counts[f"calls {each.outcome}"] += 1
        endings = [each.stop_reason for each in events if isinstance(each, RunEnded)]
        if not info.settings.direct and (endings != ["answered"] or len(finished) != STEPS):
            report.wrong.append(f"{info.id} made {len(finished)} calls, and is {info.status}: {events[-1]}")
        report.counts["runs"] += not info.settings.service
    report.wrong += [f"{effect} is in no journal" for effect in lines]
    report.wrong += map(str, verify(system.journal).problems)


def audit_services(system, flows, schedule, seconds, report):
    for flow in (reports.status(system, each) for each in flows):
        report.counts["workflows asking about an unknown outcome" if flow.unknown else f"workflows {flow.status}"] += 1
        if flow.status != "done" and not flow.unknown:
            report.wrong.append(f"Workflow run {flow.run} is {flow.status}: {flow.error}")
    firings = sorted(keeping.store(system).history(schedule.id, 10**6), key=lambda each: each.slot)
    slots = [each.slot + seconds * number for each in firings for number in range(each.slots)]
    if slots != [schedule.next + seconds * number for number in range(len(slots))]:
        report.wrong.append(f"Slots were left out or repeated: {slots}")
    fired = sorted(each.id for each in system.journal.runs(workspace=schedule.plan.workspace))
    if fired != sorted(each.run for each in firings if each.outcome == "done"):
        report.wrong.append(f"The schedule had the runs {fired} for {firings}")
    for each in firings:
        report.counts[f"slots {each.outcome}"] += each.slots


def torment(fleet, server, chance, gap, outage, kills):
    """One fault of each kind, in any order, and then more kills while runs are left."""

    def restart(_):
        server.restart(outage)
        fleet.report.faults["database crash"] += 1

    def left():
        return fleet.ask("SELECT count(*) FROM jobs WHERE kind = 'run' AND state = 'waiting' AND turn = ''")[0][0]

    faults = chance.sample([fleet.kill, fleet.pause, restart], 3)
    while faults or (left() and fleet.report.faults["SIGKILL"] < kills):
        (faults.pop() if faults else fleet.kill)(chance)
        time.sleep(chance.uniform(0.5, 1.5) * gap)


async def chaos(server, root, *, runs, seed, takeover, gap, outage, every, kills):
    report, url = Report(), server()
    (root / "shared").mkdir()
    (root / "home").mkdir(mode=0o700)
    with ScriptedModel(then=answer) as model:
        config = {"database_url": url, "takeover_seconds": takeover, "model": model.name, "base_url": model.url}
        (root / "home/config.yaml").write_text(json.dumps(config | {"disable": ["memory"]}))
        environ = {"PATH": os.environ["PATH"], "HOME": str(root / "home"), "LANG": "C.UTF-8"}
        flags = {"model": model.name, "base_url": model.url, "database_url": url}
        async with System(announce=lambda _: None, home=root / "home", flags=flags) as system:
            flows = await queue_work(system, root / "shared", runs)
            fleet = Fleet(root, url, environ, report)
            try:
                for _ in range(WORKERS):
                    fleet.add()
                fleet.await_all()
                schedule = add_schedule(system, root / "shared/schedule", every)
                torment(fleet, server, random.Random(seed), gap, outage, kills)
                busy = ("queued", "due", "running")
                wait(lambda: keeping.store(system).history(schedule.id, 1, ["done"]), "a slot")
                wait(lambda: not keeping.store(system).history(schedule.id, 1, ["due"]), "the schedule to catch up")
                keeping.pause(system, schedule.id, time.time())
                wait(lambda: not keeping.store(system).history(schedule.id, 1, busy), "the last slots")
                wait(lambda: all(reports.status(system, each).status != "running" for each in flows), "workflows")
                wait(lambda: not fleet.ask(UNFINISHED), "the last jobs")
                report.wrong += map(str, fleet.ask("SELECT id, error FROM jobs WHERE state = 'failed'"))
                for each in fleet.watchers:
                    each.join(PATIENCE)
            finally:
                fleet.close()
            audit_effects(system, root / "shared", report)
            audit_services(system, flows, schedule, every, report)
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--takeover", type=float, default=15, help="The setting takeover_seconds.")
    parser.add_argument("--gap", type=float, default=10, help="Mean seconds between faults.")
    parser.add_argument("--outage", type=float, default=5, help="Seconds for which the database is down.")
    parser.add_argument("--every", type=int, default=10, help="Seconds between the schedule's slots.")
    parser.add_argument("--kills", type=int, default=20, help="The most workers to kill.")
    options, began = parser.parse_args(), time.monotonic()
    with postgres_server() as server, tempfile.TemporaryDirectory() as root:
        report = asyncio.run(chaos(server, Path(root).resolve(), **vars(options)))
    print(f"{time.monotonic() - began:.0f} s", dict(report.faults), dict(report.counts), sep="\n")
    if times := report.takeovers:
        print(f"{len(times)} takeovers: median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
    print("\n".join(report.wrong) or "Nothing was lost or repeated.")
    sys.exit(bool(report.wrong))


if __name__ == "__main__":
    main()
