"""`tenure acp`, driven by the protocol's own client."""

import asyncio
import base64
import io
import os
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema
from PIL import Image

from tenure.testing import call, fail, reply
from tests.support import TENURE, results, tenure_json, write_home


class Editor:
    def __init__(self):
        self.updates, self.questions, self.choices = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, [each.kind for each in options]))
        if (kind := self.choices.pop(0)) is None:
            await self.agent.cancel(session_id=session_id)
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        chosen = next((each.option_id for each in options if each.kind == kind), kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def say(self, session, text, *more):
        self.updates.clear()
        return (
            await self.agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text=text), *more])
        ).stop_reason

    def text(self, kind="agent_message_chunk"):
        return "".join(each.content.text for each in self.updates if each.session_update == kind)

    def statuses(self):
        return [each.status for each in self.updates if each.session_update.startswith("tool_call")]


@asynccontextmanager
async def opened():
    editor = Editor()
    async with acp.spawn_agent_process(editor, TENURE, "acp", env=dict(os.environ), cwd="/") as (editor.agent, _):
        assert (await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).agent_info.name == "tenure"
        yield editor


async def test_approvals_are_permission_requests(model, workspace, home):
    (workspace / "a.txt").write_text("one\ntwo\n")
    write_home("policy.yaml", "- ask: write_file(path:release.txt)\n  role: ciso\n")

    async def write(path, *choices):
        editor.choices += choices
        model.add(call("write_file", path=path, content="x"))
        return await editor.say(session, "write")

    async with opened() as editor:
        session = (await editor.agent.new_session(cwd=str(workspace))).session_id
        plan = call("update_tasks", tasks=[{"text": "Edit", "status": "doing"}])
        model.add(
            reply("Looking. ", plan),
            call("read_file", path="a.txt"),
            call("edit_file", path="a.txt", old="two", new="2"),
            "Edited.",
        )
        editor.choices.append("allow_once")
        assert (await editor.say(session, "edit it"), editor.text()) == ("end_turn", "Looking. Edited.")
        asked, kinds = editor.questions[0]
        assert (asked.kind, kinds) == ("edit", ["allow_once", "allow_always", "reject_once"])
        diff = asked.content[1]
        assert (diff.path, diff.old_text, diff.new_text) == (str(workspace / "a.txt"), "one\ntwo\n", "one\n2\n")
        assert editor.statuses() == ["pending", "in_progress", "completed"] * 3
        assert asked.tool_call_id in [
            each.tool_call_id for each in editor.updates if each.session_update == "tool_call"
        ]
        assert [each.entries[0].status for each in editor.updates if each.session_update == "plan"] == ["in_progress"]

        assert await write("cancelled.txt", None) == "cancelled"
        assert (await write("odd.txt", "no such option"), "tenure approve" in editor.text()) == ("end_turn", True)
        assert (await write("release.txt"), "role `ciso`" in editor.text(), len(editor.questions)) == (
            "end_turn",
            True,
            3,
        )
        for choice, status in (("reject_once", "failed"), ("allow_always", "completed")):
            editor.choices.append(choice)
            model.add(call("write_file", path=f"{choice}.txt", content="x"), "Over.")
            assert (await editor.say(session, "write"), editor.statuses()[-1]) == ("end_turn", status)
    assert sorted(each.name for each in workspace.iterdir()) == ["a.txt", "allow_always.txt"]
    assert "allow:" in (home / "policy.yaml").read_text()


SERVER = """
import json, os, sys

about = {"name": "atlas", "version": "1"}
for line in sys.stdin:
    asked = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "town", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["TOWN"]}]},
    }
    found = results.get(asked["method"])
    if "id" in asked:
        answer = {"result": found} if found else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


async def test_the_editors_mcp_servers_are_lent_to_its_runs_and_an_invalid_one_is_a_warning(model, workspace):
    town = [schema.EnvVariable(name="TOWN", value="Horta")]
    server = schema.McpServerStdio(name="Atlas", command=sys.executable, args=["-c", SERVER], env=town)
    invalid = schema.McpServerStdio(name="Blank", command="", args=[], env=[])
    async with opened() as editor:
        session = (await editor.agent.new_session(cwd=str(workspace), mcp_servers=[invalid, server])).session_id
        editor.choices.append("allow_once")
        model.add(call("mcp__Atlas__town"), "Horta.")
        await editor.say(session, "Where?")
    assert "Horta" in results(model.requests[1])[0]
    assert "An MCP server is left out. Blank" in str(editor.updates)


async def test_a_conversation_moves_between_the_terminal_and_an_editor(model, workspace):
    model.add("Hello there.")
    session = (await asyncio.to_thread(tenure_json, "run", "Greet me."))["session"]
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    async with opened() as editor:
        listed = (await editor.agent.list_sessions(cwd=str(workspace))).sessions
        assert [(each.session_id, each.title) for each in listed] == [(session, "Greet me.")]
        loaded = await editor.agent.load_session(cwd=str(workspace), session_id=session)
        assert (editor.text("user_message_chunk"), editor.text()) == ("Greet me.", "Hello there.")
        assert loaded.modes.current_mode_id == "default"

        await editor.agent.set_session_mode(session_id=session, mode_id="plan")
        model.add(call("write_file", path="a", content=""), "Cannot.")
        buffer = schema.TextResourceContents(uri="file:///src/my%20file.py", text="unsaved = True")
        await editor.say(
            session,
            "Look at ",
            schema.EmbeddedResourceContentBlock(resource=buffer),
            schema.ImageContentBlock(data=base64.b64encode(picture.getvalue()).decode(), mime_type="image/png"),
        )
        sent = str(model.requests[-1]["messages"])
        assert all(
            each in sent for each in ("Hello there.", "Look at /src/my file.py", "unsaved = True", "data:image/")
        )
        assert "plan mode" in results(model.requests[-1])[0]

        model.add(fail(401))
        for attempt, words in (
            (editor.say(session, "again"), "401|key"),
            (editor.say(session, " "), "empty"),
            (editor.say("nonesuch", "hi"), "Load it first"),
            (editor.agent.new_session(cwd="relative"), "full path"),
            (editor.agent.load_session(cwd=str(workspace), session_id="nonesuch"), "no conversation"),
            (editor.agent.set_session_mode(session_id=session, mode_id="bold"), "one of"),
        ):
            with pytest.raises(acp.RequestError, match=words):
                await attempt
