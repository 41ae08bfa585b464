"""Servers that crash, restart, babble, or list nonsense."""

import asyncio
import io
import json
import re
import subprocess
import sys
from base64 import b64encode

import PIL.Image
import pytest

from tenure.app.live import Surface
from tenure.app.mcp import managing
from tenure.core.errors import ToolError
from tenure.mcp import connection, link, stdio
from tenure.mcp.catalogue import Listed, named
from tests.mcp_client.rig import ANY, configure, listed, opened, use
from tests.support import until


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(stdio, "GRACE", 0.05)
    monkeypatch.setattr(connection, "FIRST_PAUSE", 0.01)


async def connection_of(system, workspace):
    return await system.mcp.connection(system.mcp.book.get(workspace, "s"), workspace)


async def test_twenty_reconnects_leave_one_server_and_the_end_leaves_none(server, workspace):
    server.set(child=True, stubborn=True)
    async with opened() as system:
        reached = await connection_of(system, workspace)
        for turn in range(20):
            if turn % 4:
                with pytest.raises(ToolError, match="out of cheese"):
                    await (await reached.begin("", lambda client, _: client.call_tool("die"), repeatable=False)).task
            else:
                await (await reached.connect()).close()
        assert (await use(system, "echo")).outcome == "ok"
        assert len(server.logged("pid")) == 21
        until(lambda: sorted(server.running()) == sorted([server.logged("pid")[-1], server.logged("child")[-1]]))
    until(lambda: not server.running())


async def test_a_start_that_is_cancelled_or_too_slow_leaves_nothing(server, workspace):
    server.set(mute=True, child=True, stubborn=True)
    async with opened() as system:
        starting = asyncio.create_task((await connection_of(system, workspace)).connect())
        await asyncio.to_thread(until, lambda: server.logged("pid"))
        starting.cancel()
        await asyncio.wait([starting])
        until(lambda: not server.running())
        configure(s=server.config | {"connect_timeout": 0.2})
        assert "not ready within its `connect_timeout` of 0.2 s" in (await use(system, "echo")).text
        until(lambda: not server.running())


def test_a_server_does_not_outlive_a_tenure_that_was_killed(server):
    from tests.inside import started

    server.set(child=True, stubborn=True)
    with started("mcp", "call", "s", "hang"):
        until(lambda: server.logged("called"))
    until(lambda: not server.running())


async def test_an_idle_server_is_ended_and_started_again(server, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.3)
    async with opened() as system:
        await use(system, "echo")
        await asyncio.to_thread(until, lambda: not server.running())
        assert (await use(system, "echo")).outcome == "ok"


async def test_a_call_that_was_cut_off_is_not_sent_again_unless_it_only_reads(server):
    async with opened() as system:
        made = await use(system, "die")
        assert re.search(r"(?s)exited with code 1.*out of cheese.*all, some or none", made.text)
        assert (made.outcome, server.logged("called")) == ("error", ["die"])
        configure(s=server.config | {"effects": {"die": "read"}})
        await use(system, "die")
        assert server.logged("called") == ["die"] * 3


async def test_a_server_that_cannot_start_is_tried_less_and_less_often(server, workspace, monkeypatch):
    server.set(broken="no licence")
    async with opened() as system:
        reached = await connection_of(system, workspace)
        assert "no licence" in (await use(system, "echo")).text
        monkeypatch.setattr(connection, "FIRST_PAUSE", 25)
        await use(system, "echo")
        made = await use(system, "echo")
        assert 25 < int(re.search(r"(?s)no licence.*tried again after (\d+) s", made.text)[1]) <= 50
        assert (len(server.logged("pid")), reached.failures) == (2, 2)
        configure(s={"command": "no-such-program"})
        assert "no-such-program: No such file" in (await use(system, "echo")).text


async def test_a_call_past_its_timeout_is_cancelled_and_the_server_goes_on(server):
    configure(s=server.config | {"timeout": 1})
    async with opened() as system:
        assert "no answer within its `timeout` of 1 s" in (await use(system, "hang")).text
        await asyncio.to_thread(until, lambda: server.logged("cancelled"))
        assert len(server.running()) == 1


