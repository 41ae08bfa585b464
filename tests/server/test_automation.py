"""The routes for workflows, schedules, hooks, notifications and batches."""

import csv
import io
import json
import time

from tests.server.rig import ok
from tests.support import tenure_json

REPORT = """\
name: report
inputs: {file: {description: What to read}}
allow: [shell(git pull)]
tasks:
  - id: read
    tool: read_file
    with: {path: "{{ inputs.file }}"}
  - id: send
    notify: "It says {{ tasks.read.output }}"
    depends_on: [read]
"""


def once(client, path, holds, **query):
    deadline = time.monotonic() + 120
    while not holds(found := ok(client.get(path, params=query))):
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


def refusal(response, status):
    return ok(response, status)["error"]


def test_a_workflow_is_checked_stored_and_versioned_as_the_command_shows_it(client, workspace):
    def check(source):
        return ok(client.post("/api/workflows/check", json={"source": source}))

    faulty = check(REPORT.replace("[read]", "[raed]"))
    assert (faulty["line"], faulty["workflow"]) == (10, None)
    assert "raed" in faulty["problem"]
    assert check("\ufeff" + REPORT.replace("\n", "\r\n")) == check(REPORT)
    assert check(REPORT)["graph"]["stages"] == [["read"], ["send"]]

    (workspace / "shape.json").write_text('{"type": "object"}')
    naming_a_file = f"tasks:\n- id: a\n  agent: assistant\n  prompt: Hi\n  check: {{schema: {workspace}/shape.json}}"
    assert "cannot name a file" in check(naming_a_file)["problem"]

    first = ok(client.post("/api/workflows", json={"source": REPORT, "grant": True, "replaces": 0}), 201)
    assert (first["version"], first["granted"]) == (1, ["shell(git pull)"])
    changed = {"source": REPORT.replace("It says", "It reads")}
    assert "already" in refusal(client.post("/api/workflows", json=changed | {"replaces": 0}), 409)
    assert ok(client.post("/api/workflows", json=changed | {"replaces": 1}))["granted"] == []
    assert "version 2 now" in refusal(client.post("/api/workflows", json={"source": REPORT, "replaces": 1}), 409)
    assert '+    notify: "It reads' in ok(client.get("/api/workflows/report/changes"))["diff"]
    assert ok(client.get("/api/workflows/report")) == tenure_json("workflow", "show", "report")

    ok(client.delete("/api/workflows/report"))
    assert "removed" in refusal(client.get("/api/workflows/report"), 404)
    assert ok(client.get("/api/workflows/report", params={"version": 1}))["source"] == REPORT


def test_no_route_takes_a_path_on_the_server(client, workspace):
    (workspace / "flow.yaml").write_text(REPORT)
    (workspace / "out").symlink_to(workspace.parent)
    for name in ("flow.yaml", str(workspace / "flow.yaml")):
        refusal(client.post("/api/workflow-runs", json={"workflow": name, "inputs": {"file": "a"}}), 404)
        refusal(client.post("/api/schedules", json={"schedule": "every 2h", "workflow": name}), 404)
    for place in (workspace.parent / "digest.md", "../digest.md", "~/digest.md", "out/digest.md"):
        asked = {"schedule": "every 2h", "task": "Hello", "deliver": f" File: {place}"}
        assert "in your workspace" in refusal(client.post("/api/schedules", json=asked), 400)


def test_a_member_reruns_a_workflow_from_its_failed_task_and_reads_what_it_sent(server, client_for):
    ann = client_for("ann")
    assert "file" in refusal(ann.post("/api/workflow-runs", json={"source": REPORT}), 400)
    started = ok(ann.post("/api/workflow-runs", json={"source": REPORT, "inputs": {"file": "a.txt"}}), 202)
    address = f"/api/workflow-runs/{started['run']}"
    assert ok(ann.get("/api/workers/availability")) == {"working": False}
    assert ok(ann.post(f"{address}/cancel"))["status"] == "cancelled"

    server.start_worker()
    ok(ann.post(f"{address}/rerun", json={}), 202)
    read = once(ann, address, lambda found: found["status"] != "running")["tasks"]["read"]
    assert read["status"] == "failed"
    assert "step limits" in refusal(ann.post(f"/api/runs/{read['run']}/resume", json={"max_steps": 5}), 400)
    (server.system.acting_for("ann").workspace / "a.txt").write_text("hello")
    ok(ann.post(f"{address}/rerun", json={}), 202)
    assert once(ann, address, lambda found: found["status"] != "running")["status"] == "done"
    assert [e["what"] for e in ok(ann.get(f"{address}/log")) if e["step"] == "read"][-2:] == ["started", "done"]

    (sent,) = ok(ann.get("/api/notifications"))
    assert sent["text"] == "It says hello"
    assert ok(ann.post("/api/notifications/read", json={"ids": [sent["id"]]})) == {"read": 1}
    assert ok(ann.delete("/api/notifications")) == {"deleted": 1}


