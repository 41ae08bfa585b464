"""The routes for users, secrets, policy, spend, the audit trail, sharing and the workers."""

import csv
import io
import json

import httpx
from sqlalchemy import text

from tenure.app import auditing
from tenure.app.budgets import today
from tenure.app.direct import note_change
from tenure.core.model import Usage
from tenure.store.spending import Account
from tests.server.rig import ok
from tests.support import tenure_json

VALUE = "Zx81-qq4F-77pL-k2Mw"


def table_in(response):
    assert response.content.startswith(b"\xef\xbb\xbf")
    assert "attachment" in response.headers["content-disposition"]
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_what_concerns_the_whole_server_is_for_admins(client_for):
    paths = ["/api/users", "/api/workers", "/api/doctor", "/api/usage?by=user", "/api/usage/export?everyone=true"]
    paths += [f"/api/audit{each}?everyone=true" for each in ("", "/verify", "/export")]
    ann, adam = client_for("ann"), client_for("adam", "admin")
    assert {path: ann.get(path).status_code for path in paths} == dict.fromkeys(paths, 403)
    assert {path: adam.get(path).status_code for path in paths} == dict.fromkeys(paths, 200)
    for path in ("/api/audit/flush", "/api/workers/retry", "/api/users"):
        ok(ann.post(path, json={}), 403)
    ok(ann.patch("/api/users/me", json={"role": "admin"}), 403)
    ok(ann.post("/api/users/adam/tokens", json={}), 404)
    ok(adam.post("/api/users/owner/link", json={}), 403)


def test_a_user_is_added_limited_disabled_and_removed(server, client):
    added = ok(client.post("/api/users", json={"name": " Ann ", "approves": ["ciso"], "quota": {"usd": 5}}), 201)
    with httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {added['token']}"}) as ann:
        shown = ok(ann.get("/api/users/me"))
        assert (shown["name"], shown["approves"], shown["quota"]["usd"]) == ("ann", ["ciso"], 5)
        assert shown == tenure_json("users", "show", "ann")
        assert ok(client.patch("/api/users/ann", json={"disabled": True}))["quota"]["usd"] == 5
        ok(ann.get("/api/users/me"), 401)
        ok(client.patch("/api/users/ann", json={"disabled": False}))
        (token,) = ok(ann.get("/api/users/me/tokens"))
        assert token["current"]
        ok(client.delete(f"/api/users/ann/tokens/{token['id']}"))
        ok(ann.get("/api/users/me"), 401)
    ok(client.delete("/api/users/ann"))
    assert [each["name"] for each in ok(client.get("/api/users"))] == ["owner"]


def test_even_a_viewer_changes_their_password_but_only_with_the_current_one(client_for):
    vera, address = client_for("vera", "viewer"), "/api/users/me/password"
    assert ok(vera.put(address, json={"password": "three plain words"}))["has_password"]
    ok(vera.put(address, json={"password": "four other plain words"}), 400)
    ok(vera.put(address, json={"password": "four other plain words", "current": "three plain words"}))
    ok(client_for(None).post("/api/session", json={"name": "vera", "password": "four other plain words"}))
    ok(vera.delete("/api/users/me"), 403)


def test_a_secrets_value_never_comes_back(client, home):
    answers = [client.put("/api/secrets/DEPLOY_TOKEN", json={"value": VALUE + "\n"})]
    assert answers[0].json() == {"name": "DEPLOY_TOKEN", "replaced": False, "redacted": True}
    (home / "policy.yaml").write_text(f"- deny: shell(deploy {VALUE})\n  reason: not {VALUE}\n")
    (home / "hooks.yaml").write_text(f"- on: run_stop\n  run: deploy {VALUE}\n")
    paths = ("secrets", "policy", "policy/file", "hooks", "hooks/file", "hooks/check", "audit", "audit/export")
    answers += [client.get(f"/api/{path}") for path in paths]
    assert all(each.is_success for each in answers)
    masked = ok(client.get("/api/policy/file"))
    assert "line 1" in ok(client.put("/api/policy/file", json=masked), 400)["error"]
    answers += [client.put("/api/secrets/X", json=body) for body in ({"value": [VALUE]}, {"valu": VALUE})]
    answers += [client.put(f"/api/secrets/{VALUE}", json={"value": "swapped"})]
    assert [each.url.path for each in answers if VALUE in each.text] == []
    assert VALUE in (home / "policy.yaml").read_text()
    ok(client.delete("/api/secrets/DEPLOY_TOKEN"))
    ok(client.delete("/api/secrets/DEPLOY_TOKEN"), 404)


