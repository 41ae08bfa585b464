"""A scripted model shows the mechanism of learning. It says nothing of how well a real one learns."""

import json
import os
import random
import re
import sys
from pathlib import Path

import pytest

from tenure.app import preparing
from tenure.app.learning import craft
from tenure.app.learning.bank import bank
from tenure.app.learning.casefile import read_cases
from tenure.app.learning.rounds import learn
from tenure.app.system import System
from tenure.learning import betting
from tenure.learning.cases import Case
from tenure.testing import fail
from tests.support import tenure, tenure_json, write_home
from tests.trials.making import hire

ASK = "Give the template of this log line, with <*> for each part that varies: "
LESSON = "A user name varies too: write <*> for the word after `for`."
WORDS = "amber birch cedar delta ember fjord grove heron inlet jade kelp larch moss nettle opal pike".split()  # noqa: SIM905
SCRIPT = r"""name: sshd-templates
description: Gives the template of an sshd log line.

run.py
```python
import re, sys
line = sys.stdin.read().partition(": ")[2]
print(re.sub(r"(?<=for )\w+|\d[\d.]+", "<*>", line))
```

accepts.py
```python
import sys
sys.exit(0 if "password for" in sys.stdin.read() else 1)
```"""


def task(number, verb="Failed password"):
    draw = random.Random(number)
    user, address = "".join(draw.sample(WORDS, 2)), ".".join(str(draw.randrange(10, 250)) for _ in range(4))
    line = f"{verb} for {{}} from {{}} port {{}}"
    return Case(input=ASK + line.format(user, address, draw.randrange(1024, 60000)), expected=line.format(*["<*>"] * 3))


def reflection(prompt, text=LESSON, **more):
    failed = re.findall(r'<case id="(\w+)" result="failed"', prompt)
    edits = [{"op": "add", "text": text, "cases": failed, **more}]
    return f"Names are kept.\n```json\n{json.dumps({'diagnosis': 'It keeps names.', 'edits': edits})}\n```"


class Analyst:
    """Masks numbers, and user names only if its prompt says so."""

    def __init__(self, model):
        self.prompts, self.reflect, self.harden = [], reflection, lambda _: SCRIPT
        model._then = self

    def __call__(self, request):
        first, whole = request["messages"][-1]["content"], json.dumps(request["messages"])
        if first.lstrip().startswith("You improve the skills"):
            self.prompts.append(first)
            return self.harden(first) if "accepts.py" in first else self.reflect(first)
        line = re.findall(r'varies: ([^"\\]*)', whole)[0]
        return re.sub(r"(?<=for )\w+|\d[\d.]+" if "A user name varies" in whole else r"\d[\d.]+", "<*>", line)


