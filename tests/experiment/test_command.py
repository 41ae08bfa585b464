"""`tenure experiment` on a scripted model, which shows the mechanism and nothing of the hypothesis."""

import json
import os
import re
import signal
import threading
from pathlib import Path

import pytest

from tenure.app.learning.bank import bank
from tenure.app.learning.experiment.sources import gather
from tenure.app.system import System
from tenure.learning.experiment.stream import Stream
from tenure.testing import ScriptedModel, call, fail
from tests.support import results, tenure, tenure_json, write_home

OUT = Path("out")
TINY = ("experiment", "-o", OUT, "--cases", "data/words.jsonl", "--seeds", 1, "--tasks", 2)
GENERALIST = "experiment-generalist"
LESSON = "Write the word in capitals."
WORDS = [
    "alder",
    "birch",
    "cedar",
    "elm",
    "fir",
    "hazel",
    "larch",
    "maple",
    "oak",
    "pine",
    "rowan",
    "spruce",
    "willow",
    "yew",
    "ash",
    "beech",
]


@pytest.fixture
def playing(monkeypatch, workspace):
    """Serves a function as the model. One family asks for a word, and expects it in capitals."""
    (workspace / "data").mkdir()
    rows = (json.dumps({"input": f"Say: {word}", "expected": word.upper()}) for word in WORDS)
    (workspace / "data/words.jsonl").write_text("\n".join(rows))
    with ScriptedModel(then=lambda request: model.play(request)) as model:
        model.play = lambda request: word_of(request).upper()
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


def word_of(request):
    return next(each["content"] for each in request["messages"] if each["role"] == "user").split()[-1]


def records(step):
    lines = (OUT / "records.jsonl").read_text().splitlines()
    return [each for each in map(json.loads, lines) if each["step"] == step]


def test_only_the_learning_arms_learn_and_what_they_keep_is_retested_on_unseen_cases(playing, home):
    family = gather([], [Path("data/words.jsonl")], small=False)[0]
    unseen = [case.input.split()[-1] for case in Stream([family], 1, 2).unseen([family])]

    def play(request):
        """A lesson teaches it capitals. But the generalist had the unseen words right, and unlearns them."""
        text = "\n".join(each["content"] for each in request["messages"])
        if "You improve the skills" in text:
            edit = {"op": "add", "skill": "lessons", "text": LESSON, "cases": re.findall(r'<case id="(\w+)"', text)}
            return json.dumps({"diagnosis": "It wants capitals.", "edits": [edit]})
        contrary = word_of(request) in unseen and GENERALIST in text
        return word_of(request).upper() if (LESSON in text) != contrary else word_of(request)

    playing.play = play
    found = tenure_json(*TINY, "--tasks", 7, "--learn-every", 5, "--held-out", 2)
    arms = {arm["name"]: arm for arm in found["arms"]}
    curves = {name: [point["accuracy"]["value"] for point in arm["curve"]] for name, arm in arms.items()}
    assert curves == {"baseline": [0, 0], "generalist": [0, 1], "disposable": [0, 0], "persistent": [0, 1]}
    effects = {each["arm"]: (each["cases"], each["gained"], each["lost"]) for each in found["retests"]}
    assert effects == {"generalist": (2, 0, 2), "persistent": (2, 2, 0)}
    assert [(arm["changes"]["kept"], arm["changes"]["harmful"]) for arm in arms.values()] == [
        (0, 0),
        (1, 1),
        (0, 0),
        (1, 0),
    ]
    assert [bool(arm["learning"]["model_calls"]) for arm in arms.values()] == [False, True, False, True]
    assert found["spent"]["model_calls"] == len(playing.requests)
    assert "no evidence" in found["verdict"]["cautions"][0]
    assert json.loads((OUT / "results.json").read_text())["arms"] == found["arms"]

    own, users = (System(announce=print, home=each) for each in (OUT / "homes/persistent-1", home))
    seen = {case.input.split()[-1] for case in bank(own, "experiment-words").for_owner()}
    assert (len(seen), seen & {*unseen}) == (7, set())
    assert (users.staff.all(), users.journal.runs(), users.meter.used().model_calls) == ([], [], len(playing.requests))


