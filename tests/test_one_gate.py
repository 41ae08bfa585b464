"""A denied call, sent through every entry point."""

import asyncio
import json
import re
import time
from contextlib import AsyncExitStack
from unittest import mock

from acp import schema
from mcp import Client

from tenure import Tenure, flows
from tenure.acp.agent import Editor
from tenure.app.services.schedules import keeping
from tenure.gateways import managing, serving
from tenure.server import mcp
from tenure.testing import call
from tests.gateways import webhook
from tests.server import rig
from tests.support import results, tenure, until, write_home

WAYS = "python child hook workflow terminal batch schedule api openai gateway editor mcp".split()  # noqa: SIM905


def way_of(request):
    said = "\n".join(each["content"] for each in request["messages"] if each["role"] == "user")
    return re.search(r"(?m)^Go via-(\w+)", said)[1]


def attempt(request):
    """Each run tries to make a file that is named after the way by which it came."""
    if results(request):
        return "Done."
    if (way := way_of(request)) == "parent":
        return call("delegate", agent="self", task="Go via-child.")
    return call("write_file", path=way, content="")


async def by_a_program():
    hooks = write_home("hooks.yaml", json.dumps([{"name": "h", "on": "run_stop", "ask": "Go via-hook."}]))
    async with Tenure(mode="auto") as agent:
        await agent.run("Go via-allowed.")
    hooks.unlink()
    async with Tenure(mode="auto") as agent:
        for way in ("python", "parent"):
            await agent.run(f"Go via-{way}.")
    await flows.run(flows.Workflow("w", [flows.Task("t", agent="assistant", prompt="Go via-workflow.")]), mode="auto")


async def by_a_protocol(system, workspace):
    async with AsyncExitStack() as opened:
        (editor := Editor(system, None, opened)).on_connect(mock.AsyncMock())
        session = (await editor.new_session(str(workspace))).session_id
        await editor.prompt(session, [schema.TextContentBlock(text="Go via-editor.")])
    async with Client(mcp.build(system, workspace, ["agents"], trusted=True)) as client:
        await client.call_tool("ask", {"task": "Go via-mcp."})


async def open_gateway(system):
    await managing.add(system, managing.draft(system, "webhook", "ci", {}), {"secret": webhook.SECRET})
    return asyncio.create_task(serving.serve(system))


async def close_gateway(task):
    task.cancel()
    await asyncio.wait([task])


def test_a_denied_call_gets_through_no_entry_point(model, workspace):
    def told():
        return {way_of(each): results(each)[0] for each in model.requests if results(each)}

    model.add(*[attempt] * 50)
    write_home("config.yaml", "mode: auto")
    write_home("policy.yaml", json.dumps([{"deny": f"write_file(path:{way})"} for way in WAYS]))
    asyncio.run(by_a_program())
    tenure("run", "Go via-terminal.")
    (rows := workspace.parent / "rows.txt").write_text("batch\n")
    tenure("batch", rows, "Go via-batch.")

    with rig.serving() as server:
        server.start_worker()
        client, gateway = server.client(), server.call(open_gateway, server.system)
        try:
            rig.ok(client.post("/api/runs", json={"task": "Go via-api."}))
            chat = {"model": "assistant", "messages": [{"role": "user", "content": "Go via-openai."}]}
            rig.ok(client.post("/v1/chat/completions", json=chat))
            body = b'{"text": "Go via-gateway."}'
            rig.ok(client.post("/api/webhooks/ci", content=body, headers=webhook.signed("1", body)))
            wishes = keeping.Wishes(when="every 1h", name="s", task="Go via-schedule.")
            keeping.add(server.system, keeping.draft(server.system, wishes, workspace, time.time() - 3600))
            server.call(by_a_protocol, server.system, workspace)
            until(lambda: told().keys() >= {*WAYS})
        finally:
            server.call(close_gateway, gateway)

    assert [way for way in WAYS if f"deny write_file(path:{way})" not in told()[way]] == []
    assert [each.name for each in workspace.iterdir()] == ["allowed"]
