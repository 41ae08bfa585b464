import csv
import json
import os
import pty
import signal
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tenure.cli.command import open_system
from tenure.policy.taint import taint
from tenure.providers.embedded.weights import SMALL
from tenure.testing import call, fail
from tenure.tools.web.links import origin
from tenure.tools.web.urls import Url
from tests.support import TENURE, context_for, results, until, write_home

PRICED = 'max_output_tokens: 256\nmodels: {"custom:scripted": {price: {input: 10, output: 10}}}\n'


def tasks(*lines):
    Path("in.txt").write_text("\n".join(lines))
    return "in.txt"


def schema(**properties):
    Path("s.json").write_text(json.dumps({"type": "object", "properties": properties, "required": list(properties)}))
    return "s.json"


def column(done, name):
    return [row[name] for row in done["results"]]


def once(first):
    return lambda request: "finished" if results(request) else first


def test_rows_run_together_and_come_out_in_order(cli, echo):
    Path("in.csv").write_text("id,body\na,one\nb,two,extra\nc,three\n")
    later = threading.Event()
    echo.answers = {
        "Say one": lambda _: "first" if later.wait(20) else "alone",
        "Say three": lambda _: later.set() or "x",
    }
    done = cli("batch", "in.csv", "--prompt", "Say {body}", code=1)
    rows = [json.loads(line) for line in done.out.splitlines()]
    found = [(row["line"], row["id"], row["status"], row["output"]) for row in rows]
    assert found == [(2, "a", "done", "first"), (3, None, "failed", ""), (4, "c", "done", "x")]
    assert "Row 2 (line 3): The row has 3 fields" in done.err and "3 rows: 2 done, 1 failed" in done.err
    assert json.loads(cli("runs", "show", rows[0]["run"], "--json").out)["task"] == "Say one"


def test_a_rerun_does_only_what_is_new_or_failed(batch, echo, database_url):
    echo.answers = {"b": fail(400)}
    first = batch(tasks("a", "b", "a"), code=1)
    assert column(first, "status") == ["done", "failed", "done"] and len(set(column(first, "run"))) == 3
    echo.answers, echo.tasks = {}, []
    second = batch(tasks("c", "a", "a", "b", "a"))
    assert sorted(echo.tasks) == ["a", "b", "c"]
    assert column(second, "output") == ["C", "A", "A", "B", "A"]
    assert column(second, "reused") == [False, True, True, False, False]


def test_another_template_schema_or_model_is_another_batch_and_so_is_a_fresh_start(batch, echo):
    echo.answers = {"*": "{}"}
    ways = [(), ("{text}",), ("--schema", schema()), ("-m", "custom:other"), ("--mode", "plan"), ("--fresh",)]
    ids = [batch(tasks("a"), *way)["batch"] for way in ways]
    assert len(set(ids)) == len(echo.tasks) == len(ways)
    again = batch("in.txt", "--max-steps", 5, "-j", 1)
    assert (again["batch"], again["reused"]) == (ids[-1], 1)


def test_a_row_parks_for_approval_and_a_rerun_picks_up_its_result(batch, cli, echo):
    echo.answers = {"write": once(call("write_file", path="new.txt", content="x"))}
    (approval,) = batch(tasks("write", "b"), code=3)["results"][0]["approvals"]
    assert f"tenure approve {approval['id']}" in cli("batch", "in.txt", code=3).err
    assert not Path("new.txt").exists()
    cli("approve", approval["id"])
    assert column(batch("in.txt"), "output") == ["finished", "B"]
    assert Path("new.txt").exists() and len(echo.requests) == 3


def test_a_row_is_outside_content_and_its_urls_are_not_the_users_own(batch, cli, echo, workspace):
    task = f"Read {echo.url}"
    runs = json.loads(cli("run", task, "--json").out)["run"], batch(tasks(task))["results"][0]["run"]
    with open_system() as system:
        journals = [[record.event for record in system.journal.records(run=run)] for run in runs]
    typed, row = (context_for(SimpleNamespace(workspace=workspace), events=events) for events in journals)
    assert not taint(typed) and origin(typed, Url.parse(echo.url))
    assert taint(row) and not origin(row, Url.parse(echo.url))


def test_with_no_tools_none_is_offered_or_run(batch, echo):
    echo.answers = {"a": once(call("write_file", path="new.txt", content="x"))}
    batch(tasks("a"), "--no-tools", "--mode", "auto")
    assert not echo.requests[0].get("tools") and not Path("new.txt").exists()


def test_parallel_rows_cannot_overshoot_the_budget_of_the_batch(batch, echo, database_url):
    write_home("config.yaml", PRICED)
    arguments = (tasks(*map(str, range(20))), "--no-tools", "-j", 8, "--budget")
    first = batch(*arguments, 0.04, code=4)
    assert first["done"] and first["pending"] and first["usage"]["cost_usd"] <= 0.04
    assert "larger --budget" in first["error"]
    assert batch(*arguments, 0.04, code=4)["done"] == first["done"]
    last = batch(*arguments, 1)
    assert len(echo.requests) == last["usage"]["model_calls"] == 20


