"""The routes for specialists, their cases and their learning."""

import asyncio
import json
import shutil
import threading
from dataclasses import replace

import pytest

from tenure.app.learning.bank import bank
from tenure.app.services.errands import book
from tenure.app.services.jobs import jobs_of
from tenure.app.users import accounts
from tenure.testing import call
from tests.server.rig import ok, upload
from tests.support import tenure_json, until
from tests.trials.making import SHOUT, answering, cases, hire, in_use, prose, shelve, task_of, tried, words


def case_file(count):
    return "".join(json.dumps({"input": word, "expected": word.upper()}) + "\n" for word in words(count))


def job_of(server, errand):
    return jobs_of(server.system).find(f"errand:{errand['id']}").job


def finish(server, client, errand):
    """As a worker does it, without the time that one takes to start."""
    server.call(book.handle, server.system, job := job_of(server, errand))
    jobs_of(server.system).call_off(job.id)
    return ok(client.get(f"/api/errands/{errand['id']}"))


def test_a_specialist_is_hired_changed_and_retired_and_reads_as_the_commands_print_it(client):
    hired = ok(client.post("/api/agents", json={"name": "Log Analyst", "budgets": ["5/day"]}), 201)
    assert (hired["name"], hired["tier"], hired["next"]["successes"]) == ("log-analyst", "student", 9)
    assert hired["history"][0]["why"] == "from the template log-analyst"
    assert client.post("/api/agents", json={"name": "log-analyst"}).status_code == 409
    assert "needs a charter" in ok(client.post("/api/agents", json={"name": "ada"}), 400)["error"]

    at = "/api/agents/log-analyst"
    changed = ok(client.patch(at, json={"checks": ["./verify.sh"], "budgets": [], "tools": ["all"]}))["position"]
    assert (changed["checks"][0]["value"], changed["budgets"], changed["tools"]) == ("./verify.sh", [], None)
    assert ok(client.post(f"{at}/grant", json={"tier": "supervised"}))["granted"]
    assert client.post(f"{at}/sign-off").status_code == 400
    task = ok(client.post(f"{at}/inbox", json={"task": "Count.", "uploads": [upload(client, "a.log", "x")]}), 202)
    assert ok(client.post(f"{at}/pause"))["state"] == "paused"
    assert ok(client.get(at)) == tenure_json("agents", "show", "log-analyst")
    assert ok(client.get("/api/agent-templates")) == tenure_json("agents", "templates")
    ok(client.delete(f"{at}/inbox/{task['id']}"), 204)
    assert ok(client.post(f"{at}/retire"))["inbox"] == ok(client.get("/api/agents")) == []
    assert [each["state"] for each in ok(client.get("/api/roster?all=true"))] == ["retired"]
    assert client.get("/api/agents/nobody").status_code == 404


def test_an_edit_of_a_stale_position_is_refused(client):
    ok(client.post("/api/agents", json={"name": "ada", "charter": "Adds."}))
    seen = ok(client.get("/api/agents/ada/position"))
    ok(client.patch("/api/agents/ada", json={"declines": "Taking away.", "revision": seen["revision"]}))
    stale = {"revision": seen["revision"]}
    assert client.patch("/api/agents/ada", json={"charter": "Sums.", **stale}).status_code == 409
    assert client.put("/api/agents/ada/position", json={"text": "charter: Sums.", **stale}).status_code == 409
    assert "ada.yaml, line 2" in client.put("/api/agents/ada/position", json={"text": "charter: A\ntols: b"}).text
    assert ok(client.get("/api/agents/ada/position"))["values"]["charter"] == "Adds."


def test_an_export_is_hired_by_another_user_as_a_student(server, client, client_for):
    hire(server.system)
    shelve(server.system, prose(SHOUT))
    text = ok(client.post("/api/agents/crier/export", json={"skills": True}))["text"]
    ann = client_for("ann")
    saved = text.replace("\n", "\r\n").encode("utf-16")
    hired = ok(ann.post("/api/agents", json={"upload": upload(ann, "crier.yaml", saved)}))
    assert (hired["tier"], hired["own_skills"]) == ("student", ["style"])
    assert ok(ann.get("/api/skills/style?agent=crier"))["origin"] == "crier.yaml"


@pytest.mark.parametrize("way", ["values", "text", "upload", "cases"])
def test_nothing_that_is_sent_can_name_a_file_on_the_server(client, tmp_path, way):
    (file := tmp_path / "private.json").write_text('{"title": "private"}')
    ok(client.post("/api/agents", json={"name": "ada", "charter": "Adds."}))
    checks = [{"schema": str(file)}]
    position, case = json.dumps({"charter": "A", "checks": checks}), json.dumps({"input": "a", "check": checks})
    refused = {
        "values": lambda: client.patch("/api/agents/ada", json={"checks": checks}),
        "text": lambda: client.put("/api/agents/ada/position", json={"text": position}),
        "upload": lambda: client.post("/api/agents", json={"upload": upload(client, "bob.yaml", position)}),
        "cases": lambda: client.post("/api/agents/ada/cases", json={"upload": upload(client, "c.jsonl", case)}),
    }[way]()
    assert "cannot name a file" in ok(refused, 400)["error"]


