"""Two homes on one PostgreSQL database stand for two machines."""

import shutil
from contextlib import contextmanager

import pytest
from sqlalchemy import text

from tenure.app import launch, locating
from tenure.app.budgets import Budget
from tenure.app.live import Surface
from tenure.app.services.working import check_key
from tenure.app.system import System
from tenure.core.errors import DatabaseAwayError, InputError
from tenure.core.events import RunStarted, Steered
from tenure.store import locks
from tenure.store.jobs import Offer
from tenure.store.spending import Account, Amount, Scope

pytestmark = pytest.mark.anyio


@pytest.fixture
async def machines(new_postgres_database, tmp_path, model):
    url = new_postgres_database()
    one, other = (
        System(announce=print, home=tmp_path / name, flags={"database_url": url, "machine": name}) for name in "ab"
    )
    async with one, other:
        one.journal.begin("r", "s").append([RunStarted("Count", one.settings(tmp_path, model.name))])
        shutil.copy(one.home / "journal.key", other.home)
        yield one, other


async def test_a_run_is_live_everywhere_until_its_holder_falls_silent(machines, model):
    one, other = machines
    info = other.journal.run("r")
    with locks.hold(one.locks, "s"):
        assert locating.state_of(other, info) == "running"
        with pytest.raises(locks.BusyError, match=r"in process \d+ on a"):
            await launch.resume(other, Surface(), "r")
        other.presence.patience = 0
        assert locating.state_of(other, info) == "dead"
        model.add("One.")
        assert (await (await launch.resume(other, Surface(), "r")).finish()).output == "One."


async def test_what_another_machine_sets_aside_is_not_taken_for_spent(machines):
    one, other = machines
    budget, amount = Budget("day", Scope(), None, 100), Amount(60)
    with locks.hold(one.meter.locks, "hold-1"):
        with one.meter.spending.reserving() as books:
            books.hold("hold-1", Account("r", "assistant", "2031-01-01", "m"), amount)
        with other.meter.spending.reading() as books:
            assert other.meter.taken(books, budget) == (Amount(), amount)
    with other.meter.spending.reading() as books:
        assert other.meter.taken(books, budget) == (amount, Amount())


async def test_a_worker_with_another_key_is_refused(machines, tmp_path):
    check_key(machines[1])
    flags = {"database_url": machines[0].config.database_url}
    async with System(announce=print, home=tmp_path / "c", flags=flags) as stranger:
        with pytest.raises(InputError, match=r"Copy journal\.key"):
            check_key(stranger)


async def test_a_commit_whose_answer_is_lost_is_stored_once(machines, monkeypatch):
    one, _ = machines
    writer, write = one.journal.claim(one.journal.records(run="r")[-1]), one.database.write

    @contextmanager
    def unanswered(**options):
        monkeypatch.setattr(one.database, "write", write)
        with write(**options) as connection:
            yield connection
        with write() as connection:
            connection.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))

    monkeypatch.setattr(one.database, "write", unanswered)
    one.database.worker = "w"
    writer.append([Steered("first")])
    writer.append([Steered("second")])
    assert [each.event.text for each in one.journal.records(run="r")[1:]] == ["first", "second"]


async def test_a_run_that_loses_the_database_has_not_failed(machines, monkeypatch):
    one, other = machines

    def away(*_):
        with one.database.write() as connection:
            connection.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))

    monkeypatch.setattr(type(one.meter), "reserve", away)
    with pytest.raises(DatabaseAwayError):
        await (await launch.resume(one, Surface(), "r")).finish()
    assert locating.is_dead(other, other.journal.run("r"))


async def test_the_locks_of_a_worker_that_was_written_off_are_broken(database_url):
    async with System(announce=print) as paused, System(announce=print) as taker:
        paused.presence.join(Offer([], ""), "")
        paused.locks.worker = paused.presence.id
        stale = locks.hold(paused.locks, "s")
        stale.__enter__()
        assert locks.is_held(taker.locks, "s") and not taker.presence.to_write_off()
        taker.presence.write_off(paused.presence.id)
        assert not locks.is_held(taker.locks, "s")
        with locks.hold(taker.locks, "s"):
            stale.__exit__(None, None, None)
            assert locks.is_held(taker.locks.folder, "s") and locks.is_held(paused.locks, "s")


async def test_a_worker_that_is_written_off_loses_its_transactions(machines):
    paused, taker = machines
    paused.database.worker = paused.presence.id
    with pytest.raises(DatabaseAwayError, match="administrator command"), paused.database.write(lock=7) as connection:
        taker.presence.write_off(paused.presence.id)
        with taker.database.write(lock=7):
            connection.execute(text("SELECT 1"))