def test_a_schedule_is_previewed_changed_and_run_now(server, client, model, workspace):
    asked = {"schedule": "every weekday at 9am", "timezone": "Europe/Oslo"}
    preview = ok(client.post("/api/schedules/preview", json=asked | {"after": "2030-03-29T10:00", "count": 1}))
    assert preview["times"] == ["2030-04-01T09:00:00+02:00"]
    assert ok(client.post("/api/schedules/preview", json={"schedule": "at 5"}))["problem"]

    asked |= {"name": "news", "task": "Sum up the news", "budget": 2, "deliver": "file:digest.md"}
    made = ok(client.post("/api/schedules", json=asked), 201)
    changed = ok(client.patch("/api/schedules/news", json={"budget": None}))
    assert changed == made | {"budget": None}
    assert ok(client.get("/api/schedules")) == tenure_json("cron", "list")

    model.add("Nothing but tides.")
    assert ok(client.post("/api/schedules/news/run"), 202)["outcome"] == "due"
    server.start_worker()
    once(client, "/api/schedules/news/history", lambda slots: (slots[0]["delivery"] or {}).get("state") == "delivered")
    assert "Nothing but tides." in (workspace / "digest.md").read_text()
    assert ok(client.post("/api/schedules/news/pause"))["next"] is None
    assert ok(client.post("/api/schedules/news/resume"))["next"] == made["next"]


def test_hooks_are_saved_only_when_sound_and_never_over_a_newer_file(server, client, client_for, home):
    hook = "- name: tell\n  on: run_stop\n  notify: It ended\n"
    faulty = hook.replace("run_stop", "run_stp")
    assert ok(client.post("/api/hooks/file/check", json={"source": faulty}))["line"] == 2
    assert "line 2" in refusal(client.put("/api/hooks/file", json={"source": faulty}), 400)
    assert not (home / "hooks.yaml").exists()

    blank = ok(client.get("/api/hooks/file"))
    ok(client.put("/api/hooks/file", json={"source": hook, "revision": blank["revision"]}))
    refusal(client.put("/api/hooks/file", json=blank), 409)
    assert ok(client.get("/api/hooks")) == tenure_json("hooks", "list")
    assert ok(client.post("/api/hooks/tell/test", json={}))["state"] == "queued"
    server.start_worker()
    once(client, "/api/hooks/log", lambda firings: firings[0]["state"] == "done")
    assert [each["text"] for each in ok(client.get("/api/notifications"))] == ["It ended"]

    command = {"source": "- on: run_stop\n  run: 'true'\n"}
    assert "Only an admin" in refusal(client_for("ann").put("/api/hooks/file", json=command), 403)


def test_a_workspaces_own_hooks_are_trusted_only_as_they_were_shown(client, workspace):
    (workspace / ".tenure").mkdir()
    (file := workspace / ".tenure/hooks.yaml").write_text("- on: run_stop\n  notify: one\n")
    shown = ok(client.get("/api/hooks/trust"))
    file.write_text("- on: run_stop\n  notify: two\n")
    refusal(client.put("/api/hooks/trust", json={"digest": shown["digest"]}), 409)
    assert ok(client.put("/api/hooks/trust", json={"digest": ok(client.get("/api/hooks/trust"))["digest"]}))["trusted"]
    assert not ok(client.delete("/api/hooks/trust"))["trusted"]


def test_a_batch_runs_in_the_background_and_carries_on_where_it_stopped(server, client, model, home):
    rows = "id;body\r\n1;café\r\n2;tea\r\n".encode("utf-16")
    upload = ok(client.post("/api/uploads", files={"file": ("menu.csv", rows)}))["id"]
    asked = {"upload": upload, "template": "Price {{ body }}"}
    error = refusal(client.post("/api/batches", json=asked | {"template": "Price {{ bdy }}"}), 400)
    assert "menu.csv" in error
    assert str(home) not in error
    assert [e["task"] for e in ok(client.post("/api/batches/preview", json=asked))] == ["Price café", "Price tea"]

    model.add("=1+1", "two")
    started = ok(client.post("/api/batches", json=asked | {"tools": False, "parallel": 1, "rate": "1/h"}), 202)
    address = f"/api/batches/{started['batch']}"
    server.start_worker()
    once(client, address, lambda found: found["done"] == 1)
    refusal(client.delete(address), 409)
    ok(client.post(f"{address}/stop"))
    assert once(client, address, lambda found: found["state"] == "ended")["pending"] == 1

    ok(client.post(f"{address}/resume", json={"rate": None}), 202)
    ended = once(client, address, lambda found: found["state"] == "ended")
    assert (ended["done"], ended["reused"], ended["pending"], len(model.requests)) == (2, 1, 0, 2)
    assert [json.loads(line)["output"] for line in client.get(f"{address}/results").text.splitlines()] == [
        "=1+1",
        "two",
    ]
    table = client.get(f"{address}/results", params={"format": "csv"}).content.decode("utf-8-sig")
    assert [row["output"] for row in csv.DictReader(io.StringIO(table))] == ["'=1+1", "two"]
    ok(client.delete(address))
    assert ok(client.get("/api/batches")) == []
