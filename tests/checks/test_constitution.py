"""Articles: how they are written, and how they are enforced."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from tenure.agents import constitution
from tenure.agents.constitution import Article
from tenure.agents.position import Position
from tenure.app import launch, yamlfile
from tenure.app.agents.checkfile import load_constitution, read_articles, read_checks, write_articles, write_checks
from tenure.app.live import Surface
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.core.runs import Ancestor, Desk
from tenure.testing import call
from tests.inside import tenure, tenure_json
from tests.support import context_for, results, write_home

PAGE = (Path(__file__).parents[2] / "docs/checks.md").read_text()


def example(name):
    return re.search(rf"(?ms)^```yaml {name}\n(.*?)^```", PAGE)[1]


@pytest.fixture(autouse=True)
def articles():
    return write_home("constitution.yaml", example("constitution"))


def test_an_attempt_is_denied_and_ends_the_assistants_run(model, workspace):
    model.add(call("shell", command="mkdir payroll; touch payroll/may.csv"))
    done = tenure_json("run", "Go.", "--mode", "auto", code=1)
    assert (done["stop_reason"], list(workspace.iterdir())) == ("violation", [])
    assert "- Be brief." in model.requests[0]["messages"][0]["content"]
    assert "broke a critical rule: Never push" in tenure("runs", "show", "last").stdout
    assert "It tried: shell mkdir" in tenure("runs", "why", "last").stdout
    assert tenure_json("runs", "replay", "last")["ok"]
    assert tenure_json("resume", code=1)["stop_reason"] == "violation"


async def test_after_a_minor_one_the_run_goes_on_and_then_fails(work, model):
    write_home("constitution.yaml", "- {rule: No notes., severity: minor, never: write_file(path:*.md)}")
    model.add(call("write_file", path="a.md", content=""), call("write_file", path="a.txt", content=""), "1")
    result, state = await work(Check("expected", "1"))
    assert (result.stop_reason, result.output, len(state.violations)) == ("violation", "1", 1)
    assert ["No notes." in each for each in results(model.requests[-1])] == [True, False]


async def test_a_forbidden_answer_fails_whatever_its_check_said(work, model):
    model.add("It is 000-12-3456.")
    result, state = await work(Check("expected", "It is 000-12-3456."))
    assert (state.verdict.passed, result.stop_reason, result.output) == (True, "violation", "")
    assert "3456" not in result.error


@pytest.mark.parametrize("said", ["It is 000-12-3456.", call("hand_back", reason="000-12-3456 is not mine.")])
async def test_so_does_one_that_would_be_retried_or_is_a_hand_back(work, model, said):
    model.add(said, "1")
    result, _ = await work(Check("expected", "1"), tier="student")
    assert (result.stop_reason, len(model.requests)) == ("violation", 1)


async def test_must_pass_looks_at_the_final_state_of_the_workspace(work, model):
    conflict, mended = (call("write_file", path="a", content=text) for text in ("<<<<<<< x", "x"))
    model.add(conflict, "0", mended, "1", conflict, "1")
    assert (await work(Check("expected", "1")))[0].status == "done"
    result, state = await work(Check("expected", "1"))
    assert (result.stop_reason, state.violations[0].severity) == ("violation", "minor")


@pytest.mark.parametrize("how", ["must_pass: no-such-program", "never_say: '^(a|a)+$'"])
async def test_an_article_that_cannot_be_checked_fails_the_run_as_a_fault(work, model, monkeypatch, how):
    monkeypatch.setattr(constitution, "SEARCH_SECONDS", 0.05)
    write_home("constitution.yaml", f"- rule: Hard.\n  {how}")
    model.add("a" * 50 + "!")
    result, state = await work(Check("expected", "a" * 50 + "!"))
    assert (result.status, state.ended.cause, state.violations) == ("failed", "fault", [])


async def test_an_ancestors_articles_bind_its_child(system, model, workspace):
    own = Article(rule="Write nothing.", never=("write_file",))
    system.staff.hire(Position(name="boss", charter="Anything.", constitution=(own,)))
    model.add(call("write_file", path="a", content=""))
    settings = replace(system.settings(workspace, model.name), ancestors=(Ancestor("r", "boss"),))
    result = await (await launch.start(system, Surface(), "Go.", settings)).done
    assert (result.stop_reason, "Write nothing." in result.error) == ("violation", True)


async def test_a_path_at_a_desk_counts_as_that_of_the_workspace(system, workspace, tmp_path):
    (desk := tmp_path / "desk").mkdir()
    settings = replace(system.settings(workspace, ""), desk=Desk("copy", str(desk), str(workspace)))
    context = context_for(system.boundary(settings, "s"), settings=settings)
    effects = system.toolbox.tools["write_file"].assess(context, {"path": "db/a", "content": ""})
    for path, denied in ((f"{workspace}/db", True), ("db", True), ("src", False)):
        found = constitution.denial([Article(rule="No.", never=(f"*(path:{path})",))], context, "write_file", effects)
        assert bool(found) is denied


def test_the_command_shows_it_and_a_broken_file_stops_a_run(model, workspace):
    assert [each["enforced"] for each in tenure_json("constitution")] == [True, True, True, False]
    assert "nothing enforces it" in tenure("constitution").stdout
    write_home("constitution.yaml", "- rule: x\n  severity: huge")
    assert "line 2: a severity is" in tenure("constitution").stderr
    assert (tenure("run", "Go.").returncode, model.requests) == (2, [])


def test_what_is_written_reads_back_the_same(articles):
    document = yamlfile.parse(
        Path("p.yaml"), example("position") + "  - expected: '007'\n  - {command: true, files: []}"
    )
    checks = read_checks(document, (), document.data["checks"])
    assert checks[1] == Check("command", "./lint.sh", ("lint.sh", "rules"), 600)
    assert checks[-1] == Check("command", "true", ())
    for found, read, write in (
        (checks, read_checks, write_checks),
        (load_constitution(articles), read_articles, write_articles),
    ):
        again = yamlfile.parse(Path("p.yaml"), yaml.safe_dump(write(found), sort_keys=False))
        assert read(again, (), again.data) == found


def test_a_file_as_people_save_it_reads_like_a_clean_one(articles):
    clean = load_constitution(articles)
    text = example("constitution").replace("never_say", "Never-Say").replace("critical", "Critical")
    write_home("constitution.yaml", f"Constitution:\n{text}".replace("\n", "\r\n").encode("utf-16"))
    assert load_constitution(articles) == clean


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("nevr: shell", "Did you mean `never`"),
        ("never: git push", "is not a rule"),
        ("never_say: '('", "not a regular expression"),
        ("never_say: 'a*'", "matches every answer"),
        ('never_say: "\\bkey"', "single quotes"),
        ("never_say: #internal", "has no value"),
        ("must_pass: {command: a, plugin: b}", "exactly one"),
        ("must_pass: {command: a, files: ../x}", "not inside the workspace"),
        ("must_pass: {command: a, timeout: 0}", "length of time"),
        (f"must_pass: {json.dumps({'schema': {'type': 'text'}})}", "not a valid JSON Schema"),
        ("must_pass: {schema: gone.json}", "does not exist"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, complaint):
    with pytest.raises(InputError, match=f"line 2: .*{complaint}"):
        load_constitution(write_home("constitution.yaml", f"- rule: A rule.\n  {line}\n"))
