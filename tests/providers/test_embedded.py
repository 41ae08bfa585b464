import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

import httpx
import jsonschema
import pytest

from tenure import Tenure
from tenure.core.errors import ModelError, TenureError
from tenure.core.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Request, ToolSpec
from tenure.core.progress import Notice
from tenure.kernel.notes import note
from tenure.providers.chat.model import ChatModel
from tenure.providers.chat.server import Server
from tenure.providers.embedded.guided import GuidedModel
from tenure.providers.embedded.weights import DEFAULT, SMALL, obtain
from tests.providers.wire import Response, collect, delta, opened, says, sse, streamed, whole
from tests.support import TENURE, program

LICENSE = Path(__file__).parents[2] / "LICENSE"
TOOLS = (ToolSpec("write_file", "", {}), ToolSpec("read_file", "", {}))
ON_THE_HUB = f"/{DEFAULT.repository}/resolve/main/{DEFAULT.file}"


@pytest.fixture
def cache():
    return Path(os.environ["TENURE_CACHE"])


@pytest.fixture
def small(small_weights, cache):
    SMALL.path(cache).parent.mkdir(parents=True)
    SMALL.path(cache).symlink_to(small_weights)


@pytest.fixture
def hub(wire):
    """The environment in which the model hub is our own loopback server."""
    return {"HOME": os.environ["HOME"], "HF_ENDPOINT": wire.root}


def publish(wire, content, size=None, end="finish"):
    headers = {"Content-Length": str(size or len(content)), "ETag": '"abc"', "X-Repo-Commit": "0" * 40}
    wire.routes[ON_THE_HUB] = Response([content], headers=headers, end=end)


