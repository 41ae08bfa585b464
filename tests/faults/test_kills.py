"""A short form of `benchmarks.kills`."""

import sqlite3
from contextlib import closing

import pytest

from benchmarks import kills
from benchmarks import kills_work as work
from tenure.cli.command import open_system
from tenure.core.errors import DatabaseAwayError
from tenure.core.events import CallFinished
from tenure.store.writer import Writer
from tests.hardship import apart
from tests.inside import tenure, tenure_json
from tests.workflows.making import write


def campaign(counts, fault):
    report = kills.campaign(counts, fault)
    assert not report.wrong, report.wrong
    assert report.faults.total() == sum(counts.values()), report


@pytest.mark.parametrize(
    ("fault", "counts"),
    [("kill", {work.Trial: 2, work.Migration: 1, work.Creation: 1}), ("home", {work.Workflow: 2})],
)
def test_work_that_is_broken_at_random_points_goes_on_with_nothing_lost_or_repeated(fault, counts):
    apart(campaign, counts, fault)


def test_the_checks_see_what_is_lost_or_repeated(home, workspace, model):
    model.add(*[work.answer] * 2)
    (piece := work.Run(home, workspace, None, tenure, None)).prepare()
    assert tenure("run", "Append one.", "--mode", "auto").returncode == 0
    before = work.read_tables(piece.place)
    assert list(piece.faults(before, before, model.requests)) == []
    (workspace / "effects").write_text("word0\nword0\nword7\n")
    (workspace / "notes").write_text("")
    with closing(sqlite3.connect(piece.place)) as connection, connection:
        connection.execute("DELETE FROM events WHERE kind = 'call_finished'")
    found = "\n".join(piece.faults(work.read_tables(piece.place), before, model.requests))
    for sign in ("is broken", "events was lost", "given was lost", "happened 2 times", "no intent", "half written"):
        assert sign in found


@pytest.mark.parametrize(
    ("change", "table"),
    [
        ("agents grant ada intern", "agent_terms"),
        ("agents pause ada", "agents"),
        ("agents assign ada Count.", "agent_inbox"),
        ("secrets remove KEY", "secrets"),
        ("users add bob", "users"),
        ("users token", "user_tokens"),
        ("cron add hourly Count.", "schedules"),
    ],
)
def test_a_change_is_not_stored_without_its_entry_in_the_audit_trail(change, table, home, workspace, monkeypatch):
    def refuse(*_):
        raise DatabaseAwayError("No room.")

    def rows():
        return work.read_tables(home / "tenure.db")[table]

    tenure("agents", "new", "ada", "--charter", "Counts.")
    with open_system() as system:
        system.vault.put("KEY", "a long value")
    before = rows()
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "append", refuse)
        assert "No room." in tenure(*change.split()).stderr
    assert rows() == before
    assert tenure(*change.split()).returncode == 0
    assert rows() != before


def test_an_answer_to_a_workflow_stands_when_its_task_is_taken_up_again(workspace, monkeypatch):
    def crash(writer, events):
        if isinstance(events[0], CallFinished):
            monkeypatch.setattr(Writer, "append", append)
            raise DatabaseAwayError("Gone.")
        append(writer, events)

    [asked] = tenure_json("workflow", "run", write("tasks: [{id: a, approval: 'Go?'}]"), code=3)["approvals"]
    append = Writer.append
    monkeypatch.setattr(Writer, "append", crash)
    assert tenure_json("approve", asked["id"])["status"] == "done"
    assert Writer.append is append
