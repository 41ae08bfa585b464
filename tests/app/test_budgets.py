import asyncio
import datetime
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tenure import Tenure, tool
from tenure.app import budgets
from tenure.app.config import Price
from tenure.app.models import _at
from tenure.app.system import System
from tenure.core.model import Usage
from tenure.store.spending import Account
from tenure.testing import ScriptedModel, call
from tests.inside import started
from tests.support import tenure, tenure_json, until, write_home

pytestmark = pytest.mark.usefixtures("workspace")

PRICES = {"custom:scripted": {"price": {"input": 1, "output": 10}}}


@tool(effect="read")
def note(text: str, n: int = 0) -> str:
    """Take a note."""
    return "noted"


def configure(**limits):
    write_home("config.yaml", json.dumps({"models": PRICES, "budgets": limits}))


class Greedy:
    """Never finishes, writes as much as it may, and keeps its own bill."""

    def __init__(self):
        self.tokens, self.usd, self.lock = 0, 0, threading.Lock()

    def __call__(self, request):
        with self.lock:
            cap = min(request.get("max_tokens") or request["max_completion_tokens"], 2000)
            answer = call("note", n=self.tokens, text="x" * (4 * cap - 40))
            sent = len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode()) // 4
            written = len(answer.arguments) // 4 + 1
            self.tokens, self.usd = self.tokens + sent + written, self.usd + (sent + 10 * written) / 1e6
        return answer


@pytest.fixture
def greedy(monkeypatch):
    with ScriptedModel(then=(bill := Greedy())) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield bill


@pytest.mark.parametrize("scope", ["run", "agent", "user", "day"])
@pytest.mark.parametrize(("unit", "limit"), [("usd", 0.1), ("tokens", 40_000)])
async def test_each_budget_stops_a_run_short_of_its_limit(greedy, scope, unit, limit):
    configure(**{scope: {unit: limit}})
    async with Tenure(tools=[note]) as embedded:
        result = await embedded.run("go")
        assert (result.status, result.stop_reason, scope in result.error) == ("stopped", "budget", True)
        assert limit / 2 < getattr(greedy, unit) <= limit
        assert result.usage.cost_usd == pytest.approx(greedy.usd, rel=0.01)
        await embedded.run("again")
    assert (getattr(greedy, unit) > limit) == (scope == "run")


def test_parallel_processes_cannot_overshoot_together(greedy, database_url):
    configure(day={"usd": 0.2})
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: tenure_json("run", "go", code=4)["stop_reason"], range(4))) == ["budget"] * 4
    assert 0.17 < greedy.usd <= 0.2
    report = tenure_json("usage")
    assert report["cost_usd"] == report["budgets"][0]["used_usd"] == pytest.approx(greedy.usd, rel=0.01)


async def test_parallel_runs_wait_for_each_others_holds_instead_of_failing(model, database_url):
    configure(user={"usd": 0.1})  # less than one call's worst case
    model.add(*["cheap"] * 12)
    async with Tenure() as embedded:
        ends = await asyncio.gather(*(embedded.run("go") for _ in range(12)))
    assert [end.status for end in ends] == ["done"] * 12


def test_an_unknown_price_is_never_taken_as_free(model):
    model.add("fine")
    stopped = tenure_json("run", "go", "--budget", "5", code=4)
    assert ("price of custom:scripted is unknown" in stopped["error"], model.requests) == (True, [])
    assert tenure_json("run", "go", "--budget-tokens", "50000")["usage"]["cost_usd"] is None
    report = tenure_json("usage")
    assert (report["cost_usd"], report["unpriced_calls"]) == (None, 1)
    assert "unknown" in tenure("usage").stdout


def test_a_stopped_run_goes_on_with_a_larger_budget_and_keeps_it(model):
    configure()
    model.add(call("write_file", path="a", content=""), "done")
    tenure_json("run", "go", "--budget", "0.001", code=4)
    assert tenure_json("resume", code=4)["usage"]["model_calls"] == 0
    [request] = tenure_json("resume", "--budget", "1", code=3)["approvals"]
    assert tenure_json("approve", request["id"])["output"] == "done"


@pytest.mark.parametrize("amount", ["-1", "nan", "inf"])
def test_a_budget_that_is_no_amount_is_refused(model, amount):
    assert "budget" in tenure_json("run", "go", f"--budget={amount}", code=2)["error"]


