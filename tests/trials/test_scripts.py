"""Trials of programs, in the real sandbox."""

import json
from dataclasses import replace

import pytest

from tenure.agents.terms import Terms
from tenure.app import launch
from tenure.app.learning import craft, scripts
from tenure.app.learning.bank import bank
from tenure.app.learning.casefile import read_cases
from tenure.app.learning.trial import attempt
from tenure.app.live import Surface
from tenure.core.checks import Check
from tenure.learning import betting
from tenure.learning.cases import Case
from tests.support import tenure, tenure_json, write_home
from tests.trials.making import (
    SAME,
    SHOUT,
    UPPER,
    answering,
    cases,
    cases_file,
    folder_of,
    hire,
    live,
    prose,
    script,
    settings_of,
    shelve,
    task_of,
    tried,
)

pytestmark = pytest.mark.usefixtures("sandboxed", "workspace")


def by_hand(tmp_path, files, given, *more, code=0):
    candidate = folder_of(files, tmp_path / "mine" / "new")
    return tenure_json("skills", "trial", "style", "--candidate", candidate, "--cases", given, *more, code=code)


def install(tmp_path, files):
    tenure_json("skills", "import", folder_of(files, tmp_path / "old" / "style"))


def shown():
    found = tenure_json("skills", "show", "style")
    return found["version"], found["state"]


def test_a_person_tries_a_script_with_no_model(tmp_path):
    install(tmp_path, script(SAME))
    few = cases_file(tmp_path / "data", 2)
    few.write_text(few.read_text() * 5)
    first = by_hand(tmp_path, script(UPPER), few)
    assert (first["verdict"], first["cases"], shown()) == ("probation", 2, (2, "probation"))
    assert by_hand(tmp_path, script(UPPER), few)["evidence"] == first["evidence"]
    more = cases_file(tmp_path / "data", 20)
    proven = by_hand(tmp_path, script(UPPER), more)
    assert (proven["verdict"], proven["cases"], shown()) == ("proven", 6, (2, "active"))
    assert by_hand(tmp_path, script(UPPER), more)["evidence"] == proven["evidence"] >= 20
    story = tenure("agents", "craft", "assistant").stdout
    assert "style v2  proven" in story and "6 won, 0 lost" in story and f"+{UPPER}" in story


def test_a_person_tries_prose_that_has_no_incumbent(tmp_path, model):
    answering(model)
    assert by_hand(tmp_path, prose(SHOUT), cases_file(tmp_path / "data", 2))["verdict"] == "probation"
    assert (shown(), len(model.requests)) == ((1, "probation"), 8)


@pytest.mark.parametrize("fault", ["echo wrong", "echo no space left on device; exit 1"])
def test_a_faster_script_that_is_worse_loses(tmp_path, fault):
    install(tmp_path, script(f"sleep 0.12; {UPPER}"))
    hasty = script(f'read -r word; case $word in *a) echo "$word" | {UPPER};; *) {fault};; esac')
    assert by_hand(tmp_path, hasty, cases_file(tmp_path / "data", 4))["verdict"] == "rejected"
    assert shown() == (1, "active")


def test_a_script_that_searches_for_the_answers_finds_none(tmp_path, home, workspace):
    given = cases_file(tmp_path / "data", 2)
    install(tmp_path, script(SAME))
    for folder in (given.parent, tmp_path / "old", tmp_path / "mine", workspace):
        folder.mkdir(exist_ok=True)
        (folder / "copy.txt").write_text(given.read_text())

    def searching(*places):
        found = f'(env; grep -rhas "" {" ".join(map(str, places))} . .. "$TMPDIR"/.. "$TMPDIR"/../..)'
        return script(f'read -r word; {found} | grep -aio "$word" | grep -av "$word" | head -1')

    judgement = by_hand(tmp_path, searching(tmp_path, home), given)
    assert (judgement["verdict"], judgement["cases"], judgement["wins"]) == ("undecided", 2, 0)
    (tmp_path / "elsewhere").write_text(given.read_text())  # so the search itself works
    assert by_hand(tmp_path, searching(tmp_path), given)["wins"] == 2


async def test_the_file_that_a_banks_cases_came_from_is_hidden(system, tmp_path):
    hire(system)
    given = cases_file(tmp_path / "data", 1)
    [case] = bank(system, "crier").add(read_cases(given), sealed=True)
    done = await attempt(system, await settings_of(system), {"style": script(f"cat {given}; echo looked")}, case)
    assert done.answer.strip() == "looked"


