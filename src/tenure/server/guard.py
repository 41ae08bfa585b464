"""What every request and socket passes before it reaches a route."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenure.app.users import tokens
from tenure.app.users.tokens import Caller
from tenure.core.errors import ForbiddenError, InputError
from tenure.server import errors, idempotency, limits
from tenure.server.access import unknown_caller
from tenure.server.origins import Origins
from tenure.server.site import Site

# Each is how "METHOD /path/" begins.
PUBLIC = ("POST /api/session/", "POST /api/webhooks/")  # and whatever is outside PRIVATE: pages, which hold no data
VIEWERS_MAY = (
    "POST /api/pairings/",  # to answer approvals from a chat
    "DELETE /api/pairings/",
    "POST /api/session/",
    "DELETE /api/session/",
    "POST /api/render/",
    *(f"{method} /api/users/me/" for method in ("POST", "PUT", "DELETE")),  # how they sign in
    "POST /api/policy/check/",
    "POST /api/approvals/",  # those that name a role which they hold
    "POST /api/notifications/read/",
)
PRIVATE = ("/api/", "/v1/", "/metrics/")
READING = ("GET", "HEAD", "OPTIONS")
STRANGER_PER_MINUTE, STRANGER_MB = 600, 1
_PARSED_AT_ONCE = 50_000  # bytes; more goes to a thread
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Reply:
    """The way back to one client, which knows how far the answer has got."""

    def __init__(self, scope: Scope, send: Send) -> None:
        self._scope, self._send = scope, send
        self.status, self.over = 0, False
        self.on_lasting: Callable[[], None] = lambda: None

    async def __call__(self, message: Message) -> None:
        match message["type"]:
            case "http.response.start" | "websocket.http.response.start":
                self.status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if self._scope["scheme"] == "https":
                    headers.setdefault("Strict-Transport-Security", "max-age=31536000")
                if headers.get("content-type", "").startswith("text/event-stream"):
                    self.on_lasting()
            case "websocket.accept":
                self.status = 101
                self.on_lasting()
            case _:
                self.over = message["type"] != "websocket.send" and not message.get("more_body")
        await self._send(message)

    async def cut(self) -> None:
        socket = self._scope["type"] == "websocket"
        with suppress(OSError, RuntimeError):  # the client has left already
            await self({"type": "websocket.close", "code": 1012} if socket else {"type": "http.response.body"})


class Guard:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site
        self._origins = Origins(site.config, site.url)
        self._users, self._strangers = limits.Rate(site.config.requests_per_minute), limits.Rate(STRANGER_PER_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["tenure.site"], reply, began = self._site, _Reply(scope, send), time.monotonic()
        try:
            await self._pass(scope, receive, reply)
        except ClientDisconnect:
            return
        except Exception as error:
            if not reply.status:
                await (await errors.respond(HTTPConnection(scope), error))(scope, receive, reply)
            elif not reply.over:
                errors.log.error("a stream failed", exc_info=error)
                await reply.cut()
        self._site.metrics.count(scope, reply.status, time.monotonic() - began)

    async def _pass(self, scope: Scope, receive: Receive, reply: _Reply) -> None:
        headers, method, site = Headers(scope=scope), scope.get("method", "GET"), self._site
        path, changes = f"{scope['path']}/", method not in READING
        if path != "/healthz/":  # a load balancer's probe names any host
            self._origins.check_host(headers)
        if not path.startswith(PRIVATE) and not changes:
            return await self._app(scope, receive, reply)
        public = f"{method} {path}".startswith(PUBLIC)
        secret, by_cookie = ("", False) if public else self._secret(scope)
        self._origins.check_origin(headers, by_cookie=by_cookie, changes=changes or scope["type"] == "websocket")
        if "\0" in path or b"%00" in scope["query_string"]:
            raise InputError("An address cannot hold a NUL character.")
        if not (caller := await asyncio.to_thread(tokens.authenticate, site.system, secret) if secret else None):
            self._strangers.take((scope.get("client") or [""])[0])
            if not public:
                raise unknown_caller()
            body = await limits.read_body(headers, receive, STRANGER_MB)
            signed = path.startswith("/api/webhooks/")  # over its very bytes
            return await self._app(scope, _replaying(body if signed else await _checked(headers, body), receive), reply)
        self._admit(scope, caller, f"{method} {path}" if changes else "")
        async with site.connections.held(caller.account.name) as cutter:
            reply.on_lasting = lambda: site.connections.lasting.update({cutter: (secret, caller.account.role)})
            await (self._change(scope, headers, receive, reply) if changes else self._app(scope, receive, reply))
        if cutter.expired() and not reply.status:
            text = "The server stopped before it could answer. A run that had begun is carried on."
            raise errors.RefusedError(503, text, {"X-Should-Retry": "false"})
        if cutter.expired() and not reply.over:
            await reply.cut()
        return None

    def _secret(self, scope: Scope) -> tuple[str, bool]:
        """And whether it is the cookie's. Another kind of Authorization may be a proxy's."""
        connection = HTTPConnection(scope)
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return given, False
        return (cookie := connection.cookies.get(self._site.cookie, "")), bool(cookie)

    def _admit(self, scope: Scope, caller: Caller, change: str) -> None:
        self._users.take(caller.account.name)
        if change and caller.account.role == "viewer" and not change.startswith(VIEWERS_MAY):
            raise ForbiddenError("A viewer can look, but change nothing. Ask an admin to make you a member.")
        me = self._site.system.acting_for(caller.account.name)
        self._site.hub.listen_to(me)
        scope["tenure.caller"], scope["tenure.me"] = caller, me

    async def _change(self, scope: Scope, headers: Headers, receive: Receive, reply: _Reply) -> None:
        me = scope["tenure.me"]
        body = await _checked(headers, await limits.read_body(headers, receive, self._site.config.max_request_mb))
        if "idempotency-key" in headers:
            await idempotency.once(self._app, me, scope, body, reply)
        else:
            await self._app(scope, _replaying(body, receive), reply)
        if reply.status < 300 and (found := re.match("/api/(?!render)([^/]+)", scope["path"])):
            self._site.hub.changed(me.principal.user, found[1])


async def _checked(headers: Headers, body: bytes) -> bytes:
    if not body or "json" not in headers.get("content-type", "").partition(";")[0].lower():
        return body
    if len(body) < _PARSED_AT_ONCE:
        return limits.checked_json(body)
    return await asyncio.to_thread(limits.checked_json, body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def again() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return again
