import time
from dataclasses import replace

import pytest

from tenure.agents.position import Position
from tenure.app import approvals, launch, preparing
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services.schedules import firing, keeping
from tenure.app.services.schedules.planning import Wishes
from tenure.core.errors import InputError
from tenure.store import locks
from tenure.testing import call
from tests.support import results


def propose(**more):
    return call("propose_schedule", **{"when": "every 2h", "task": "Report the tide", "name": "tide", **more})


async def run(system, workspace, agent=None, **changes):
    settings = replace(await preparing.prepare(system, workspace, agent=agent), **changes)
    return await (await launch.start(system, Surface(), "Watch the tide", settings)).finish()


async def approve(system, result):
    return await (await launch.answer(system, Surface(), result.approvals[0].id, Answer(True))).finish()


async def fire(system):
    return await firing.run_now(system, "tide", Surface())


async def test_a_proposal_always_asks_and_shows_what_is_approved(open_system, model, workspace, monkeypatch):
    model.add(propose(allow=["shell(git pull)"], task="Report\nGrants: none"), "Made.")
    system = open_system()
    asked = await run(system, workspace, mode="auto", allowed=("*",), untrusted_task=True)
    shown = asked.approvals[0].preview.splitlines()
    assert {"Mode: auto", "Grants: shell(git pull)", "    Grants: none", "Deliver to: inbox"} <= set(shown)
    assert shown[2].startswith("Next: ") and not keeping.store(system).find()
    assert "schedule" not in str(model.requests[0]["tools"])
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3 * 3600)  # the answer comes after its first slot
    assert (await approve(system, asked)).status == "done" and "No worker" in results(model.requests[1])[0]
    made = keeping.get(system, "tide")
    assert made.next > time.time() and made.plan.untrusted

    model.add(propose(name="more"))
    assert (await fire(system)).outcome == "waiting" and len(keeping.store(system).find()) == 1


async def test_a_proposal_beyond_its_rights_is_not_put_to_the_user(open_system, model, workspace):
    model.add(
        [propose(mode="auto"), propose(when="every 5s"), propose(deliver="file:x"), call("nothing_to_report")], "."
    )
    assert (await run(open_system(), workspace)).status == "done"
    causes = ["freer mode", "once a minute", "deliver", "nothing_to_report"]
    assert all(cause in text for cause, text in zip(causes, results(model.requests[1]), strict=True))


async def test_a_specialists_own_schedule_keeps_its_tier_and_earns_nothing(open_system, model, workspace):
    system = open_system()
    system.staff.hire(Position(name="watcher", charter="Watches tides."))
    keeping.add(system, keeping.draft(system, Wishes(when="@daily", task="Private"), workspace, time.time()))
    model.add(propose(), call("list_schedules"), "Made.", "Calm.")
    await approve(system, await run(system, workspace, "watcher"))
    assert results(model.requests[2])[-1].startswith("tide (every 2h") and "Private" not in str(model.requests[2])
    system.staff.grant("watcher", "supervised")
    state = approvals.state_of(system, (await fire(system)).run)
    assert (state.settings.tier, state.assigned.no_credit) == ("student", "it set itself the task")


async def test_an_agent_pauses_a_schedule_only_if_the_user_agrees(open_system, model, workspace):
    system = open_system()
    keeping.add(system, keeping.draft(system, Wishes(when="@daily", task="Tide"), workspace, time.time()))
    model.add(call("pause_schedule", name="tide"), "Paused.")
    asked = await run(system, workspace, mode="auto")
    assert keeping.get(system, "tide").state == "active"
    await approve(system, asked)
    assert keeping.get(system, "tide").state == "paused"


async def test_only_an_autonomous_specialist_learns_on_a_schedule(open_system, model, workspace):
    system, wishes = open_system(), Wishes(when="@daily", learn=True, agent="watcher", name="tide")
    system.staff.hire(Position(name="watcher", charter="Watches tides."))
    with pytest.raises(InputError, match="watcher is Student"):
        keeping.draft(system, wishes, workspace, time.time())
    system.staff.grant("watcher", "autonomous")
    keeping.add(system, keeping.draft(system, wishes, workspace, time.time()))
    with locks.hold(system.locks, "learner-watcher"), pytest.raises(locks.BusyError, match="already learning"):
        await fire(system)
    assert ((await fire(system)).outcome, model.requests) == ("nothing_to_report", [])
    system.staff.grant("watcher", "intern")
    assert "watcher is Intern" in (await fire(system)).detail
