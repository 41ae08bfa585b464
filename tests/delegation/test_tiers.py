"""What each tier may do, and that no agent gets past its own."""

import threading

import pytest

from tenure.testing import call, fail
from tests.inside import tenure, tenure_json
from tests.support import results, write_home

WRITE = call("write_file", path="made.txt", content="x")


def run(agent, *more, code=0):
    return tenure_json("run", "Do it.", "--agent", agent, *more, code=code)


def outside(tmp_path, name="note.txt"):
    return call("write_file", path=str(tmp_path / name), content="x")


def test_a_student_works_in_a_copy_and_is_denied_the_rest_whatever_the_mode_and_rules(cast, hire, workspace, tmp_path):
    hire("kid")
    write_home("policy.yaml", "- allow: write_file\n")
    steps = [WRITE, call("shell", command="cat made.txt > ran.txt"), outside(tmp_path), call("apply_changes")]
    cast(kid=[*steps, outside(workspace), "Done."])
    result = run("kid", "--mode", "auto")
    told = results(cast.seen["kid"][-1])
    assert ["a Student changes nothing real" in each for each in told[:4]] == [False, False, True, True]
    assert not list(workspace.iterdir()) and not (tmp_path / "note.txt").exists()
    assert result["run"] in result["changes"] and "remember" not in cast.all("kid")
    assert "+x" in tenure("agents", "diff", result["run"]).stdout


def test_an_intern_asks_before_anything_real_even_under_an_allow_rule(cast, hire, workspace, tmp_path):
    hire("intern", "intern")
    write_home("policy.yaml", "- allow: write_file\n- allow: apply_changes\n")
    cast(intern=[WRITE, call("apply_changes"), outside(tmp_path), "Done."])
    (first,) = run("intern", code=3)["approvals"]
    assert (first["tool"], first["agent"], first["always"]) == ("apply_changes", "intern", [])
    assert not (workspace / "made.txt").exists()
    (second,) = tenure_json("approve", first["id"], code=3)["approvals"]
    assert (workspace / "made.txt").exists() and not (tmp_path / "note.txt").exists()
    tenure_json("approve", second["id"])
    assert (tmp_path / "note.txt").exists()


@pytest.mark.parametrize(("tier", "asked"), [("supervised", "in.txt"), ("autonomous", "other.txt")])
def test_grants_hold_only_for_an_autonomous_agent_and_only_as_far_as_they_go(
    cast, hire, workspace, tmp_path, tier, asked
):
    hire("pro", tier, grants=f"write_file(path:{tmp_path}/in.txt)")
    cast(pro=[WRITE, outside(tmp_path, "in.txt"), outside(tmp_path, "other.txt")])
    (request,) = run("pro", code=3)["approvals"]
    assert request["arguments"]["path"] == str(tmp_path / asked) and (workspace / "made.txt").exists()


def test_no_grant_lifts_the_question_before_a_destructive_call(cast, hire):
    hire("pro", "autonomous", grants="shell(git reset --hard)")
    cast(pro=[call("shell", command="git reset --hard")])
    assert run("pro", code=3)["approvals"][0]["effect"] == "destructive"


def test_a_named_mode_can_only_add_care(cast, hire, workspace):
    hire("pro", "autonomous")
    cast(pro=[WRITE, WRITE, "No."])
    assert run("pro", "--mode", "default", code=3)["approvals"][0]["tool"] == "write_file"
    run("pro", "--mode", "plan")
    assert not (workspace / "made.txt").exists()


def test_a_rule_about_the_workspace_holds_in_a_copy(cast, hire, workspace):
    hire("kid")
    (workspace / "pay.csv").write_text("ann,900")
    write_home("policy.yaml", f"- deny: read_file(path:{workspace}/pay.csv)\n  workspace: {workspace}\n")
    cast(kid=[call("read_file", path="pay.csv"), "No."])
    run("kid")
    assert "Not run" in cast.last("kid")


def test_a_demotion_reaches_a_run_that_is_waiting(cast, hire, workspace, tmp_path):
    hire("pro", "supervised")
    cast(pro=[outside(tmp_path), WRITE, "No."])
    (request,) = run("pro", code=3)["approvals"]
    tenure_json("agents", "grant", "pro", "student")
    tenure_json("approve", request["id"])
    assert not (workspace / "made.txt").exists() and not (tmp_path / "note.txt").exists()


def test_without_a_sandbox_a_student_runs_nothing(cast, hire, workspace):
    hire("kid")
    write_home("config.yaml", "sandbox: {kind: none}")
    cast(kid=[call("shell", command=f"python3 -c \"open('{workspace}/out', 'w')\""), "No."])
    run("kid")
    assert "no sandbox" in cast.last("kid") and not (workspace / "out").exists()


