"""http_request: any method, with secrets that the model names and never sees."""

import asyncio
import json
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote, unquote, urlencode

from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.text import one_line
from tenure.core.tools import ToolResult
from tenure.tools.named import filled, secrets_in
from tenure.tools.web.addresses import Allowance, Reach, evident_address
from tenure.tools.web.fetch import parsed, permitted
from tenure.tools.web.network import Network, Response
from tenure.tools.web.options import Api
from tenure.tools.web.pages import is_charset
from tenure.tools.web.urls import Url

LARGEST_BODY = 1_000_000  # characters
LONGEST_RESULT = 40_000

_OURS = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding", "upgrade", "te")
_OVERRIDES = re.compile(r"(?i)x-(http-)?method(-override)?|x-(original|rewrite)-url")  # of the method or path judged
_WORTH_SHOWING = re.compile(r"content-type|location|link|etag|retry-after|www-authenticate|(x-)?rate-?limit-.*")


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    body: object
    network: Network
    reach: Reach
    apis: Sequence[Api]
    secrets: Mapping[str, str] = field(repr=False)

    @property
    def text(self) -> str:
        if self.body is None or isinstance(self.body, str):
            return self.body or ""
        return json.dumps(self.body, ensure_ascii=False)

    def effects(self) -> Effects:
        url, api = self._aim()
        names = secrets_in(self.url, *self.headers.values())
        self._headers(api), self._url(api)  # so that nobody is asked about a call that must fail
        reach, reads = self._reach(api), self.method in ("GET", "HEAD")
        forbidden = reach.evident_refusal(url)
        if names and url.scheme == "http" and not reach.covering(url, evident_address(url)):
            forbidden = forbidden or "a secret would cross the network unencrypted. Use https"
        forbidden = forbidden or next(filter(None, (self._stray(name, api) for name in names)), "")
        lines = [f"{self.method} {self.url}", *(f"{name}: {value}" for name, value in self.headers.items())]
        lines += [f"# It sends the secret {name} to {url.host}." for name in names]
        request = Effects(
            effect=Effect.DESTRUCTIVE if self.method == "DELETE" else Effect.EXTERNAL,
            concurrent=reads,
            idempotent=reads,
            hosts=(url.host,),
            summary=one_line(lines[0], 200),
            reason=f"it sends a {self.method} request to {url.host}",
            preview=lambda: "\n".join(lines) + f"\n\n{self.text}" * bool(self.text),
            source="outside",
            forbidden=forbidden,
        )
        # No rule can say which secret may go where, so none settles it.
        return replace(request, insists=f"it sends the secret {', '.join(names)} to {url.host}") if names else request

    async def send(self) -> ToolResult:
        asked, api = self._aim()
        url = self._url(api)
        async with self.network.deadline(asked):
            addresses = await permitted(self.network, asked, self._reach(api))
            headers, body = self._headers(api), self.text.encode(errors="replace")
            response = await self.network.send(self.method, url, headers, body, at=addresses)
        return await asyncio.to_thread(_result, response)

    def _aim(self) -> tuple[Url, Api | None]:
        url = parsed(self.url)  # a secret cannot stand in the host, which would not parse
        if len(self.text) > LARGEST_BODY:
            raise ToolError(f"A body may have {LARGEST_BODY:,} characters at most.")
        fitting = [each for each in self.apis if _is_under(url, Url.parse(each.url))]
        api = max(fitting, key=lambda each: len(each.url), default=None)
        if api and self.method not in api.methods:
            raise ToolError(f"The user allows only {', '.join(api.methods)} for {api.url}.")
        return url, api

    def _stray(self, secret: str, api: Api | None) -> str:
        """A secret that the config gives to some APIs goes nowhere else."""
        homes = [each for each in self.apis if secret in secrets_in(*each.headers.values(), *each.query.values())]
        return f"the secret {secret} is only for {homes[0].url}" if homes and api not in homes else ""

    def _url(self, api: Api | None) -> Url:
        url = parsed(filled(self.url, self.secrets, partial(quote, safe="")))
        added = urlencode({name: filled(value, self.secrets) for name, value in (api.query if api else {}).items()})
        return replace(url, query="&".join(filter(None, (url.query, added))))

    def _reach(self, api: Api | None) -> Reach:
        """Whoever configured an API meant it to be reached, on a private network too."""
        if api is None:
            return self.reach
        base = Url.parse(api.url)
        return replace(self.reach, allowed=(*self.reach.allowed, Allowance(name=base.host, port=base.port)))

    def _headers(self, api: Api | None) -> dict[str, str]:
        headers = {"content-type": "application/json"} if self.text.lstrip()[:1] in ("{", "[") else {}
        for name, value in (*self.headers.items(), *(api.headers.items() if api else ())):
            sly = _OVERRIDES.fullmatch(name.replace("_", "-")) and name in self.headers
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or name.lower() in _OURS or sly:
                raise ToolError(f"The header {name[:60]!r} cannot be set.")
            if not re.fullmatch(r"[\t -~]*", value := _encoded(name, filled(value, self.secrets).strip())):
                raise ToolError(f"The header {name} may hold only printable ASCII.")
            headers[name.lower()] = value
        return headers


def _encoded(name: str, value: str) -> str:
    """`Basic USER:PASSWORD` is encoded here, since nobody else has seen the password."""
    login = re.fullmatch(r"(?is)basic (.*:.*)", value) if name.lower() == "authorization" else None
    return f"Basic {b64encode(login[1].encode()).decode()}" if login else value


def _is_under(url: Url, base: Url) -> bool:
    climbs = re.search(r"(^|[/\\])\.\.([/\\;]|$)", unquote(unquote(url.path)))
    same = (url.scheme, url.authority) == (base.scheme, base.authority)
    return same and not climbs and f"{url.path}/".startswith(f"{base.path.rstrip('/')}/")


def _result(response: Response) -> ToolResult:
    shown = [f"{name}: {value}" for name, value in response.headers.items() if _WORTH_SHOWING.fullmatch(name.lower())]
    charset = re.search(r"(?i)charset=\"?([\w-]+)", response.headers.get("content-type", ""))
    try:
        text = response.body.decode(charset[1] if charset and is_charset(charset[1]) else "utf-8", "replace")
    except (LookupError, UnicodeError):
        text = response.body.decode(errors="replace")
    if "\0" in text:
        text = f"[{len(response.body):,} bytes that are not text.]"
    elif len(text) > LONGEST_RESULT:
        text = f"{text[:LONGEST_RESULT]}\n[Cut: it has {len(text):,} characters. Ask the API for less.]"
    status = f"HTTP {response.status}"
    return ToolResult("\n".join([status, *shown, "", text]).rstrip(), {"note": status}, is_error=response.status >= 400)
