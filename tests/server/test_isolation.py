"""One user can read or change nothing of another's. The routes come from the server's own table."""

import json
import re

import pytest
from sqlalchemy import select
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tenure.app import direct, preparing
from tenure.app.live import Surface
from tenure.server import guard
from tenure.store.schema import metadata
from tests.server import table
from tests.server.rig import ok

OPEN = {
    "GET /healthz",
    "GET /openapi.json",
    "GET /static/{name}",
    "GET /static/plotly.min.js",
    "GET /{address}",
    "POST /api/session",
    "POST /api/webhooks/{gateway}",  # signed by the platform
}
# An admin's work is to see and change these of other users.
FOR_ADMINS = (
    "/api/audit/export",
    "/api/gateways",
    "/api/pairings",
    "/api/users",
)
# What changes when a viewer looks after their own tokens and password, which the owner's journal records.
SIGNING_IN = ("user_tokens", "users", "sign_in_attempts", "gateway_guesses", "owners", "runs", "events")
MARKS = {"ann": "quartzfinch", "owner": "basaltheron"}
# Reads come first and deletions last, so that each finds what it names.
PRIVATE = sorted(
    (each for each in table.routes() if str(each) not in OPEN),
    key=lambda each: (each.method not in ("GET", "SOCKET"), each.method == "DELETE"),
)


@pytest.fixture
def world(server, model, loopback_only):
    model.add(*["Done."] * 2000)
    server.clients = {}
    for user in MARKS:
        server.token(user)
    return {user: server.call(table.seed, server.system.acting_for(user), mark) for user, mark in MARKS.items()}


def ask(server, user, route, seeded, /, **query):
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
        return response.status_code, next(response.iter_text()) if streamed else response.read().decode(
            errors="replace"
        )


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
        asked = f"{query} {route.request(seeded)}"
        for value in sorted(map(str, [*route.values(seeded).values(), *query.values()]), key=len, reverse=True):
            text = text.replace(value, "") if value in asked else text
    return re.sub(r'"(q|query)":"[^"]*"', "", text)


def belongings(server, user=None):
    """Every row and file of a user, or of all."""
    found = set()
    with server.system.database.read() as connection:
        for name, each in metadata.tables.items():
            columns = [column for column in each.c if name != "user_tokens" or column.name != "used"]
            if (whose := each.c.get("owner", each.c.get("user"))) is not None or not user:
                chosen = select(*columns).where(whose == user) if user else select(*columns)
                found |= {(name, *map(repr, row)) for row in connection.execute(chosen)}
    system = server.system.acting_for(user or "owner")
    others = [system.home / "users", system.home / "workspaces"] if user == "owner" else []
    for path in (*system.home.rglob("*"), *system.workspace.rglob("*")):
        if path.is_file() and not path.name.startswith("tenure.db") and not any(map(path.is_relative_to, others)):
            found.add((str(path), path.read_bytes()))
    return found


def strangers(server, seeded):
    for route in PRIVATE:
        if (status := ask(server, None, route, seeded)[0]) != 401:
            yield f"{route} answers a stranger with {status}"


def viewers(server, seeded):
    for route in (each for each in PRIVATE if each.method == "GET"):
        status, text = ask(server, "vera", route, seeded)
        if status >= 500 or (status == 403 and ask(server, "bob", route, seeded)[0] != 403):
            yield f"{route} does not let a viewer look: {status} {text}"
    before = belongings(server)
    for route in (each for each in PRIVATE if each.method not in ("GET", "SOCKET")):
        if (status := ask(server, "vera", route, seeded)[0]) != 403 and not f"{route}/".startswith(guard.VIEWERS_MAY):
            yield f"{route} answers a viewer with {status}"
    changed = (each for each in before ^ belongings(server) if each[0] not in SIGNING_IN)
    yield from (f"a viewer changed {str(each)[:300]}" for each in changed)


