"""Schemathesis finds no request that the server fails on, nor an answer unlike what /openapi.json promises.

For a longer run, set TENURE_FUZZ_EXAMPLES to the number of requests of each kind for each operation.
"""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance

from tenure.server import guard
from tests.server import table
from tests.server.rig import ok
from tests.support import REAL_ENV, write_home

EXAMPLES = int(REAL_ENV.get("TENURE_FUZZ_EXAMPLES", 0))
SETTINGS = settings(max_examples=EXAMPLES or 2, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


def test_no_request_makes_the_server_fail(server, model, loopback_only):
    write_home("config.yaml", "server: {requests_per_minute: 1000000}\nauto_install: false")
    server.restart()
    model.add(*["Done."] * 100_000)
    member, admin = server.client("ann"), server.client("adam", "admin")
    seeded = server.call(table.seed, server.system.acting_for("ann"), "quartzfinch")
    schema = schemathesis.openapi.from_dict(ok(member.get("/openapi.json")))
    schema.config.update(base_url=server.url)
    schema.config.generation.update(
        with_security_parameters=False
    )  # or a wrong request is often just one with no token
    faults, statuses = {}, set()

    def send(route, case, ours):
        """Mostly to things that exist, or few requests would get past 404. An admin sends what a member may not."""
        case.path_parameters |= {name: str(route.values(seeded)[name]) for name in route.names if ours}
        case.query = {**(case.query or {}), "follow": False} if route.method == "GET" else case.query
        for client in (member, admin):
            response = case.call(headers={"Authorization": client.headers["authorization"]}, timeout=120)
            if response.status_code not in ((401, 403) if harm(route)[0] else (403,)):  # she may be disabled by now
                break
        statuses.add(response.status_code)
        signed_out = response.status_code == 401 and not f"{route}/".startswith(guard.PUBLIC)
        if response.status_code >= 500 or signed_out:
            faults[f"{route} {response.status_code}"] = f"{response.text[:200]} for {case!r:.1000}"
        elif "json" in str(response.headers.get("content-type")):
            try:
                case.validate_response(response, checks=[response_schema_conformance])
            except FailureGroup as failures:
                faults[str(route)] = f"{failures.exceptions[0]!s:.600}"

    for route in sorted((each for each in table.routes() if each.operation), key=harm):
        for mode in GenerationMode if EXAMPLES else [GenerationMode.POSITIVE]:
            for number, case in enumerate(cases(schema[route.path][route.method], mode)):
                send(route, case, ours=number % 5 != 1)
    assert not faults, "\n".join(f"{route}: {fault}" for route, fault in faults.items())
    assert statuses >= {200, 201, 204, 400, 404}


def harm(route):
    """What ends a user's token comes last, and before that what removes their things."""
    return route.path.startswith("/api/users") and route.method != "GET", route.method == "DELETE"


def cases(operation, mode):
    found = []

    @SETTINGS
    @given(operation.as_strategy(mode))
    def collect(case):
        found.append(case)

    try:
        collect()
    except (Unsatisfiable, SkipTest):  # nothing about it can be made wrong
        assert mode == GenerationMode.NEGATIVE
    return found
