"""Breaks runs, workflows, trials and migrations at seeded random points, carries them on, and checks each time.

    python -m benchmarks.kills [--count N] [--seed N] [--fault kill|home|workspace|lock|provider] [--postgres]

A point is a SQL statement, a commit, a change to a file or the start of a program. There the process gets SIGKILL,
at once or up to 5 ms later; or the tmpfs of its home or workspace fills up; or another process takes the database's
lock; or the provider begins to refuse, to break off in mid-stream or to hang. A fault counts only if the work had
begun and was left unfinished. The exit code is 1 if any check failed.
"""

import argparse
import multiprocessing
import os
import random
import re
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import alembic.command  # noqa: F401  # once, and not in each process that migrates
from sqlalchemy import Engine, event

from benchmarks import kills_work as work
from tenure.store import database, schema
from tenure.testing import ScriptedModel
from tests import forks
from tests.hardship import Line, fill, own_mounts, small_disk
from tests.postgres import postgres_server

SHARES = {work.Run: 0.3, work.Workflow: 0.3, work.Trial: 0.2, work.Migration: 0.14, work.Creation: 0.06}
CAUSES = {"home": "disk space|No space", "workspace": "disk space|No space", "lock": "locked"}
FILE_EVENTS = {"os.rename", "os.link", "os.mkdir", "os.remove", "os.chmod", "subprocess.Popen", "os.posix_spawn"}
HASTY = "silence_seconds: 2\n"
PATIENCE = 120  # seconds for one command
_FORK = multiprocessing.get_context("fork")


@dataclass
class Report:
    faults: Counter = field(default_factory=Counter)  # by kind of work
    counts: Counter = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)


def _child(arguments, streams, after, points, strike):
    """Run the command, and `strike` so many points after the first statement that matches `after`."""
    armed, pid = not after, os.getpid()

    def point(statement=""):
        nonlocal armed, points
        armed = armed or bool(re.search(after, statement))
        if armed and (points := points - 1) == 0 and os.getpid() == pid:
            strike()

    def on_file(name, given):
        if name in FILE_EVENTS or (name == "open" and given[2] & (os.O_WRONLY | os.O_RDWR)):
            point()

    if strike and "TENURE_DATABASE_URL" in os.environ:
        event.listen(Engine, "before_cursor_execute", lambda _, __, sql, values, *___: point(f"{sql} {values}"))
        event.listen(Engine, "commit", lambda _: point())
    elif strike:  # from the driver, since some statements go round SQLAlchemy
        event.listen(Engine, "connect", lambda connection, _: connection.set_trace_callback(point))
    if strike:
        sys.addaudithook(on_file)
    forks.command(arguments, streams)


