"""Whatever is appended, in whatever order, comes back and verifies, and no change to it goes unnoticed."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tenure.core import events as ev
from tenure.core.runs import RunSettings
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.journal import Journal
from tenure.store.schema import events
from tenure.store.verify import verify

TEXT = st.text(st.sampled_from("a\0\"\\\r\n'%😀\u2028\ufeff") | st.characters(codec="utf-8"), max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
DETAILS = st.dictionaries(TEXT, SCALARS | st.lists(SCALARS, max_size=2), max_size=2)
EVENTS = st.builds(ev.Steered, TEXT) | st.builds(ev.CallFinished, TEXT, TEXT, st.just("ok"), TEXT, DETAILS)
# The run, whether another process takes it over first, and what is appended in one go.
APPENDS = st.tuples(st.sampled_from("abc"), st.booleans(), st.lists(EVENTS, min_size=1, max_size=3))
OWNERS = itertools.count()


@pytest.fixture
def shared(database_url, tmp_path):
    database = Database(database_url or tmp_path / "tenure.db")
    yield Journal(database, Chain(b"k" * 32), "")
    database.close()


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(APPENDS, min_size=1, max_size=6), st.sampled_from([None, "payload", "kind", "at"]), st.data())
def test_any_history_comes_back_and_verifies_until_one_event_is_changed(shared, appends, column, data):
    journal, writers, written = replace(shared, owner=f"user{next(OWNERS)}"), {}, {}
    for name, taken_over, some in appends:
        run = f"{journal.owner}-{name}"
        if run not in writers:
            writers[run], written[run] = journal.begin(run, run), []
            some = [ev.RunStarted("task", RunSettings("/w", "custom:m")), *some]
        elif taken_over:
            writers[run] = journal.claim(journal.records(run=run)[-1])
        writers[run].append(some)
        written[run] += some
    assert {run: [each.event for each in journal.records(run=run)] for run in written} == written
    assert verify(journal).problems == ()

    run = data.draw(st.sampled_from(sorted(written)))
    chosen = (events.c.run == run) & (events.c.seq == data.draw(st.integers(1, len(written[run]))))
    with journal.database.write() as connection:
        changed = column and {column: events.c[column] + (1 if column == "at" else " ")}
        connection.execute((events.update().values(changed) if changed else events.delete()).where(chosen))
    assert {problem.run for problem in verify(journal).problems} == {run}
