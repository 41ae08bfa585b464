"""A specialist's changes."""

from tenure.testing import call
from tests.desks.trees import lay, picture
from tests.inside import tenure, tenure_json
from tests.support import write_home


def edit(model, *more, code=0):
    model.add(call("shell", command=r"printf 'two\033[2J\n' > a; rm b"), *more)
    return tenure_json("run", "Edit it.", "--agent", "editor", code=code)


def test_a_students_work_is_shown_applied_and_undone(model, workspace, monkeypatch, tmp_path):
    whole = picture(lay(workspace, {"a": "one\n", "b": ""}))
    tenure_json("agents", "new", "editor", "--charter", "Edits.")
    result = edit(model, "Done.")
    run = result["run"]
    assert f"throwaway copy of {workspace}" in model.requests[0]["messages"][0]["content"]
    assert "changed 2 files in a copy" in result["changes"] and f"agents apply {run}" in result["changes"]
    monkeypatch.chdir(tmp_path)
    assert "-one\n+two\\x1b[2J\n" in tenure("agents", "diff", run).stdout
    write_home("policy.yaml", "- deny: apply_changes")
    assert tenure("agents", "apply", run).returncode == 1
    assert picture(workspace) == whole
    write_home("policy.yaml", "")
    write_home("config.yaml", "disable: [delegation]")
    applied = tenure_json("agents", "apply", run)
    assert applied["paths"] == ["a", "b"]
    assert list(picture(workspace)) == ["a"]
    again = tenure("agents", "apply", run)
    assert (again.returncode, "no changes to apply" in again.stderr) == (2, True)
    tenure_json("undo", applied["run"])
    assert picture(workspace) == whole


def test_work_can_be_discarded_once_its_run_has_ended(model, workspace, home):
    whole = picture(lay(workspace, {"a": "one\n", "b": ""}))
    tenure_json("agents", "new", "editor", "--charter", "Edits.")
    tenure_json("agents", "grant", "editor", "intern")
    result = edit(model, call("apply_changes"), "Refused.", code=3)
    assert "-one\n+two" in result["approvals"][0]["preview"]
    assert "has not finished" in tenure("agents", "discard", result["run"]).stderr
    tenure_json("deny", result["approvals"][0]["id"])
    assert tenure_json("agents", "discard", result["run"]) == {"discarded": result["run"]}
    assert not list((home / "work/desks").iterdir())
    assert picture(workspace) == whole
