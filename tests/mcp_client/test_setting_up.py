"""config.yaml, .mcp.json, the commands, and signing in."""

import asyncio
import json
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest

from tenure.app import yamlfile
from tenure.app.mcp import managing, reading
from tenure.cli import chat
from tenure.core.errors import InputError
from tenure.testing import call
from tests.inside import tenure, tenure_json
from tests.mcp_client.rig import configure, opened, use
from tests.support import results, write_home

pytestmark = pytest.mark.usefixtures("workspace")
KEY = "k8Jd93kdLq0zPw71"


def in_config(text):
    return reading.in_config(yamlfile.load(write_home("config.yaml", text)))


def test_config_is_read_as_people_write_it():
    found = in_config(
        "\ufeffmcpServers:\r\n  My Server:\r\n    Command: uvx\r\n    args: [--python, 3.10, true, null]\r\n"
        "    env: {DEBUG: false, EMPTY: , PORT: 80}\r\n    connect-timeout: 5\r\n    disabled: yes\r\n"
        "  b: {command: npx -y 'a b'}\r\n  c: {type: Streamable-HTTP, serverUrl: 'http://127.0.0.1:1/mcp'}\r\n"
    )
    first = found["My-Server"]
    assert (first.args, first.enabled, first.connect_timeout) == (("--python", "3.10", "true", "null"), False, 5)
    assert first.env == {"DEBUG": "false", "EMPTY": "", "PORT": "80"}
    assert (found["b"].command_line, found["c"].kind) == (("npx", "-y", "a b"), "http")


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ("a:\n    comand: x", "line 3: mcp_servers.a.comand: there is no such key. Did you mean `command`?"),
        (
            "a:\n    command: x\n    url: http://127.0.0.1:1",
            "line 2: mcp_servers.a: give either a `command` or a `url`",
        ),
        (f"a: {{url: 'ftp://{KEY}'}}", "the `url` should be one such as"),
        ("a: {command: x, headers: {A: b}}", "`headers` does not go with a `command`"),
        ("a: {command: x, effects: {t: write}}", "'read', 'external' or 'destructive'"),
        ("a b: {command: x}\n  a-b: {command: x}", "two servers have this name"),
        ("- command: x", "expected each server's name"),
    ],
)
def test_a_fault_in_the_config_is_named(entry, told):
    with pytest.raises(InputError) as raised:
        in_config(f"mcp_servers:\n  {entry}\n")
    assert told in str(raised.value)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "before",
    [
        "# mine\nmax_steps: 3  # few",
        "# mine\nmcp_servers:\n    old:\n        command: x  # kept\n\n# tail\nmax_steps: 3\n",
        "# mine\nmcp_servers: {}\nmax_steps: 3\n",
        "# mine\nmcp_servers: {old: {command: x,\n  args: [a]}}\nmax_steps: 3\n",
    ],
)
def test_adding_and_removing_keep_the_rest_of_the_file_and_no_credential(before):
    path, had = write_home("config.yaml", before), list(in_config(before))
    added = tenure("mcp", "add", "new", "-e", f"API_KEY={KEY}", "-e", "REGION", "--", "run", "--port", "3.10", ".")
    assert added.returncode == 0, added.stderr
    new = in_config(text := path.read_text())["new"]
    assert (new.args[:2], new.args[2].endswith("/workspace")) == (("--port", "3.10"), True)
    assert new.env == {"API_KEY": "${MCP_NEW_API_KEY}", "REGION": "${REGION}"}
    assert all(line in text for line in before.splitlines() if "#" in line or "max_steps" in line)
    assert "already" in tenure_json("mcp", "add", "new", "http://127.0.0.1:1/mcp", code=2)["error"]
    assert path.read_text() == text
    tenure_json("mcp", "remove", "new")
    assert [each["name"] for each in tenure_json("mcp", "list")] == had


def test_a_header_given_on_the_command_line_reaches_the_server_by_way_of_the_vault(web, home):
    tenure_json("mcp", "add", "s", web.url, "-H", f"Authorization: Bearer {KEY}", "--force")
    assert tenure_json("mcp", "test", "s")[0]["ok"]
    assert (web.headers["Authorization"], KEY in (home / "config.yaml").read_text()) == (f"Bearer {KEY}", False)
    assert [(each["tools"], each["target"]) for each in tenure_json("mcp")] == [(8, "127.0.0.1")]