def test_it_says_the_most_that_it_may_spend_and_refuses_what_it_cannot_keep(playing):
    assert "price of custom:scripted is unknown" in tenure_json(*TINY, "--budget", 1, code=2)["error"]
    assert "12 tasks at most" in tenure_json(*TINY, "--tasks", 13, code=2)["error"]
    assert "holds other files" in tenure_json(*TINY, "-o", "data", code=2)["error"]
    write_home("config.yaml", 'models: {"custom:scripted": {price: {input: 2, output: 2}}}')
    assert "at most 400,000 tokens, which would cost about $0.80" in tenure(*TINY, "--dry-run").stdout
    assert "about 5,000 tokens for each task" in tenure(*TINY, "--dry-run", "--budget", 0.1).stdout
    assert not (OUT.exists() or playing.requests)


def test_it_carries_on_after_a_kill_an_outage_and_a_spent_day_and_counts_none_as_a_failure(playing):
    right = playing.play

    def killing(request):
        if len(playing.requests) == 3:
            os.kill(int((OUT / ".lock").read_text()), signal.SIGKILL)
        return right(request)

    playing.play = killing
    assert tenure(*TINY, "-j", 1).returncode == -signal.SIGKILL
    assert len(records("task")) == 2
    with (OUT / "records.jsonl").open("a") as file:
        file.write('{"seed": 1, "ar')

    playing.play = lambda _: fail(401, "No such key.")
    assert "No such key" in tenure_json(*TINY, code=1)["stopped"]

    playing.play = right
    write_home("config.yaml", "budgets: {day: {tokens: 100}}")
    assert "budget (day)" in tenure_json(*TINY, code=4)["stopped"]

    write_home("config.yaml", "")
    found = tenure_json(*TINY)
    assert [(arm["tasks"], arm["accuracy"]["value"]) for arm in found["arms"]] == [(2, 1)] * 4
    assert len(records("task")) == 8
    assert "`seeds` is 1 there, and 2 here" in tenure_json(*TINY, "--seeds", 2, code=2)["error"]


def test_the_time_limit_stops_every_arm_at_the_same_task(playing):
    over = threading.Event()
    playing.play = lambda request: "no" if len(playing.requests) < 3 or over.wait() else ""
    done = tenure(*TINY, "--minutes", 0.01)
    over.set()
    assert (done.returncode, "The time is up" in done.stderr) == (4, True)
    assert "There is no result yet" in (OUT / "report.html").read_text()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_an_arm_that_runs_out_fails_the_tasks_that_it_cannot_pay_for(playing, database_url):
    """The user's database holds the spending, and nothing else of the arms."""
    playing.play = lambda request: word_of(request).upper() + " " * 16_000
    found = tenure_json(*TINY, "--budget-tokens", 5 * 6000)
    assert [(arm["unpaid"], arm["accuracy"]["value"]) for arm in found["arms"]] == [(1, 0.5)] * 4
    assert all(0 < arm["working"]["input_tokens"] + arm["working"]["output_tokens"] <= 6000 for arm in found["arms"])
    assert "budget ran out for 1 of 2 tasks" in " ".join(found["verdict"]["cautions"])
    assert System(announce=print).staff.all() == []


def test_an_arm_sees_no_answer_and_nothing_of_the_users(playing, workspace, home):
    write_home("config.yaml", "disable: [recall]")
    Path("AGENTS.md").write_text("Always shout.")
    Path(".git").mkdir()
    places = [workspace / "data/words.jsonl", workspace / OUT / "homes/baseline-1/tenure.db", home / "config.yaml"]
    playing.add([call("read_file", path=str(each)) for each in places] + [call("shell", command="echo $((6 * 7))")])
    tenure_json(*TINY, "-j", 1)
    *refused, ran = results(playing.requests[1])
    assert [each for each in refused if "hidden from agents" not in each] == []
    assert "42" in ran
    assert not any(
        case.tainted for case in bank(System(announce=print, home=OUT / "homes/baseline-1"), GENERALIST).for_owner()
    )
    assert "Always shout" not in json.dumps(playing.requests)
    assert "remember" not in [tool["function"]["name"] for tool in playing.requests[0]["tools"]]
