import threading

from tenure.testing import call, reply
from tests.server.rig import events, ok, up_to
from tests.server.trickle import Trickle
from tests.support import results, tenure_json, until


def say(client, id, text, **more):
    return ok(client.post(f"/api/conversations/{id}/messages", json={"text": text, **more}))


def begin(client, **given):
    return ok(client.post("/api/conversations", json=given), 201)["id"]


def following(client, id, **options):
    stream = events(client, f"/api/conversations/{id}/events", **options)
    up_to(stream, "caught_up")
    return stream


def titles(client, **query):
    return [each["title"] for each in ok(client.get("/api/conversations", params=query))]


def test_a_conversation_goes_from_a_message_through_an_approval_to_its_answer(client, model, workspace, database_url):
    model.add(call("write_file", path="a.txt", content="x"), "Written.")
    stream, changes = following(client, id := begin(client)), events(client, "/api/changes")
    up_to(changes, "caught_up")
    run = say(client, id, "Write a file")["run"]
    assert up_to(stream, "run_ended")[-1]["status"] == "waiting"
    up_to(changes, "approvals")
    [asked] = ok(client.get("/api/approvals"))
    assert (asked["run"], asked["conversation"], asked["rule"]) == (run, id, "mode default") and "+x" in asked[
        "preview"
    ]
    assert [each["approvals"] for each in ok(client.get("/api/processes"))] == [[asked["id"]]]

    ok(client.post(f"/api/approvals/{asked['id']}", json={"approved": True}))
    seen = up_to(stream, "run_ended")
    assert "".join(each["text"] for each in seen if each["kind"] == "text_delta") == seen[-1]["output"] == "Written."
    assert (workspace / "a.txt").read_text() == "x" and titles(client) == titles(client, q="WRITTEN") == [
        "Write a file"
    ]
    transcript = ok(client.get(f"/api/conversations/{id}/messages"))
    assert [each["role"] for each in transcript["messages"]] == ["user", "tool", "assistant"]
    assert transcript["last_event"] == seen[-1]["event_id"]
    again = client.post(f"/api/approvals/{asked['id']}", json={"approved": False})
    assert "already approved by owner" in ok(again, 409)["error"]
    assert ok(client.get(f"/api/runs/{run}/why"))["actions"][0]["call"]["approvals"][0]["by"] == "owner"
    assert ok(client.post(f"/api/runs/{run}/undo"))["removed"] == ["a.txt"] and not (workspace / "a.txt").exists()


def test_tokens_arrive_as_they_are_written_and_a_late_listener_gets_the_draft(server, client, monkeypatch):
    with Trickle() as slow:
        monkeypatch.setenv("TENURE_BASE_URL", slow.url)
        server.restart()
        early = following(client, id := begin(client))
        say(client, id, "Count")
        slow.write("One ")
        seen = up_to(early, "text_delta")
        assert (seen[-1]["text"], seen[-1]["offset"]) == ("One ", 0)
        slow.write("two ")
        assert (delta := next(early))["text"] == "two " and delta["offset"] == 4
        early.close()

        late = events(client, f"/api/conversations/{id}/events", headers={"Last-Event-ID": seen[-2]["event_id"]})
        assert [(each["kind"], each.get("text")) for each in up_to(late, "text_delta")] == [
            ("caught_up", None),
            ("text_delta", "One two "),
        ]
        late.close()  # and the run goes on with nobody there
        slow.write("three", last=True)
        until(lambda: ok(client.get(f"/api/conversations/{id}"))["status"] == "done")
    assert ok(client.get(f"/api/conversations/{id}/messages"))["messages"][-1]["text"] == "One two three"
    assert "no event" in ok(client.get(f"/api/conversations/{id}/events?after=x:1"), 400)["error"]


def test_a_message_steers_the_run_under_way_and_stop_ends_it(client, model):
    release, never = threading.Event(), threading.Event()
    model.add(lambda _: release.wait(60) and "First.", lambda _: str(never.wait(60)))
    stream = following(client, id := begin(client, text="Begin"))
    until(lambda: model.requests)
    assert say(client, id, "And be brief")["steered"]
    release.set()
    until(lambda: model.requests[1:])
    assert model.requests[1]["messages"][-1]["content"] == "And be brief"
    assert ok(client.post(f"/api/conversations/{id}/stop"))["status"] == "stopped"
    assert up_to(stream, "run_ended")[-1]["stop_reason"] == "interrupted"
    never.set()


def test_a_conversation_of_the_terminal_is_followed_from_afar_and_carried_on_in_its_folder(
    client, model, tmp_path, monkeypatch
):
    model.add("Hello.", "From the terminal.", call("read_file", path="here.txt"), "Read.")
    (other := tmp_path / "other").mkdir()
    (other / "here.txt").write_text("in the other folder")
    monkeypatch.chdir(other)
    id = tenure_json("run", "Hi", "--mode", "plan")["session"]
    stream = following(client, id)
    tenure_json("run", "Again", "--session", id, "--mode", "plan")
    assert up_to(stream, "text_delta")[-1]["text"] == "From the terminal."
    [listed] = ok(client.get("/api/conversations"))
    assert (listed["id"], listed["title"], listed["mode"]) == (id, "Hi", "plan")
    assert say(client, id, "Read it", wait=True)["result"]["output"] == "Read."
    assert "in the other folder" in results(model.requests[-1])[0]


