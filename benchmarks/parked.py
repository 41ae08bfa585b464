"""What runs that are parked on approvals cost a worker, and whether they outlive it.

    python benchmarks/parked.py [--runs N] [--seconds N]

Two idle workers are measured over the same seconds, on SQLite: one with an empty home, and one whose home has the
parked runs. One run is parked by a scripted model, and the rest are copies of its events. Linux only.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tenure.app.services import jobs
from tenure.app.services.working import working
from tenure.app.system import System
from tenure.core.events import ApprovalRequested
from tenure.testing import ScriptedModel, call

TENURE = [sys.executable, "-m", "tenure"]
DELAYS = asyncio.Queue()


async def copy_run(home, run, count):
    async with System(announce=print, home=home) as system:
        events = [record.event for record in system.journal.records(run=run)]
        for name in (f"{number:012x}" for number in range(count)):
            own = [replace(each, id=f"{name}-1") if isinstance(each, ApprovalRequested) else each for each in events]
            system.journal.begin(name, name).append(own)


async def began(system, job):
    DELAYS.put_nowait(time.perf_counter() - job.arguments)


async def time_starts(home):
    jobs.HANDLERS["began"], delays = "__main__:began", []
    async with System(announce=print, home=home) as system, working(system):
        for number in range(50):
            await asyncio.sleep(0.1)
            await jobs.submit(system, jobs.Job("began", str(number), time.perf_counter()))
            delays.append(1000 * await DELAYS.get())
    print(f"From submitting a job to its start: median {statistics.median(delays):.0f} ms, longest {max(delays):.0f}")


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(root, model, count, seconds, workers):
    def place(home):
        environ = {"PATH": os.environ["PATH"], "HOME": str(root), "TENURE_HOME": str(root / home), **model.env}
        return {"cwd": root / "workspace", "env": environ, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}

    def tenure(home, *arguments):
        return subprocess.run([*TENURE, *arguments], **place(home)).stdout

    def start(home):
        workers.append(subprocess.Popen([*TENURE, "worker", "--json"], **place(home)))
        workers[-1].stdout.readline()
        return workers[-1]

    (root / "workspace").mkdir()
    first = json.loads(tenure("full", "run", "Write a note.", "--json"))
    asyncio.run(copy_run(root / "full", first["run"], count - 1))
    pair = start("empty"), start("full")
    time.sleep(5)
    before = [cpu_seconds(each) for each in pair]
    time.sleep(seconds)
    none, many = (100 * (cpu_seconds(each) - had) / seconds for each, had in zip(pair, before, strict=True))
    print(f"CPU of an idle worker: {none:.2f}% with none, {many:.2f}% with {count:,}; ratio {many / none:.2f}")

    for command in ("ps", "approvals"):
        took = []
        for home in ("empty", "full"):
            had = sum(os.times()[2:4])
            tenure(home, command)
            took.append(sum(os.times()[2:4]) - had)
        print(f"tenure {command}: {took[0]:.1f} s of CPU with none, {took[1]:.1f} s; ratio {took[1] / took[0]:.1f}")

    pair[1].kill()
    asyncio.run(time_starts(root / "full"))
    start("full")
    waiting = json.loads(tenure("full", "approvals", "--json"))
    tenure("full", "approve", waiting[-1]["id"], "--queue")
    time.sleep(5)
    written = (root / "workspace/note").exists()
    print(f"After kill -9 and a restart, {len(waiting):,} wait. The last was approved, and wrote its file: {written}")
    return len(waiting) == count and written


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=60)
    options, workers = parser.parse_args(), []
    model = ScriptedModel(call("write_file", path="note", content="A note."), "Written.")
    with model, tempfile.TemporaryDirectory() as root:
        try:
            sys.exit(not measure(Path(root).resolve(), model, options.runs, options.seconds, workers))
        finally:
            for each in workers:
                each.kill()
                each.wait()


if __name__ == "__main__":
    main()
