"""What a specialist's run sees of skills."""

import json
from dataclasses import replace
from pathlib import Path

from tenure.app import launch, skills
from tenure.app.live import Surface
from tenure.core.events import Cited, Recalled
from tenure.skills.drafts import prepare
from tenure.skills.own import PROMPT_BYTES
from tenure.testing import call
from tests.support import results, tenure, tenure_json
from tests.trials.making import folder_of, hire, live, prompt, prose, script, settings_of, shelve

SECRET = "Quagga stripes fade southward."


async def test_its_own_prose_is_in_its_prompt_and_cited(system, model):
    hire(system, skills=("notes*",))
    for name in ("style", "notes", "ledger"):
        skills.library(system).add(prepare(prose(f"The owner's {name}.", name)))
    shelve(system, prose("First."))
    shelve(system, prose("Second."))
    shelve(system, prose("Long. " * (PROMPT_BYTES // 6 + 1), "manual"))
    shelve(system, prose("Unproven.", "hearsay"), tainted=True)
    model.add([call("load_skill", name=name) for name in ("style", "notes", "ledger", "hearsay", "deploy")], "Done.")
    result = await live(system, "Go.")
    first = prompt(model.requests[0])
    assert '<skill name="style" version="2">\nSecond.' in first
    assert "- manual:" in first and "- notes:" in first
    assert not any(each in first for each in ("Long.", "hearsay", "- ledger", "- style", "save_skill", "deploy"))
    own, shared, *unknown = results(model.requests[1])
    assert "Second." in own and "The owner's notes." in shared
    assert all("There is no skill named" in each for each in unknown)
    recalled = [each.event for each in system.journal.records(run=result.run) if isinstance(each.event, Recalled)]
    assert Cited("own skill", "style", 2) in recalled[0].cites


async def test_no_other_agent_can_reach_them(system, model, home, sandboxed):
    hire(system)
    hire(system, "spy", "supervised")
    shelve(system, prose(SECRET, "zebra-lore") | script("echo quagga", "zebra-lore", files={"a.txt": SECRET}))
    shelve(system, prose(SECRET, "zebra-notes"))
    model.add(call("load_skill", name="zebra-lore"), "Done.")
    await live(system, "Go.")
    assert "a.txt" in results(model.requests[-1])[0]
    Path("look").write_text(f"#!/bin/sh\ngrep -rls 'Quagg[a]' {home} $TMPDIR/.. .; echo searched")
    Path("look").chmod(0o755)
    for agent in ("spy", "assistant"):
        model.requests.clear()
        looks = [call("load_skill", name=name) for name in ("zebra-lore", "zebra-note", "how to answer", "other")]
        model.add([*looks, call("run_skill", name="zebra-lore"), call("shell", command="./look")], "Done.")
        settings = replace(await settings_of(system, agent), mode="auto")
        launched = await launch.start(system, Surface(), "Use the zebra notes skill: how to answer?", settings)
        result = await launched.done
        assert result.status == "done", result
        assert results(model.requests[-1])[-1].startswith("searched")
        seen = json.dumps(model.requests).lower()
        assert "quagga" not in seen and "zebra-notes" not in seen


def test_the_owner_keeps_a_specialists_shelf(model, workspace):
    assert tenure("agents", "new", "crier", "--charter", "Repeats words.").returncode == 0
    for body in ("First.", "Second."):
        tenure_json("skills", "import", folder_of(prose(body), workspace / "style"), "--agent", "Crier")
    listed = tenure_json("skills", "list", "--agent", "crier")["skills"]
    assert [(each["version"], each["source"]) for each in listed if each["name"] == "style"] == [(2, "own")]
    assert tenure("skills", "show", "style").returncode == 2
    assert tenure_json("skills", "rollback", "style", "--agent", "crier")["author"] == "owner"
    assert tenure_json("skills", "show", "style", "--agent", "crier")["body"].strip() == "First."
    tenure_json("skills", "remove", "style", "--agent", "crier")
    assert "was removed" in tenure("skills", "show", "style", "--agent", "crier").stderr
