"""What users cost a server while they do nothing.

    python benchmarks/users.py [--users N] [--seconds N]

Two idle workers are measured over the same seconds, on SQLite: one whose home has only its owner, and one whose home
has the users, each with a schedule that is not due. Linux only.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from parked import cpu_seconds

from tenure.app.services.schedules import keeping
from tenure.app.system import System
from tenure.app.users import accounts


def resident_kb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1000


def cost(work, names):
    """CPU milliseconds and kB for each, once the first has paid for the imports."""
    work(names[0])
    began, held = time.process_time(), resident_kb()
    for name in names[1:]:
        work(name)
    return 1000 * (time.process_time() - began) / len(names[1:]), (resident_kb() - held) / len(names[1:])


async def populate(home, count):
    names = [f"user{number}" for number in range(count)]
    async with System(announce=print, home=home) as server:
        for name in names:
            system = server.acting_for(accounts.add(server, name).name)
            wishes = keeping.Wishes(when="every 30d", task="Report.")
            keeping.add(system, keeping.draft(system, wishes, system.workspace, time.time()))
    async with System(announce=print, home=home) as server:
        print("A user's system: {:.2f} ms and {:.0f} kB".format(*cost(server.acting_for, names)))
        print(
            "Their tools, at their first run: {:.1f} ms and {:.0f} kB".format(
                *cost(lambda e: server.acting_for(e).toolbox, names)
            )
        )


def idle(homes, seconds):
    command, workers = [sys.executable, "-m", "tenure", "worker", "--json"], []
    try:
        for home in homes:
            environ = {"PATH": os.environ["PATH"], "HOME": str(home.parent), "TENURE_HOME": str(home)}
            workers.append(subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
            workers[-1].stdout.readline()
        time.sleep(5)
        before = list(map(cpu_seconds, workers))
        time.sleep(seconds)
        return [100 * (cpu_seconds(each) - was) / seconds for each, was in zip(workers, before, strict=True)]
    finally:
        for each in workers:
            each.terminate()
            each.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--users", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=30)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        asyncio.run(populate(Path(root, "team"), given.users))
        alone, team = idle([Path(root, "alone"), Path(root, "team")], given.seconds)
    print(f"An idle worker: {alone:.1f}% of a core alone, {team:.1f}% with {given.users} users ({team / alone:.1f}x)")