def test_a_member_edits_their_rules_under_those_of_the_owner(client, client_for):
    ann = client_for("ann")
    ok(client.put("/api/policy/file", json={"source": "- deny: shell(git push)\n- allow: shell(make)\n"}))
    ok(ann.put("/api/policy/file", json={"source": "- allow: shell(git push)\n"}))
    assert [rule["verdict"] for rule in ok(ann.get("/api/policy"))] == ["deny", "allow"]
    assert ok(ann.post("/api/policy/check", json={"command": "git push"}))["decision"] == "deny"
    assert ok(client.post("/api/policy/check", json={"command": "make", "mode": "plan"}))["decision"] == "deny"
    assert ok(client.put("/api/policy/trust", json={"trusted": True, "mode": "plan"}))["mode"] == "plan"
    ok(ann.put("/api/policy/trust", json={"trusted": True, "mode": "auto"}), 403)


def test_spend_is_ones_own_and_its_table_runs_nothing(server, client, client_for):
    ann = client_for("ann")
    for user, model, usd in (("owner", "custom:big", 2), ("ann", "=cmd|calc", 0.5)):
        account = Account("run", "assistant", str(today()), model)
        server.system.acting_for(user).meter.spending.settle(account, Usage(1, 100, 10, 50, 0, usd), None)
    assert ok(client.get("/api/usage")) == tenure_json("usage")
    assert {e["user"]: e["cost_usd"] for e in ok(client.get("/api/usage?by=user"))["rows"]} == {"ann": 0.5, "owner": 2}
    (row,) = table_in(ann.get("/api/usage/export"))
    assert (row["model"], row["cost_usd"], row["cache_hit_rate"]) == ("'=cmd|calc", "0.5", "0.5")


def test_the_trail_is_paged_without_a_gap_searched_and_verified(server, client, client_for, monkeypatch):
    ann = client_for("ann")
    for number in range(6):
        note_change(server.system.acting_for(("owner", "ann")[number % 2]), "thing done", f"=SUM({number})")
    exported = [json.loads(line) for line in client.get("/api/audit/export?everyone=true").text.splitlines()]

    def paged(**query):
        page = ok(client.get("/api/audit", params=query | {"everyone": True}))
        return page["records"] + (paged(**query | {"before": page["next"]}) if page["next"] else [])

    whole = paged(limit=500)
    assert sorted(map(str, whole)) == sorted(map(str, exported))
    assert [each["time"] for each in whole] == sorted((each["time"] for each in whole), reverse=True)
    assert paged(limit=4) == whole
    monkeypatch.setattr(auditing, "MOST_RUNS", 2)
    assert paged(limit=500) == whole
    found = paged(q="THING sum", topic="changes", user="ann")
    assert [each["status_detail"] for each in found] == ["=SUM(5)", "=SUM(3)", "=SUM(1)"]
    assert table_in(ann.get("/api/audit/export?format=csv&topic=actions"))[0]["detail"] == "'=SUM(1)"

    run = found[0]["metadata"]["correlation_uid"]
    with server.system.database.write() as connection:
        connection.execute(text("UPDATE events SET payload = replace(payload, 'SUM(5', 'SUM(6')"))
    assert ok(client.get("/api/audit/verify"))["ok"]
    assert [(e["run"], e["seq"]) for e in ok(client.get("/api/audit/verify?everyone=true"))["problems"]] == [(run, 1)]


def test_a_shared_workflow_is_read_taken_and_taken_back(client, client_for):
    ann = client_for("ann")
    ok(client.post("/api/workflows", json={"source": "name: hello\ntasks: [{id: a, notify: Greetings}]"}))
    assert ok(client.get("/api/shares/audiences")) == ["everyone", "ann"]
    share = ok(client.post("/api/shares", json={"kind": "workflow", "name": "hello", "audience": "ann"}), 201)["id"]
    assert "Greetings" in ok(ann.get(f"/api/shares/{share}"))["text"]
    taken = ok(ann.post(f"/api/shares/{share}/take"))["taken"]
    assert [each["name"] for each in ok(ann.get("/api/workflows"))] == [taken]
    assert ok(client.delete(f"/api/shares/{share}"))["kept_by"] == []
    assert ok(ann.get("/api/workflows")) == []