def test_a_rows_own_budget_stops_only_that_row(batch, echo):
    write_home("config.yaml", PRICED)
    done = batch(tasks("x" * 20_000, "b"), "--no-tools", "-j", 1, "--row-budget", 0.1, code=4)
    assert column(done, "status") == ["stopped", "done"]


def test_a_bad_key_stops_the_batch_and_keeps_the_old_output(batch, echo):
    Path("out.jsonl").write_text("precious")
    echo.answers = {"*": fail(401)}
    done = batch(tasks(*map(str, range(12))), "-j", 2, "-o", "out.jsonl", code=1)
    assert len(echo.requests) <= 4 and done["pending"] >= 8 and "credentials" in done["error"]
    assert Path("out.jsonl").read_text() == "precious"
    echo.answers = {}
    batch("in.txt", "-o", "out.jsonl")
    assert [json.loads(line)["output"] for line in Path("out.jsonl").read_text().splitlines()] == list(
        map(str, range(12))
    )
    assert sorted(each.name for each in Path().iterdir()) == ["in.txt", "out.jsonl"]


def test_rows_that_always_fail_do_not_block_the_rest_for_good(batch, echo):
    echo.answers = dict.fromkeys("abc", fail(400))
    assert batch(tasks(*"abcd"), "-j", 1, code=1)["pending"] == 1
    assert column(batch("in.txt", "-j", 1, code=1), "status") == ["failed"] * 3 + ["done"]


def test_a_table_of_results_has_the_schemas_fields_and_no_formula(batch, echo):
    Path("in.jsonl").write_text('{"id": "@x", "task": "a"}')
    echo.answers = {"a": '{"note": "=1+1, é", "n": -2}'}
    batch("in.jsonl", "--schema", schema(note={"type": "string"}, n={"type": "integer"}), "-o", "out.csv")
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (row["row"], row["id"], row["data.note"], row["data.n"]) == ("1", "'@x", "'=1+1, é", "-2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "link.txt"], "would overwrite"),
        (["-o", "missing/out.jsonl"], "Cannot write"),
        (["{{ nope }}"], "names `nope`"),
        (["--rate", "fast"], "A rate is"),
        (["--budget", "-1"], "A budget is"),
    ],
)
def test_bad_usage_is_refused_before_any_call(batch, echo, arguments, message):
    Path("link.txt").symlink_to(tasks("a"))
    assert message in batch("in.txt", *arguments, code=2)["error"]
    assert not echo.requests and Path("in.txt").read_text() == "a"


def test_a_dry_run_prints_the_tasks(batch, echo):
    assert [row["task"] for row in batch(tasks("a", "b"), "Do {{ line }}", "--dry-run")] == ["Do a", "Do b"]
    assert not echo.requests


def test_a_rate_holds_rows_back(batch, echo):
    began = time.monotonic()
    batch(tasks(*"abc"), "--rate", "2/s")
    assert time.monotonic() - began >= 1


def test_resume_leaves_a_batchs_rows_to_the_batch(batch, cli, echo):
    echo.answers = {"*": fail(400)}
    cli("run", "mine", code=1)
    batch(tasks("row"), code=1)
    echo.answers = {}
    assert cli("resume").out == "MINE\n"
    assert "tenure batch" in cli("resume", code=2).err


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_batch_that_was_cut_off_carries_on_without_repeating_anything(batch, echo, sent, code):
    hung, released = threading.Event(), threading.Event()

    def write_then_hang(request):
        if not results(request):
            return call("write_file", path="once.txt", content="x")
        hung.set()
        released.wait(60)
        return "finished"

    echo.answers = {"b": write_then_hang}
    arguments = [tasks(*"abc"), "-j", "1", "--mode", "accept-edits"]
    screen, terminal = pty.openpty()
    with subprocess.Popen([TENURE, "batch", *arguments], stdout=subprocess.DEVNULL, stderr=terminal) as process:
        try:
            assert hung.wait(60)
            shown = bytearray()
            until(lambda: shown.extend(os.read(screen, 4096)) or "░ 1/3 rows".encode() in shown)
            assert "already running" in batch(*arguments, code=2)["error"]
        finally:
            process.send_signal(sent)
    os.close(screen), os.close(terminal), released.set()
    assert process.returncode == code
    Path("once.txt").unlink()
    assert column(batch(*arguments), "output") == ["A", "finished", "C"]
    assert echo.tasks == ["a", "b", "b", "b", "c"] and not Path("once.txt").exists()


def test_the_real_small_model_gives_valid_records(batch, small_weights):
    weights = SMALL.path(Path(os.environ["TENURE_CACHE"]))
    weights.parent.mkdir(parents=True)
    weights.symlink_to(small_weights)
    lines = tasks("09:15:40 WARN disk /dev/sda1 is 91% full", "09:16:02 ERROR could not open /var/lib/app/state.db")
    shape = schema(level={"enum": ["INFO", "WARN", "ERROR"]})
    done = batch(lines, "Give the level of this log line: {line}", "--schema", shape, "--no-tools", "-m", "local:small")
    assert [data["level"] in ("INFO", "WARN", "ERROR") for data in column(done, "data")] == [True, True]
