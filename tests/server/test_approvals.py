from tenure.testing import call
from tests.server.rig import events, ok, up_to
from tests.support import results, until, write_home

WRITE = call("write_file", path="a.txt", content="x")


def test_a_childs_question_belongs_to_the_conversation_and_its_answer_carries_both_on(client, model, workspace):
    model.add(call("delegate", agent="assistant", task="Write a.txt"), WRITE, "Written.", "It is written.")
    id = ok(client.post("/api/conversations"))["id"]
    stream = events(client, f"/api/conversations/{id}/events")
    up_to(stream, "caught_up")
    run = ok(client.post(f"/api/conversations/{id}/messages", json={"text": "Have it written"}))["run"]
    asked = next(e["event"] for e in stream if e["kind"] == "from_child" and e["event"]["kind"] == "approval_requested")
    assert ok(client.get(f"/api/approvals/{asked['id']}"))["conversation"] == id
    answered = ok(client.post(f"/api/approvals/{asked['id']}", json={"approved": True, "always": True, "wait": True}))
    assert (answered["run"], answered["result"]["output"]) == (run, "It is written.") and (workspace / "a.txt").exists()


def test_a_request_that_names_a_role_is_for_its_holder_even_a_viewer(server, client_for, model):
    write_home("policy.yaml", "- ask: write_file\n  role: ciso\n")
    model.add(WRITE, "Understood.")
    ann, bob, carol = client_for("ann"), client_for("bob"), client_for("carol", "viewer", ["ciso"])
    changes = events(carol, "/api/changes")
    up_to(changes, "caught_up")
    waiting = ok(ann.post("/api/runs", json={"task": "Write", "wait": True}))
    up_to(changes, "approvals")
    path = f"/api/approvals/{waiting['approvals'][0]['id']}"
    assert "ciso" in ok(ann.post(path, json={"approved": True}), 403)["error"]
    ok(bob.post(path, json={"approved": True}), 404)
    [seen] = ok(carol.get("/api/approvals"))
    assert (seen["owner"], seen["conversation"], seen["workspace"], seen["may_approve"]) == ("ann", "", "", True)

    server.start_worker()
    answer = carol.post(path, json={"approved": False, "reason": "Not today"}, headers={"Idempotency-Key": "k"})
    assert ok(answer)["status"] == "queued"
    until(lambda: ok(ann.get(f"/api/runs/{waiting['run']}"))["status"] == "done")
    assert "Not today" in results(model.requests[-1])[0]
    ok(carol.get(f"/api/runs/{waiting['run']}"), 404)
