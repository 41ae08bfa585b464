"""Inboxes, learning, batches and background children all go through the one queue."""

import asyncio
import json

from tenure.app import launch, preparing
from tenure.app.agents import inbox
from tenure.app.learning import craft
from tenure.app.learning.bank import bank
from tenure.app.live import Surface
from tenure.app.services import jobs, upkeep
from tenure.app.services.working import working
from tenure.app.system import System
from tenure.learning.cases import Case
from tenure.testing import call
from tests.support import tenure_json, until, write_home


def answer(request):
    said = json.dumps(request["messages"])
    if "You improve the skills" in said:
        cases = [part[:12] for part in request["messages"][-1]["content"].split('<case id="')[1:]]
        return json.dumps({"edits": [{"op": "add", "text": "Always shout.", "cases": cases}]})
    if "Lead." in said and len(request["messages"]) == 2:
        return call("delegate", agent="self", task="Help.", how="background")
    return "YES" if "Always shout." in said else "yes"


async def test_a_worker_empties_inboxes_learns_when_idle_and_runs_rows_and_children(model, workspace, monkeypatch):
    model._then, kinds = answer, []
    monkeypatch.setattr(upkeep, "IDLE_SECONDS", 0)
    monkeypatch.setattr(
        jobs, "load", lambda entry, load=jobs.load: kinds.append(entry.rpartition(":")[2]) or load(entry)
    )
    (workspace / "rows.txt").write_text("One.\nTwo.\nThree.\n")
    tenure_json("agents", "new", "clerk", "--charter", "Agrees.")
    assert "No worker" in tenure_json("batch", "rows.txt", "--queue", code=2)["error"]
    async with System(announce=print) as system:
        inbox.assign(system, "clerk", "Agree.", workspace)
        bank(system, "clerk").add([Case(input=task, expected="YES") for task in ("Is it?", "Really so?")], sealed=False)
        async with working(system, upkeep=True):
            rows = await asyncio.to_thread(tenure_json, "batch", "rows.txt", "--queue")
            assert [each["output"] for each in rows["results"]] == ["yes"] * 3 and kinds.count("carry_on") >= 3

            settings = await preparing.prepare(system, workspace)
            lead = (await (await launch.start(system, Surface(), "Lead.", settings, queued=True)).done).run
            await asyncio.to_thread(until, lambda: system.journal.run(lead).status == "done")
            assert kinds.count("carry_on") >= 5 and system.journal.runs(parent=lead)[0].status == "done"

            await asyncio.to_thread(until, lambda: craft.history(system, "clerk", "proposed"))
            await asyncio.to_thread(until, lambda: not inbox.inbox_of(system, "clerk").items())


async def test_learning_waits_for_quiet_and_can_be_turned_off(model, workspace, monkeypatch):
    model.add("yes")
    tenure_json("agents", "new", "clerk", "--charter", "Agrees.")
    tenure_json("run", "Is it?", "--agent", "clerk", "--expect", "yes")
    async with System(announce=print) as system:
        assert not upkeep.learning_due(system)
        monkeypatch.setattr(upkeep, "IDLE_SECONDS", 0)
        assert [job.arguments for job in upkeep.learning_due(system)] == [{"agent": "clerk"}]
        system.config = system.config.model_copy(update={"model": None})
        assert not upkeep.learning_due(system)
    write_home("config.yaml", "learning: {idle: false}")
    async with System(announce=print) as system:
        assert not upkeep.learning_due(system)