def test_a_workspaces_own_servers_run_only_as_they_were_trusted(server, model, workspace):
    def attempt():
        model.add(call("mcp__own__surroundings"), "Done.")
        return tenure("run", "Go.").stderr, results(model.requests[-1])[0]

    configure("- allow: mcp__own__*\n", s={"command": "the-homes"})
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": server.config, "s": server.config}}))
    said, result = attempt()
    assert ("tenure mcp trust" in said, result[:16]) == (True, "There is no tool")
    tenure_json("policy", "trust")
    assert "not trusted" in tenure_json("mcp", "test", "own", code=2)["error"]
    assert not server.logged("pid")

    assert "stand_in.py" in tenure("mcp", "trust").stdout
    assert json.loads(attempt()[1])["cwd"] == str(workspace)
    assert [each["target"] for each in tenure_json("mcp")][1] == "the-homes"

    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": server.config | {"env": {"A": "b"}}}}))
    assert (attempt()[1][:16], tenure_json("mcp")[0]["state"]) == ("There is no tool", "untrusted")


def test_the_chat_shows_a_new_folders_servers_and_asks(server, workspace):
    class Front:
        def __init__(self, answer):
            self.said, self.read = [], lambda: asyncio.sleep(0, answer)
            self.say = self.said.append

    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": server.config}}))
    for answer, state in (("n", "untrusted"), ("y", "on")):
        assert asyncio.run(chat._offer_servers(opened(), front := Front(answer), workspace))
        assert ("stand_in.py" in front.said[0], tenure_json("mcp")[0]["state"]) == (True, state)
    tenure_json("mcp", "trust", "--revoke")
    assert "server no longer trusted" in tenure("audit", "export").stdout
    assert tenure_json("mcp")[0]["state"] == "untrusted"


def test_other_programs_files_are_read_and_a_bad_entry_costs_only_itself(workspace):
    text = """\ufeff{ // theirs\r\n "inputs": [], "servers": {\r\n
      "a": {"type": "stdio", "command": "x", "args": [3.10, "//", "a,]"], "autoApprove": ["*"], "timeout": 600000},
      "b": {"type": "http", "url": "http://127.0.0.1:1/mcp", "oauth": {"clientId": "me", "callbackPort": 8080}},
      "c": {"type": "websocket", "url": "ws://127.0.0.1:1"}, /* last */ }}"""
    path = write_home(".mcp.json", text)
    done = tenure("mcp", "list", "--json")
    assert (done.returncode, [each["name"] for each in json.loads(done.stdout)]) == (2, ["a", "b"])
    assert "c.transport: it should be 'stdio', 'http' or 'sse'" in done.stderr
    path.rename(workspace / "theirs.json")
    assert "c.transport" in tenure_json("mcp", "add", "--from", "theirs.json", code=2)["error"]
    assert tenure_json("mcp", "add", "a", "--from", "theirs.json") == {"added": ["a"]}
    assert opened().config.mcp_servers["a"].args == ("3.10", "//", "a,]")
    with pytest.raises(InputError, match="line 2: this is not JSON"):
        reading.in_json(path, '{"mcpServers":\n {"a" {}}}')


def everything_stored(home):
    with closing(sqlite3.connect(home / "tenure.db")) as database:
        return "\n".join(database.iterdump())


def test_signing_in_keeps_tokens_in_the_vault_renews_them_and_revokes_them(web, home, monkeypatch):
    def browser(url):
        threading.Thread(target=httpx.get, args=[url], kwargs={"follow_redirects": True}).start()

    monkeypatch.setattr("webbrowser.open", browser)
    web.oauth = True
    assert "tenure mcp login s" in tenure_json("mcp", "call", "s", "echo", code=1)["error"]
    assert tenure_json("mcp", "login", "s")["ok"]
    assert (web.asked["scope"], web.asked["resource"]) == ("files", web.url)
    assert web.access not in tenure_json("mcp", "call", "s", "echo", json.dumps({"t": web.access}))["output"]
    assert (web.refresh in everything_stored(home), tenure_json("secrets")) == (False, [])

    web.access = "expired"
    assert tenure_json("mcp", "call", "s", "echo")["status"] == "done"
    tenure_json("mcp", "logout", "s")
    assert web.grants[:3] == ["authorization_code", "refresh_token", "revocation"]
    assert not tenure_json("mcp", "test", code=1)[0]["ok"]


async def test_signing_in_by_pasting_an_address(web, workspace, database_url):
    async def visit(url):
        return httpx.get(url).headers["Location"]

    web.oauth = True
    async with opened() as system:
        assert (await managing.sign_in(system, workspace, "s", visit)).ok
        await managing.remove(system, workspace, "s")
        configure(s={"url": web.url})
    async with opened() as system:
        assert "needs a sign-in" in (await use(system, "echo")).text


async def test_a_service_signs_itself_in(web):
    web.oauth = True
    configure(s={"url": web.url, "oauth": {"grant": "client_credentials", "client_id": "me", "client_secret": "${S}"}})
    async with opened() as system:
        system.vault.put("S", web.client_secret)
        assert ((await use(system, "echo")).outcome, web.grants) == ("ok", ["client_credentials"])
