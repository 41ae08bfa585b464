"""What is fixed before a task, and what is kept of it."""

import os
import subprocess
import sys

import pytest

from tenure.agents.checks import inputs
from tenure.agents.position import Position, Specialist, Standing
from tenure.agents.terms import Terms
from tenure.app.agents.assigning import assign, inputs_folder, inputs_of
from tenure.core.checks import Check
from tenure.core.errors import InputError

SCRIPT = Check("command", "sh check.sh")


@pytest.fixture
def assigned(system, workspace):
    def assigned(task="Do it.", *checks, tier="student", review=0.1, files=(), run="r"):
        position = Position(name="clerk", charter="Anything.", checks=checks, review=review)
        settings, specialist = system.settings(workspace, ""), Specialist(position, Standing(tier=tier))
        terms = Terms(files=dict(files))
        return assign(system, run, task, settings, terms, specialist=specialist, term=1, no_credit="")[1]

    return assigned


async def test_a_repeat_has_the_same_fingerprint_unless_its_files_differ(assigned, workspace):
    (workspace / "a.log").write_text("one")
    first = assigned("Count the lines of a.log.").fingerprint
    assert assigned("  count the\nlines of a.log ?!").fingerprint == first
    assert assigned("Count the lines of a.log", files={"/".join("xy"): b"one"}).fingerprint == first
    assert assigned("Count the words of a.log.").fingerprint != first
    assert assigned("Count the lines of a.log.", files={"b": b"two"}).fingerprint != first
    (workspace / "a.log").write_text("two")
    assert assigned("Count the lines of a.log.").fingerprint != first


async def test_which_tasks_are_drawn_for_review(assigned, workspace):
    assert (assigned().drawn, assigned(tier="intern").drawn, assigned("Do.", SCRIPT, review=1).drawn) == (1, 1, 0)
    assert not assigned(tier="supervised", review=0).drawn
    assert assigned("Do.", SCRIPT, tier="supervised", review=1).drawn
    (workspace / "check.sh").write_text('diff - "$TENURE_EXPECTED"')
    live = assigned("Do.", SCRIPT, tier="autonomous", review=0)
    assert (live.checks, live.drawn) == ((), True)
    assert not assigned("Do.", SCRIPT, Check("expected", "1")).drawn
    (workspace / "check.sh").write_text('[ -z "$TENURE_EXPECTED" ] || diff - "$TENURE_EXPECTED"')
    assert assigned("Do.", SCRIPT).checks == (SCRIPT,)


async def test_the_assistants_check_is_never_dropped_in_silence(work):
    with pytest.raises(InputError, match="no expected answer"):
        await work(Check("command", 'diff - "$TENURE_EXPECTED"'))


async def test_what_is_kept_to_repeat_a_task(assigned, system, workspace, home, monkeypatch):
    for name in ("check.sh", "a.log", "other.py", "server.key", ".env"):
        (workspace / name).write_text(name)
    (workspace / "link").symlink_to(home / "journal.key")
    task = "Read a.log, link, .env and server.key"
    assigned(task, run="plain")
    assigned(task, SCRIPT, run="small")
    monkeypatch.setattr(inputs, "MOST_FILES", 2)
    assigned(task, SCRIPT, run="large")
    (workspace / "a.log").write_text("changed")
    assert inputs_of(system, "plain") == {"a.log": b"a.log"}
    assert set(inputs_of(system, "small")) == {"a.log", "check.sh", "other.py"}
    assert set(inputs_of(system, "large")) == {"a.log", "check.sh"}
    os.utime(inputs_folder(system, "plain"), (0, 0))
    assigned()
    assert (inputs_of(system, "plain"), len(inputs_of(system, "small"))) == ({}, 3)


async def test_a_finished_run_leaves_no_inputs(work, model, system):
    model.add("1")
    result, _ = await work(Check("expected", "1"), files={"a": b"1"})
    assert (result.status, list(inputs_folder(system, "").iterdir())) == ("done", [])


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "", "a\0"])
async def test_an_input_cannot_be_named_out_of_its_folder(assigned, system, name):
    with pytest.raises(InputError, match="cannot be named"):
        assigned(files={name: b""})
    assert not inputs_folder(system, "r").exists()


def test_a_plain_run_imports_none_of_it(model, workspace):
    model.add("hello")
    code = "import sys, tenure; tenure.run('hi'); print([m for m in sys.modules if 'checks.' in m or 'checkfile' in m])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
