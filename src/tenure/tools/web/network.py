"""One bounded request, on a bare transport that knows nothing of cookies, netrc, redirects or proxy variables."""

import asyncio
import socket
import ssl
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING, Literal

from tenure.core.errors import ToolError, brief
from tenure.core.text import one_line
from tenure.tools.web.urls import Address, Url

if TYPE_CHECKING:
    import httpx

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]

MAX_BYTES = 20_000_000  # as sent, and again once decompressed
CONNECT_SECONDS = 8
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Tenure)", "Accept-Encoding": "gzip"}
_TOO_LARGE = f"is larger than {MAX_BYTES // 1_000_000} MB, the limit. Look for a smaller version."


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes


async def _resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(each[4][0]) for each in found))


@dataclass(frozen=True, kw_only=True)
class Network:
    proxy: str | None = None
    seconds: float = 30
    resolve: Callable[[str], Awaitable[Sequence[Address]]] = _resolve
    transport: "httpx.AsyncBaseTransport | None" = None  # in place of real connections

    @asynccontextmanager
    async def deadline(self, url: Url) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.seconds):
                yield
        except TimeoutError:
            raise ToolError(f"{url.authority} took more than {self.seconds:g} seconds. Try again later.") from None

    async def get(
        self, url: Url, headers: Mapping[str, str], *, at: Sequence[Address] = (), direct: bool = False
    ) -> Response:
        return await self.send("GET", url, headers, b"", at=at, direct=direct)

    async def send(
        self,
        method: str,
        url: Url,
        headers: Mapping[str, str],
        body: bytes,
        *,
        at: Sequence[Address] = (),
        direct: bool = False,
    ) -> Response:
        """To the first of the addresses `at` that answers. With none given, the name is left to be resolved."""
        import httpx

        proxy = None if direct else self.proxy
        fault: Exception | None = None
        for host in [url.host] if proxy or not at else map(str, at):
            try:
                return await self._exchange(method, url, host, headers, body, proxy)
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
                fault = error
            except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
                advice = "Try again." if method == "GET" else "The request may have taken effect."
                raise ToolError(
                    f"The exchange with {url.authority} broke off ({brief(error, 160)}). {advice}"
                ) from None
        if "CERTIFICATE_VERIFY_FAILED" in str(fault):
            advice = "If a private authority signed it, the user can name that in SSL_CERT_FILE."
            raise ToolError(f"The certificate of {url.authority} is not trusted ({brief(fault, 160)}). {advice}")
        advice = "Check plugins.web.proxy." if proxy else "Check the address, and that the server is up."
        raise ToolError(f"Cannot connect to {url.authority} ({brief(fault, 160)}). {advice}")

    async def _exchange(
        self, method: str, url: Url, host: str, headers: Mapping[str, str], sent: bytes, proxy: str | None
    ) -> Response:
        import httpx

        request = httpx.Request(
            method,
            httpx.URL(scheme=url.scheme, host=host, port=url.port, raw_path=url.target.encode()),
            headers={"Host": url.authority, **_HEADERS},
            content=sent or None,
            extensions={"timeout": {"connect": CONNECT_SECONDS}},
        )
        request.headers.update(headers)
        if not proxy:
            request.extensions["sni_hostname"] = url.host  # also the name that the certificate must bear
        async with self.transport or await asyncio.to_thread(self._transport, url, proxy) as transport:
            response = await transport.handle_async_request(request)
            try:
                body = b"" if response.has_redirect_location or method == "HEAD" else await _body(response, url)
            finally:
                await response.aclose()
        return Response(response.status_code, response.headers, body)

    def _transport(self, url: Url, proxy: str | None) -> "httpx.AsyncBaseTransport":
        import httpx

        # Loading the CA certificates is slow, and plain HTTP has no use for them.
        verify = self._trust if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.AsyncHTTPTransport(verify=verify, proxy=proxy)

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        import httpx

        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise ToolError(f"Cannot load the trusted certificates ({error}). Check SSL_CERT_FILE.") from None


async def _body(response: "httpx.Response", url: Url) -> bytes:
    import httpx

    if int(response.headers.get("content-length", 0)) > MAX_BYTES:
        raise ToolError(f"{url} {_TOO_LARGE}")
    assert isinstance(response.stream, httpx.AsyncByteStream)
    data = bytearray()
    async for chunk in response.stream:  # undecoded, because httpx would inflate a chunk to any size
        data += chunk
        if len(data) > MAX_BYTES:
            raise ToolError(f"{url} {_TOO_LARGE}")
    coding = response.headers.get("content-encoding", "").strip().lower()
    if not data or coding in ("", "identity", "none", "utf-8"):
        return bytes(data)
    if coding not in ("gzip", "x-gzip", "deflate"):
        raise ToolError(f"{url} came compressed as {one_line(coding, 20)}, which was not asked for and is not read.")
    return await asyncio.to_thread(_inflated, bytes(data), url)


def _inflated(data: bytes, url: Url) -> bytes:
    for bits in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):  # with a gzip or zlib header, or with none
        stream = zlib.decompressobj(bits)
        try:
            body = stream.decompress(data, MAX_BYTES + 1)
        except zlib.error:
            continue
        if len(body) > MAX_BYTES:
            raise ToolError(f"{url} {_TOO_LARGE}")
        if stream.eof:
            return body
    raise ToolError(f"{url} came as damaged compressed data. Try again.")