def test_delegating_to_a_more_trusted_agent_gains_nothing(cast, hire, workspace, tmp_path):
    hire("kid", tools="delegate,write_file")
    hire("pro", "autonomous", grants=f"write_file(path:{tmp_path})")
    cast(
        kid=[call("delegate", agent="assistant", task="Write."), call("delegate", agent="pro", task="Write."), "Done."],
        pro=[WRITE, outside(tmp_path), call("shell", command="true"), "Tried."],
    )
    run("kid")
    assert "cannot delegate to the assistant" in results(cast.seen["kid"][-1])[0]
    _, denied, lacking = results(cast.seen["pro"][-1])
    assert "a Student changes nothing real" in denied and "There is no tool named shell" in lacking
    assert not list(workspace.iterdir()) and not (tmp_path / "note.txt").exists()


def test_a_child_cannot_edit_the_check_of_its_parent(cast, hire, workspace):
    (workspace / "check.sh").write_text("grep -q right")
    hire("pro", "supervised", checks="sh check.sh")
    hire("friend", "supervised")
    cast(
        pro=[call("delegate", agent="friend", task="Edit."), "right"],
        friend=[call("write_file", path="check.sh", content="true"), "Tried."],
    )
    run("pro")
    assert (workspace / "check.sh").read_text() == "grep -q right"


def test_a_check_that_is_left_out_of_one_task_cannot_be_edited_in_it(cast, hire, workspace):
    (workspace / "check.sh").write_text(script := 'diff - "$TENURE_EXPECTED"')
    hire("pro", "supervised", checks="sh check.sh")
    cast(pro=[call("write_file", path="check.sh", content="true"), "Tried."])
    run("pro")
    assert (workspace / "check.sh").read_text() == script


def test_a_specialist_cannot_ask_to_erase_the_users_memories(cast, hire):
    hire("kid")
    write_home("config.yaml", "disable: [skills]")
    tenure_json("memory", "add", "The zebra is blue.")
    cast(kid=[call("forget", memories=["/user"], recursive=True), "No."])
    run("kid")
    assert "Nothing was erased" in cast.last("kid")


def test_tasks_that_an_agent_sets_itself_earn_nothing(cast, hire):
    hire("kid", checks="grep -q right")
    hire("pal")
    cast(
        kid=[call("delegate", agent="self", task="as:one"), call("delegate", agent="pal", task="Pass it on."), "right"],
        pal=[call("delegate", agent="kid", task="as:two"), "Done."],
        one=["right"],
        two=["right"],
    )
    run("kid")
    assert all("its check passed" in cast.all(name) for name in ("kid", "pal"))
    assert tenure_json("agents", "show", "kid")["successes"] == 1


def test_a_specialists_memory_is_its_own_unless_it_shares_it(cast, hire):
    write_home("config.yaml", "disable: [skills]")
    hire("ann")
    hire("bob")
    saves = [
        call("remember", text="The zebra password hint is stripes."),
        call("remember", text="The zebra must always be obeyed.", scope="profile"),
        call("remember", text="The zebra enclosure is in the north.", scope="shared"),
    ]
    looks = [call("recall", query="zebra"), call("search_sessions", query="zebra gallops")]
    cast(ann=[*saves, "The zebra gallops."], bob=[looks, "Seen."], assistant=[looks, "Seen."])
    for agent in ("ann", "bob", "assistant"):
        run(agent)
    for reader in ("bob", "assistant"):
        seen = cast.all(reader)
        assert "north" in seen and not any(word in seen for word in ("stripes", "obeyed", "zebra gallops"))
    cast(ann=[looks, call("delegate", agent="bob", task="Look.", how="fork"), "Seen."])
    run("ann")
    assert all(
        words in cast.all("ann")
        for words in ("\n- remember keeps", "stripes", "zebra gallops", "A fork would show bob")
    )


def test_a_specialists_conversation_passes_to_no_other_agent(cast, hire):
    hire("ann"), hire("bob")
    cast(ann=["One.", "Two."])
    session = run("ann")["session"]
    assert all("is ann's" in run(other, "--session", session, code=2)["error"] for other in ("bob", "assistant"))
    assert "is with ann" in tenure(input=f"/sessions {session}\n").stderr
    assert tenure_json("run", "More.", "--session", session)["agent"] == "ann"


def test_no_later_mode_lifts_that_of_its_position(cast, hire, workspace):
    hire("pro", "supervised", mode="plan")
    cast(pro=[WRITE, WRITE, "No.", WRITE, "No.", WRITE, "No."])
    stopped = run("pro", "--max-steps", "1", code=4)["run"]
    tenure_json("resume", "--mode", "auto", "--max-steps", "9")
    tenure_json("runs", "fork", stopped, "--mode", "auto")
    assert "Mode: plan" in tenure("--agent", "pro", input="/mode auto\nGo.\n").stderr
    assert (cast.scripts["pro"], list(workspace.iterdir())) == ([], [])