async def test_a_request_that_could_be_either_conversations_is_refused_and_a_stop_cancels(server, workspace):
    asking = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": ANY | {"properties": {}}}}
    async with opened() as system:
        waiting = await managing.perform(system, Surface(), system.settings(workspace, ""), "s", "hang", {})
        await asyncio.to_thread(until, lambda: server.logged("called"))
        assert "several conversations" in (await use(system, "ask", **asking)).text
        waiting.run.interrupt()
        await waiting.done
        await asyncio.to_thread(until, lambda: server.logged("cancelled"))
        assert (waiting.run.state.result.outcome, len(server.running())) == ("unknown", 1)


async def test_a_lost_session_is_replaced_and_the_call_made_once(server, web):
    server.set(announces=True)  # so that the call itself meets the 404, and no listing before it
    async with opened() as system:
        await use(system, "echo")
        web.sessions.clear()
        assert (await use(system, "echo")).outcome == "ok"
        assert (server.logged("called"), len(web.sessions)) == (["echo", "echo"], 1)
        web.forgetful = True
        assert "HTTP 404 (Session not found)" in (await use(system, "echo")).text
        assert len(web.sessions) == 2
        web.forgetful = False
        assert "all, some or none" in (await use(system, "hang")).text
        assert server.logged("called").count("hang") == 1


async def test_a_program_that_has_no_handshake_is_reached_too(server, workspace):
    server.set(sessionless=True)
    async with opened() as system:
        found = await managing.try_out(system, workspace, "s")
        assert (found.error, found.protocol, len(server.running())) == ("", "2026-07-28", 1)


async def test_every_tool_gets_a_legal_name_of_its_own_and_is_called_by_the_servers(server, workspace):
    names = ["a.b", "a_b", "a/b", "x" * 90 + "1", "x" * 90 + "2", "größe", "get user", "resources-list"]
    server.set([listed(name) for name in names])
    async with opened() as system:
        tools = (await managing.try_out(system, workspace, "s")).tools
        assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", each.name) for each in tools)
        assert {"mcp__s__a_b", "mcp__s__get_user"} <= {each.name for each in tools}
        assert [json.loads((await use(system, each.name)).text)["tool"] for each in tools] == names
    forward, backward = (named("s", map(Listed, order)) for order in (names, names[::-1]))
    assert forward == backward


async def test_one_bad_schema_costs_only_its_own_tool(server, workspace):
    schemas = {
        "no_items": {"type": "object", "properties": {"ids": {"type": "array"}}},
        "no_type": {"properties": {"a": {"type": "string"}}},
        "brackets": {"type": "object", "properties": {"ids[]": {"type": "string"}}},
        "none": None,
        "nonsense": {"type": "object", "properties": {"a": {"type": "text"}, "b": True}, "required": True},
        "outside": {"type": "object", "properties": {"a": {"$ref": "file:///nowhere.json"}}},
        "a_list": {"type": "array"},
    }
    server.set([*(listed(name, schema=each) for name, each in schemas.items()), {"description": "nameless"}, 7])
    async with opened() as system:
        found = await managing.try_out(system, workspace, "s")
        assert [each.original for each in found.tools] == list(schemas)[:-1]
        warned = [each.split()[0].removeprefix("mcp__s__") for each in found.warnings]
        assert warned == [name for name in schemas if name != "brackets"]
        for each in found.tools:
            made = await use(system, each.name, **{"ids[]": "1", "ids": [1], "a": "x"})
            assert json.loads(made.text)["arguments"]["ids[]"] == "1"
        assert "its arguments are not an object" in (await use(system, "a_list")).text
        made = await use(system, "no_type", a=1)
        assert (made.outcome, made.text) == ("invalid", 'Invalid arguments: a: 1 is not of type "string".')


async def test_banners_floods_and_long_lines_do_not_disturb_it(server, monkeypatch, caplog):
    server.set(noisy=True)
    async with opened() as system:
        long = "é word " * 30_000
        assert json.loads((await use(system, "echo", text=long)).text)["arguments"] == {"text": long}
        monkeypatch.setattr(stdio, "LARGEST_MESSAGE", 50_000)
        assert "sent a message of more than" in (await use(system, "echo", text=long)).text
        assert (await use(system, "echo")).outcome == "ok"
    assert not caplog.records


@pytest.mark.parametrize("compresses", [False, True])
async def test_a_reply_over_http_has_the_same_limit(web, monkeypatch, compresses):
    monkeypatch.setattr(link, "LARGEST_MESSAGE", 50_000)
    web.compresses = compresses
    async with opened() as system:
        assert "sent a message of more than" in (await use(system, "echo", text="a " * 25_000)).text
        assert (await use(system, "echo")).outcome == "ok"