def run(*arguments):
    done = subprocess.run(
        [TENURE, "run", *arguments, "--model", "local", "--json"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), " ".join(done.stderr.split())


def servers_of(parent):
    found = subprocess.run([program("pgrep"), "-P", str(parent), "-f", "embedded.serve"], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


def alive(pid):
    state = subprocess.run([program("ps"), "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_the_small_model_reads_a_file_through_a_tool_and_answers_from_it(small, workspace):
    (workspace / "notes.txt").write_text("Meeting on Friday.\nThe code word is pelican.\n")
    (workspace / "xllamacpp.py").write_text("raise SystemExit('the workspace was on the import path')")
    result, progress = run("Read notes.txt and tell me the code word")
    assert "pelican" in result["output"]
    assert (result["status"], result["usage"]["model_calls"], result["usage"]["cost_usd"]) == ("done", 2, 0)
    assert "load_model" not in progress
    assert not list(Path(tempfile.gettempdir()).glob("*/*.sock"))


def test_the_small_model_answers_about_an_attached_file(small, workspace):
    result, _ = run("What licence is this?", "--file", str(LICENSE))
    assert "MIT" in result["output"]
    assert result["usage"]["model_calls"] == 1


async def test_the_small_model_makes_valid_records_of_log_lines(small, workspace):
    fields = {
        "time": {"type": "string", "pattern": r"^\d\d:\d\d:\d\d$"},
        "message": {"type": "string"},
        "addresses": {"type": "array", "items": {"type": "string", "format": "ipv4"}, "uniqueItems": True},
        "severity": {"type": "number", "minimum": 0.5, "maximum": 1},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    lines = [
        "Mar 3 09:14:02 gate sshd[411]: Failed password for ops from 192.0.2.7 port 5022",
        "09:15:40 WARN store.Cleaner could not open /var/lib/app/state.db",
    ]
    async with Tenure(model="local:small") as tenure:
        for line in lines:
            result = await tenure.run(f"Extract the fields from this log line: {line}", schema=schema)
            assert result.status == "done", result.error
            jsonschema.validate(result.data, schema, format_checker=jsonschema.FormatChecker())


async def test_the_server_is_private_and_comes_back_after_a_crash(small):
    async with aclosing(await opened("local:small", retries=2)) as model:
        (socket,) = Path(tempfile.gettempdir()).glob("*/*.sock")
        assert socket.parent.stat().st_mode & 0o077 == 0
        with httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as keyless:
            assert keyless.post("http://localhost/v1/chat/completions", json={}).status_code == 401
        (first,) = servers_of(os.getpid())
        os.kill(first, signal.SIGKILL)
        assert streamed(await collect(model))
        (second,) = servers_of(os.getpid())
    assert not alive(second)
    assert not socket.parent.exists()


def test_nothing_is_left_after_kill_9(small):
    script = """
import asyncio
from tests.providers.wire import opened
async def main():
    model = await opened("local:small", announce=len)
    print(model.name, flush=True)
    await asyncio.sleep(200)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=LICENSE.parent, stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline() == b"local:small\n"
            (server,) = servers_of(parent.pid)
        finally:
            parent.kill()
    deadline = time.monotonic() + 30
    while alive(server):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert not list(Path(tempfile.gettempdir()).glob("*/*.sock"))


async def test_a_file_of_your_own_is_constrained_if_its_template_has_no_tools(small_weights):
    only = ToolSpec("pick", "Picks a colour.", {"type": "object", "properties": {}})
    async with aclosing(await opened(f"local:{small_weights}", context_window=256, max_output_tokens=4)) as model:
        assert model.name == f"local:{small_weights}"
        usage = (await collect(model, Request("", (UserMessage("hi"),), (only,))))[-1].usage
        assert usage.input_tokens > 80  # the rules and the tool were in the prompt
        with pytest.raises(ModelError) as caught:
            await collect(model, Request("", (UserMessage("one two " * 300),)))
    assert caught.value.fault == "overflow"


async def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "bad.gguf").write_bytes(b"GGUF" + bytes(8))
    with pytest.raises(ModelError, match=r"could not load .*bad\.gguf.*delete it"):
        await opened(f"local:{tmp_path}/bad.gguf")
    assert not list(Path(tempfile.gettempdir()).glob("tenure-*"))


async def test_the_fallback_is_told_each_time_and_lasts_only_until_the_default_can_be_had(wire, hub, cache, capfd):
    SMALL.path(cache).parent.mkdir(parents=True)
    SMALL.path(cache).touch()
    wire.routes[ON_THE_HUB] = whole("", 403)
    for _ in range(2):
        news = []
        assert (await obtain("local", cache, hub, news.append))[0] == "local:small"
        assert "HTTP 403" in news[0]
        assert "For real work" in news[1]
    assert wire.paths.count(ON_THE_HUB) == 1

    publish(wire, bytes(12 * 10**6))
    os.utime(DEFAULT.path(cache).with_suffix(".unavailable"), (0, 0))
    news = []
    both = await asyncio.gather(*(obtain("local", cache, hub, news.append) for _ in range(2)))
    assert both == [(DEFAULT.name, DEFAULT.path(cache))] * 2
    assert DEFAULT.path(cache).stat().st_size == 12 * 10**6
    assert sum("(12 MB, once)" in line for line in news) == 1
    assert "100%" in capfd.readouterr().err


async def test_an_interrupted_download_leaves_no_model_and_blocks_no_other(wire, hub, cache):
    publish(wire, b"GGUF", size=1000, end="hang")
    announced = asyncio.Event()
    download = asyncio.create_task(obtain(DEFAULT.name, cache, hub, lambda _: announced.set()))
    await announced.wait()
    download.cancel()
    await asyncio.wait([download])
    assert not DEFAULT.path(cache).exists()
    publish(wire, b"GGUF")
    assert (await obtain(DEFAULT.name, cache, hub, print))[1].read_bytes() == b"GGUF"


async def test_a_model_that_cannot_be_had_is_an_error_with_a_way_out(wire, hub, cache):
    publish(wire, b"", size=10**17)
    with pytest.raises(TenureError, match=r"has only .* free\. .*start Ollama"):
        await obtain(DEFAULT.name, cache, hub, print)


async def guided(wire, *messages, system="A long prompt.", tools=TOOLS, **fields):
    messages = tuple(UserMessage(each) if isinstance(each, str) else each for each in messages)
    async with aclosing(GuidedModel(ChatModel("local:small", Server(wire.url), {}))) as model:
        return await collect(model, Request(system, messages, tools, **fields))


@pytest.mark.parametrize(
    ("task", "paths"),
    [
        ("Compare src/a.py, ./run and the README.", ["src/a.py", "./run", "README"]),
        ('What\'s in "my notes.txt"?', ["my notes.txt"]),
        ("PLEASE explain Node.js and/or 3.14, e.g. briefly", None),
    ],
)
async def test_the_small_model_may_only_read_a_file_that_the_task_names(wire, task, paths):
    wire.will(says("ok"))
    await guided(wire, task)
    assert b"write_file" not in wire.bodies[0]
    forms = wire.sent.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("anyOf", [])
    assert [form["properties"]["arguments"]["properties"]["path"]["enum"] for form in forms] == [paths] * bool(paths)


async def test_the_small_model_is_not_asked_about_a_file_that_it_did_not_get(wire):
    called = AssistantMessage(calls=(ToolCall("a", "read_file", '{"path": "x.txt"}'),))
    with pytest.raises(ModelError, match="no such file"):
        await guided(wire, "Read x.txt", called, ToolMessage("a", "read_file", "no such file", is_error=True))
    assert not wire.bodies


async def test_a_long_file_is_cut_with_a_notice_and_a_loop_ends_at_a_sentence(wire):
    wire.will(sse(*(delta(content=each) for each in "It is 3.5. It loops. It loops. It lo"), delta("length")))
    items = await guided(wire, f'<file name="a">\n{"語" * 50_000}\n</file>\n\nWhat is it?')
    assert streamed(items) == items[-1].message.text == "It is 3.5. It loops."
    assert items[-1].finish == "complete"
    assert "first 6,000 bytes" in streamed(items, Notice)
    assert len(wire.bodies[0]) < 7000
    assert wire.sent["messages"][-1]["content"].endswith("What is it?")


@pytest.mark.parametrize(
    ("task", "reads"),
    [
        ("Extract the fields from this log line: open /etc/app.conf failed", False),
        ("Parse 081109 203615 INFO dfs.Namesystem added /tmp/a.txt", False),
        ("From notes.txt extract: name, age", True),
    ],
)
async def test_a_path_in_the_data_for_a_record_is_not_read(wire, task, reads):
    wire.will(says("{}"))
    await guided(wire, task, schema={"type": "object"}, max_output_tokens=9)
    assert (b"read_file" in wire.bodies[0], wire.sent["max_tokens"]) == (reads, 9)


async def test_a_second_try_at_a_record_is_asked_the_task_and_not_the_faults(wire):
    wire.will(says("1"))
    faults = note("invalid_output", faults="- /: [2] is wrong")
    await guided(wire, "Count: a b", AssistantMessage("[2]"), faults, schema={"type": "integer"}, answer_now=True)
    assert [message["content"] for message in wire.sent["messages"][1:]] == ["Count: a b"]


async def test_a_long_side_request_keeps_its_instructions(wire):
    wire.will(says("Notes."))
    text = f'First this.\n<file name="a">\n{"語" * 50_000}\n</file>\n\nNow summarise a.txt.'
    await guided(wire, text, system="You keep notes.", tools=(), max_output_tokens=5000)
    system, asked = (message["content"] for message in wire.sent["messages"])
    assert (system, asked[:11], asked[-20:]) == ("You keep notes.", "First this.", "Now summarise a.txt.")
    assert len(wire.bodies[0]) < 7000
    assert wire.sent["max_tokens"] == 120


async def test_a_follow_up_question_still_sees_the_file(wire):
    wire.will(says("Tom."))
    await guided(wire, '<file name="a">\nThe cat is Tom.\n</file>\n\nWhat animal?', AssistantMessage("A cat."), "Name?")
    assert b"The cat is Tom." in wire.bodies[0]
