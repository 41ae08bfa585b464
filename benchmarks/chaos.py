"""Three workers on PostgreSQL, under kill -9, a pause and a crash of the database.

    python -m benchmarks.chaos [--runs N] [--seed N] [--takeover SECONDS] [--gap SECONDS]

Each worker has a home and a machine name of its own, and they share a folder of workspaces. One that is killed is
replaced on another "machine", so only its silence shows that it died. Every run appends two lines to a file, by
shell commands that are not safe to repeat. The exit code is 1 if anything was lost or repeated.
"""

import argparse
import asyncio
import json
import os
import random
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

from tenure.app import launch
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.events import CallFinished, RunEnded
from tenure.store.verify import verify
from tenure.testing import ScriptedModel, call
from tests.postgres import postgres_server

WORKERS, CONCURRENCY, STEPS = 3, 4, 2
PATIENCE = 120  # seconds
UNFINISHED = "SELECT 1 FROM jobs WHERE state IN ('waiting', 'running') AND kind = 'run'"


@dataclass
class Report:
    faults: Counter = field(default_factory=Counter)
    takeovers: list[float] = field(default_factory=list)  # seconds until a worker's last job was in other hands
    counts: Counter = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)


def answer(request):
    """It never repeats a call, whatever became of it."""
    done = sum(message["role"] == "tool" for message in request["messages"])
    return call("shell", command=f"echo {done} >> effects; sleep 0.1") if done < STEPS else "Done."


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

    def strike(self, chance, how):
        """Signal a worker that holds a job, and time the takeover. None if no work is left."""
        while not (busy := [each for each in self.workers if self.held_by(each)]):
            if not self.ask(UNFINISHED):
                return None
            time.sleep(0.05)
        victim = chance.choice(busy)
        victim.send_signal(how)
        self.report.faults[how.name] += 1
        self.watchers.append(threading.Thread(target=self._time, args=(victim, time.monotonic()), daemon=True))
        self.watchers[-1].start()
        return victim

    def _time(self, victim, began):
        if not (held := self.held_by(victim)):
            return
        query = "SELECT 1 FROM jobs WHERE turn = ANY(%s) AND state IN ('running', 'waiting')"
        while self.ask(query, [turn for _, turn in held]):
            time.sleep(0.2)
        self.report.takeovers.append(time.monotonic() - began)

    def kill(self, chance):
        if victim := self.strike(chance, signal.SIGKILL):
            victim.wait()
            self.workers.remove(victim)
            self.add()
            self.await_all()

    def pause(self, chance):
        if victim := self.strike(chance, signal.SIGSTOP):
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
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited in vain for {what}.")
        time.sleep(0.1)


async def queue_runs(system, shared, count):
    settings = replace(await launch.prepare(system, shared), mode="auto")
    for number in range(count):
        (workspace := shared / f"run{number}").mkdir()
        here = replace(settings, workspace=str(workspace))
        await launch.start(system, Surface(), "Append.", here, new_run=workspace.name, queued=True)


def audit(system, report):
    for info in system.journal.runs():
        events = [record.event for record in system.journal.records(run=info.id)]
        if [each.stop_reason for each in events if isinstance(each, RunEnded)] != ["answered"]:
            report.wrong.append(f"{info.id} is {info.status}: {events[-1]}")
        path = Path(info.settings.workspace, "effects")
        lines = Counter(path.read_text().split() if path.exists() else ())
        outcomes = [each.outcome for each in events if isinstance(each, CallFinished)]
        allowed = [{"ok": (1,), "unknown": (0, 1)}.get(outcome, ()) for outcome in outcomes]
        if len(outcomes) != STEPS or any(lines[str(step)] not in each for step, each in enumerate(allowed)):
            report.wrong.append(f"{info.id} had calls {outcomes} and effects {dict(lines)}")
        report.counts.update(["runs", *(f"calls {outcome}" for outcome in outcomes)])
    report.wrong += map(str, verify(system.journal).problems)


def torment(fleet, server, chance, gap, outage):
    """One fault of each kind, in any order, and then kills until the runs are done."""

    def restart(_):
        server.restart(outage)
        fleet.report.faults["database crash"] += 1

    def left():
        return fleet.ask("SELECT count(*) FROM jobs WHERE kind = 'run' AND state = 'waiting' AND turn = ''")[0][0]

    faults = chance.sample([fleet.kill, fleet.pause, restart], 3)
    fleet.await_all()
    while faults or left():
        (faults.pop() if faults else fleet.kill)(chance)
        time.sleep(chance.uniform(0.5, 1.5) * gap)
    wait(lambda: not fleet.ask(UNFINISHED), "the last jobs")
    fleet.report.wrong += map(str, fleet.ask("SELECT id, error FROM jobs WHERE state = 'failed'"))


async def chaos(server, root, *, runs, seed, takeover, gap, outage):
    report, url = Report(), server()
    (root / "shared").mkdir()
    (root / "home").mkdir(mode=0o700)
    with ScriptedModel(then=answer) as model:
        config = {"database_url": url, "takeover_seconds": takeover, "model": model.name, "base_url": model.url}
        (root / "home/config.yaml").write_text(json.dumps(config | {"disable": ["memory"]}))
        environ = {"PATH": os.environ["PATH"], "HOME": str(root / "home"), "LANG": "C.UTF-8"}
        flags = {"model": model.name, "base_url": model.url, "database_url": url}
        async with System(announce=lambda _: None, home=root / "home", flags=flags) as system:
            await queue_runs(system, root / "shared", runs)
            fleet = Fleet(root, url, environ, report)
            try:
                for _ in range(WORKERS):
                    fleet.add()
                torment(fleet, server, random.Random(seed), gap, outage)
                for each in fleet.watchers:
                    each.join(PATIENCE)
            finally:
                fleet.close()
            audit(system, report)
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--takeover", type=float, default=15, help="The setting takeover_seconds.")
    parser.add_argument("--gap", type=float, default=10, help="Mean seconds between faults.")
    parser.add_argument("--outage", type=float, default=5, help="Seconds for which the database is down.")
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
