"""Many streaming conversations at once, and what a run costs as the stored history grows.

    python benchmarks/conversations.py [--conversations N] [--history N] [--users N] [--database URL]

`tenure serve` runs as a process of its own, against a scripted model that reads a file and then writes its answer a
word at a time. The model holds each answer back until all conversations have asked for theirs, so all are under way
together. Two more servers then take turns at single runs: one has a stored history, and one ten times as much.
Linux only.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import httpx

from tenure.app.system import System
from tenure.app.users import accounts, tokens
from tenure.core.events import RunStarted
from tenure.memory import episodes

WORDS = [f"word{number} " for number in range(100)]
ANSWER, NOTE = "".join(WORDS).strip(), "The harbour opens at nine."
MOST_MB, ROUNDS, FLAT = 500, 150, 1.25


class Model:
    def __init__(self):
        self.together, self.pause = asyncio.Barrier(1), 0.0

    async def serve(self, reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError), ExitStack() as stack:
            stack.callback(writer.close)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not head.startswith(b"post"):
                writer.write(b"HTTP/1.0 404 Not Found\r\n\r\n")
                return
            request = json.loads(await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0])))
            writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            async for delta, finish in self.reply(request["messages"][-1]):
                writer.write(
                    f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n".encode()
                )
            writer.write(b"data: [DONE]\n\n")

    async def reply(self, last):
        if last["role"] != "tool":
            function = {"name": "read_file", "arguments": '{"path": "note.txt"}'}
            yield {"tool_calls": [{"index": 0, "id": f"call{time.time_ns()}", "function": function}]}, "tool_calls"
            return
        await self.together.wait()
        for word in WORDS if NOTE in last["content"] else ["The file was not read."]:
            yield {"content": word}, None
            await asyncio.sleep(self.pause)
        yield {}, "stop"


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    tokens: list[str]

    def client(self, number):
        headers = {"Authorization": f"Bearer {self.tokens[number % len(self.tokens)]}"}
        return httpx.AsyncClient(base_url=self.url, headers=headers, timeout=300, verify=False, trust_env=False)

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


async def data_of(response):
    response.raise_for_status()
    async for line in response.aiter_lines():
        if line.startswith("data: {"):
            yield json.loads(line[6:])


async def converse(client, text):
    """As the web UI does. Returns the pieces in which the answer came."""
    path = "/api/conversations/" + (await client.post("/api/conversations")).raise_for_status().json()["id"]
    pieces = []
    async with client.stream("GET", f"{path}/events") as response:
        async for event in data_of(response):
            if event["kind"] == "caught_up":
                (await client.post(f"{path}/messages", json={"text": text})).raise_for_status()
            elif event["kind"] == "text_delta":
                pieces.append(event["text"])
            elif event["kind"] == "run_ended":
                return pieces if event["status"] == "done" else [event["error"]]
    return []


async def complete(client, text):
    """As a client of OpenAI's API does."""
    asked = {"model": "assistant", "messages": [{"role": "user", "content": text}], "stream": True}
    async with client.stream("POST", "/v1/chat/completions", json=asked) as response:
        return [piece async for chunk in data_of(response) if (piece := chunk["choices"][0]["delta"].get("content"))]


async def one(server, way, number):
    async with server.client(number) as client:
        pieces = await way(client, f"When does harbour {number} open?")
        if "".join(pieces).strip() != ANSWER:
            raise ValueError(f"the answer was {''.join(pieces)[:200]!r}")
        return len(pieces)


