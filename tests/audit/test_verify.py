from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from tenure.core.errors import TenureError
from tenure.core.events import RunEnded, RunStarted, Steered
from tenure.core.runs import RunSettings
from tenure.store.schema import events, runs
from tenure.store.verify import verify
from tests.support import tenure, tenure_json

STARTED = RunStarted("task", RunSettings("/w", "custom:m"))
THIRD = "WHERE run = 'b' AND seq = 3"
EVENT_COLUMNS = {"owner": "'x'", "at": "at + 1", "kind": "'attached'", "version": "2", "payload": "'{}'"}
EVENT_COLUMNS |= {"salt": "NULL", "digest": "link", "link": "digest", "seq": "9"}
RUN_COLUMNS = {"number": "9", "session": "'x'", "workspace": "'/x'", "status": "'failed'", "length": "3"}
RUN_COLUMNS |= {"key_id": "'x'", "seal": "'x'", "updated": "updated + 1", "parent": "'a'"}

# Each change to run b, and the event that is to be named.
CHANGES = {
    **{f"UPDATE events SET {column} = {value} {THIRD}": 3 for column, value in EVENT_COLUMNS.items()},
    f"UPDATE events SET payload = NULL {THIRD}": 3,
    f"UPDATE events SET salt = salt || substr(payload, 1, 1), payload = substr(payload, 2) {THIRD}": 3,
    f"UPDATE events SET run = 'c', seq = 5 {THIRD}": 3,
    **{f"DELETE FROM events WHERE run = 'b' AND seq = {seq}": seq for seq in (1, 2, 4)},
    "DELETE FROM events WHERE run = 'b'": 1,
    "DELETE FROM events WHERE run = 'b' AND seq = 4; UPDATE runs SET length = 3, status = 'running' WHERE id = 'b'": 4,
    f"UPDATE events SET seq = 9 {THIRD}; UPDATE events SET seq = 3 WHERE run = 'b' AND seq = 2; "
    "UPDATE events SET seq = 2 WHERE seq = 9": 2,
    f"INSERT INTO events (run, seq, owner, at, kind, version, payload, salt, digest, link) "
    f"SELECT run, 5, owner, at, kind, version, payload, salt, digest, link FROM events {THIRD}; "
    "UPDATE runs SET length = 5 WHERE id = 'b'": 5,
}


def fill(system):
    for run in "abc":
        system.journal.begin(run, f"s{run}").append([STARTED, Steered("one"), Steered("two"), RunEnded("answered")])


def alter(system, statements):
    with system.database.write() as connection:
        for statement in statements.split("; "):
            connection.execute(text(statement))


def problems_after(system, statements):
    """The journal is put back afterwards, which is much quicker than making a database for each change."""
    with system.database.read() as connection:
        saved = {table: connection.execute(table.select()).mappings().all() for table in (runs, events)}
    alter(system, statements)
    found = verify(system.journal).problems
    alter(system, "DELETE FROM events; DELETE FROM runs")
    with system.database.write() as connection:
        for table, rows in saved.items():
            connection.execute(table.insert(), [dict(row) for row in rows])
    assert not verify(system.journal).problems
    return found


async def test_any_change_to_an_event_is_found_and_placed(database_url, system):
    fill(system)
    for change, seq in CHANGES.items():
        assert [(each.run, each.seq) for each in problems_after(system, change)][:1] == [("b", seq)], change


async def test_any_change_to_a_run_is_found(database_url, system):
    fill(system)
    alter(system, "INSERT INTO owners (owner, runs, seal) VALUES ('other', 0, '')")
    for column, value in (RUN_COLUMNS | {"owner": "'other'"}).items():
        found = problems_after(system, f"UPDATE runs SET {column} = {value} WHERE id = 'b'")
        assert [each.run for each in found][:1] == ["b"], column


async def test_runs_removed_whole_are_found(database_url, system):
    fill(system)
    for run, where in {"a": "the start and run b", "b": "run a and run c", "c": "run b and the end"}.items():
        found = problems_after(system, f"DELETE FROM events WHERE run = '{run}'; DELETE FROM runs WHERE id = '{run}'")
        assert [each.text for each in found] == [f"a run was removed between {where}"]
    assert "3 runs were removed" in problems_after(system, "DELETE FROM events; DELETE FROM runs")[0].text
    alter(system, "DELETE FROM events WHERE run = 'c'; DELETE FROM runs WHERE id = 'c'; UPDATE owners SET runs = 2")
    assert "count of runs was edited" in verify(system.journal).problems[0].text


async def test_resuming_cannot_seal_over_a_cut(database_url, system):
    fill(system)
    alter(system, "DELETE FROM events WHERE seq = 4; UPDATE runs SET length = 3, status = 'running'")
    with pytest.raises(TenureError, match="was altered"):
        system.journal.claim(system.journal.records(run="c")[-1])


async def test_live_runs_are_no_problem(database_url, system):
    journal = system.journal

    def write():
        for run in range(30):
            writer = journal.begin(f"r{run}", f"s{run}")
            for event in (STARTED, Steered("one"), RunEnded("answered")):
                writer.append([event])

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert not verify(journal).problems
    writing.result()
    found = verify(journal)
    assert (found.problems, found.events) == ((), 90)


async def test_the_command_names_the_run_and_the_event(system, home):
    fill(system)
    assert tenure_json("audit", "verify") == {
        "ok": True,
        "runs": 3,
        "events": 12,
        "amended": 0,
        "problems": [],
        "expired": 0,
    }
    alter(system, f"UPDATE events SET payload = '{{}}' {THIRD}")
    done = tenure("audit", "verify")
    assert (done.returncode, done.stdout) == (1, "Run b, event 3: the event's content was edited.\n")
    (home / "journal.key").write_text("ab" * 32)
    found = tenure_json("audit", "verify", code=1)
    assert not found["ok"] and all("another key" in problem["text"] for problem in found["problems"])