@pytest.fixture
def analyst(model, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")  # a shim is slow to start
    return Analyst(model)


@pytest.fixture
async def system(analyst, workspace):
    async with System(announce=print) as opened:
        hire(opened, "log-analyst", tools=("read_file", "search_files", "shell"))
        yield opened


def deposit(system, numbers, *, sealed):
    return bank(system, "log-analyst").add(map(task, numbers), sealed=sealed)


async def a_round(system, workspace):
    return await learn(system, await preparing.prepare(system, workspace, agent="log-analyst"))


def live(case):
    return tenure_json("run", case.input, "--agent", "log-analyst", "--expect", case.expected)


async def test_from_failure_through_lesson_and_script_to_no_model_calls(system, analyst, model, workspace, monkeypatch):
    monkeypatch.setattr(betting, "UNBEATEN", 2)
    deposit(system, range(3), sealed=False)
    sealed = deposit(system, range(10, 17), sealed=True)
    (first,) = tenure_json("learn")
    (lesson,) = first["judgements"]
    assert (lesson["kind"], lesson["state"], lesson["losses"]) == ("lesson", "proven", 0)
    assert len(lesson["lessons"][LESSON]) == 3
    assert not any(case.input in analyst.prompts[0] for case in sealed)
    story = tenure("agents", "craft", "log-analyst").stdout
    assert LESSON in story and "→ The answer has" in story

    deposit(system, range(20, 22), sealed=True)
    (script,) = (await a_round(system, workspace)).judgements
    assert (script.kind, script.state) == ("script", "probation") and f"work.\n[1] {LESSON}" in analyst.prompts[-1]

    model.requests.clear()
    result = live(task(100))
    assert result["usage"]["model_calls"] == 0 and not model.requests
    assert [each["passed"] for each in result["checks"]] == [True]
    assert tenure_json("agents", "show", "log-analyst")["successes"] == 0

    refused = live(task(101, "Accepted publickey"))
    odd = Case(input=ASK + "Failed password for bob from 10.0.0.1 on tty7", expected="")
    analyst_says = "Failed password for <*> from <*> on <*>"
    model.add(analyst_says)
    mended = tenure_json("run", odd.input, "--agent", "log-analyst", "--expect", analyst_says, "--retries", "0")
    assert refused["usage"]["model_calls"] == mended["usage"]["model_calls"] == 1
    assert [each["passed"] for each in mended["checks"]] == [False, True]
    kept = {case.run: case for case in bank(system, "log-analyst").for_owner()}
    assert kept[refused["run"]].passed and kept[mended["run"]].solution == analyst_says


async def test_one_fluke_teaches_nothing_and_an_idle_round_calls_no_model(system, analyst, model, workspace):
    deposit(system, [1], sealed=False)
    assert not (await a_round(system, workspace)).judgements and not analyst.prompts
    deposit(system, [2], sealed=False)
    analyst.reflect = lambda _: '{"diagnosis": "Chance.", "edits": []}'
    await a_round(system, workspace)
    model.requests.clear()
    assert (await a_round(system, workspace)).usage.model_calls == 0 and not model.requests
    assert len(analyst.prompts) == 1


async def test_a_useless_lesson_spends_no_sealed_case_and_is_remembered(system, analyst, workspace):
    deposit(system, range(2), sealed=False)
    deposit(system, range(10, 13), sealed=True)
    analyst.reflect = lambda prompt: reflection(prompt, "Read each line twice before you answer.")
    (useless,) = (await a_round(system, workspace)).judgements
    assert (useless.state, useless.cases) == ("rejected", 0) and len(bank(system, "log-analyst").sealed()) == 3
    assert "got none of them right" in analyst.prompts[1]
    deposit(system, [5], sealed=False)
    analyst.prompts.clear()
    assert not (await a_round(system, workspace)).judgements
    assert "rejected: Read each line twice" in analyst.prompts[0] and "That was tried" in analyst.prompts[1]


async def test_a_student_only_proposes_and_writes_no_skill(system, analyst, workspace):
    system.staff.grant("log-analyst", "student")
    deposit(system, range(3), sealed=False)
    (proposal,) = (await a_round(system, workspace)).judgements
    assert proposal.state == "proposed" and "new_skill" not in analyst.prompts[0]
    assert not craft.library(system, "log-analyst").stock().cards


async def test_a_recurring_failure_gets_a_skill_with_tests(system, analyst, workspace):
    def new_skill(prompt):
        cases = re.findall(r'<case id="(\w+)"', prompt)
        skill = {"name": "log-templates", "description": "Templates of log lines.", "steps": [LESSON], "cases": cases}
        return json.dumps({"new_skill": skill})

    analyst.reflect = new_skill
    deposit(system, range(3), sealed=False)
    deposit(system, range(10, 12), sealed=True)
    (made,) = (await a_round(system, workspace)).judgements
    files = craft.library(system, "log-analyst").get("log-templates").files
    assert (made.kind, made.state) == ("new", "probation") and files["tests/cases.jsonl"].text.count("\n") == 3


async def test_a_wrong_script_is_sent_back_with_what_it_got_wrong(system, analyst, model, workspace, tmp_path):
    model._then = lambda request: analyst(request) if "You improve" in json.dumps(request) else task(0).expected
    replies = [SCRIPT.replace(r"(?<=for )\w+|", ""), SCRIPT]
    analyst.harden = lambda _: replies.pop(0)
    deposit(system, range(5), sealed=False)
    (tmp_path / "data").mkdir()
    (given := tmp_path / "data" / "later.jsonl").write_text(json.dumps({"input": "Next.", "expected": "QUAGGA"}))
    bank(system, "log-analyst").add(read_cases(given), sealed=True)
    peek = f"import os; print(os.path.exists({str(given)!r}) and open({str(given)!r}).read())\nline ="
    replies[0] = replies[0].replace("line =", peek)
    wrong, right = (await a_round(system, workspace)).judgements
    assert (wrong.state, right.state) == ("rejected", "open") and "got these wrong" in analyst.prompts[1]
    assert "<answer>\nFalse" in analyst.prompts[1] and "QUAGGA" not in analyst.prompts[1]


@pytest.mark.parametrize(("config", "code"), [("learning: {tokens: 3000}", 4), ("retries: 0", 1)])
async def test_a_budget_or_an_outage_halts_a_round_and_teaches_nothing(system, analyst, model, config, code):
    write_home("config.yaml", config)
    deposit(system, range(3), sealed=False)
    if code == 1:
        model._then = fail(503)
    (halted,) = tenure_json("learn", "log-analyst", code=code)
    assert halted["halted"] and not halted["judgements"] and not analyst.prompts
