import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tenure import Tenure
from tenure.app.system import System
from tenure.testing import call
from tests.support import results, write_home

pytestmark = pytest.mark.usefixtures("workspace")

TOKEN = "tok/4f9a+71c3e2b86d05"


@pytest.fixture
def api():
    """Echoes each request, and keeps it."""

    class Echo(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            server.seen.append({"method": self.command, "path": self.path, "body": body, **dict(self.headers)})
            said = json.dumps(server.seen[-1]).encode()
            self.send_response({"/v1/moved": 307, "/v1/gone": 410}.get(self.path, 200))
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Type", self.headers.get("Accept", "application/json"))
            self.send_header("Set-Cookie", "visit=1")
            self.send_header("Content-Length", str(len(said)))
            self.end_headers()
            self.wfile.write(said)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        System(announce=print).vault.put("SHOP_TOKEN", TOKEN)
        yield server
        server.shutdown()


async def answers(model, *calls):
    """What the model was told, and the previews of what was asked. Every question is approved."""
    asked = []

    async def approver(request):
        asked.append(request.preview)
        return True

    model.add(*(call("http_request", **each) for each in calls), "Done.")
    async with Tenure(mode="auto", approver=approver) as agent:
        await agent.run("go")
    assert TOKEN not in str([model.requests, asked])
    return results(model.requests[-1]), asked


async def test_a_configured_api_is_signed_in_and_nothing_beside_it_is(model, api):
    entry = (
        f"url: {api.url}/v1\n        methods: get, post\n        headers: {{Authorization: 'Bearer ${{SHOP_TOKEN}}'}}"
    )
    write_home("config.yaml", f"plugins:\n  web:\n    apis:\n      shop:\n        {entry}")
    write_home("policy.yaml", "- allow: http_request(host:127.0.0.1)")
    beside = [{"url": f"{api.url}{path}"} for path in ("/v10", "/v1/../admin", "/v1/%2e%2e/admin")]
    (posted, moved, gone, deleted, *refused), asked = await answers(
        model,
        {"url": f"{api.url}/v1/orders", "method": "POST", "body": {"item": "écrou ${SHOP_TOKEN}"}},
        {"url": f"{api.url}/v1/moved"},
        {"url": f"{api.url}/v1/gone"},
        {"url": f"{api.url}/v1/orders", "method": "DELETE"},
        *beside,
    )
    first = api.seen[0]
    assert (first["authorization"], first["content-type"]) == (f"Bearer {TOKEN}", "application/json")
    assert first["body"] == '{"item": "écrou ${SHOP_TOKEN}"}'
    assert ("Bearer [redacted:SHOP_TOKEN]" in posted, "visit=1" in posted) == (True, False)
    assert (moved.startswith("HTTP 307\nlocation: /elsewhere"), "HTTP 410" in gone) == (True, True)
    assert "only GET, POST" in deleted
    assert ["loopback address" in each for each in refused] == [True] * 3
    assert (len(api.seen), asked) == (3, [])


async def test_a_secret_that_belongs_to_an_api_goes_nowhere_else_even_if_approved(model, api):
    shop = {"url": f"{api.url}/v1", "query": {"key": "${SHOP_TOKEN}"}}
    web = {"apis": {"shop": shop, "other": {"url": f"{api.url}/v2"}}, "allow_private": [f"127.0.0.1:{api.server_port}"]}
    write_home("config.yaml", json.dumps({"plugins": {"web": web}}))
    said, _ = await answers(
        model,
        {"url": f"{api.url}/?key=${{SHOP_TOKEN}}"},
        {"url": f"{api.url}/v2", "headers": {"X-Key": "${SHOP_TOKEN}"}},
        {"url": f"{api.url}/v1", "method": "POST", "headers": {"X-HTTP-Method-Override": "DELETE"}},
        {"url": f"{api.url}/v1/orders?page=2"},
    )
    assert [f"only for {api.url}/v1" in each for each in said[:2]] == [True, True] and "cannot be set" in said[2]
    assert [each["path"] for each in api.seen] == ["/v1/orders?page=2&key=tok%2F4f9a%2B71c3e2b86d05"]
    assert "71c3e2b86d05" not in said[3]


@pytest.mark.parametrize("rules", ["", "- allow: http_request"])
async def test_no_rule_is_offered_or_taken_that_would_send_any_secret_anywhere(model, api, rules):
    write_home("config.yaml", f"plugins:\n  web:\n    allow_private: [127.0.0.1:{api.server_port}]")
    write_home("policy.yaml", rules)
    model.add(call("http_request", url=api.url, headers={"X-Key": "${SHOP_TOKEN}"}), "Done.")
    async with Tenure(mode="auto") as agent:
        waiting = (await agent.run("go")).approvals
    assert ([each.always for each in waiting], api.seen) == ([()], [])


async def test_a_secret_that_the_model_names_is_asked_about_even_for_an_allowed_host(model, api):
    write_home("config.yaml", f"plugins:\n  web:\n    allow_private: [127.0.0.1:{api.server_port}]")
    write_home("policy.yaml", "- allow: http_request(host:127.0.0.1)")
    said, asked = await answers(
        model,
        {"url": f"{api.url}/?key=${{SHOP_TOKEN}}", "headers": {"Authorization": "Basic me:${SHOP_TOKEN}"}},
        {"url": f"{api.url}/order", "method": "DELETE"},
        {"url": api.url, "headers": {"X-Key": "${OTHER}"}},
        {"url": api.url, "headers": {"X-Key": "a\r\nX-Other: b"}},
        {"url": api.url, "headers": {"Host": "other.invalid"}},
    )
    assert api.seen[0]["path"] == "/?key=tok%2F4f9a%2B71c3e2b86d05"
    assert api.seen[0]["authorization"] == f"Basic {b64encode(f'me:{TOKEN}'.encode()).decode()}"
    assert [each.splitlines()[-1] for each in asked] == ["# It sends the secret SHOP_TOKEN to 127.0.0.1."]
    expected = ["tenure secrets set OTHER", "printable ASCII", "cannot be set"]
    assert ([words in each for words, each in zip(expected, said[2:], strict=True)], len(api.seen)) == ([True] * 3, 2)


def test_a_secret_is_refused_over_plain_http_or_in_a_host(api, workspace):
    system = System(announce=print)
    tool, context = system.toolbox.tools["http_request"], system.context(system.settings(workspace, ""), "r", "s")

    def assessed(url):
        return tool.assess(context, tool.validate({"url": url}))

    assert "unencrypted" in assessed("http://shop.invalid/?key=${SHOP_TOKEN}").forbidden
    assert not assessed("https://shop.invalid/?key=${SHOP_TOKEN}").forbidden
    with pytest.raises(Exception, match="host is not a valid"):
        assessed("https://${SHOP_TOKEN}.invalid/")


async def test_a_server_cannot_name_a_codec_that_is_no_character_set(model, api):
    write_home("config.yaml", f"plugins:\n  web:\n    allow_private: [127.0.0.1:{api.server_port}]")
    kinds = [f"text/plain; charset={name}" for name in ("Punycode", "unicode_escape")]
    said, _ = await answers(
        model, *({"url": api.url, "method": "POST", "body": "é", "headers": {"Accept": each}} for each in kinds)
    )
    assert [json.loads(each.partition("\n\n")[2]) for each in said] == api.seen
    assert all("\\u00e9" in each for each in said)
