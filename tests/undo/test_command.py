"""`tenure undo` and /undo, through the installed command."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from tenure.testing import ScriptedModel, call
from tests.inside import started
from tests.support import TENURE, program, tenure
from tests.undo.trees import picture, plant, stored


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(then="Done.") as model:
        for name, value in (model.env | {"TENURE_MODE": "auto"}).items():
            monkeypatch.setenv(name, value)
        yield model


def as_json(*arguments):
    done = tenure(*arguments, "--json")
    return {"code": done.returncode, "stderr": done.stderr, **json.loads(done.stdout)}


def run(model, *steps):
    model.add(*steps)
    result = as_json("run", "Tidy up")
    assert result["status"] == "done", result
    return result


def write(path, content="new\n"):
    return call("write_file", path=path, content=content)


def script(workspace, text):
    """Unknown code needs no question in auto mode, whatever it does to the workspace."""
    plant(workspace, {"job.sh": text})
    return call("shell", command="sh job.sh")


def test_a_command_is_undone_exactly_and_git_is_neither_touched_nor_run(model, workspace, tmp_path):
    git = program("git")
    files = {"crlf.txt": b"a\r\nb\n", "old/deep/x": b"\0\xff", "run.sh": "", "inner/kept": "1", "odd\nname": "2"}
    plant(workspace, {**files, ".gitattributes": "* text=auto filter=spy\n"})
    (workspace / "link").symlink_to("crlf.txt")
    for arguments in (["init"], ["init", "inner"], ["config", "filter.spy.clean", f"touch {tmp_path}/ran"]):
        subprocess.run([git, *arguments], check=True, capture_output=True)
    subprocess.run([git, "config", "core.fsmonitor", f"touch {tmp_path}/ran"], check=True)
    job = "echo x > crlf.txt; rm -r old odd*; chmod +x run.sh; ln -sf run.sh link; echo 2 > inner/kept; mkdir -p a/b"
    step, before = script(workspace, job), picture(workspace)
    run(model, step)
    after = picture(workspace)

    planned = as_json("undo", "--dry-run")
    assert picture(workspace) == after
    undone = as_json("undo")
    assert undone == planned | {"dry_run": False}
    assert undone["code"] == 0 and undone["removed"] == ["a", "a/b"] and len(undone["restored"]) == 8
    assert picture(workspace) == before
    assert not (tmp_path / "ran").exists()


def test_repeating_it_walks_back_past_runs_that_changed_nothing(model, workspace, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(TENURE).parent))  # no git
    plant(workspace, {".gitignore": ".env\n", ".env": "A=1\n"})
    start = picture(workspace)
    first = run(model, [call("edit_file", path=".env", old="1", new="2"), write("new/a"), write("new/b")])
    middle = picture(workspace)
    run(model, write(".env", "A=3\n"))
    run(model, call("read_file", path=".env"))

    assert "restored .env" in tenure("undo").stdout and picture(workspace) == middle
    assert as_json("undo")["run"] == first["run"] and picture(workspace) == start
    for arguments, message in {(): "No run in", (first["run"],): "undone already", ("nope",): "no run 'nope'"}.items():
        refused = tenure("undo", *arguments)
        assert refused.returncode == 2 and message in refused.stderr


def test_a_file_edited_since_is_left_unless_forced_and_then_a_copy_is_kept(model, workspace):
    plant(workspace, {"both": "old", "theirs": "old", "runs": "old"})
    run(model, [write("both"), write("runs")])
    plant(workspace, {"both": "mine", "theirs": "mine"})

    partly = tenure("undo")
    assert partly.returncode == 1 and "both (it has been edited since)" in partly.stderr and "--force" in partly.stderr
    assert [(workspace / name).read_text() for name in ("both", "theirs", "runs")] == ["mine", "mine", "old"]

    plant(workspace, {"runs": "mine"})
    forced = as_json("undo", "--force")
    assert forced["code"] == 0 and Path(forced["copies"], "both").read_text() == "mine"
    assert [(workspace / name).read_text() for name in ("both", "theirs", "runs")] == ["old", "mine", "mine"]


def test_what_the_user_does_while_a_run_is_parked_is_theirs(model, workspace):
    plant(workspace, {"notes": "old", "a": "old", ".gitignore": ".env", ".env": "key"})
    model.add(script(workspace, "echo run > a"), call("shell", command="rm -rf a .env"))
    parked = as_json("run", "Tidy up")
    assert parked["code"] == 3
    plant(workspace, {"notes": "mine", "fresh": "mine"})
    assert as_json("approve", parked["approvals"][0]["id"])["status"] == "done" and not (workspace / "a").exists()

    assert as_json("undo")["restored"] == [".env", "a"]
    assert [(workspace / name).read_text() for name in ("a", "notes", "fresh")] == ["old", "mine", "mine"]


def test_a_live_run_is_refused_and_a_killed_one_is_undone(model, workspace):
    plant(workspace, {"a": "old", "notes": "old"})
    model.add(script(workspace, "echo run > a; touch made; sleep 20"))
    with started("run", "Tidy up") as process:
        while not (workspace / "made").exists():
            assert process.is_alive()
            time.sleep(0.02)
        refused = tenure("undo")
    assert refused.returncode == 2 and "is at work" in refused.stderr
    time.sleep(1)  # what follows a kill at once cannot be told from the command's own work
    plant(workspace, {"notes": "mine"})

    undone = as_json("undo")
    assert (undone["restored"], undone["removed"], list(undone["conflicts"])) == (["a"], ["made"], ["notes"])
    assert [(workspace / name).read_text() for name in ("a", "notes")] == ["old", "mine"]


def test_a_kill_during_a_checkpoint_leaves_a_store_that_two_runs_can_share(model, workspace, home):
    plant(workspace, {f"many/{number}": str(number) for number in range(3000)})
    step, before = script(workspace, "rm -r many"), picture(workspace)
    model.add(step)
    with started("run", "Tidy up") as process:
        while process.is_alive() and not any(home.glob("undo/v1/*/objects/*")):
            time.sleep(0.002)

    model.add(step)
    with ScriptedModel(write("other"), "Done.") as second:
        command = ["env", f"TENURE_BASE_URL={second.url}", TENURE, "run", "Write", "--json"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            first, other = run(model), json.loads(process.communicate()[0])
    assert as_json("undo", first["run"])["code"] == 0 and (workspace / "other").exists()
    assert as_json("undo", other["run"])["code"] == 0 and picture(workspace) == before


def test_a_run_that_is_between_calls_is_live_too(model, workspace):
    tries = []
    run(model, write("a"), lambda _: tries.append(tenure("undo")) or "Done.")
    assert tries[0].returncode == 2 and "is at work" in tries[0].stderr and (workspace / "a").exists()


def test_chat_undoes_its_own_latest_turn_and_tells_the_model(model, workspace):
    run(model, write("other"))
    model.add(write("first"), "Done.", write("second"), "Done.")
    chat = tenure(input="/undo\nOne\nTwo\n/undo\nThree\n/undo\n/undo\n")

    shown = chat.stdout + chat.stderr
    assert "changed nothing yet" in shown and "removed  second" in shown and "no changes left" in shown
    assert list(picture(workspace)) == ["other"]
    earlier, last = (request["messages"] for request in model.requests[-2:])
    assert last[: len(earlier)] == earlier and "Your work on" not in json.dumps(earlier)
    assert 'Your work on "Two". Removed: "second".' in last[-1]["content"]


def test_a_limit_is_mentioned_once_and_file_edits_are_still_covered(model, workspace, home):
    plant(home, {"config.yaml": "plugins:\n  undo:\n    max_files: 2\n"})
    plant(workspace, {"a": "old", "b": "unnamed", "c": "unnamed"})
    result = run(model, script(workspace, "true"), write("a"), call("shell", command="sh ./job.sh"))

    assert result["stderr"].count("more than 2 files") == 1
    assert b"unnamed" not in stored(home)
    assert as_json("undo")["restored"] == ["a"]


def test_the_store_is_private_and_a_file_edit_saves_only_that_file(model, workspace, home):
    plant(workspace, {"a": "named", "b": "unnamed"})
    run(model, write("a"))

    assert b"named" in stored(home) and b"unnamed" not in stored(home)
    assert {path.stat().st_mode & 0o777 for path in [home / "undo", *(home / "undo").rglob("*")]} == {0o700, 0o600}