def test_what_a_killed_call_may_have_cost_stays_spent(model):
    configure(day={"usd": 0.1})
    release = threading.Event()
    model.add(lambda _: release.wait(60) and "late")
    with started("run", "go"):
        until(lambda: model.requests)
    release.set()
    assert tenure_json("resume", code=4)["stop_reason"] == "budget"


async def test_an_interrupted_call_is_charged_and_frees_the_rest_of_its_hold(model):
    configure(day={"usd": 0.1})
    release = threading.Event()
    model.add(lambda _: release.wait(60) and "late", "next")
    async with Tenure() as embedded:
        run = await embedded.start("go")
        await asyncio.to_thread(until, lambda: model.requests)
        run.cancel()
        assert 0 < (await run.result()).usage.cost_usd < 0.01
        release.set()
        assert (await embedded.resume()).output == "next"


@pytest.mark.parametrize(
    ("per", "renewed"), [("day", [True, True]), ("month", [False, True]), ("ever", [False, False])]
)
async def test_a_budget_starts_afresh_with_its_period(greedy, monkeypatch, per, renewed):
    configure(user={"tokens": 20_000, "per": per})
    spent = []
    for day in ("2027-01-30", "2027-01-31", "2027-02-01"):
        monkeypatch.setattr(budgets, "today", lambda day=day: datetime.date.fromisoformat(day))
        async with Tenure(tools=[note]) as embedded:
            used = (await embedded.run("go")).usage
        spent.append(used.input_tokens + used.output_tokens)
    assert [tokens > spent[0] / 1.2 for tokens in spent[1:]] == renewed


def test_cached_tokens_have_their_own_prices():
    usage = Usage(1, input_tokens=1000, output_tokens=10, cache_read_tokens=600, cache_write_tokens=300)
    assert _at(Price(input=2, output=10, cache_read=0, cache_write=4), usage).cost_usd == (200 + 1200 + 100) / 1e6
    assert _at(Price(input="$2", output=10), usage).cost_usd == (2000 + 100) / 1e6


def test_usage_shows_cache_hits(database_url):
    system = System(announce=print)
    for run, day in (("r1", budgets.today()), ("r2", budgets.today()), ("old", "2020-01-01")):
        system.meter.spending.settle(Account(run, "assistant", str(day), "m"), Usage(1, 1000, 5, 750, 0, 0.25), None)
    asyncio.run(system.aclose())
    assert tenure("usage").stdout.splitlines()[1].split() == ["m", "2", "2,000", "75%", "10", "$0.5000"]
    assert [row["run"] for row in tenure_json("usage", "--by", "run")["rows"]] == ["r1", "r2"]


async def test_nothing_calls_a_model_while_idle_parked_or_when_a_job_ends(model, workspace):
    job = call("shell", command="sleep 0.5; touch ended", background=True)
    model.add(job, "started", call("shell", command="true", network=True))
    async with Tenure(mode="auto") as embedded:
        await embedded.run("start a job")
        assert (await embedded.run("and park")).status == "waiting"
        await asyncio.to_thread(until, (workspace / "ended").exists)
        await asyncio.sleep(0.3)
    assert len(model.requests) == 3


async def test_a_reply_that_breaks_off_in_a_calls_arguments_is_charged_and_tried_again():
    fragment = {"index": 0, "id": "c", "function": {"name": "note", "arguments": '{"text": "' + "x" * 9000}}
    deltas = [({"tool_calls": [fragment]}, None), ({"content": "whole"}, "stop")]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            delta, finish = deltas.pop(0)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n".encode()
            )

    configure(run={"usd": 1})
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        async with Tenure(model="custom:scripted", base_url=f"http://127.0.0.1:{server.server_port}") as embedded:
            result = await embedded.run("go")
        server.shutdown()
    assert (result.output, result.usage.model_calls) == ("whole", 2)
    assert result.usage.output_tokens >= 3000


async def test_the_output_cap_stays_inside_the_window(model, monkeypatch):
    monkeypatch.setenv("TENURE_CONTEXT_WINDOW", "8000")
    model.add("fine")
    async with Tenure() as embedded:
        used = (await embedded.run("go", budget_tokens=10**6)).usage
    assert 4000 < model.requests[0]["max_tokens"] <= 8000 - used.input_tokens