class Campaign:
    def __init__(self, root, fault, seed, new_database):
        self.root, self.fault, self.seed, self.new_database = root, fault, seed, new_database
        self.report, self.home, self.workspace = Report(), root / "home/tenure", root / "workspace/here"
        self.twins, self.source, self.keys = {}, defaultdict(list), {}
        self.model, self.line = None, None

    def command(self, arguments, after="", points=0, strike=None):
        """Its exit code, and what it printed."""
        streams = [Path(os.devnull), self.root / "stdout", self.root / "stderr"]
        process = _FORK.Process(target=_child, args=(arguments, streams, after, points, strike))
        process.start()
        process.join(PATIENCE)
        hung = process.exitcode is None
        process.kill()
        process.join()
        return "hung" if hung else process.exitcode, streams[1].read_text() + streams[2].read_text()

    def tenure(self, *arguments):
        code, said = self.command(list(arguments))
        if code:
            self.report.wrong.append(f"tenure {' '.join(arguments)} ended with {code}: {said[-500:]}")

    def new(self, kind, chance):
        for folder in (self.home, self.workspace):
            shutil.rmtree(folder, ignore_errors=True)
        self.workspace.mkdir()
        os.chdir(self.workspace)
        self.model.requests.clear()
        if url := self.new_database and self.new_database(ready=not issubclass(kind, work.Creation)):
            os.environ["TENURE_DATABASE_URL"] = url
        if not issubclass(kind, work.Creation):
            self.home.mkdir(0o700)
            (self.home / "config.yaml").write_text("retries: 0\nauto_install: false\n" + HASTY * bool(self.line))
        return kind(self.home, self.workspace, url, self.tenure, chance)

    def begin(self, kind, chance):
        if not issubclass(kind, work.Creation):
            (piece := self.new(kind, chance)).prepare()
            return piece
        revision = f"{chance.randrange(1, int(schema.REVISION)):04}" if kind is work.Migration else ""
        if revision and not self.source:
            self._stock_a_home(chance)
        while True:
            piece = self.new(kind, chance)
            if revision:
                piece.fill(revision, self.source, self.keys)
            if revision in self.twins:
                piece.twin = self.twins[revision]
                return piece
            self.tenure("audit", "verify")
            self.twins[revision] = work.read_tables(piece.place)

    def _stock_a_home(self, chance):
        (piece := self.new(work.Workflow, chance)).prepare()
        self.command(piece.next(self.source))
        work.Trial.prepare(piece)
        self.tenure("memory", "add", "The ledger closes on Fridays.")
        self.tenure("cron", "add", "every day at 9am", "Append.")
        self.source = work.read_tables(piece.place)
        self.keys = {path.name: path.read_bytes() for path in self.home.glob("*.key")}

    def disturbed(self, piece, arguments, tables, chance):
        """Run a command into the fault, which is over once the command has ended."""
        after, reach = piece.aim(tables)
        points, delay, room = chance.randint(1, reach), chance.choice([0, chance.random() / 200]), chance.randrange(9)
        if self.fault == "kill":
            timer = threading.Timer(delay, lambda: os.kill(os.getpid(), signal.SIGKILL))
            return self.command(arguments, after, points, timer.start if delay else timer.function)
        if self.fault == "provider":
            with self.line.failing(chance.choice(Line.FAULTS), after=chance.randrange(reach // 80 + 2)):
                return self.command(arguments)
        if self.fault == "lock":
            return self._locked(piece, arguments, after, points)
        try:
            return self.command(arguments, after, points, lambda: fill(self.root / self.fault, room * 4096))
        finally:
            (self.root / self.fault / "filler").unlink(missing_ok=True)

    def _locked(self, piece, arguments, after, points):
        asked, taken = _FORK.Event(), _FORK.Event()

        def hold():
            asked.wait()
            with closing(sqlite3.connect(piece.place, timeout=PATIENCE)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                taken.set()
                time.sleep(PATIENCE)

        (holder := _FORK.Process(target=hold)).start()
        try:
            with mock.patch.object(database, "BUSY_SECONDS", 0.3):
                return self.command(arguments, after, points, lambda: (asked.set(), taken.wait(0.05)))
        finally:
            holder.kill()
            holder.join()

    def see_through(self, kind, number, wanted):
        """One piece of work, until it is finished. It meets `wanted` faults at most."""
        chance, name = random.Random(f"{self.seed} {kind.__name__} {number}"), kind.__name__.lower()
        piece, struck, calm, typed = self.begin(kind, chance), 0, 0, []
        tables, wrong = work.read_tables(piece.place), []
        while not wrong and (arguments := piece.next(tables)):
            before, disturb = tables, struck < min(wanted, piece.most) and len(typed) < 3 * piece.most
            code, said = self.disturbed(piece, arguments, tables, chance) if disturb else self.command(arguments)
            tables, calm = work.read_tables(piece.place), calm + (not disturb)
            typed.append(f"{' '.join(arguments[:2])}: {code}")
            wrong += piece.faults(tables, before, self.model.requests)
            hit = disturb and code == (-signal.SIGKILL if self.fault == "kill" else 1)
            if "Traceback" in said or not (hit or code in (0, 3)) or calm > 8:
                wrong.append(f"it did not go on: {said[-1500:]}")
            elif hit and not re.search(CAUSES.get(self.fault, ""), said):
                wrong.append(f"the cause was not named: {said[-500:]}")
            refused = [str(each["events"]).count("No space left") for each in (before, tables)]
            if (hit and piece.next(tables)) or refused[1] > refused[0]:  # a run outlives a full workspace
                struck += 1
                self.report.counts[f"{name}s struck between an effect and its result"] += piece.is_in_doubt(tables)
            elif hit:
                self.report.counts["faults too late to count"] += 1
        if not wrong:
            self.tenure("audit", "verify")
            wrong += piece.last_faults(work.read_tables(piece.place))
        self.report.wrong += [f"{name} {number}: {each} (after {'; '.join(typed)})" for each in wrong]
        self.report.faults[name] += struck
        self.report.counts[f"{name}s"] += 1
        finished = work.events(tables, "call_finished") if kind is not work.Migration else ()
        self.report.counts.update(f"calls {each['outcome']}" for each in finished)
        return struck


def campaign(counts, fault="kill", seed=1, new_database=None):
    """`counts` gives the number of faults for each kind of work. Call it in a process of its own."""
    if fault in ("home", "workspace"):
        own_mounts()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        for name in ("home", "workspace", "temp"):
            (root / name).mkdir()
        if fault in ("home", "workspace"):
            stack.enter_context(small_disk(root / fault))
        stack.callback(os.chdir, "/")
        going = Campaign(root, fault, seed, new_database)
        going.model = stack.enter_context(ScriptedModel(then=work.answer))
        environ = going.model.env | {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HF_HUB_OFFLINE": "1"}
        environ |= {"HOME": str(root / "home"), "TENURE_HOME": str(going.home), "TMPDIR": str(root / "temp")}
        if fault == "provider":
            going.line = stack.enter_context(Line(going.model.url))
            environ["TENURE_BASE_URL"] = going.line.url
        stack.enter_context(mock.patch.dict(os.environ, environ, clear=True))
        stack.enter_context(mock.patch.object(tempfile, "tempdir", environ["TMPDIR"]))
        for kind, count in counts.items():
            for number in range(5 * count):
                if count > 0 and len(going.report.wrong) < 10:
                    count -= going.see_through(kind, number, count)
    return going.report


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--fault", choices=["kill", "home", "workspace", "lock", "provider"], default="kill")
    parser.add_argument("--only", choices=[each.__name__.lower() for each in SHARES])
    parser.add_argument("--postgres", action="store_true", help="For kills and a provider that vanishes.")
    options = parser.parse_args()
    reached = {"workspace": 1, "provider": 3, "lock": 3}.get(options.fault, len(SHARES))
    shares = {e: share for e, share in list(SHARES.items())[:reached] if options.only in (None, e.__name__.lower())}
    counts = {each: round(options.count * share / sum(shares.values())) for each, share in shares.items()}
    if options.fault in ("home", "workspace"):
        own_mounts()
    with mock.patch.dict(os.environ, {"LANG": "C.UTF-8"}, clear=True):
        import tests.preloaded  # noqa: F401
    with ExitStack() as stack:
        server = stack.enter_context(postgres_server()) if options.postgres else None
        report = campaign(counts, options.fault, options.seed, server)
    print(f"{report.faults.total()} faults, {sum(os.times()[:4]):.0f} s of CPU", dict(report.faults), sep="\n")
    print(dict(+report.counts), "\n".join(report.wrong) or "Nothing was lost or repeated.", sep="\n")
    sys.exit(bool(report.wrong))


if __name__ == "__main__":
    main()
