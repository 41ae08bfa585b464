"""The reference servers from npm, and one made with the SDK, which speaks the protocol that has no sessions."""

import asyncio
import json
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

import pytest

from tenure.app.mcp import managing
from tenure.testing import call
from tests.inside import tenure
from tests.mcp_client.rig import configure, opened, run, use
from tests.mcp_client.test_runs import answering, yes
from tests.support import program, results, until

# It would otherwise listen on every interface.
ON_LOOPBACK = """data:text/javascript,import net from "net"; const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, then) { return listen.call(this, port, "127.0.0.1", then) }"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def everything(transport, port):
    if transport == "stdio":
        yield {"command": program("mcp-server-everything")}
        return
    mode, path = ("sse", "sse") if transport == "sse" else ("streamableHttp", "mcp")
    words = [program("node"), "--import", ON_LOOPBACK, program("mcp-server-everything"), mode]
    with subprocess.Popen(words, env={"PORT": str(port)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as node:
        try:
            until(lambda: listens(port))
            yield {"url": f"http://127.0.0.1:{port}/{path}", "transport": transport}
        finally:
            node.kill()


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
async def test_server_everything(transport, model, workspace):
    steps = [
        call("find_tools", query="sum of two numbers"),
        call("mcp__s__get-sum", a=2, b=3),
        call("mcp__s__trigger-sampling-request", prompt="A rhyme?"),
        "A dime.",
        call("mcp__s__trigger-elicitation-request"),
        answering(values={"name": "Ada"}),
        call("mcp__s__trigger-url-elicitation", url="http://127.0.0.1:1/pay"),
        answering(),
        call("mcp__s__resources-list"),
        call("mcp__s__resources-read", uri="demo://resource/dynamic/blob/7"),
        call("mcp__s__prompts-get", name="args-prompt", arguments={"city": "Oslo"}),
    ]
    model.add(*steps, "Done.")
    port = free_port()
    async with opened() as system:
        with everything(transport, port) as config:
            configure(s=config)
            assert (await run(system, yes)).status == "done"
            assert len((await use(system, "get-tiny-image")).images) == 1
        if transport == "http":
            with everything(transport, port):  # it has restarted, and knows no session
                assert (await use(system, "echo", message="again")).text == "Echo: again"
    wanted = ["mcp__s__get-sum", "is 5", "A dime.", "<question>", "Name: Ada", "visit http://127.0.0.1:1/pay", "accept"]
    wanted += ["{resourceId}", "Resource 7", "in Oslo"]
    for words, result in zip(wanted, results(model.requests[-1]), strict=True):
        assert words in result


async def test_server_filesystem(model, workspace, tmp_path):
    configure(s={"command": program("mcp-server-filesystem"), "args": ["${WORKSPACE}"], "trust_hints": True})
    (secret := tmp_path / "outside.txt").write_text("not for it")
    file, asked = str(workspace / "a.txt"), []
    model.add(
        call("mcp__s__write_file", path=file, content="one"),
        [call("mcp__s__read_text_file", path=file), call("mcp__s__read_text_file", path=str(secret))],
        "Done.",
    )

    async def person(request):
        asked.append((request.tool, request.effect))
        return True

    async with opened() as system:
        await run(system, person)
    _, inside, outside = results(model.requests[-1])
    assert (asked, inside, "Access denied" in outside) == ([("mcp__s__write_file", "destructive")], "one", True)


def test_a_person_lists_attaches_and_sends_resources_and_prompts_in_the_chat(model, workspace):
    configure(s={"command": program("mcp-server-everything")})
    model.add("Mild.")
    lines = ["/mcp", "/prompt s", "/resource s demo://resource/dynamic/text/3", "/prompt s args-prompt 'city=St Ives'"]
    done = tenure(input="\n".join(lines) + "\n")
    assert (done.returncode, done.stdout.strip()) == (0, "Mild."), done.stderr
    assert "city [state]" in done.stderr
    assert all(each in json.dumps(model.requests) for each in ("Resource 3", "weather in St Ives"))


@asynccontextmanager
async def sessionless():
    import uvicorn
    from mcp.server.mcpserver import Elicit, MCPServer, Resolve
    from pydantic import BaseModel

    class Trip(BaseModel):
        city: str

    def ask():
        return Elicit("Where to?", Trip)

    made = MCPServer("modern")

    @made.tool()
    def book(trip: Annotated[Trip, Resolve(ask)]) -> str:
        return f"Booked {trip.city}."

    web = uvicorn.Server(uvicorn.Config(made.streamable_http_app(), port=(port := free_port()), log_config=None))
    serving = asyncio.create_task(web.serve())
    try:
        await asyncio.to_thread(until, lambda: web.started)
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        web.should_exit = True
        await serving


async def test_a_server_with_no_sessions_asks_its_question_too(model, workspace):
    model.add(call("mcp__s__book"), answering(values={"city": "Oslo"}), "Done.")
    async with sessionless() as url, opened() as system:
        configure(s={"url": url})
        assert (await managing.try_out(system, workspace, "s")).protocol == "2026-07-28"
        await run(system, yes)
    assert results(model.requests[-1])[1] == "Booked Oslo."