@asynccontextmanager
async def serving(root, name, model_url, users=1, database=None):
    home, workspace = root / name, root / "workspace"
    async with System(announce=print, home=home, flags={"database_url": database}) as system:
        names = ["owner", *(accounts.add(system, f"user{number}").name for number in range(1, users))]
        secrets = [tokens.issue(system, user=name).secret for name in names]
        for folder in (workspace, *(system.acting_for(name).workspace for name in names)):
            (folder / "note.txt").write_text(NOTE)
    # Nothing is to be downloaded, and no model is to be asked anything but what is measured.
    (home / "config.yaml").write_text("memory: {embedder: '', reranker: '', extract_tokens: 0}\n")
    environ = {"PATH": os.environ["PATH"], "HOME": str(root), "TENURE_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    environ |= {"TENURE_MODEL": "custom:scripted", "TENURE_BASE_URL": model_url, "TENURE_DATABASE_URL": database or ""}
    (temp := root / f"{name}-temp").mkdir(exist_ok=True)
    environ["TMPDIR"] = str(temp)
    command = [sys.executable, "-m", "tenure", "serve", "--port=0", "--json"]
    with subprocess.Popen(command, cwd=workspace, env=environ, stdout=subprocess.PIPE) as process:
        try:
            yield Server(process, json.loads(process.stdout.readline())["url"], secrets)
        finally:
            process.kill()


async def crowd(server, model, count):
    print(f"| {count} at once | Errors | Seconds | Server's CPU for each | Pieces of each answer | Peak memory |")
    print("|---|---|---|---|---|---|")
    await one(server, converse, 0)
    model.together, model.pause, failed = asyncio.Barrier(count), 0.05, []
    for title, way in (("/api", converse), ("/v1", complete)):
        began, used = time.perf_counter(), server.cpu_seconds()
        outcomes = await asyncio.gather(*(one(server, way, n) for n in range(count)), return_exceptions=True)
        failed += (errors := [each for each in outcomes if isinstance(each, Exception)])
        pieces = statistics.median([each for each in outcomes if each not in errors] or [0])
        seconds, cpu = time.perf_counter() - began, 1000 * (server.cpu_seconds() - used) / count
        print(f"| {title} | {len(errors)} | {seconds:.1f} | {cpu:.0f} ms | {pieces:.0f} | {server.peak_mb():.0f} MB |")
    for each in dict.fromkeys(map(repr, failed)):
        print(each)
    model.together, model.pause = asyncio.Barrier(1), 0.0
    return not failed and server.peak_mb() < MOST_MB


async def store_history(home, events, count):
    """Copies of one run, each a conversation with its scratch folder, and indexed for recall."""
    (scratch := Path(f"{home}-temp", f"tenure-{os.getuid()}")).mkdir(0o700, parents=True)
    async with System(announce=print, home=home) as system:
        for number in range(count):
            own = [
                replace(e, task=f"When does harbour {number} open?") if isinstance(e, RunStarted) else e for e in events
            ]
            system.journal.begin(f"{number:012x}", f"{number:012x}").append(own)
            (scratch / f"{number:012x}").mkdir()
        episodes.catch_up(system.memory)


async def growth(root, model_url, history):
    async with serving(root, "first", model_url) as first:
        await one(first, converse, 0)
    async with System(announce=print, home=root / "first") as system:
        run = next(each for each in system.journal.runs() if not each.settings.direct)
        events = [record.event for record in system.journal.records(run=run.id)]
    await store_history(root / "small", events, history)
    await store_history(root / "large", events, 10 * history)
    async with serving(root, "small", model_url) as small, serving(root, "large", model_url) as large:
        servers, seconds = (small, large), ([], [])
        for server in servers:
            await one(server, converse, 0)
        used = [each.cpu_seconds() for each in servers]
        for number in range(ROUNDS):
            for server, took in zip(servers, seconds, strict=True):
                began = time.perf_counter()
                await one(server, converse, number)
                async with server.client(0) as client:
                    (await client.get("/api/conversations?limit=20")).raise_for_status()
                took.append(time.perf_counter() - began)
        figures = {
            "Median time of a run and a look at the list, ms": [1000 * statistics.median(each) for each in seconds],
            "Server's CPU for each, ms": [
                1000 * (s.cpu_seconds() - u) / ROUNDS for s, u in zip(servers, used, strict=True)
            ],
            "Peak memory, MB": [each.peak_mb() for each in servers],
        }
    print(f"\n| | {history:,} stored runs | {10 * history:,} | Ratio |\n|---|---|---|---|")
    for title, (few, many) in figures.items():
        print(f"| {title} | {few:.0f} | {many:.0f} | {many / few:.2f} |")
    return all(many / few < FLAT for few, many in figures.values())


async def measure(root, options):
    (root / "workspace").mkdir()
    model = Model()
    async with await asyncio.start_server(model.serve, "127.0.0.1", 0, backlog=4096) as listening:
        url = f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}/v1"
        async with serving(root, "crowd", url, options.users, options.database) as server:
            held = await crowd(server, model, options.conversations)
        flat = not options.history or await growth(root, url, options.history)
    print(f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    return held and flat


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--users", type=int, default=20, help="among whom they are shared")
    parser.add_argument("--history", type=int, default=1000, help="runs in the smaller history; 0 skips that part")
    parser.add_argument("--database", help="an empty PostgreSQL database for the first part")
    with tempfile.TemporaryDirectory() as root:
        sys.exit(not asyncio.run(measure(Path(root).resolve(), parser.parse_args())))


if __name__ == "__main__":
    main()