def test_a_restart_loses_neither_the_run_nor_the_listeners_place(server, client, model, workspace):
    never = threading.Event()
    model.add(call("write_file", path="a", content="x"), lambda _: str(never.wait(60)), "Carried on.")
    path = f"/api/conversations/{begin(client, text='Write', mode='accept-edits')}/events"
    until(lambda: model.requests[1:])
    before = events(client, path)
    had = up_to(before, "caught_up")[:-1]
    server.restart()
    assert list(before) == []
    after = events(client, path, headers={"Last-Event-ID": had[-1]["event_id"]})
    server.start_worker()
    rest = [each for each in up_to(after, "run_ended") if "seq" in each]
    never.set()
    assert [each["seq"] for each in rest] == list(range(had[-1]["seq"] + 1, rest[-1]["seq"] + 1))
    assert rest[-1]["output"] == "Carried on." and [each["kind"] for each in had + rest].count("call_started") == 1


def test_conversations_are_renamed_paged_searched_and_deleted(client, model):
    model.add("Straße 100% done.", "Noted.")
    first, second = begin(client), begin(client)
    say(client, first, "The lighthouse code is 7431", wait=True)
    say(client, second, "Something else", wait=True)
    empty = begin(client, title="  Not\nyet ")
    ok(client.patch(f"/api/conversations/{second}", json={"title": "Harbour plans", "mode": "plan"}))
    assert titles(client) == ["Not yet", "Harbour plans", "The lighthouse code is 7431"]
    page = ok(client.get("/api/conversations?limit=2"))
    assert titles(client, before=page[-1]["updated"]) == ["The lighthouse code is 7431"]
    assert titles(client, q="harb") == ["Harbour plans"]
    for query in ("7431 LIGHT", "straße", "100%"):
        assert titles(client, q=query) == ["The lighthouse code is 7431"]
    assert titles(client, q="workspace") == titles(client, q="_") == []  # of the JSON around the words
    assert "There is no agent" in client.patch(f"/api/conversations/{empty}", json={"agent": "nobody"}).json()["error"]

    def recalled():
        model.add(call("search_sessions", query="lighthouse code"), "Looked.")
        say(client, id := begin(client), "Look", wait=True)
        ok(client.delete(f"/api/conversations/{id}"))
        return "7431" in results(model.requests[-1])[0]

    assert recalled()
    for id in (first, empty):
        ok(client.delete(f"/api/conversations/{id}"), 204)
        ok(client.get(f"/api/conversations/{id}"), 404)
    assert not recalled() and titles(client) == ["Harbour plans"] and titles(client, q="7431") == []


def test_uploads_are_attached_and_copied_beside_the_work_and_overwrite_nothing(client, model, workspace, tmp_path):
    def upload(name, data):
        return ok(client.post("/api/uploads", files={"file": (name, data)}), 201)["id"]

    model.add("Seen.")
    (workspace / "uploads").mkdir()
    (workspace / "uploads/a.csv").write_text("mine")
    ids = [upload("../../a.csv", "\ufeffn;é\r\n1;2".encode("utf-16")), upload(".bin", b"\0\1\2" * 99)]
    say(client, id := begin(client), "Look", uploads=ids, wait=True)
    assert sorted(each.name for each in (workspace / "uploads").iterdir()) == ["a-2.csv", "a.csv", "bin"]
    sent = model.requests[0]["messages"][-1]["content"]
    assert '<file name="uploads/a-2.csv">' in sent and "n;é" in sent and "297 bytes that cannot be shown" in sent
    ok(client.post(f"/api/conversations/{id}/messages", json={"text": "Again", "uploads": ids}), 404)

    (workspace / "uploads").rename(tmp_path / "outside")
    (workspace / "uploads").symlink_to(tmp_path / "outside")
    refused = client.post("/api/conversations", json={"text": "Look", "uploads": [upload("b.txt", b"b")]})
    assert "no link" in ok(refused, 400)["error"] and not (tmp_path / "outside/b.txt").exists()
    assert titles(client) == ["Look"]


def test_runs_are_started_resumed_forked_and_listed_as_by_the_command(client, model):
    model.add(call("read_file", path="a"), '{"n": 1}', reply('{"n": 2}'))
    task = {"task": "Count", "schema": {"type": "object"}, "max_steps": 1, "wait": True}
    run = (stopped := ok(client.post("/api/runs", json=task), 201))["run"]
    assert stopped["stop_reason"] == "max_steps"
    assert ok(client.post(f"/api/runs/{run}/resume", json={"max_steps": 5, "wait": True}))["data"] == {"n": 1}
    fork = ok(client.post(f"/api/runs/{run}/fork", json={"wait": True}), 201)
    assert fork["data"] == {"n": 2} and fork["session"] != stopped["session"]
    assert ok(client.get("/api/runs")) == tenure_json("runs", "list")
    assert ok(client.get(f"/api/runs/{run}")) == tenure_json("runs", "show", run)
    assert [each["id"] for each in ok(client.get("/api/runs", params={"before": fork["run"]}))] == [run]
    assert list(events(client, f"/api/runs/{run}/events"))[-2]["output"] == '{"n": 1}'
    assert ok(client.get(f"/api/runs/{run}/export"))["messages"][-1]["content"] == '{"n": 1}'
    assert "done already" in ok(client.post(f"/api/runs/{run}/kill"), 409)["error"]

    model.add(call("write_file", path="a", content="x"))
    parked = ok(client.post("/api/runs", json={"task": "Write", "wait": True}))["run"]
    assert ok(client.post(f"/api/runs/{parked}/send", json={"text": "Later"})) == {"run": parked, "delivered": False}
    assert ok(client.post(f"/api/runs/{parked}/kill"))["status"] == "stopped" and ok(client.get("/api/approvals")) == []
