"""One user reaches nothing of another's: by recall, profile, session search or resuming, nor through a worker."""

import json
import re
import time

import pytest
from sqlalchemy import func, select

from tenure.app import control, launch, locating, skills, undoing
from tenure.app.agents import hiring, inbox
from tenure.app.agents.positionfile import Given
from tenure.app.chores import Chores
from tenure.app.learning import craft
from tenure.app.learning.bank import bank
from tenure.app.live import Surface
from tenure.app.services import jobs, notifying, upkeep
from tenure.app.services.hooks import polling
from tenure.app.services.schedules import keeping
from tenure.app.services.workflows import library, starting
from tenure.app.services.working import working
from tenure.app.users import accounts
from tenure.core.errors import InputError
from tenure.learning.cases import Case
from tenure.memory import episodes
from tenure.skills.drafts import prepare
from tenure.store import locks, schema, users_erasing
from tenure.testing import call
from tests.support import program, results, write_home
from tests.users.acting import eventually, remember, run, skill, told, user, yes

pytestmark = pytest.mark.anyio


async def furnish(system, model, mark):
    """The same names for everybody, with a mark in each."""
    remember(system, f"My harbour is {mark}.", "/user/profile")
    remember(system, f"The harbour code is {mark}.", "/shared")
    skills.library(system).add(prepare(skill("harbour", mark), "harbour"))
    hiring.hire(system, "pilot", Given({"charter": f"Knows the harbour {mark}."}), None, None)
    flow = f"name: tides\ntasks: [{{id: a, agent: assistant, prompt: 'Workflow about the harbour {mark}'}}]"
    library.add(system, starting.from_text(system, flow, system.workspace))
    system.vault.put(mark.upper(), "a-value-that-is-secret")
    await told(system, model, call("write_file", path="harbour.txt", content=mark), task=f"The harbour is {mark}.")
    return system.journal.runs(limit=1)[0]


def marks(value):
    return set(re.findall(r"\b(?:amber|birch|cedar)\b", str(value).lower()))


async def test_nothing_of_anothers_is_found_or_resumed(database_url, server, model, ann, bob):
    others = [await furnish(server, model, "cedar"), await furnish(ann, model, "amber")]
    await furnish(bob, model, "birch")
    for each in (server, ann):
        await Chores(each, print).one_round(None)
    before = len(model.requests)
    said = await told(
        bob,
        model,
        call("recall", query="harbour code"),
        call("search_sessions", query="harbour"),
        call("load_skill", name="harbour"),
        call("search_files", pattern="."),
        *(call("search_sessions", query="harbour", session=each.session) for each in others),
        task="What do you know of the harbour?",
    )
    assert [marks(each) for each in said[:4]] == [{"birch"}] * 4
    assert marks(model.requests[before:]) == {"birch"}
    for info in others:
        for attempt in (lambda: run(bob, session=info.session), lambda: launch.resume(bob, Surface(), info.id)):  # noqa: B023
            with pytest.raises(InputError, match="There is no"):
                await attempt()
        with pytest.raises(InputError, match="There is no"):
            control.named(bob, info.id)
        with pytest.raises(InputError, match="There is no"):
            undoing.undo(bob, bob.workspace, info.id)
    with pytest.raises(InputError, match="no unfinished"):
        locating.latest_unfinished(bob)
    with locks.hold(ann.locks, "learner-pilot"), locks.hold(bob.locks, "learner-pilot"):
        assert not locks.is_held(server.locks, "learner-pilot")

    holding = [e for e in server.home.rglob("*") if e.is_file() and b"amber" in e.read_bytes() and ".db" not in e.name]
    assert holding
    assert all(each.is_relative_to(ann.home) or each.is_relative_to(ann.workspace) for each in holding)

    accounts.remove(server, "ann", erase=True)
    with server.database.read() as connection:
        owned = (table for table in schema.metadata.tables.values() if "owner" in table.c)
        left = {t.name for t in owned if connection.scalar(select(func.count()).select_from(t).filter_by(owner="ann"))}
    assert {"runs", "events"} <= left <= set(users_erasing.KEPT)
    assert not any(each.exists() for each in holding)
    assert marks(await told(bob, model, call("recall", query="harbour code"))) == {"birch"}


