"""Nothing that was under way at a backup happens again by itself after a restore."""

import asyncio
import time
from dataclasses import replace

from sqlalchemy import text

from tenure.app.services import notifying
from tenure.app.services.working import working
from tenure.app.system import System
from tenure.core.events import CallFinished, Continued, Replied
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.store.gateways_post import Piece, Post
from tenure.store.schema.gateways import gateways
from tenure.testing import call
from tests.inside import tenure_json
from tests.keeping.homes import ago, opened, record

FLOW = "name: flow\ntasks:\n  - {id: tell, tool: write_file, with: {path: flow.log, content: once}}\n"


def work_until(done):
    async def main():
        async with System(announce=print) as system, working(system), asyncio.timeout(60):
            while not await asyncio.to_thread(done):
                await asyncio.sleep(0.05)

    asyncio.run(main())


def test_a_worker_repeats_nothing_after_a_restore_until_a_person_says_so(workspace, model):
    (workspace / "flow.yaml").write_text(FLOW)
    queued = tenure_json("run", "queued", "--queue", "--mode", "auto")["run"]
    flow = tenure_json("workflow", "run", "flow.yaml", "--queue", "--mode", "auto")["run"]
    with ago(0.1):
        tenure_json("cron", "add", "every 2h", "scheduled", "--name", "often")
    tenure_json("agents", "new", "clerk", "--charter", "Files things.")
    tenure_json("agents", "assign", "clerk", "assigned")
    with opened() as system:
        notifying.outbox(system).add(note := notifying.compose(system, "k", "t", "noted", f"file:{workspace}/note.log"))
    path = tenure_json("backup")["path"]

    held = {each["kind"]: each["ids"] for each in tenure_json("restore", path)["held"]}

    expected = {"runs": [queued], "workflows": [flow], "schedules": ["often"], "specialists": ["clerk"]}
    assert held == expected | {"notifications": [note.id]}
    model.add("Only this.")
    later = tenure_json("run", "later", "--queue")["run"]
    began = time.monotonic()
    with opened() as system:
        work_until(lambda: system.journal.run(later).status == "done" and time.monotonic() - began > 1.2)
    assert (len(model.requests), list(workspace.glob("*.log"))) == (1, [])
    assert [each["outcome"] for each in tenure_json("cron", "history", "often")] == ["skipped"]
    assert tenure_json("cron", "list")[0]["enabled"]
    assert any(queued in each["text"] for each in tenure_json("notifications"))

    model.add(call("write_file", path="run.log", content="once"), "Done.")
    assert tenure_json("resume", queued)["status"] == "done"
    assert tenure_json("workflow", "rerun", flow)["status"] == "done"
    tenure_json("notifications", "retry", note.id)
    assert sorted(each.name for each in workspace.glob("*.log")) == ["flow.log", "note.log", "run.log"]
    assert tenure_json("audit", "verify")["ok"]


def test_calls_and_messages_in_flight_are_not_made_again(database_url, workspace):
    with opened() as system:
        with system.database.write() as connection:
            connection.execute(gateways.insert(), {each.name: each.type.python_type() for each in gateways.c})
        proposed = Replied(AssistantMessage(calls=(ToolCall("c", "shell", '{"command": "true"}'),)), Usage())
        record(system, "r", Continued("task"), proposed, end=None)
        post = Post(system.database, "")
        post.arrive({"in": "{}"}, cursor="41")
        piece = Piece(id="a", owner="owner", batch="b", chat="c", thread="", purpose="say", body="{}")
        post.add([(piece, None), (replace(piece, id="z", state="sending"), None)])
    path, then = tenure_json("backup")["path"], time.time()

    held = {each["kind"]: len(each["ids"]) for each in tenure_json("restore", path)["held"]}

    assert held == {"runs": 1, "unsent": 2, "unanswered": 1}
    with opened() as system:
        post = Post(system.database, "")
        assert (post.heads(), post.waiting()) == ([], [])
        with system.database.read() as connection:
            cursor, added = connection.execute(text("SELECT cursor, added FROM gateways")).one()
        assert (cursor, added > then) == ("", True)
        [result] = [each.event for each in system.journal.records(run="r") if isinstance(each.event, CallFinished)]
        assert "may have run since" in result.text
