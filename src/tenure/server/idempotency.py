"""A request that is sent again with its Idempotency-Key gets the first one's answer, and does nothing."""

import asyncio
import hmac
import json
import os
import re

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Scope, Send

from tenure.app.system import System
from tenure.server.errors import RefusedError
from tenure.store.serving import Earlier, Requests

LONGEST_KEY = 255
LARGEST_ANSWER = 8_000_000  # bytes
NONCE = 12


async def once(app: ASGIApp, me: System, scope: Scope, body: bytes, send: Send) -> None:
    """The request is seen through even if its client leaves, since that client will be back for the answer."""
    headers = Headers(scope=scope)
    if not 0 < len(key := headers["idempotency-key"]) <= LONGEST_KEY:
        raise RefusedError(400, f"An Idempotency-Key has from 1 to {LONGEST_KEY} characters. A UUID makes a good one.")

    def keyed(purpose: str, data: bytes = b"") -> bytes:
        about = json.dumps(["idempotency", purpose, me.principal.user, key]).encode()
        return hmac.digest(me.journal.chain.key, about + data, "sha256")

    # An answer may hold a new token and a request a password, so the database has neither, nor the key to them.
    rows, name, seal = Requests(me.server.database, me.principal.user), keyed("name").hex(), AESGCM(keyed("seal"))
    fingerprint = keyed("request", _essence(scope, headers, body)).hex()
    if earlier := await asyncio.to_thread(rows.claim, name, fingerprint):
        await _replayed(earlier, fingerprint, seal)(scope, _silence, send)
        return
    unread, answer, status, kind = [body], bytearray(), 0, ""

    async def receive() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await _silence()

    async def record(message: Message) -> None:
        nonlocal status, kind
        if message["type"] == "http.response.start":
            status, kind = message["status"], Headers(raw=message["headers"]).get("content-type", "")
        elif len(answer) <= LARGEST_ANSWER:
            answer.extend(message.get("body", b""))
        if message["type"] == "http.response.body" and not message.get("more_body"):
            if _did_nothing(status) and not scope.get("tenure.acted"):
                await asyncio.to_thread(rows.release, name)
            elif len(answer) <= LARGEST_ANSWER:
                nonce, plain = os.urandom(NONCE), f"{status} {kind}\n".encode() + answer
                await asyncio.to_thread(rows.settle, name, nonce + seal.encrypt(nonce, plain, None))
        await send(message)

    await app(scope, receive, record)


def _did_nothing(status: int) -> bool:
    return 400 <= status < 500 or status == 503


def _essence(scope: Scope, headers: Headers, body: bytes) -> bytes:
    """A client picks a new boundary each time that it sends a form."""
    if boundary := re.search(r'boundary="?([^";]+)', headers.get("content-type", "")):
        body = body.replace(boundary[1].encode("latin-1"), b"")
    return repr((scope["method"], scope["path"], scope["query_string"])).encode() + body


def _replayed(earlier: Earlier, fingerprint: str, seal: AESGCM) -> Response:
    if earlier.fingerprint != fingerprint:
        raise RefusedError(422, "This Idempotency-Key was used for another request. Use a new one.")
    if earlier.answer is None:
        text = "The first request with this Idempotency-Key is still under way, or a restart cut it off"
        raise RefusedError(
            409, f"{text}. Try again, or see what came of it before you use a new key.", {"Retry-After": "1"}
        )
    head, _, body = seal.decrypt(earlier.answer[:NONCE], earlier.answer[NONCE:], None).partition(b"\n")
    status, _, kind = head.decode().partition(" ")
    return Response(body, int(status), {"Idempotent-Replayed": "true", "X-Should-Retry": "false"}, kind or None)


async def _silence() -> Message:
    return await asyncio.Future[Message]()