def test_a_students_work_is_reviewed_and_applied(server, client, model, workspace):
    hire(server.system, tier="student")
    model.add(call("write_file", path="note.txt", content="hello\n"), "Written.")
    run = ok(client.post("/api/runs", json={"task": "Write a note.", "agent": "crier", "wait": True}))["run"]
    [piece] = ok(client.get("/api/reviews"))
    assert (piece["run"], piece["answer"]) == (run, "Written.") and "+hello" in piece["diff"]
    assert ok(client.post(f"/api/reviews/{run}", json={"verdict": "good"}))["weight"] == "success"
    [line] = ok(client.get("/api/roster"))
    assert (line["successes"], line["reviews"], line["curve"][0]["success"]) == (1, 0, 1)
    assert ok(client.get(f"/api/runs/{run}/changes"))["paths"] == ["note.txt"]
    assert ok(client.post(f"/api/runs/{run}/changes/apply"))["paths"] == ["note.txt"]
    assert (workspace / "note.txt").read_text() == "hello\n"


def test_cases_are_imported_with_their_files_pinned_and_deleted(server, client, home):
    hire(server.system)
    at = "/api/agents/crier/cases"
    bad = client.post(at, json={"upload": upload(client, "past.jsonl", '{"input": "a"}\n{"expected": "b"}')})
    assert ok(bad, 400)["error"].startswith("past.jsonl, line 2")
    beside = [{"upload": upload(client, "a.log", "x"), "path": "logs/a.log"}]
    table = upload(client, "past.csv", "\ufeffTask;Answer\r\nCount logs/a.log;1\r\n")
    assert ok(client.post(at, json={"upload": table, "files": beside}))["imported"] == 1
    assert not list((home / "work" / "received").iterdir())
    [case] = (listed := ok(client.get(f"{at}?sealed=true")))["cases"]
    assert case["files"] == ["logs/a.log"] and listed == tenure_json("cases", "list", "crier", "--sealed")
    assert ok(client.post(f"{at}/pin", json={"ids": [case["id"][:6]]})) == {"pinned": [case["id"]]}
    assert ok(client.get(f"{at}/export"))[0]["files"] == {"logs/a.log": "x"}
    assert client.post(f"{at}/delete", json={}).status_code == 400
    ok(client.post(f"{at}/delete", json={"all": True}))
    assert client.get(f"{at}/{case['id']}").status_code == 404


@pytest.mark.parametrize("path", ["../a", "/etc/a", "a//b", "a\\b", "past.jsonl/a"])
def test_an_upload_stays_inside_its_folder(server, client, path):
    hire(server.system)
    body = {"upload": upload(client, "past.jsonl", case_file(1)), "files": [{"upload": upload(client), "path": path}]}
    assert client.post("/api/agents/crier/cases", json=body).status_code == 400


def test_a_proposal_shows_its_trial_and_is_accepted_once(server, client, model):
    hire(server.system, tier="student")
    answering(model)
    id = server.call(tried, server.system, prose(SHOUT), cases(6)).id
    assert [(each["id"], each["verdict"]) for each in ok(client.get("/api/proposals"))] == [(id, "proven")]
    trial = ok(client.get(f"/api/agents/crier/trials/{id}"))
    assert [each["evidence"] for each in trial["bouts"]][::5] == [pytest.approx(1.6), trial["candidate"]["evidence"]]
    assert ok(client.post(f"/api/agents/crier/proposals/{id}/accept"))["versions"] == {"style": 1}
    assert client.post(f"/api/agents/crier/proposals/{id}/reject", json={}).status_code == 409
    assert ok(client.get("/api/agents/crier/craft")) == tenure_json("agents", "craft", "crier")
    assert ok(client.post("/api/agents/crier/publish", json={"skill": "style"}))["to"] == "assistant"


