"""Ways to look at a home, and to fill one quickly."""

import asyncio
import json
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from sqlalchemy import func, select

from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.runs import RunSettings
from tenure.store import schema
from tests.inside import tenure

RELEASES = Path(__file__).with_name("releases")


@contextmanager
def opened(home=None):
    system = System(announce=print, home=home)
    try:
        yield system
    finally:
        asyncio.run(system.aclose())


def unpack(archive, home):
    """As a home that was lying on the disk."""
    with tarfile.open(archive) as tar:
        tar.extractall(folder := home.with_name("unpacked"), filter="data")
    (folder / "home").rename(home)


def counts(system):
    with system.database.read() as connection:
        tables = schema.metadata.sorted_tables
        return {each.name: connection.scalar(select(func.count()).select_from(each)) for each in tables}


def files(home):
    return {path.relative_to(home): path.read_bytes() for path in home.rglob("*") if path.is_file()}


def record(system, run, *events, end="answered", session=None, parent=None, days_ago=0, **settings):
    """A run, written straight to the journal."""
    session = session or f"s-{run}"
    known = sum(len(system.journal.records(run=each.id)) for each in system.journal.runs(session=session))
    started = ev.RunStarted(f"task of {run}", RunSettings(str(Path.cwd()), "custom:scripted", **settings), parent)
    with ago(days_ago):
        system.journal.begin(run, session, known).append([started, *events, *([ev.RunEnded(end)] if end else [])])


@contextmanager
def ago(days):
    then = time.time() - days * 86400
    with mock.patch("time.time", lambda: then), mock.patch("time.time_ns", lambda: int(then * 1e9)):
        yield


def refusal(*arguments, code=2):
    done = tenure(*arguments, "--json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)["error"]
