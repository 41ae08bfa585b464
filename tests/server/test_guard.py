"""What stands before every route."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tenure.app.users import accounts, passwords, tokens
from tenure.server.limits import DEEPEST
from tests.server.rig import events, ok, up_to
from tests.support import until, write_home

JSON = {"Content-Type": "application/json"}


def test_a_link_signs_in_once_and_the_cookie_works_only_for_our_own_pages(server, client_for):
    browser, code, ours = client_for(None), server.link().partition("=")[2], {"Origin": server.url}
    signed = browser.post("/api/session", json={"code": code}, headers=ours)
    assert ok(signed)["role"] == "admin" and "HttpOnly" in signed.headers["set-cookie"]
    assert "samesite=strict" in signed.headers["set-cookie"].lower()
    assert "used or has expired" in ok(client_for(None).post("/api/session", json={"code": code}), 401)["error"]

    ok(browser.post("/api/conversations", headers=ours), 201)
    for origin in (None, "null", "https://evil.example", "http://127.0.0.1:1", f"{server.url}.evil.example"):
        ok(browser.post("/api/conversations", headers={"Origin": origin} if origin else {}), 403)
        with pytest.raises(InvalidStatus, match="403"):
            cookie = {"Cookie": signed.headers["set-cookie"].partition(";")[0]}
            connect(f"ws://127.0.0.1:{server.port}/api/x", origin=origin, additional_headers=cookie, proxy=None)
    assert len(ok(browser.get("/api/conversations"))) == 1

    kept = dict(browser.cookies)
    ok(browser.delete("/api/session", headers=ours), 204)
    browser.cookies = kept
    ok(browser.get("/api/session"), 401)


def test_passwords_sign_in_and_guessing_is_slowed(server, client_for):
    server.token("ann")
    passwords.set_password(server.system, "correct horse", user="ann")
    stranger = client_for(None)
    assert ok(stranger.post("/api/session", json={"name": "Ann", "password": "correct horse"}))["name"] == "ann"
    tries = [stranger.post("/api/session", json={"name": "ann", "password": "wrong"}) for _ in range(7)]
    assert (tries[0].status_code, tries[-1].status_code) == (401, 429) and int(tries[-1].headers["retry-after"])


def test_other_hosts_and_origins_are_refused_until_the_settings_name_them(server, client, client_for):
    proxied = {"Host": "tenure.example.com", "Origin": "https://tenure.example.com"}
    for path in ("/", "/api/runs"):
        assert "server.hosts" in ok(client.get(path, headers=proxied), 403)["error"]
    assert "server.origins" in ok(client.get("/api/runs", headers={"Origin": "https://chat.example"}), 403)["error"]
    for host in ("localhost:9", "[::1]:9", "192.0.2.1"):
        ok(client.get("/api/runs", headers={"Host": host}))
    ok(client_for(None).get("/healthz", headers=proxied))
    damage = write_home("tenure.db.damaged", "a bad page")
    ok(client.get("/healthz"), 503)
    damage.unlink()

    settings = "Public-URL: HTTPS://Tenure.example.com:443/\n  origins: https://chat.example\n  proxies: 127.0.0.1"
    write_home("config.yaml", f"server:\n  {settings}\n  hosts: [Docker.Internal:8365]")
    server.restart()
    signed = client_for(None).post(
        "/api/session", json={"token": server.token()}, headers=proxied | {"X-Forwarded-Proto": "https"}
    )
    assert "Secure" in signed.headers["set-cookie"] and "max-age" in signed.headers["strict-transport-security"]
    ok(client.get("/api/runs", headers={"Host": "docker.internal"}))
    theirs = {"Origin": "https://chat.example"}
    assert client.get("/v1/models", headers=theirs).headers["access-control-allow-origin"] == "https://chat.example"
    cookie = {"Cookie": signed.headers["set-cookie"].partition(";")[0]}
    ok(client_for(None).post("/api/conversations", headers=theirs | cookie), 403)


def test_size_nesting_and_rate_are_limited_and_odd_text_is_taken(server, client, client_for):
    write_home("config.yaml", "server: {requests_per_minute: 12, max_request_mb: 1}")
    server.restart()

    def post(content):
        return client.post("/api/conversations", content=content, headers=JSON)

    assert "1 MB" in ok(post(b" " * 1_000_001), 413)["error"]
    ok(post(iter([b" " * 600_000] * 2)), 413)
    for depth in (DEEPEST + 2, 100_000):
        assert "nested" in ok(post("[" * depth + "]" * depth), 422)["error"]
    assert "not valid JSON" in ok(post('{"title": NaN}'), 422)["error"]
    assert "titel: Extra inputs" in ok(post('{"titel": "x"}'), 422)["error"]
    assert ok(post(b'\xef\xbb\xbf{"title": "a\\u0000b\\ud83d"}\r\n'))["title"] == "a\ufffdb\ufffd"
    ok(client.get("/api/runs/%00"), 400)
    missing = client.get("/api/nothing")
    assert "/openapi.json" in ok(missing, 404)["error"] and missing.headers["x-content-type-options"] == "nosniff"

    refused = until(lambda: (answer := client.get("/api/runs")).status_code == 429 and answer)
    assert int(refused.headers["retry-after"]) >= 1
    ok(client_for("bob").get("/api/runs"))


def test_a_request_with_an_idempotency_key_is_done_once_even_across_a_restart(
    server, client, client_for, model, home, database_url
):
    release = threading.Event()
    model.add(lambda _: release.wait(60) and "Only once.", "Bob's.")

    def start(by=client, task="Go"):
        return by.post("/api/runs", json={"task": task, "wait": True}, headers={"Idempotency-Key": "k"})

    ok(start(task=" "), 400)  # which did nothing, so the key is still free
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(start, client_for("owner"))
        until(lambda: model.requests)
        assert "under way" in ok(start(), 409)["error"]
        release.set()
        first = ok(waiting.result(), 201)
    server.restart()
    again = start()
    assert ok(again, 201) == first and again.headers["idempotent-replayed"] and len(model.requests) == 1
    assert "another request" in ok(start(task="Other"), 422)["error"]
    assert ok(start(client_for("bob")))["output"] == "Bob's."

    def upload():
        return ok(client.post("/api/uploads", files={"file": ("a", b"a")}, headers={"Idempotency-Key": "u"}))

    assert upload() == upload()


def test_a_stream_ends_when_its_token_is_revoked_or_its_user_is_disabled(server, client_for):
    streams = [events(client_for(user), "/api/changes") for user in ("ann", "bob")]
    for each in streams:
        up_to(each, "caught_up")
    tokens.revoke(server.system, tokens.listed(server.system, "ann")[0].id, user="ann")
    accounts.change(server.system, "bob", disabled=True)
    server.call(server.site.connections.recheck)
    assert [list(each) for each in streams] == [[], []]


def test_a_token_that_expires_makes_nothing_that_outlasts_it(server, client):
    lent = {"Authorization": f"Bearer {tokens.issue(server.system, expires_in=600).secret}"}
    ok(client.get("/api/users/me", headers=lent))
    for path, body in (("/me/tokens", {}), ("/me/link", {}), ("", {"name": "eve"})):
        ok(client.post(f"/api/users{path}", json=body, headers=lent), 403)
    ok(client.put("/api/users/me/password", json={"password": "a long password"}, headers=lent), 403)


def test_metrics_are_for_admins_and_name_nobody(client, client_for, model):
    model.add("Done.")
    run = ok(client_for("ann").post("/api/runs", json={"task": "Go", "wait": True}))["run"]
    ok(client_for("ann").get(f"/api/runs/{run}"))
    ok(client_for("ann").get("/metrics"), 403)
    text = client.get("/metrics").text
    found = {
        (each.name, *sorted(each.labels.values())): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    assert found["tenure_http_requests_total", "/api/runs/{run}", "200", "GET"] == 1
    assert found["tenure_runs_ended_total", "done"] == 1 and "ann" not in text and run not in text


def test_the_description_names_each_operation_once_and_says_what_it_answers(client_for):
    paths = ok(client_for(None).get("/openapi.json"))["paths"]
    operations = [(path, each) for path, methods in paths.items() for each in methods.values()]
    assert len({each["operationId"] for _, each in operations}) == len(operations)
    assert [path for path, each in operations if not each.get("tags") or "422" in each["responses"]] == []
    assert paths["/api/runs"]["get"]["security"] and "Listed" in json.dumps(paths["/api/runs"]["get"]["responses"])