def test_training_goes_on_in_a_worker_and_says_how_it_came_out(server, client, model, home):
    hire(server.system, tier="student")
    answering(model, lambda request: task_of(request).upper())
    at = "/api/agents/crier/train"
    assert "Nothing could judge" in client.post(at, json={"upload": upload(client, "a.jsonl", '{"input": "a"}')}).text
    errand = ok(client.post(at, json={"upload": upload(client, "past.jsonl", case_file(3))}), 202)
    assert errand["state"] == "waiting" and "No worker" in errand["outcome"]
    assert client.post(at, json={"upload": upload(client, "past.jsonl", case_file(3))}).status_code == 409
    server.start_worker()
    until(lambda: ok(client.get(f"/api/errands/{errand['id']}"))["state"] == "done")
    assert [each["outcome"] for each in ok(client.get("/api/errands"))] == ["3 cases: 3 passed. Its tier is Student."]
    assert ok(client.get("/api/agents/crier"))["successes"] == 3
    assert not list((home / "work" / "received").iterdir())


def test_an_errand_is_stopped_while_it_runs(server, client, model):
    hire(server.system)
    asked, released = threading.Event(), threading.Event()
    answering(model, lambda _: (asked.set(), released.wait(60), "late")[-1])
    errand = ok(client.post("/api/agents/crier/train", json={"upload": upload(client, "a.jsonl", case_file(1))}))
    handling = asyncio.run_coroutine_threadsafe(book.handle(server.system, job_of(server, errand)), server.loop)
    assert asked.wait(60)
    assert ok(client.post(f"/api/errands/{errand['id']}/stop"))["state"] == "stopped"
    handling.result(60)
    released.set()
    assert not server.system.journal.runs(status=["running"])
    assert ok(client.get("/api/agents/crier"))["failures"] == 0


def test_an_errand_that_is_taken_up_again_does_not_get_its_budget_anew(server, client, model):
    hire(server.system)
    answering(model, lambda request: task_of(request).upper())
    order = {"upload": upload(client, "a.jsonl", case_file(12)), "budget_tokens": 12_000, "concurrency": 1}
    job = job_of(server, ok(client.post("/api/agents/crier/train", json=order)))
    kept = shutil.copytree(job.arguments["folder"], "kept")
    server.call(book.handle, server.system, job)
    assert 0 < (asked := len(model.requests)) < 12
    shutil.move(kept, job.arguments["folder"])  # as if it had been cut off just before its end
    server.call(book.handle, server.system, job)
    assert len(model.requests) == asked


def test_learning_and_evolution_report_what_came_of_them(server, client, model):
    hire(server.system, tier="supervised")
    shelve(server.system, prose("Repeat it."))
    learning = finish(server, client, ok(client.post("/api/agents/crier/learn", json={})))
    assert (learning["state"], learning["outcome"]) == ("done", "Nothing changed.")
    evolving = finish(server, client, ok(client.post("/api/agents/crier/evolve", json={})))
    assert evolving["state"] == "failed" and "evolution needs 4" in evolving["outcome"]
    assert client.get("/api/agents/crier/evolutions/style").status_code == 404

    bank(server.system, "crier").add(replace(each, pinned=True) for each in cases(4))
    answering(model)
    finish(server, client, ok(client.post("/api/agents/crier/evolve", json={"variants": 1})))
    bred = ok(client.get("/api/agents/crier/evolutions/style"))
    assert (bred["finished"], bred["cases"], bred["variants"][0]["accuracy"]) == (True, 4, 0)


def test_an_uploaded_candidate_that_wins_its_trial_serves(server, client, model):
    hire(server.system)
    answering(model)
    candidate = [{"upload": upload(client, "SKILL.md", prose(SHOUT)["SKILL.md"].data), "path": "draft/SKILL.md"}]
    body = {"candidate": candidate, "cases": {"upload": upload(client, "cases.jsonl", case_file(6))}}
    done = finish(server, client, ok(client.post("/api/skills/style/trial?agent=crier", json=body), 202))
    assert done["outcome"] == "A change to style is proven. It won 6 and lost 0 of 6 sealed cases."
    assert SHOUT in in_use(server.system).skill.body


def test_a_viewer_can_look_at_what_was_theirs(server, client, client_for):
    ann, system = client_for("ann"), server.system.acting_for("ann")
    hire(system)
    shelve(system, prose(SHOUT))
    memory = ok(ann.post("/api/memory", json={"text": "Ann likes tea."}))["path"]
    ok(ann.post("/api/skills", json={"name": "filing"}))
    ok(ann.post("/api/runs", json={"task": "Hello.", "wait": True}))
    accounts.change(server.system, "ann", role="viewer")
    pages = ["roster", "agents/crier", "agents/crier/craft", "agents/crier/cases", "proposals", "reviews", "errands"]
    pages += [
        "memory",
        "memory/search?query=tea",
        f"memory/history{memory}",
        "memory/review",
        "skills",
        "skills/filing",
    ]
    assert {each: ann.get(f"/api/{each}").status_code for each in pages} == dict.fromkeys(pages, 200)
    assert ann.post("/api/agents/crier/pause").status_code == 403
