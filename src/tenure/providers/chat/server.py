"""An HTTP connection to a model server."""

import ipaddress
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from tenure.core.errors import InputError, ModelError
from tenure.providers.faults import UnreachableError, classify, masked


@dataclass(frozen=True)
class Server:
    url: str
    key: str | None = field(default=None, repr=False)
    remedy: str = "Check the address, and that the server is running."  # for when it cannot be reached
    socket: str | None = None  # a Unix socket to connect to, in place of the URL's host

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise InputError(f"`{self.shown}` is not a server's address. Write it like http://localhost:8080/v1.")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"The API key for {self.shown} holds a character that no key has. Copy it again.")

    @property
    def shown(self) -> str:
        return "its private socket" if self.socket else masked(self.url.partition("?")[0])

    @property
    def root(self) -> "Server":
        """Where the server's own API is, beside the compatible one."""
        base, mark, query = self.at("").partition("?")
        return replace(self, url=base.rstrip("/").removesuffix("/v1") + mark + query)

    def at(self, path: str) -> str:
        base, mark, query = self.url.partition("?")
        return f"{base.rstrip('/').removesuffix('/chat/completions')}/{path}{mark}{query}"

    def client(self) -> httpx.AsyncClient:
        url = httpx.URL(self.url)
        direct = bool(self.socket) or _loopback(url.host)
        # Loading the CA certificates is slow, and plain HTTP has no use for them.
        verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # llama.cpp hangs up unannounced after a long reply, and a new connection to a socket costs nothing.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=0 if self.socket else 120)
        try:
            return httpx.AsyncClient(
                headers={"User-Agent": "tenure"} | ({"Authorization": f"Bearer {self.key}"} if self.key else {}),
                # A server on a CPU can be silent for many minutes while it reads a prompt.
                timeout=httpx.Timeout(600 if url.scheme == "https" else 3600, connect=10),
                verify=verify,
                limits=limits,
                # With a transport of our own, httpx leaves the proxy variables alone.
                transport=httpx.AsyncHTTPTransport(verify=verify, limits=limits, uds=self.socket) if direct else None,
            )
        except (ImportError, ValueError, OSError) as error:
            problem = f"Cannot set up a connection to {self.shown}: {masked(str(error))}"
            raise InputError(f"{problem}. Check the proxy variables and SSL_CERT_FILE.") from None

    async def ask(self, path: str, body: Any = None, *, model: str, timeout: float = 5) -> Any:
        """One small exchange of JSON, such as a list of models."""
        async with self.client() as client:
            try:
                response = await client.request("POST" if body else "GET", self.at(path), json=body, timeout=timeout)
            except httpx.RequestError as error:
                raise self.broken(error, model) from None
        if not response.is_success:
            raise self.refusal(response.status_code, response.text, response.headers, model)
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise self.foreign(model) from None

    def refusal(self, status: int | None, body: str, headers: Mapping[str, str], model: str) -> ModelError:
        # A placeholder such as "ollama" is no secret, and hiding it would garble the message.
        if self.key and len(self.key) >= 8:
            body = body.replace(self.key, "[hidden]")
        if status and (300 <= status < 400 or (status in (404, 405) and "model" not in body.lower())):
            return self.foreign(model, f" (HTTP {status})")
        return classify(status, body, headers, model=model)

    def foreign(self, model: str, detail: str = "") -> ModelError:
        problem = f"{model}: {self.shown} does not answer like a model server{detail}"
        return ModelError(f"{problem}. Check the address; most end in /v1.", "rejected")

    def broken(self, error: httpx.RequestError, model: str) -> ModelError:
        cause = masked(str(error)).rstrip(".") or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            advice = "If its authority is your own, name that certificate in SSL_CERT_FILE."
            return ModelError(f"{model}: the certificate of {self.shown} is not trusted. {advice}", "rejected")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return UnreachableError(f"Cannot reach {model} at {self.shown} ({cause}). {self.remedy}")
        return ModelError(f"The connection to {model} broke ({cause}). {self.remedy}", "transient")


def _loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