async def test_pages_are_followed_until_a_cursor_repeats(server, workspace):
    pages = {"": (["a", "b"], "2"), "2": (["b", "c"], "3"), "3": (["d", "a"], "3")}
    server.set(
        pages={at: {"tools": [listed(e, at) for e in some], "nextCursor": to} for at, (some, to) in pages.items()}
    )
    async with opened() as system:
        tools = (await managing.try_out(system, workspace, "s")).tools
    assert [(each.original, each.description) for each in tools] == [("a", ""), ("b", ""), ("c", "2"), ("d", "3")]


async def test_what_a_result_holds_is_shown_or_named(server):
    PIL.Image.new("RGB", (3000, 10)).save(picture := io.BytesIO(), "PNG")
    blocks = [
        {"type": "image", "mimeType": "image/png", "data": b64encode(picture.getvalue()).decode()},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource_link", "uri": "x://a", "name": "A"},
    ]
    async with opened() as system:
        made = await use(system, "return", content=blocks, structuredContent={"n": 1})
        assert len(made.images) == 1
        assert re.fullmatch(
            r'(?s).*scaled to 2000x7.*damaged image.*3 bytes of audio/wav.*x://a: A.\n{"n": 1}', made.text
        )
        assert (await use(system, "return", content=[], isError=True)).outcome == "error"
        assert "what the protocol does not allow" in (await use(system, "return", content="no")).text


async def test_a_program_gets_a_bare_environment_its_secrets_and_a_folder_of_its_own(server, home, monkeypatch):
    for name, value in {"OPENAI_API_KEY": "sk-mine", "HTTPS_PROXY": "http://u:p@127.0.0.1:1", "REGION": "eu"}.items():
        monkeypatch.setenv(name, value)
    env = {"KEY": "<${MY_KEY}>", "WHERE": "${REGION}-${ZONE:-a}", "AT": "${WORKSPACE}"}
    configure(s=server.config | {"env": env})
    async with opened() as system:
        assert "tenure secrets set MY_KEY" in (await use(system, "surroundings")).text
        system.vault.put("MY_KEY", "correct horse battery")
        seen = json.loads((await use(system, "surroundings")).text)
    assert seen["env"].keys() - {"PATH", "HOME", "LANG", "TMPDIR", "LC_CTYPE"} == env.keys()
    assert (seen["env"]["KEY"], seen["env"]["WHERE"]) == ("<[redacted:MY_KEY]>", "eu-a")
    assert (seen["env"]["AT"].endswith("/workspace"), seen["cwd"]) == (True, str(home / "work/mcp/s"))


async def test_no_error_repeats_a_credential(server, web, workspace):
    plain, in_path = "an ordinary phrase", "Zk81mQp0Lx7Tr2Vb9Nc4"
    configure(s=server.config | {"env": {"SETTING": plain}})
    async with opened() as system:
        errors = [(await use(system, "complain")).text]
        configure(
            s={"url": f"{web.url}/{in_path}", "headers": {"X-Setting": plain, "Authorization": "Bearer t0ps3cret"}}
        )
        web.refusal = 403
        errors.append((await managing.try_out(system, workspace, "s")).error)
    assert ("rejected:" in errors[0], "HTTP 403" in errors[1], web.headers["X-Setting"]) == (True, True, plain)
    assert not re.search(f"{plain}|{in_path}|t0ps3cret", " ".join(errors))


def test_a_run_imports_the_sdk_only_when_it_uses_a_server(server, model, home):
    model.add("one", "two")
    code = """
import os, re, sys, tenure
def loaded(): return sorted(m for m in sys.modules if re.match(r"mcp|httpx2|tenure\\.(app\\.)?mcp\\.", m))
os.rename(sys.argv[1], sys.argv[1] + ".off"); tenure.run("Go."); print(loaded())
os.rename(sys.argv[1] + ".off", sys.argv[1]); tenure.run("Go."); print([m for m in loaded() if "tenure" not in m])
"""
    done = subprocess.run([sys.executable, "-c", code, home / "config.yaml"], capture_output=True, text=True)
    assert (done.stdout, server.logged("pid")) == ("[]\n[]\n", []), done.stderr
