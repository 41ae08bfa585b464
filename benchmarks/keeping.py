"""Whether retention bounds the database, and whether a backup of a live home restores without repeating an effect.

    python -m benchmarks.keeping growth [--days N] [--runs N] [--keep DAYS]
    python -m benchmarks.keeping live [--postgres] [--runs N]

`growth` copies one real run, with a notification and its turns in memory, into two homes under a clock that is set
forward. `live` backs up while a server and a worker do runs that each append a line to a file.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from tenure.app import auditing
from tenure.app.keeping import retention
from tenure.app.services import notifying
from tenure.app.services.jobs import Job, jobs_of
from tenure.core.model import Usage
from tenure.memory import episodes
from tenure.store.spending import Account, Spending
from tenure.testing import ScriptedModel, call
from tests.keeping.homes import ago, opened
from tests.postgres import postgres_server
from tests.support import until

TENURE = [sys.executable, "-m", "tenure"]
CONFIG = "memory: {embedder: null, reranker: null}\n"


def tenure(*arguments):
    return json.loads(subprocess.run([*TENURE, *arguments, "--json"], capture_output=True, check=False).stdout)


@contextmanager
def running(*arguments):
    with subprocess.Popen([*TENURE, *arguments, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as each:
        try:
            each.stdout.readline()
            yield
        finally:
            each.send_signal(signal.SIGTERM)


def growth(folder, model, given):
    Path("notes.txt").write_text("The tide turns at six.\n" * 100)
    model.add(call("read_file", path="notes.txt"), "The tide turns at six, as the notes say. " * 5)
    run = tenure("run", "When does the tide turn?")["run"]
    with opened() as system:
        events = [each.event for each in system.journal.records(run=run)]
    for name, config in (("off", ""), ("on", f"retention: {{runs: {given.keep}d, notifications: {given.keep}d}}")):
        (home := folder / name).mkdir()
        (home / "config.yaml").write_text(CONFIG + config)
        sizes = {}
        for day in range(1, given.days + 1):
            with ago(given.days - day * 1.0001), opened(home) as system:
                for run in (os.urandom(6).hex() for _ in range(given.runs)):
                    system.journal.begin(run, run).append(events)
                    account = Account(run, "assistant", time.strftime("%F", time.gmtime(time.time())), "scripted")
                    Spending(system.database, "owner").settle(account, Usage(2, 4000, 50), None)
                    notifying.outbox(system).add(notifying.compose(system, run, "Done", events[-1].output))
                episodes.catch_up(system.memory)
                if config:
                    retention.prune(system, system.config.retention)
            if not day % (given.days // 4):
                sizes[day] = f"{(home / 'tenure.db').stat().st_size / 1e6:.2f} MB"
        with opened(home) as system:
            print(f"retention {name}, by day: {sizes}; {auditing.verify(system, ['owner'])}", flush=True)


def answer(request):
    if request["messages"][-1]["role"] == "tool":
        return "Done."
    time.sleep(1)
    task = next(word for word in json.dumps(request["messages"][-1]).split() if word.startswith("effect-"))
    return call("shell", command=f"echo {task} >> effects")


def live(_, __, given):
    def effects():
        return Counter(Path("effects").read_text().split())

    def queue(system, template, name):
        system.journal.begin(name, name).append([replace(template, task=f"Do {name} now.")])
        jobs_of(system).add(Job("run", name, workspace=str(Path.cwd()), run=name))

    first = tenure("run", "Do effect-first now.", "--mode", "auto")["run"]
    with running("serve", "--port=0", "--concurrency=1"), running("worker", "--concurrency=1"), opened() as system:
        template = system.journal.records(run=first)[0].event
        for number in range(given.runs):
            queue(system, template, f"effect-{number}")
        until(lambda: len(effects()) > 2)
        before, made = len(effects()), tenure("backup")
        print(f"effects before and after the backup: {before}, {len(effects())}; {made['journal']}")
        print("a restore meanwhile:", tenure("restore", made["path"]), flush=True)
        until(lambda: not system.journal.runs(status=["running"]), 600)
    held = {each["kind"]: len(each["ids"]) for each in tenure("restore", made["path"])["held"]}
    with running("serve", "--port=0"), opened() as system:
        queue(system, template, "effect-last")
        until(lambda: system.journal.run("effect-last").status == "done")
        time.sleep(12)  # longer than any job's grace, or two sweeps
    print(f"held: {held}; effects: {len(effects())}, repeated: {sum(count > 1 for count in effects().values())}")
    print(tenure("database", "check"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["growth", "live"])
    parser.add_argument("--days", type=int, default=60)
    parser.add_argument("--keep", type=int, default=7)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--postgres", action="store_true")
    given = parser.parse_args()
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        model = held.enter_context(ScriptedModel(then=answer))
        url = held.enter_context(postgres_server())() if given.postgres and given.what == "live" else ""
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(model.env, PATH=path, HOME=str(folder), TENURE_HOME=str(folder / "home"))
        os.environ.update(TENURE_DATABASE_URL=url, HF_HUB_OFFLINE="1")
        for name in ("home", "work"):
            (folder / name).mkdir(0o700)
        (folder / "home/config.yaml").write_text(CONFIG)
        os.chdir(folder / "work")
        {"growth": growth, "live": live}[given.what](folder, model, given)


if __name__ == "__main__":
    main()
