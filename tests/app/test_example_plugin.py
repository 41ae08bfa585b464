"""The example package, built and installed as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tenure.testing import MemoryIndexContract, call
from tests import forks
from tests.support import results, tenure, tenure_json, until, write_home

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"

pytestmark = pytest.mark.usefixtures("workspace", "installed")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder, EXAMPLE], check=True, env={})
    return folder


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


def test_it_is_listed_with_one_of_each_kind():
    ours = {each["kind"]: each["name"] for each in tenure_json("plugins") if each["package"] == "tenure-example"}
    assert ours == {
        "plugins": "words",
        "providers": "program",
        "memory_indexes": "exact",
        "tasks": "slug",
        "checks": "no-shouting",
        "gateways": "folder",
        "packs": "proofreading",
    }


def test_its_tool_takes_its_options(model):
    write_home("config.yaml", "plugins:\n  words: {words_a_minute: 2}")
    model.add(call("reading_time", text="one two three"), "Short.")
    tenure_json("run", "How long?")
    assert results(model.requests[1]) == ['{"words": 3, "minutes": 1.5}']


def test_its_provider_answers_and_its_faults_are_explained(tmp_path):
    (program := tmp_path / "last-line").write_text("#!/bin/sh\ntail -n 1 | tr a-z A-Z\n")
    program.chmod(0o755)
    done = tenure_json("run", "say hello", "--model", f"program:{program}")
    assert (done["output"], done["model"], done["usage"]["model_calls"]) == ("SAY HELLO", f"program:{program}", 1)
    assert "cannot be started" in tenure_json("run", "hi", "--model", "program:/none", code=1)["error"]
    assert ", program; or" in tenure_json("run", "hi", "--model", "nonesuch:x", code=2)["error"]


def test_a_pack_brings_its_team_once_and_keeps_what_the_owner_changed(model, workspace):
    assert tenure_json("packs")[0] == {
        "name": "proofreading",
        "added": False,
        "summary": "Proofread texts to a house style.",
    }
    things = ["skill house-style", "agent proofreader", "workflow file-name"]
    assert tenure_json("packs", "add", "proofreading")["added"] == things
    tenure_json("agents", "edit", "proofreader", "--charter", "Reads proofs.")
    assert tenure_json("packs", "add", "proofreading") == {"pack": "proofreading", "added": [], "kept": things}
    assert tenure_json("workflow", "run", "file-name", "--input", "title=A Fine Day")["output"] == "a-fine-day"
    (workspace / "draft.txt").write_text("teh end")
    model.add("TERRIBLE spelling", "Line 1: teh")
    assert tenure("proofreading", "read", "draft.txt").stdout == "Line 1: teh\n"
    assert "Reads proofs." in model.requests[0]["messages"][0]["content"]
    assert "lower case: TERRIBLE" in model.requests[1]["messages"][-1]["content"]


def test_a_packs_guard_holds_only_while_it_is_added_and_never_lapses_unnoticed(model, site):
    def write(code):
        model.add(call("write_file", path="published/a.txt", content=str(code)), *["Done."] * (code == 0))
        return tenure_json("run", "go", "--mode", "auto", code=code)

    write(0)
    tenure_json("packs", "add", "proofreading")
    assert write(3)["approvals"][0]["role"] == "editor"
    sys.path.remove(str(site))
    assert "tenure packs remove proofreading" in tenure_json("run", "go", code=2)["error"]
    tenure_json("packs", "remove", "proofreading")
    assert "has not been added" in tenure_json("packs", "remove", "proofreading", code=2)["error"]


def test_its_gateway_carries_a_message_and_the_answer(model, tmp_path):
    tenure_json("gateways", "add", "folder", "--set", f"folder={tmp_path}")
    tenure_json("gateways", "pair", "folder", "--sender", "ann")
    (tmp_path / "in" / "ann").mkdir(parents=True)
    (tmp_path / "in" / "ann" / "1.txt").write_text("Hello?")
    model.add("Hello, Ann.")
    serving = forks.fork(forks.command, ["serve", "--port", "0"], [Path(os.devnull)] * 3)
    try:
        until(lambda: [each.read_text() for each in tmp_path.glob("out/ann/*.md")] == ["Hello, Ann."])
    finally:
        serving.kill()
        serving.join()


class TestItsIndex(MemoryIndexContract):
    name = "exact"
