"""Apart from its test, so that a forked writer has little to import."""

from tenure.core import events as ev
from tenure.core.runs import RunSettings
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.journal import Journal


def write(place, name, line):
    line.send("ready")
    line.recv()
    journal = Journal(Database(place), Chain(b"k" * 32), "ann")
    for run in range(10):
        writer = journal.begin(f"{name}.{run}", name, 11 * run)
        writer.append([ev.RunStarted("task", RunSettings("/w", "m"))])
        for _ in range(10):
            writer.append([ev.Steered("x" * 2000)])
        journal.database.check()
