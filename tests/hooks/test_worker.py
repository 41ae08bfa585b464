import asyncio
import os
import time
from contextlib import asynccontextmanager

import pytest

from tenure.app.services import working
from tenure.app.services.hooks import acting, firing, serving, timers
from tenure.store.hooks import UNDER_WAY
from tests.hooks.support import hooks, notified, opened, outcomes, run

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(serving, "LOOK_SECONDS", 0.05)


async def until(condition):
    async with asyncio.timeout(30):
        while not (found := condition()):
            await asyncio.sleep(0.02)
    return found


@asynccontextmanager
async def two_watchers():
    async with opened() as one, opened() as other:
        tasks = [asyncio.create_task(serving.serve(each)) for each in (one, other)]
        try:
            yield one
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


async def awake(log, path):
    """A watcher says nothing when it has begun."""
    await until(lambda: log.find() or path.write_text("x") is None)


async def test_each_change_fires_once_among_workers_through_replacements(workspace):
    (workspace / ".git").mkdir()
    (workspace / ".gitignore").write_text("build/\n")
    hooks({"on": "file_changed", "workspace": str(workspace), "files": "*.py", "debounce": 0.01, "notify": "x"})
    async with two_watchers() as system:
        log, files = firing.log_of(system), []

        async def changed(*names):
            async with asyncio.timeout(30):
                while not {*names} <= {*files}:
                    await asyncio.sleep(0.02)
                    for each in log.find(states=UNDER_WAY):
                        # A watcher that lags may look only once the folder has been replaced, and find its files gone.
                        gone = each.data["deleted"] if workspace.with_name("old").exists() else []
                        files.extend(os.path.relpath(p, workspace) for p in each.data["files"] if p not in gone)
                        await acting.carry_out(system, each.id)

        def staged(name):
            (folder := workspace.with_name("staged")).mkdir()
            (folder / name).write_text("x")
            return folder

        await awake(log, workspace / "awake.py")
        (workspace / "build").mkdir()
        for name in ("build/no.py", ".git/no.py", "no.txt", "a.py"):
            (workspace / name).touch()
        await changed("a.py")
        (workspace / "draft").write_text("new")
        (workspace / "draft").replace(workspace / "a.py")
        staged("b.py").rename(workspace / "src")
        await changed("src/b.py")
        (workspace / "src/c.py").touch()
        await changed("src/c.py")
        new = staged("d.py")
        workspace.rename(workspace.with_name("old"))
        new.rename(workspace)
        await changed("d.py")
        (workspace / "e.py").touch()
        await changed("e.py")
    assert sorted(each for each in files if each != "awake.py") == [
        "a.py",
        "a.py",
        "d.py",
        "e.py",
        "src/b.py",
        "src/c.py",
    ]


@pytest.mark.parametrize("action", [{"run": "echo >>out"}, {"notify": "x", "to": "file:out"}])
async def test_a_worker_takes_up_a_new_hook_and_pauses_one_that_feeds_itself(workspace, monkeypatch, action):
    monkeypatch.setattr(firing, "DEEPEST", 2)
    async with opened() as system, working.working(system):
        hooks({"name": "h", "on": "file_changed", "workspace": str(workspace), "debounce": 0.01, **action})
        await awake(log := firing.log_of(system), workspace / "start")
        await until(log.paused)
    assert (log.find()[0].chain, log.find()[0].state) == (("h",) * 3, "skipped")
    assert "2 hooks in a row" in (await notified())[0]


async def test_an_action_that_crashes_is_recorded_and_holds_nothing_up(model, monkeypatch):
    monkeypatch.setattr(acting, "_act", lambda *_: 1 / 0)
    hooks({"name": "h", "on": "run_start", "notify": "x"})
    model.add("Done.")
    await run()
    assert await outcomes() == [("h", "failed")]


async def test_a_timer_fires_once_for_each_slot_among_workers(workspace, database_url, monkeypatch):
    monkeypatch.setattr(timers, "slot_after", lambda hook, environ, after: slots[0] if after < slots[0] else None)
    slots = [time.time() + 3600]
    hooks({"on": "timer", "every": "1h", "notify": "{{ time }}"})
    async with opened() as one, opened() as other:
        (hook,) = one.hooks.runtime.book.of_home()
        assert one.database and other.database
        slots[0] = time.time() + 0.1
        await asyncio.gather(timers.keep_time(one, hook), timers.keep_time(other, hook))
    assert len(await notified()) == 1


async def test_workers_agree_on_slots():
    hooks({"on": "timer", "every": "15m", "notify": "x"}, {"on": "timer", "when": "0 9 * * *", "notify": "x"})
    async with opened() as system:
        interval, daily = system.hooks.runtime.book.of_home()
    start = 1_800_000_000
    assert {timers.slot_after(interval, {}, start + late) for late in (0, 1.5, 899)} == {start + 900}
    assert timers.slot_after(daily, {"TZ": "UTC"}, start) == start + 3600