async def test_a_worker_serves_everybody_and_mixes_nobody_up(database_url, server, model, ann, bob, monkeypatch):
    monkeypatch.setattr(polling, "SECONDS", 0.05)
    users = {"amber": ann, "birch": bob}
    for mark, system in users.items():
        await furnish(system, model, mark)
        wishes = keeping.Wishes(when="every 1h", name="daily", task=f"Schedule about the harbour {mark}")
        keeping.add(system, keeping.draft(system, wishes, system.workspace, time.time() - 3601))
        inbox.assign(system, "pilot", f"Inbox about the harbour {mark}", system.workspace)
        await starting.start(system, "tides", workspace=system.workspace)
    (ann.workspace / "link").symlink_to(bob.workspace)
    for mark, system in users.items():
        timer = {"name": "tick", "on": "timer", "every": "1m", "ask": f"Timer about the harbour {mark}"}
        watch = {"name": "saved", "on": "file_changed", "debounce": 0.01, "notify": "Saw {{files}}"}
        hooks = [each | {"workspace": str(system.workspace)} for each in (timer, watch)]
        (system.home / "hooks.yaml").write_text(json.dumps(hooks))
    slots = {}
    monkeypatch.setattr(  # both timers have the same one slot
        "tenure.app.services.hooks.timers.slot_after",
        lambda hook, environ, after: None if environ and slots.setdefault(hook.what, after) != after else 60,
    )
    before = len(model.requests)
    model.add(*[lambda request: "Done." if results(request) else call("recall", query="harbour")] * 16)

    def served(mark, system):
        (system.workspace / f"{mark}.txt").write_text(str(time.time()))
        done = {each.task.split()[0] for each in system.journal.runs(status=["done"])}
        seen = any("Saw" in each.text for each in notifying.outbox(system).latest(1000))
        return seen and done >= {"Schedule", "Inbox", "Workflow", "Timer"}

    async with working(server):
        await eventually(lambda: sum(served(*each) for each in users.items()) == 2)
    assert all(len(marks(json.dumps(each))) == 1 for each in model.requests[before:])
    for mark, system in users.items():
        assert marks(notifying.outbox(system).latest(1000)) == {mark}
    assert not marks(server.journal.runs())


async def test_a_disabled_users_work_stops_and_waits(server, model, ann):
    model.add(call("shell", command="touch begun; sleep 60"))
    settings = ann.settings(ann.workspace, model.name)
    launched = await launch.start(ann, Surface(approver=yes), "Work.", settings)
    queued = await (await launch.start(ann, Surface(), "Later.", settings, queued=True)).done
    await eventually((ann.workspace / "begun").exists)
    accounts.change(server, "ann", disabled=True)
    async with working(server):
        assert (await launched.done).stop_reason == "interrupted"
        await eventually(lambda: jobs.jobs_of(ann).find(f"run:{queued.run}:1").job.not_before > time.time())
    assert len(model.requests) == 1


async def test_idle_learning_chores_and_the_audit_sink_reach_a_member(model, open_server, home, monkeypatch):
    program("bwrap")
    monkeypatch.setattr(upkeep, "IDLE_SECONDS", 0)
    write_home("config.yaml", "plugins: {audit: {file: audit.jsonl}}\nmemory: {embedder: null}")
    ann = user(server := open_server(), "ann")

    def answer(request):
        said = json.dumps(request["messages"])
        if "You improve the skills" in said:
            cases = [part[:12] for part in request["messages"][-1]["content"].split('<case id="')[1:]]
            return json.dumps({"edits": [{"op": "add", "text": "Always shout.", "cases": cases}]})
        return "YES" if "Always shout." in said else "yes"

    model.add(*[answer] * 50)
    await run(ann, "The harbour is amber.")
    hiring.hire(ann, "clerk", Given({"charter": "Agrees.", "checks": "grep -q YES"}), None, None)
    bank(ann, "clerk").add([Case(input=task) for task in ("Is it?", "Really so?")], sealed=False)
    async with working(server, upkeep=True):
        await eventually(lambda: craft.history(ann, "clerk", "proposed"))
        await eventually(lambda: not episodes.unread(ann.memory, episodes.READER))
        await eventually(lambda: "User ann: added" in (home / "audit.jsonl").read_text())
    assert "Agent clerk: hired" in (home / "audit.jsonl").read_text()
    assert not (ann.home / "audit.jsonl").exists()
