import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, make_url, text

from tenure.core import events as ev
from tenure.core.checks import Check
from tenure.core.effects import Effect
from tenure.core.errors import InputError, RunLostError, TenureError
from tenure.core.messages import AssistantMessage, Image, ToolCall
from tenure.core.model import ToolSpec, Usage
from tenure.core.runs import RunSettings
from tenure.store import locks, schema, upgrade
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.journal import Journal
from tenure.store.schema import gateways, users
from tenure.store.trail import StoredTrail, all_owners
from tenure.store.verify import verify
from tests import forks
from tests.store.writers import write

START = ev.RunStarted("task", RunSettings("/w", "custom:m"))
CALL = ToolCall("c", "t", '{"a": 1', {"extra_content": {"signature": "s"}})
ONE_OF_EACH = [
    START,
    ev.Attached("a.png", "", (Image("image/png", "AAAA"),)),
    ev.Briefed({"z": "1", "a": "2"}, (ToolSpec("t", "d", {"type": "object"}),)),
    ev.Recalled("text", (ev.Cited("memory", "/user/a", 2),), True, "memory"),
    ev.Steered("nul \x00 and 😀"),
    ev.Continued("task"),
    ev.ImagesDropped("why"),
    ev.Spent("summariser", "m", Usage(1, 2, 3)),
    ev.FailedOver("m", "n", "why"),
    ev.Overflowed("m", 8000),
    ev.Compacted("summarise", {3: 0}, 2, "digest", "summary"),
    ev.CompactionFailed("why"),
    ev.Replied(AssistantMessage("hi", (CALL,), "hm", "m", {"parts": [1]}), Usage(1, 2, 3, cost_usd=None), "length"),
    ev.ApprovalRequested("r-1", "c", "t", {"n": [1.5, None, 10**30]}, Effect.WRITE, "why", dangers=("d",)),
    ev.Delegated("c1", "r2", "child-1", "coder", "background"),
    ev.Declined("not logs"),
    ev.Intervened("hook a", "call", "deny", "why", "c1", "false"),
    ev.Assigned((Check("command", "pytest", ("tests",)),), inputs=("a.log",), fingerprint="f", drawn=True, term=2),
    ev.Probed(False, "digest"),
    ev.Checked(False, "1 failed"),
    ev.Violated("Never push.", "critical", "git push", "c1"),
    ev.TierChanged("coder", "student", "intern", "readiness 0.61"),
    ev.Administered("coder", "paused", by="ann"),
    ev.AccountChanged("ann", "added", by="owner"),
    ev.RunEnded("approval"),
    ev.RunResumed(),
    ev.ApprovalAnswered("r-1", True, "owner"),
    ev.CallStarted("c", "t", Effect.WRITE, "s", "rule", False),
    ev.CallFinished("c", "t", "ok", "text", {"diff": "+"}),
]


@pytest.fixture
def place(database_url, tmp_path):
    return database_url or tmp_path / "tenure.db"


@pytest.fixture
def journal(place):
    database = Database(place)
    yield Journal(database, Chain(b"k" * 32), "ann")
    database.close()


def test_every_kind_of_event_comes_back_as_it_was_stored(journal):
    assert {event.kind for event in ONE_OF_EACH} == set(ev.EVENT_TYPES)
    journal.begin("r", "s").append(ONE_OF_EACH)
    assert [record.event for record in journal.records(run="r")] == ONE_OF_EACH
    assert verify(journal).problems == ()


def test_the_trail_gives_runs_by_their_last_event_up_to_a_time(journal):
    first, trail = journal.begin("a", "s"), StoredTrail(journal.database, "ann")
    first.append([START])
    journal.begin("b", "t").append([START])
    first.append([ev.RunEnded("answered")])
    (a_began, a_ended), (b_began,) = ([each.at for each in trail.entries(run)] for run in "ab")
    assert trail.latest(2**62, 5) == [(a_ended, "a"), (b_began, "b")]
    assert trail.latest(b_began, 5) == [(b_began, "b"), (a_began, "a")]
    assert trail.latest(a_began, 5) == [(a_began, "a")]
    assert all_owners(journal.database) == ["ann"]


def test_a_process_that_lost_its_run_can_append_no_more(journal):
    zombie = journal.begin("r", "s")
    zombie.append([START])
    heir = journal.claim(journal.records(run="r")[-1])
    with pytest.raises(RunLostError):
        zombie.append([ev.CallStarted("c", "t", Effect.WRITE, "", "", False)])
    heir.append([ev.RunResumed()])
    assert [record.event.kind for record in journal.records(run="r")] == ["run_started", "run_resumed"]


def test_a_run_cannot_be_claimed_on_stale_knowledge(journal):
    holder = journal.begin("r", "s")
    holder.append([START])
    seen = journal.records(run="r")[-1]
    holder.append([ev.Continued("task")])
    with pytest.raises(RunLostError):
        journal.claim(seen)
    holder.append([ev.RunEnded("answered")])


