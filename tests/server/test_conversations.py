from tenure.testing import call
from tests.server.rig import events, ok, up_to


def test_a_conversation_goes_from_a_message_through_an_approval_to_its_answer(client, model, workspace):
    model.add(call("write_file", path="a.txt", content="x"), "Written.")
    id = ok(client.post("/api/conversations"), 201)["id"]
    stream = events(client, f"/api/conversations/{id}/events")
    up_to(stream, "caught_up")
    run = ok(client.post(f"/api/conversations/{id}/messages", json={"text": "Write a file"}))["run"]
    assert up_to(stream, "run_ended")[-1]["status"] == "waiting"
    [asked] = ok(client.get("/api/approvals"))
    assert (asked["run"], asked["conversation"]) == (run, id) and "+x" in asked["preview"] and asked["rule"]
    ok(client.post(f"/api/approvals/{asked['id']}", json={"approved": True}))
    seen = up_to(stream, "run_ended")
    assert "".join(each["text"] for each in seen if each["kind"] == "text_delta") == seen[-1]["output"] == "Written."
    assert (workspace / "a.txt").read_text() == "x"
    assert [(each["title"], each["status"]) for each in ok(client.get("/api/conversations"))] == [
        ("Write a file", "done")
    ]
    said = ok(client.get(f"/api/conversations/{id}/messages"))["messages"]
    assert [each["role"] for each in said] == ["user", "tool", "assistant"]
    again = client.post(f"/api/approvals/{asked['id']}", json={"approved": False})
    assert "already approved by owner" in ok(again, 409)["error"]
    for path in ("", "/why", "/export", "/replay", "/export?events=true"):
        ok(client.get(f"/api/runs/{run}{path}"))
    ok(client.get("/api/runs")), ok(client.get("/openapi.json")), ok(client.get("/healthz"))
    assert "tenure_http" in client.get("/metrics").text
    up_to(events(client, "/api/changes"), "caught_up")
    ok(client.post(f"/api/runs/{run}/undo"))
    ok(client.delete(f"/api/conversations/{id}"))
    ok(client.post("/v1/chat/completions", json={"model": "x", "messages": [{"role": "user"}]}), 404)
