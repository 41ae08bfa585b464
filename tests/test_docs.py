"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest
import typer

from tenure.app.rulebook import Rulebook
from tenure.app.services.workflows import starting
from tenure.app.system import System
from tenure.cli import main
from tenure.testing import ScriptedModel
from tests.support import tenure, write_home

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(found[1], id=f"{page.stem}-{index}")
        for page in PAGES
        for index, found in enumerate(re.finditer(rf"(?ms)^```{language}\n(.*?)^```", page.read_text()))
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs(code, model, workspace):
    model.add(*["An answer."] * 5)
    exec(code, {"__name__": "example"})
    assert bool(model.requests) == bool(re.search(r"\.(run|start)\(", code) and "ScriptedModel" not in code)


@pytest.mark.parametrize("text", examples("yaml"))
def test_a_yaml_example_loads(text):
    if re.search(r"(?m)^  on: ", text):
        write_home("hooks.yaml", text)
        assert System(announce=print).hooks.runtime.book.of_home()
    elif re.search(r"(?m)^- ", text):
        assert Rulebook(write_home("policy.yaml", text)).rules()
    else:
        write_home("config.yaml", text)
        assert System(announce=print).config.model_fields_set - {"model"} or "model:" in text


@pytest.mark.parametrize("text", examples("yaml workflow"))
def test_a_workflow_example_is_valid(text, workspace):
    (workspace / "example.yaml").write_text(text)
    system = System(announce=print)
    assert starting.find(system, "example.yaml", workspace).workflow.tasks


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(main.build())


def unknown(command, words):
    """The commands and options among the words that do not exist."""
    if not words or words[0] == "--":
        return []
    word, *rest = words
    if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", word):
        name, _, value = word.partition("=")
        option = next((each for each in command.params if name in (*each.opts, *each.secondary_opts)), None)
        if not option:
            return [name] * (name not in ("--help", "--profile")) + unknown(command, rest[name == "--profile" :])
        return unknown(command, rest if value or option.is_flag else rest[1:])
    if hasattr(command, "commands") and re.fullmatch("[a-z-]+", word):
        return unknown(command.commands[word], rest) if word in command.commands else [word]
    return unknown(command, rest)


def test_an_unknown_command_or_option_would_be_noticed(commands):
    assert unknown(commands, ["agents", "hire"]) + unknown(commands, ["run", "hi", "--modes", "x"]) == [
        "hire",
        "--modes",
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_and_options_that_it_shows_exist(page, commands):
    text = page.read_text()
    lines = re.findall(r"`tenure ([^`]+)`", text)
    for block in re.findall(r"(?ms)^```(?:sh|console).*?\n(.*?)^```", text):
        lines += re.findall(r"(?m)(?:^| |bin/)tenure (.+)", block.replace("\\\n", " "))
    for line in lines:
        words = list(takewhile(lambda word: word not in ("|", "&&", ">"), shlex.split(line, comments=True)))
        assert unknown(commands, words) == [], line


def test_the_readmes_commands_run(monkeypatch, workspace):
    (workspace / "LICENSE").write_text("MIT")
    (workspace / "past.jsonl").write_text('{"input": "How many errors are in auth.log?", "expected": "2"}\n')
    lines = re.findall(r"(?m)^(?:bin/)?tenure (?!serve| )(.+)", PAGES[0].read_text())
    assert len(lines) > 5
    with ScriptedModel(then="2") as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        for line in lines:
            done = tenure(*shlex.split(line, comments=True))
            assert done.returncode == 0, line + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text())
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