@pytest.mark.parametrize(
    ("end", "then"),
    [("answered", ev.RunResumed()), ("approval", ev.Continued("task")), ("max_steps", ev.RunEnded("answered"))],
)
def test_an_illegal_transition_stores_nothing(journal, end, then):
    writer = journal.begin("r", "s")
    writer.append([START])
    with pytest.raises(TenureError, match="cannot take"):
        writer.append([ev.RunEnded(end), then])
    assert (len(journal.records(run="r")), journal.run("r").status) == (1, "running")


def test_an_owner_reaches_nothing_of_another(journal):
    journal.begin("r", "s").append([START])
    other = replace(journal, owner="bob")
    assert (other.runs(), other.records(run="r"), other.records(session="s")) == ([], [], [])
    with pytest.raises(InputError):
        other.run("r")
    with pytest.raises(RunLostError):
        other.claim(journal.records(run="r")[-1])


def test_every_table_has_an_owner():
    nobodys = (users.attempts, gateways.inbox, gateways.gateways)  # strangers', and the home's
    tables = [each for each in schema.metadata.tables.values() if each not in nobodys]
    assert all(not table.c.owner.nullable for table in tables)


@pytest.mark.parametrize(("tables", "number"), [("0017", "0022"), ("0022", "0022")])
@pytest.mark.empty_database
def test_the_migrations_arrive_at_the_schema(place, tables, number):
    url = make_url(place).set(drivername="postgresql+psycopg") if isinstance(place, str) else f"sqlite:///{place}"
    engine = create_engine(url)
    with engine.begin() as connection:
        upgrade.migrate(connection, tables)
        connection.execute(text("UPDATE alembic_version SET version_num = :number"), {"number": number})
        upgrade.upgrade(connection)
        assert upgrade.revision(connection) == schema.REVISION
        declared = {"include_name": lambda name, *_: not str(name).startswith("memory_words")}  # those are plain DDL
        assert compare_metadata(MigrationContext.configure(connection, opts=declared), schema.metadata) == []
    engine.dispose()


def test_no_migration_is_empty():
    """A database that has passed an empty one would never get what is written into it later."""
    paths = list(Path(upgrade.__file__).with_name("migrations").glob("versions/0*.py"))
    assert len(paths) == int(schema.REVISION)
    assert [path.name for path in paths if "op." not in path.read_text()] == []


def test_what_a_later_release_wrote_is_refused_not_misread(journal, place):
    journal.begin("r", "s").append([START])
    with journal.database.write() as connection:
        connection.execute(text("UPDATE events SET version = 99"))
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(TenureError, match="Upgrade Tenure"):
        journal.records(run="r")
    with pytest.raises(InputError, match="Upgrade Tenure"):
        Database(place)


@pytest.mark.empty_database
def test_processes_that_create_check_and_write_one_database_at_once_lose_no_row(place):
    lines = [multiprocessing.Pipe() for _ in range(4)]
    writers = [forks.fork(write, place, str(number), theirs) for number, (_, theirs) in enumerate(lines)]
    assert all(ours.poll(120) for ours, _ in lines)
    for ours, _ in lines:
        ours.send("go")
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 4
    database = Database(place)
    found = verify(Journal(database, Chain(b"k" * 32), "ann"))
    database.close()
    assert (found.runs, found.events, found.problems) == (40, 440, ())


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "tenure.db").write_text("my notes " * 100)
    with pytest.raises(TenureError, match=r"tenure\.db.*not a database"):
        Database(path)
    assert path.read_text() == "my notes " * 100


def test_a_session_has_one_line_of_history_even_without_the_lock_files(journal):
    journal.begin("r1", "s").append([START, ev.RunEnded("model_error")])
    failed = journal.records(run="r1")[-1]
    journal.begin("r2", "s", known=2).append([START])
    with pytest.raises(RunLostError):
        journal.claim(failed)
    with pytest.raises(RunLostError):
        journal.begin("r3", "s", known=2).append([START])


def test_one_unreadable_run_does_not_hide_the_others(journal):
    for name in ("a", "b"):
        journal.begin(name, name).append([START])
    with journal.database.write() as connection:
        connection.execute(text("UPDATE events SET payload = NULL WHERE run = 'a'"))
    assert [info.task for info in journal.runs()] == ["task", "(unreadable)"]


def test_a_lock_has_one_holder_however_it_is_fought_over(tmp_path):
    def contend(_):
        for _ in range(150):
            with suppress(locks.BusyError), locks.hold(tmp_path, "s"):
                (tmp_path / "inside").touch(exist_ok=False)
                (tmp_path / "inside").unlink()
                won.append(1)

    won = []
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(contend, range(3)))
    assert (len(won) > 100, locks.is_held(tmp_path, "s")) == (True, False)
