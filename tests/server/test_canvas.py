"""The canvas over HTTP and its socket."""

import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tenure.store.canvas import Canvases
from tenure.testing import call
from tests.canvas.blocks import TABLE, asking, news, present
from tests.server.rig import ok
from tests.support import results, tenure_json, until


def socket(server, conversation, user="owner"):
    address = f"{server.url.replace('http', 'ws', 1)}/api/canvas/{conversation}/socket"
    return connect(address, additional_headers={"Authorization": f"Bearer {server.token(user)}"}, proxy=None)


def talk(client, text="Go."):
    conversation = ok(client.post("/api/conversations", json={}))["id"]
    return conversation, ok(
        client.post(f"/api/conversations/{conversation}/messages", json={"text": text, "wait": True})
    )


def test_a_socket_follows_another_process_and_is_only_its_owners(server, client, client_for, model):
    model.add(
        [present("hosts", TABLE), *asking()], call("canvas_update", id="hosts", values={"2.owner": "=Kim"}), "Done."
    )
    conversation, sent = talk(client)
    at, stranger = f"/api/canvas/{conversation}", client_for("mallory")
    assert [(each["id"], each["run"]) for each in ok(client.get("/api/forms"))] == [("signup", sent["run"])]
    assert (ok(stranger.get("/api/forms")), stranger.get(at).status_code) == ([], 404)
    assert client.delete(f"{at}/blocks/signup").status_code == 409
    with pytest.raises(InvalidStatus, match="404"):
        socket(server, conversation, "mallory")

    with socket(server, conversation) as tab:
        assert [(each["id"], each["waiting"]) for each in json.loads(tab.recv())["changed"]] == [
            ("hosts", False),
            ("signup", True),
        ]
        ok(client.patch(f"{at}/blocks/hosts", json={"view": {"search": "web", "sort": {"column": "load"}}}))
        (changed,) = json.loads(tab.recv())["changed"]
        assert (changed["shown_rows"], changed["content"]) == ([2, 1], None)
        tenure_json("canvas", "submit", conversation, "signup", "email=ada@example.org")
        next(each for update in tab for each in json.loads(update)["changed"] if "2.owner" in each["edits"])
        assert (
            client.get(f"{at}/blocks/hosts/csv").text == "\ufeffhost,load,owner\r\nweb-9,8,'=Kim\r\nweb-10,72,Ada\r\n"
        )
        ok(client.delete(f"/api/conversations/{conversation}"))
        next(update for update in tab if json.loads(update)["blocks"] == [])
    assert Canvases(server.system.database, "owner").sessions() == []


def test_a_form_submitted_during_the_last_reply_begins_a_turn(server, client, model):
    def submits(_):
        (form,) = ok(client.get(at := f"/api/canvas/{ok(client.get('/api/conversations'))[0]['id']}"))
        edits = {"email": {"value": "ada@example.org", "seen": form["revision"]}}
        seen = ok(client.patch(f"{at}/blocks/signup", json={"edits": edits}))["block"]["revision"]
        assert ok(client.post(f"{at}/blocks/signup/submit", json={"seen": seen}))["submitted"]
        return "Take your time."

    model.add(asking()[0], submits, "Thanks.")
    talk(client)
    assert "canvas_wait" in results(model.requests[1])[0]
    server.start_worker()
    until(lambda: model.requests[2:])
    assert news(model.requests[2])["signup"]["submitted"]["email"] == "ada@example.org"
