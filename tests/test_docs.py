"""The docs' examples run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from tenure.app.rulebook import Rulebook
from tenure.app.services.workflows import starting
from tenure.app.system import System
from tests.support import write_home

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text())
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
