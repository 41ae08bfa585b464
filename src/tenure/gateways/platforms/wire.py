"""HTTP and WebSockets, with faults sorted by what they say of a send. No error holds a URL, which may hold a token."""

import json
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import httpx

from tenure.core.endpoints import is_web_address
from tenure.core.errors import InputError
from tenure.gateways.contract import Gateway, GatewayError, Place

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

Json = dict[str, Any]
TIMEOUT = httpx.Timeout(60, connect=15)
MOST_MARKS = 40
_UNHEARD = logging.Logger("websockets", logging.CRITICAL)  # its debug lines hold whole frames, tokens and all


class HttpGateway(Gateway):
    @cached_property
    def client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=TIMEOUT)

    def url_option(self, name: str) -> str:
        if is_web_address(url := self.setup.options[name]):
            return url
        raise InputError(f"The option `{name}` should be an http(s) URL.")

    def token(self, name: str) -> str:
        if not ((value := self.setup.secrets[name]).isascii() and value.isprintable()) or {*" /?#"} & {*value}:
            raise InputError(f"That cannot be {self.secrets[name]}: it has a space or another stray character.")
        return value

    async def request(self, method: str, url: str, **more: Any) -> httpx.Response:
        """Raises for all but a success and a 4xx that the platform will have explained."""
        with _faults():
            response = await self.client.request(method, url, **more)
        status = response.status_code
        if status == 429:
            raise GatewayError("the platform asked for a pause", "later", _retry_after(response))
        if status >= 500 or status == 408:
            raise GatewayError(f"the platform answered HTTP {status}", "later" if status in (408, 503) else "unknown")
        return response

    async def fetch(self, url: str, most: int, headers: dict[str, str] | None = None) -> bytes:
        data = bytearray()
        with _faults():
            async with self.client.stream("GET", url, headers=headers) as response:
                if not response.is_success:
                    later = response.status_code >= 500 or response.status_code == 429
                    raise GatewayError(f"it answered HTTP {response.status_code}", "later" if later else "refused")
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > most:
                        raise GatewayError("it is too large")
        return bytes(data)

    async def aclose(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()


def body_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        fault = f"the answer (HTTP {response.status_code}) is not the platform's"
        raise GatewayError(fault, "unknown" if response.is_success else "later") from None


@asynccontextmanager
async def socket(url: str) -> AsyncIterator["ClientConnection"]:
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed, WebSocketException

    try:
        async with connect(url, logger=_UNHEARD, max_size=2**24, max_queue=1024, close_timeout=1) as connection:
            yield connection
    except ConnectionClosed as error:
        raise ClosedError(error.rcvd.code if error.rcvd else 1006) from None
    except (WebSocketException, OSError) as error:
        raise GatewayError(f"the socket failed ({type(error).__name__})", "later") from None


class ClosedError(GatewayError):
    def __init__(self, code: int) -> None:
        super().__init__(f"the socket was closed with code {code}", "later")
        self.code = code


class Marks:
    """A cursor for a platform that keeps nothing for a bot that is away: the last message in each recent place."""

    def __init__(self, cursor: str) -> None:
        self.last = {Place(chat, thread, group): id for chat, thread, group, id in json.loads(cursor or "[]")}

    def moved(self, place: Place, id: str) -> str:
        """Returns the cursor. Ids are numbers that grow."""
        place = Place(place.chat, place.thread, place.group)
        self.last[place] = max(id, self.last.pop(place, id), key=lambda each: (len(each), each))
        self.last = dict(list(self.last.items())[-MOST_MARKS:])
        return json.dumps([[each.chat, each.thread, each.group, last] for each, last in self.last.items()])


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError) as error:
        raise GatewayError(f"the platform cannot be reached ({type(error).__name__})", "later") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
        raise GatewayError(f"the request could not be made ({type(error).__name__})") from None
    except httpx.HTTPError as error:
        raise GatewayError(f"the platform did not answer ({type(error).__name__})", "unknown") from None


def _retry_after(response: httpx.Response) -> float:
    """Telegram gives it under `parameters`, Discord at the top of the body, and Slack in a header."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        body = response.json()
        return _bounded(body.get("parameters", body)["retry_after"])
    with suppress(ValueError, KeyError):
        return _bounded(response.headers["Retry-After"])
    return 5


def _bounded(seconds: Any) -> float:
    return max(0.0, min(86400.0, float(seconds)))
