"""How often, how large and how deep a request may be."""

import asyncio
import json
import math
import re
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from tenure.core.jsontext import DEEPEST, TooDeepError, count_values, from_json
from tenure.core.text import map_text, storable
from tenure.server.errors import RefusedError

MOST_VALUES = 200_000
BODY_SECONDS = 60  # of silence, within a body
MOST_BUCKETS = 10_000
_UNSTORABLE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])|\xed[\xa0-\xbf]|\0")


class Rate:
    """A bucket for each caller, which holds a minute's requests and fills evenly."""

    def __init__(self, per_minute: int) -> None:
        self._most = per_minute
        self._buckets: dict[str, tuple[float, float]] = {}  # what was left, and when; the least recent first

    def take(self, caller: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.pop(caller, (self._most, now))
        left = min(self._most, left + (now - then) * self._most / 60)
        self._buckets[caller] = (left - (left >= 1), now)
        if len(self._buckets) > MOST_BUCKETS:
            del self._buckets[next(iter(self._buckets))]
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._most)
            text = f"That is more than {self._most:,} requests a minute. Try again in {wait} s."
            raise RefusedError(429, text, {"Retry-After": str(wait)}, code="rate_limit_exceeded")


async def read_body(headers: Headers, receive: Receive, megabytes: int) -> bytes:
    too_large = RefusedError(413, f"The request is larger than {megabytes} MB.", {"Connection": "close"})
    if int(headers.get("content-length", 0)) > megabytes * 10**6:
        raise too_large
    body, more = bytearray(), True
    while more:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                message = await receive()
        except TimeoutError:
            raise RefusedError(408, "The request's body stopped coming.", {"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > megabytes * 10**6:
            raise too_large
    return bytes(body)


def checked_json(body: bytes) -> bytes:
    """The same value, less what no database or model takes: NUL, and half an emoji."""
    try:
        value = from_json(body)
    except TooDeepError:
        raise RefusedError(422, f"The body is nested more than {DEEPEST} levels deep.") from None
    except ValueError as error:
        raise RefusedError(422, f"The body is not valid JSON: {error}.") from None
    if count_values(value) > MOST_VALUES:
        raise RefusedError(413, f"The body holds more than {MOST_VALUES:,} values.")
    return json.dumps(map_text(value, storable)).encode() if _UNSTORABLE.search(body) else body
