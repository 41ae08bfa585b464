"""One user can read or change nothing of another's. The routes come from the server's own table."""

import json
import re

import pytest
from sqlalchemy import select
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tenure.server import guard
from tenure.store.schema import metadata
from tests.server import table
from tests.server.rig import ok

OPEN = {
    "GET /healthz",
    "GET /openapi.json",
    "GET /static/{name}",
    "GET /{address}",
    "POST /api/session",
    "POST /api/webhooks/{name}",  # signed by the platform
}
# An admin's work is to see and change these of other users.
FOR_ADMINS = ("/api/users",)
MARKS = {"ann": "quartzfinch", "owner": "basaltheron"}
PRIVATE = [each for each in table.routes() if str(each) not in OPEN]


@pytest.fixture
def world(server, model, loopback_only):
    model.add(*["Done."] * 2000)
    for user in MARKS:
        server.token(user)
    return {user: server.call(table.seed, server.system.acting_for(user), mark) for user, mark in MARKS.items()}


def ask(server, user, route, seeded, **query):
    """The status and the text of the answer; of a stream or a socket, as far as it has something to say at once."""
    client = server.clients.get(user) or server.clients.setdefault(user, server.client(user))
    if route.method == "SOCKET":
        try:
            url = server.url.replace("http", "ws") + route.url(seeded)
            headers = {name: value for name, value in client.headers.items() if name == "authorization"}
            with connect(url, additional_headers=headers, proxy=None) as socket:
                return 200, socket.recv(60)
        except InvalidStatus as refused:
            return refused.response.status_code, refused.response.body.decode()
        except ConnectionClosed as closed:
            return 404, str(closed)
    request = route.request(seeded)
    request["params"] |= query | {"follow": False} if route.method == "GET" else query
    with client.stream(**request) as response:
        streamed = "event-stream" in response.headers.get("content-type", "")
        return response.status_code, next(response.iter_text()) if streamed else response.read().decode(errors="replace")


def searches(route, seeded, mark):
    """As it is; then with each switch on, and with the other's word or id in each parameter that takes text."""
    yield {}
    for each in route.query if route.method == "GET" else ():
        kinds = re.findall(r'"type": "(\w+)"', json.dumps(each["schema"]))
        if "string" in kinds:
            yield {each["name"]: route.values(seeded).get(each["name"], mark)}
        elif "boolean" in kinds:
            yield {each["name"]: True}


def unechoed(status, text, route, seeded, query):
    """An error may repeat what was asked for, and a search its query."""
    if status >= 400:
        for value in sorted(map(str, [*route.values(seeded).values(), *query.values()]), key=len, reverse=True):
            text = text.replace(value, "") if value in f"{route.url(seeded)} {query} {route.request(seeded)}" else text
    return re.sub(r'"(q|query)":"[^"]*"', "", text)


def belongings(server, user=None):
    """Every row and file of a user, or of all."""
    found = set()
    with server.system.database.read() as connection:
        for name, each in metadata.tables.items():
            columns = [column for column in each.c if name != "tokens" or column.name != "used"]
            if (whose := each.c.get("owner", each.c.get("user"))) is not None or not user:
                chosen = select(*columns).where(whose == user) if user else select(*columns)
                found |= {(name, *map(repr, row)) for row in connection.execute(chosen)}
    system = server.system.acting_for(user or "owner")
    others = [system.home / "users", system.home / "workspaces"] if user == "owner" else []
    for path in (*system.home.rglob("*"), *system.workspace.rglob("*")):
        if path.is_file() and not path.name.startswith("tenure.db") and not any(map(path.is_relative_to, others)):
            found.add((str(path), path.read_bytes()))
    return found


def test_a_user_reads_and_changes_nothing_of_anothers_through_any_route(server, world, model):
    server.clients, faults = {}, []
    for user, role in (("bob", "member"), ("adam", "admin"), ("vera", "viewer")):
        server.token(user, role)
    last = sorted(PRIVATE, key=lambda each: (each.method == "DELETE", each.method != "GET"))

    for route in table.routes():
        if route in PRIVATE and (status := ask(server, None, route, world["ann"])[0]) != 401:
            faults.append(f"{route} answers a stranger with {status}")

    before = belongings(server)
    for route in (each for each in last if each.method not in ("GET", "SOCKET")):
        status = ask(server, "vera", route, world["ann"])[0]
        if status != 403 and not f"{route}/".startswith(guard.VIEWERS_MAY):
            faults.append(f"{route} answers a viewer with {status}")
        if not f"{route}/".startswith(guard.VIEWERS_MAY) and belongings(server) != before:
            faults.append(f"{route} lets a viewer change something")
        before = belongings(server) if f"{route}/".startswith(guard.VIEWERS_MAY) else before

    del model.requests[:]
    for intruder, victim in (("bob", "ann"), ("bob", "owner"), ("adam", "ann"), ("vera", "ann")):
        seeded, mark, before = world[victim], MARKS[victim], belongings(server, victim)
        for route in last:
            if (intruder == "adam" and route.path.startswith(FOR_ADMINS)) or (intruder == "vera" and route.method != "GET"):
                continue
            for query in searches(route, seeded, mark):
                status, text = ask(server, intruder, route, seeded, **query)
                if mark in unechoed(status, text, route, seeded, query):
                    faults.append(f"{route} {query} shows {intruder} what is {victim}'s: {text[:300]}")
                if status >= 500 or (status == 422 and not query):
                    faults.append(f"{route} {query} answers {intruder} with {status}: {text[:300]}")
        # The owner's journal also has the history of all accounts, so it grows.
        after = belongings(server, victim)
        changed = {each for each in before - after if each[0] != "owners"} if victim == "owner" else before ^ after
        faults += [f"{intruder} changed {victim}'s {str(each)[:300]}" for each in changed]
    faults += [f"a model was shown {mark}" for mark in MARKS.values() if mark in json.dumps(model.requests)]

    # The same requests do reach those things when their owner makes them, so the refusals above mean something.
    showing = set()
    for route in last:
        status, text = ask(server, "owner", route, world["owner"])
        showing |= {route.module} if MARKS["owner"] in text and status < 300 else set()
        if status >= 500 or status == 422 or (status == 404 and route.method in ("GET", "SOCKET")):
            faults.append(f"{route} answers its owner with {status}: {text[:300]}")
    assert showing >= {"conversations", "runs", "approvals"}
    assert not faults, "\n".join(faults)