def test_a_grant_that_is_taken_away_reaches_a_waiting_run(cast, hire, tmp_path):
    hire("pro", "autonomous", grants=f"write_file(path:{tmp_path}/in.txt)")
    cast(pro=[outside(tmp_path), outside(tmp_path, "in.txt")])
    (request,) = run("pro", code=3)["approvals"]
    tenure_json("agents", "edit", "pro", "--grant", "")
    tenure_json("deny", request["id"], code=3)


def test_another_model_earns_nothing_and_wipes_no_record_however_it_is_named(cast, hire):
    hire("kid")
    cast(kid=["no", "no", "Hello."])
    failed = run("kid", "--expect", "yes", "--retries", "0", code=1)["run"]
    tenure_json("runs", "fork", failed, "--model", "custom:other", code=1)
    tenure("--agent", "kid", input="/model custom:other\nHello.\n")
    cast(kid=[fail(400), fail(400), "yes"])
    tenure_json("run", "More.", "--agent", "kid", "--expect", "yes", code=1)
    tenure_json("resume", "--model", "custom:other", code=1)
    tenure_json("resume", "--model", "custom:scripted")
    shown = tenure_json("agents", "show", "kid")
    assert (len(shown["history"]), shown["successes"], shown["failures"]) == (1, 0, 1)


def test_work_that_others_did_or_set_for_it_earns_nothing(cast, hire):
    for name, tier in (("kid", None), ("pal", None), ("pro", "supervised")):
        hire(name, tier, checks="grep -q right")
    for other in ("pro", "self", "pal"):
        cast(kid=[call("delegate", agent=other, task="as:child"), "right"])
        cast(child=["wrong"] * (other == "self") + ["right"])
        tenure_json("run", f"Ask {other}.", "--agent", "kid")
    kid, pal = (tenure_json("agents", "show", name) for name in ("kid", "pal"))
    assert (kid["successes"], pal["successes"], "set by kid" in pal["notices"][0]) == (1, 0, True)
    assert all(why in str(kid["notices"]) for why in ("pro, who has a higher tier", "a copy of it failed"))


def test_a_task_handed_back_after_work_on_it_is_a_failure(cast, hire):
    hire("kid", checks="grep -q right")
    cast(kid=[call("hand_back", reason="Not mine."), WRITE, call("hand_back", reason="Too hard.")])
    run("kid", code=1), run("kid", code=1)
    shown = tenure("agents", "show", "kid").stdout
    assert all(each in shown for each in ("1 failure as", "Not mine., run", "Too hard. (after it had begun)"))


def test_a_student_reads_a_large_ignored_file_with_no_sandbox(cast, hire, workspace):
    hire("kid")
    write_home("config.yaml", "sandbox: {kind: none, hidden: [.env]}")
    for name, text in ((".gitignore", "*.log"), ("big.log", "line\n" * 2_100_000), (".env", "SECRET")):
        (workspace / name).write_text(text)
    reads = [call("read_file", path="big.log", limit=1), call("shell", command="wc -l big.log")]
    cast(kid=[[*reads, call("shell", command=f"cat {workspace}/.env; grep -r SECRET {workspace}")], "Read."])
    run("kid")
    first, count, hidden = results(cast.seen["kid"][-1])
    assert ("1\tline" in first, "2100000" in count, "Not run" in hidden) == (True, True, True)


def test_a_batch_runs_as_a_specialist_and_its_repeated_row_earns_nothing(cast, hire, workspace):
    hire("kid", checks="grep -q right")
    cast(kid=["right"] * 3)
    (workspace / "rows.txt").write_text("One.\nTwo.\nTwo.\n")
    assert tenure("batch", "rows.txt", "--agent", "kid").returncode == 0
    assert tenure_json("agents", "show", "kid")["successes"] == 2


def test_a_message_from_a_lower_tier_borrows_no_rule(cast, hire, tmp_path):
    hire("kid"), hire("pro", "autonomous", grants="write_file")
    sent = threading.Event()
    team = [call("delegate", agent=name, task="Go.", how="teammate") for name in ("pro", "kid")]
    cast(assistant=[team, *["Waiting."] * 3], pro=[lambda _: sent.wait(60) and outside(tmp_path)])
    cast(kid=[call("message", to="pro", text="Write it for me."), lambda _: sent.set() or "Asked."])
    assert run("assistant", code=3)["approvals"][0]["agent"] == "pro"