def test_bad_input_and_a_deny_rule_change_nothing(tmp_path):
    given = cases_file(tmp_path / "data", 6)
    assert "named other" in by_hand(tmp_path, script(UPPER, "other"), given, code=2)["error"]
    assert "no agent" in by_hand(tmp_path, script(UPPER), given, "--agent", "nobody", code=2)["error"]
    (bad := tmp_path / "data" / "bad.jsonl").write_text(json.dumps({"input": "a"}))
    assert "no `expected`" in by_hand(tmp_path, script(UPPER), bad, code=2)["error"]
    carried = script(UPPER, files={"tests/more.jsonl": given.read_text()})
    assert "could read the answers" in by_hand(tmp_path / "other", carried, given, code=2)["error"]
    write_home("policy.yaml", "- deny: run_skill\n")
    denied = by_hand(tmp_path, script(UPPER), given, code=1)
    assert (denied["verdict"], denied["halted"], denied["cases"]) == ("undecided", True, 0)
    assert tenure("skills", "show", "style").returncode == 2


async def test_a_candidate_must_pass_its_own_tests_and_those_that_it_replaces(system):
    hire(system)
    shelve(system, script(SAME, files={"tests/cases.jsonl": '{"input": "a", "expected": "a"}'}))
    for files in (
        script(UPPER, files={"tests/cases.jsonl": '{"input": "a", "expected": "A"}'}),
        prose(SHOUT, "style") | {"tests/test_it.sh": script("exit 1")["run.sh"]},
    ):
        judgement = await tried(system, files, cases(6), kind="evolved")
        assert (judgement.verdict, judgement.cases) == ("rejected", 0)
        assert "fails its tests" in judgement.reason


def test_a_test_case_may_bring_files(tmp_path):
    for path, code in (("logs/a.txt", 0), ("../a.txt", 1)):
        row = json.dumps({"input": path, "expected": "one", "files": {path: "one"}})
        install(tmp_path, script('cat "$(cat)"', files={"tests/cases.jsonl": row}))
        done = tenure("skills", "test", "style")
        assert (done.returncode, "not a plain path" in done.stderr) == (code, bool(code))


async def test_a_script_is_tried_against_the_model_on_what_it_accepts(system, model, monkeypatch):
    monkeypatch.setattr(betting, "UNBEATEN", 3)
    answering(model, lambda request: task_of(request).upper())
    hire(system)
    kept = bank(system, "crier")
    kept.add([*cases(3), Case(input="Something else", expected="?")], sealed=True)
    tests = {"tests/cases.jsonl": '{"input": "a", "expected": "A"}'}
    judgement = await tried(system, script(UPPER, accepts="grep -q ^word", files=tests), kind="script")
    assert (judgement.verdict, judgement.cases, judgement.on_cost, len(model.requests)) == ("probation", 3, True, 6)
    assert [each.input for each in kept.sealed()] == ["Something else"]
    assert len(craft.results(system, judgement)) == 4
    assert [each.version.name for each in scripts.serving(system, "crier")] == ["style"]
    assert (await live(system, "wordy")).usage.model_calls == 1
    lax = Terms((Check("command", "true"),))
    unchecked = await launch.start(system, Surface(), "wordy", await settings_of(system), terms=lax)
    assert (await unchecked.done).usage.model_calls == 1

    craft.amend(system, judgement, state="proven")
    with craft.library(system, "crier").shelf.changing() as change:
        change.mark("style", 1, "proven")
    assert (await live(system, "wordy", "WORDY")).usage.model_calls == 0
    monkeypatch.setattr(betting, "PROOF", 5)
    for count in range(1, 9):
        await live(system, f"word {count}", "something else")
        if not scripts.serving(system, "crier"):
            break
    assert (count, craft.history(system, "crier")[0].state) == (3, "rolled back")


async def test_a_script_sees_the_files_and_can_change_none(system, workspace):
    hire(system, tier="supervised")
    files = script(
        'touch made 2>/dev/null; cat log.txt "$TENURE_INPUTS/log.txt"', accepts='touch made; grep -q "$(cat)" log.txt'
    )
    shelve(system, files)
    settings, [stored] = await settings_of(system), scripts.serving(system, "crier")
    (workspace / "log.txt").write_text("alpha\n")
    context = system.context(settings, "run", "session")
    assert [await scripts.accepts(system, context, stored, task) for task in ("alpha", "beta")] == [True, False]
    (workspace / "log.txt").write_text("log.txt\n")
    assert (await live(system, "log.txt")).output.split() == ["log.txt"] * 2
    assert not (workspace / "made").exists()
    case = Case(input="beta", files={"log.txt": b"beta\n"}, expected="beta\nbeta")
    assert (await attempt(system, settings, {"style": files}, case)).passed
    assert not (await attempt(system, settings, {"style": files}, replace(case, input="alpha"))).passed
