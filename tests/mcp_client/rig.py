"""Stand-in servers, and short ways to use them."""

import base64
import gzip
import hashlib
import json
import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from tenure.app import launch, preparing
from tenure.app.live import Surface
from tenure.app.mcp import managing
from tenure.app.system import System
from tests.mcp_client import stand_in
from tests.support import write_home

ANY = {"type": "object"}


def listed(name, description="Does it.", schema=ANY, **hints):
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


USUAL = [listed(name) for name in ("echo", "die", "hang", "surroundings", "complain", "return", "ask", "grow")]


class StandIn:
    def __init__(self, folder):
        self.path = folder / f"stand-in-{secrets.token_hex(3)}.json"
        self.config = {"command": sys.executable, "args": ["-IS", stand_in.__file__, str(self.path)]}
        self.set()

    def set(self, tools=USUAL, **faults):
        self.path.write_text(json.dumps({"tools": tools, **faults}))

    def logged(self, key):
        log = Path(f"{self.path}.log")
        entries = map(json.loads, log.read_text().splitlines()) if log.exists() else ()
        return [each[key] for each in entries if each.get(key)]

    def running(self):
        """Its processes and their children. A zombie waits only for the system to collect it."""
        pids = ",".join(map(str, self.logged("pid") + self.logged("child")))
        lines = subprocess.run(["ps", "-o", "pid=,stat=", "-p", pids], capture_output=True, text=True).stdout
        return [int(line.split()[0]) for line in lines.splitlines() if "Z" not in line]


def configure(rules="", **servers):
    write_home("config.yaml", json.dumps({"mcp_servers": servers}))
    write_home("policy.yaml", rules)


def opened(**flags):
    return System(announce=print, flags=flags)


async def use(system, tool, server="s", workspace=None, /, **arguments):
    """One call as a person types it. Returns what the journal has of its end."""
    settings = system.settings(workspace or Path.cwd(), "")
    launched = await managing.perform(system, Surface(), settings, server, tool, arguments)
    await launched.done
    return launched.run.state.result


async def run(system, approver=None, session=None, **options):
    settings = await preparing.prepare(system, Path.cwd(), **options)
    return await (await launch.start(system, Surface(approver=approver), "Go.", settings, session)).done


class _Web(BaseHTTPRequestHandler):
    """Streamable HTTP with sessions; and if `server.oauth` is set, an authorization server beside it."""

    def do_GET(self):
        url, web = urlsplit(self.path), self.server
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            return self.send(200, {"resource": web.url, "authorization_servers": [web.origin]})
        if url.path == "/.well-known/oauth-authorization-server":
            kinds = ("authorization", "token", "registration", "revocation")
            facts = {"issuer": web.origin, "code_challenge_methods_supported": ["S256"]}
            facts["token_endpoint_auth_methods_supported"] = ["none", "client_secret_post"]
            return self.send(200, facts | {f"{each}_endpoint": f"{web.origin}/{each}" for each in kinds})
        if url.path == "/authorization":
            web.asked = dict(parse_qsl(url.query))
            back = f"{web.asked['redirect_uri']}?{urlencode({'code': 'c0de', 'state': web.asked['state']})}"
            return self.send(302, None, Location=back)
        return self.send(405, None)

    def do_DELETE(self):
        self.send(200, None)

    def do_POST(self):
        web, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            return self.send(201, json.loads(body) | {"client_id": "registered"})
        if self.path in ("/token", "/revocation"):
            return self.token(dict(parse_qsl(body)))
        web.headers = dict(self.headers)
        if web.oauth and self.headers.get("Authorization") != f"Bearer {web.access}":
            where = f"{web.origin}/.well-known/oauth-protected-resource/mcp"
            return self.send(401, None, **{"WWW-Authenticate": f'Bearer resource_metadata="{where}", scope="files"'})
        if web.refusal:
            error = {"code": -32000, "message": f"{self.path} may not be used with {' '.join(self.headers.values())}"}
            return self.send(web.refusal, {"jsonrpc": "2.0", "id": None, "error": error})
        return self.message(json.loads(body), self.headers.get("Mcp-Session-Id"))

    def message(self, request, session):
        web = self.server
        if request["method"] == "initialize":
            web.sessions.append(session := secrets.token_hex(8))
        elif session not in web.sessions or (web.forgetful and request["method"] == "tools/call"):
            error = {"code": -32001, "message": "Session not found"}
            return self.send(404 if session else 400, {"jsonrpc": "2.0", "id": None, "error": error})
        if "id" not in request:
            return self.send(202, None)
        if not (reply := stand_in.reply_to(web.path, request)):
            return None  # the connection is cut
        return self.send(200, {"jsonrpc": "2.0", **reply}, **{"Mcp-Session-Id": session})

    def token(self, form):
        web = self.server
        web.grants.append(form.get("grant_type", "revocation"))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proven = base64.urlsafe_b64encode(digest).decode().rstrip("=") == web.asked.get("code_challenge")
        if not (proven or form.get("refresh_token") == web.refresh or form.get("client_secret") == web.client_secret):
            return self.send(200 if "token" in form else 400, {"error": "invalid_grant"})
        web.access, web.refresh = secrets.token_hex(12), secrets.token_hex(12)
        return self.send(200, {"token_type": "Bearer", "access_token": web.access, "refresh_token": web.refresh})

    def send(self, status, body, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        if self.server.compresses:
            data, headers["Content-Encoding"] = gzip.compress(data), "gzip"
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def on_the_web(stand_in):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Web) as web:
        web.origin = f"http://127.0.0.1:{web.server_port}"
        web.url, web.path, web.sessions, web.grants, web.asked = f"{web.origin}/mcp", stand_in.path, [], [], {}
        web.oauth = web.compresses = web.forgetful = web.refusal = False
        web.access, web.refresh, web.client_secret = (secrets.token_hex(12) for _ in range(3))
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield web
        finally:
            web.shutdown()
