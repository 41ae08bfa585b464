import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from PIL import Image

from tenure.testing import call, fail, reply
from tests.support import TENURE, tenure, tenure_json, until, write_home

pytestmark = pytest.mark.usefixtures("workspace")


def test_the_answer_alone_goes_to_stdout(model, workspace):
    (workspace / "a.txt").write_text("old\n")
    model.add(reply("Editing.", call("edit_file", path="a.txt", old="old", new="new")), "Changed **it**.")
    done = tenure("run", "go", "--mode", "accept-edits")
    assert (done.returncode, done.stdout) == (0, "Changed **it**.\n")
    assert all(text in done.stderr for text in ("Model: custom:scripted", "Editing.", "edit_file a.txt", "+new"))
    assert "\x1b" not in done.stderr


def test_json_has_the_promised_shape_wherever_the_flag_stands(model):
    model.add("one", "two")
    result = tenure_json("run", "go")
    assert {"run", "session", "status", "stop_reason", "output", "usage", "approvals"} <= result.keys()
    assert {"model_calls", "input_tokens", "output_tokens", "cost_usd"} <= result["usage"].keys()
    assert json.loads(tenure("--json", "run", "go").stdout)["output"] == "two"
    assert len(json.loads(tenure("--json", "runs", "list").stdout)) == 2


def test_a_session_continues_in_another_process_and_a_new_one_starts_clean(model, database_url):
    model.add("Hello Ada.", "Ada.", "Who?")
    session = tenure_json("run", "I am Ada.")["session"]
    second = tenure_json("run", "Who am I?", "--session", session)
    assert second["session"] == session
    assert [each["content"] for each in model.requests[1]["messages"][1:]] == ["I am Ada.", "Hello Ada.", "Who am I?"]
    assert tenure_json("run", "Who am I?")["session"] != session
    assert len(model.requests[2]["messages"]) == 2
    shown = tenure_json("runs", "show", second["run"])
    assert [event["kind"] for event in shown["events"]] == ["run_started", "continued", "replied", "run_ended"]
    task, step, answer, totals = tenure("runs", "show", second["run"]).stdout.splitlines()[1:]
    assert (task, "step 1" in step, answer, totals.startswith("done")) == ("> Who am I?", True, "Ada.", True)


@pytest.mark.parametrize(
    ("steps", "code", "told"),
    [
        (["", "", ""], 1, "No usable answer"),
        ([fail(401, "bad key")], 1, "bad key"),
        ([call("write_file", path="a", content="")], 3, "tenure approve"),
        ([call("read_file", path=str(n)) for n in range(3)], 4, "limit of 3 steps"),
    ],
)
def test_a_run_without_an_answer_says_why_and_exits_non_zero(model, steps, code, told):
    model.add(*steps)
    done = tenure("run", "go", "--max-steps", "3")
    assert (done.returncode, done.stdout) == (code, "")
    assert told in done.stderr


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["run"], "Missing argument"),
        (["run", " "], "empty"),
        (["run", "go", "--mode", "wild"], "accept-edits"),
        (["run", "go", "--max-steps", "0"], "max-steps"),
        (["run", "go", "--model", "nonsense"], "nonsense"),
        (["run", "go", "--session", "../typo"], "no session"),
        (["run", "go", "--file", "missing.txt"], "missing.txt"),
        (["--mode", "plan", "run", "go"], "after the command"),
        (["resume"], "no unfinished run"),
        (["approve", "nothing"], "no approval"),
        (["runs", "show", "\udcff"], "no run"),
        (["frobnicate"], "frobnicate"),
    ],
    ids=range(12),
)
def test_bad_usage_exits_2_before_any_model_call(model, arguments, told):
    assert told in tenure_json(*arguments, code=2)["error"]
    assert model.requests == []


def test_files_of_each_kind_are_attached(model, workspace):
    (workspace / "notes.txt").write_bytes("\ufeffcafé\r\n".encode("utf-16-le"))
    Image.new("RGB", (4, 4)).save(workspace / "dot.png")
    model.add("seen")
    tenure_json("run", "What is this?", "--file", "notes.txt", "-f", "dot.png")
    parts = {part["type"]: part for part in model.requests[0]["messages"][1]["content"]}
    assert parts["text"]["text"].startswith('<file name="notes.txt">\ncafé')
    assert parts["text"]["text"].endswith("What is this?")
    assert parts["image_url"]["image_url"]["url"].startswith("data:image/png;base64,")


def test_stdin_is_read_only_when_asked_for(model):
    model.add("from a pipe", "not waiting")
    assert tenure("run", "-", input="the\ntask").stdout == "from a pipe\n"
    assert model.requests[0]["messages"][1]["content"] == "the\ntask"
    idle, held_open = os.pipe()
    assert (
        subprocess.run([TENURE, "run", "go"], stdin=idle, capture_output=True, timeout=120).stdout == b"not waiting\n"
    )
    os.close(idle), os.close(held_open)


def test_a_command_cannot_hide_behind_control_characters_in_its_question(model):
    model.add(call("shell", command="touch a\r\x1b[2Kls \u202e"))
    done = tenure("run", "go")
    assert r"touch a\r\x1b[2Kls \u202e" in done.stderr


def test_piped_lines_are_a_conversation(model):
    model.add("first", "second")
    done = tenure(input="one\n/cost\n/nonsense\ntwo\n")
    assert (done.returncode, done.stdout) == (2, "first\nsecond\n")
    assert "Model calls: 1" in done.stderr
    assert "no /nonsense" in done.stderr
    assert len(model.requests[1]["messages"]) == 4


def test_an_attachment_outlasts_a_message_that_is_refused(model, workspace):
    (workspace / "notes.txt").write_text("quartzfinch")
    write_home("hooks.yaml", "- {name: fish, on: prompt, run: '! grep -q swordfish'}")
    model.add("first", "second")
    done = tenure(input="/file notes.txt\nswordfish\none\ntwo\n")
    assert "The prompt was refused" in done.stderr
    assert [json.dumps(each).count("quartzfinch") for each in model.requests] == [1, 1]


def test_doctor_passes_a_working_set_up_without_calling_the_model(model):
    report = tenure_json("doctor")
    assert report["ok"]
    assert {"config", "database", "model", "sandbox"} <= {check["name"] for check in report["checks"]}
    assert model.requests == []


def test_doctor_warns_of_a_rule_for_a_misspelt_tool(model):
    write_home("policy.yaml", "- deny: write_files")
    assert "Did you mean `write_file`" in tenure("doctor").stdout


def test_doctor_names_each_fault(monkeypatch):
    write_home("tenure.db", "not a database " * 50)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TENURE_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        report = tenure_json("doctor", code=1)
    assert {check["name"] for check in report["checks"] if check["status"] == "error"} >= {"database", "model"}
    write_home("config.yaml", "\nmodle: local")
    done = tenure("doctor")
    assert (done.returncode, "config.yaml, line 2" in done.stdout) == (2, True)


def test_a_signal_ends_a_piped_conversation(model):
    release = threading.Event()
    model.add(lambda _: release.wait(60) and "late", "never")
    with subprocess.Popen([TENURE], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as process:
        process.stdin.write(b"one\ntwo\n")
        until(lambda: model.requests)
        process.terminate()
        assert (process.wait(), len(model.requests)) == (130, 1)
    release.set()


def test_working_unasked_where_tenure_itself_is_installed_is_warned_of(model, monkeypatch):
    model.add("one", "two")
    monkeypatch.chdir(Path(sys.prefix).parent)
    assert "own code" in tenure("run", "hi", "--mode", "auto").stderr
    assert "own code" not in tenure("run", "hi").stderr
