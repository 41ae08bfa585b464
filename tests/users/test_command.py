from tenure.testing import call
from tests.support import tenure, tenure_json, write_home


def test_users_are_added_given_credentials_and_removed(workspace):
    added = tenure_json("users", "add", "Ann", "--quota", "usd=$2.50, tokens=5,000,000", "--quota", "Storage-MB=10")
    assert (added["name"], added["token"][:7]) == ("ann", "tenure_")
    shown = tenure_json("users", "change", "ann", "--quota", "usd=none", "--approves", "ciso")
    assert (shown["approves"], *shown["quota"].values()) == (["ciso"], None, 5_000_000, "month", None, 10)
    assert "whole number" in tenure_json("users", "change", "ann", "--quota", "tokens=1.500", code=2)["error"]
    assert tenure_json("--as", "ann", "users", "password", input="\ufeffthree plain words\r\n")["has_password"]
    assert "Only an admin" in tenure_json("--as", "ann", "users", "add", "eve", code=2)["error"]
    [first] = tenure_json("users", "tokens", "ann")
    assert tenure_json("users", "revoke", "ann", first["id"])["revoked"]
    assert tenure("users", "remove", "ann").returncode == 0
    assert [each["name"] for each in tenure_json("users", "list")] == ["owner"]


def test_an_approver_answers_for_another_users_run(workspace, home, model):
    write_home("policy.yaml", "- ask: write_file\n  role: ciso\n")
    tenure_json("users", "add", "ann")
    tenure_json("users", "add", "cyd", "--role", "viewer", "--approves", "ciso")
    model.add(call("write_file", path="note.txt", content="hello"), "Done.")
    parked = tenure_json("--as", "ann", "run", "Write a note.", code=3)
    [asked] = tenure_json("--as", "cyd", "approvals")
    assert (asked["owner"], tenure_json("approvals")) == ("ann", [])
    assert tenure_json("--as", "cyd", "approve", asked["id"]) == {
        "run": parked["run"],
        "owner": "ann",
        "status": "queued",
    }
    assert tenure_json("--as", "ann", "resume", parked["run"])["status"] == "done"
    assert (home / "workspaces/ann/note.txt").read_text() == "hello"


def test_trust_is_in_a_members_own_workspace_and_a_viewer_cannot_revoke_it(workspace, home):
    tenure_json("users", "add", "ann")
    assert tenure_json("--as", "ann", "policy", "trust")["workspace"] == str(home / "workspaces" / "ann")
    tenure_json("users", "change", "ann", "--role", "viewer")
    assert "A viewer" in tenure_json("--as", "ann", "policy", "trust", "--revoke", code=2)["error"]
    assert '"trusted": true' in (home / "users" / "ann" / "workspaces.json").read_text()


def test_a_members_flags_are_not_the_servers_own_settings(workspace, model):
    tenure_json("users", "add", "ann")
    in_auto = ("--as", "ann", "run", "Work.", "--mode", "auto")
    assert "Members cannot choose" in tenure_json(*in_auto, code=2)["error"]
    assert "cannot use the model" in tenure_json("--as", "ann", "run", "Work.", "--model", "custom:x", code=2)["error"]
    write_home("config.yaml", "mode: auto")
    model.add("Done.")
    assert tenure_json(*in_auto)["status"] == "done"