def intruding(server, intruder, victim, seeded):
    mark, before = MARKS[victim], belongings(server, victim)
    for route in PRIVATE:
        for query in (
            searches(route, seeded, mark) if intruder != "adam" or not route.path.startswith(FOR_ADMINS) else ()
        ):
            status, text = ask(server, intruder, route, seeded, **query)
            if mark in text and mark in unechoed(status, text, route, seeded, query):
                yield f"{route} {query} shows {intruder} what is {victim}'s: {text[:300]}"
            if status >= 500 or (status == 422 and not query):
                yield f"{route} {query} answers {intruder} with {status}: {text[:300]}"
    after = belongings(server, victim)
    # The owner's journal also has the history of all accounts, so it grows.
    changed = {each for each in before - after if each[0] != "owners"} if victim == "owner" else before ^ after
    yield from (f"{intruder} changed {victim}'s {str(each)[:300]}" for each in changed)


def owning(server, seeded):
    """The same requests do reach those things when their owner makes them, so the refusals mean something."""
    showing = set()
    for route in PRIVATE:
        status, text = ask(server, "owner", route, seeded)
        showing |= {route.module} if MARKS["owner"] in text and status < 300 else set()
        if status >= 500 or status == 422 or (status == 404 and route.method in ("GET", "SOCKET")):
            yield f"{route} answers its owner with {status}: {text[:300]}"
    assert showing >= {"conversations", "runs", "approvals"}


def test_a_user_reads_and_changes_nothing_of_anothers_through_any_route(server, world, model):
    for user, role in (("bob", "member"), ("adam", "admin"), ("vera", "viewer")):
        server.token(user, role)
    faults = [*strangers(server, world["ann"]), *viewers(server, world["ann"])]
    del model.requests[:]
    for intruder, victim in (("bob", "ann"), ("bob", "owner"), ("adam", "ann")):
        faults += intruding(server, intruder, victim, world[victim])
    faults += [f"a model was shown {mark}" for mark in MARKS.values() if mark in json.dumps(model.requests)]
    faults += owning(server, world["owner"])
    assert not faults, "\n".join(faults)


def test_no_tool_shows_a_user_anothers_memory_conversations_skills_or_files(server, model, loopback_only):
    """Each tool is called with each handle on a secret, in all the arguments that it needs, and is approved."""
    ann, bob = (server.system.acting_for(name) for name in ("ann", "bob") if server.token(name))
    secret = "The lighthouse code is 74319."
    model.add(*["Noted."] * 1000)

    async def agree(_):
        return True

    async def use(system, tool, arguments):
        settings = await preparing.prepare(system, system.workspace)
        launched = await direct.perform(system, Surface(approver=agree), "Try", settings, tool, arguments)
        return (await launched.finish()).output

    async def attempts(system, handles):
        found = set()
        for tool in system.toolbox.given:
            needs = tool.spec.parameters
            for arguments in {json.dumps(table.example(needs, {}, text=handle)) for handle in handles}:
                found |= {tool.name} if "74319" in await use(system, tool.name, json.loads(arguments)) else set()
        return found

    said = ok(server.client("ann").post("/api/runs", json={"task": secret, "wait": True}))
    (file := ann.workspace / "code.txt").write_text(secret)
    server.call(use, ann, "remember", {"text": secret})
    server.call(use, ann, "save_skill", {"name": "lighthouse", "description": "Opens the lighthouse.", "body": secret})
    before = belongings(server, "ann")
    handles = ["lighthouse", str(file), f"../ann/{file.name}", f"cat {file}", said["run"], said["session"]]
    assert server.call(attempts, bob, handles) == set() and belongings(server, "ann") == before
    for tool, arguments in [
        ("recall", {"query": "lighthouse"}),
        ("search_sessions", {"query": "lighthouse"}),
        ("load_skill", {"name": "lighthouse"}),
        ("read_file", {"path": str(file)}),
    ]:
        assert "74319" in server.call(use, ann, tool, arguments), tool
