"""web_search, through SearXNG or Brave Search."""

import asyncio
import html
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from tenure.core.effects import Effect, Effects
from tenure.core.errors import InputError, ToolError
from tenure.core.plugins import Host
from tenure.core.text import counted, one_line
from tenure.core.tools import Tool, ToolResult, tool
from tenure.tools.web.links import echoes, valid
from tenure.tools.web.network import Network, Response
from tenure.tools.web.urls import Url, server_url

MOST_RESULTS = 10
MAX_QUERY_CHARS, MAX_QUERY_WORDS = 400, 50  # Brave's limits, kept for both so that a query means the same

_BRAVE = Url("https", "api.search.brave.com", 443, "/res/v1/web/search")
_JSON = {"Accept": "application/json"}
_UNCONFIGURED = (
    "No search provider is configured. The user can set BRAVE_API_KEY to a Brave Search key, or SEARXNG_URL "
    "(or plugins.web.searxng_url in config.yaml) to a SearXNG server. web_fetch works without either."
)


@dataclass(frozen=True)
class Hit:
    url: Url
    title: str
    snippet: str
    date: str


@dataclass(frozen=True)
class Provider:
    url: Url
    search: Callable[[Network, str], Awaitable[list[Hit]]]


def choose_provider(host: Host, searxng_url: str | None) -> Provider | None:
    if text := host.environ.get("SEARXNG_URL", "").strip() or searxng_url:
        try:
            base, login = server_url(text)
        except ValueError as error:
            raise InputError(f"SEARXNG_URL is not a usable URL: {error}. Mend it or unset it.") from None
        url = replace(base, path=base.path.rstrip("/").removesuffix("/search") + "/search")
        return Provider(url, partial(_searxng, url, login))
    if key := host.environ.get("BRAVE_API_KEY", "").strip() or host.secrets.get("BRAVE_API_KEY", "").strip():
        return Provider(_BRAVE, partial(_brave, key))
    return None


def search_tool(network: Network, provider: Provider | None) -> Tool:
    def assess(query: str) -> Effects:
        if provider is None:
            raise ToolError(_UNCONFIGURED)
        if not query.strip() or len(query) > MAX_QUERY_CHARS or len(query.split()) > MAX_QUERY_WORDS:
            raise ToolError(f"A query takes 1 to {MAX_QUERY_WORDS} words, and at most {MAX_QUERY_CHARS} characters.")
        return Effects(
            effect=Effect.EXTERNAL,
            concurrent=True,
            idempotent=True,
            hosts=(provider.url.host,),
            summary=one_line(query),
            reason=f"it sends a query to {provider.url.host}",
            source="outside",
            vouched="the query goes to the configured search provider",
        )

    @tool(effect=assess, rare=provider is None)
    async def web_search(query: str) -> ToolResult:
        """Search the web. Returns titles, URLs and snippets; read a result with web_fetch."""
        assert provider is not None
        async with network.deadline(provider.url):
            hits = (await provider.search(network, " ".join(query.split())))[:MOST_RESULTS]
        entries = [
            f"{number}. {hit.title}{f' ({hit.date})' * bool(hit.date)}\n{hit.url}\n{hit.snippet}".rstrip()
            for number, hit in enumerate(hits, 1)
        ]
        links = [str(hit.url) for hit in hits if not echoes(query, hit.url)]
        text = "\n\n".join(entries) or "No results. Try fewer or other words."
        return ToolResult(text, {"note": counted(len(hits), "result"), "links": links})

    return web_search


async def _searxng(url: Url, login: dict[str, str], network: Network, query: str) -> list[Hit]:
    if re.search(r"(?<!\S)!!", query):
        raise ToolError("SearXNG reads !! as an order to go to another site. Search without it.")
    parameters = "&".join(filter(None, [url.query, urlencode({"q": query, "format": "json"})]))
    response = await network.get(replace(url, query=parameters), _JSON | login, direct=True)
    name = f"SearXNG at {url.authority}"
    if response.status != 200:
        advice = {
            403: "The user must add `json` to search.formats in its settings.yml.",
            429: "Its limiter is holding requests back. Try later, or the user can exempt this machine.",
        }
        raise ToolError(f"{name} answered HTTP {response.status}. {advice.get(response.status, 'Check its URL.')}")
    answer = _object(response)
    hits = _hits(name, answer.get("results"), "content", "publishedDate")
    if not hits and (failed := answer.get("unresponsive_engines")):
        raise ToolError(f"{name} found nothing, and some engines failed: {one_line(str(failed), 300)}. Try later.")
    return hits


async def _brave(key: str, network: Network, query: str) -> list[Hit]:
    if not re.fullmatch(r"[!-~]+", key):
        raise ToolError("BRAVE_API_KEY holds a space or a character that no key has. The user must set it again.")
    parameters = {"q": query, "count": MOST_RESULTS, "result_filter": "web", "text_decorations": "false"}
    get = partial(network.get, replace(_BRAVE, query=urlencode(parameters)), _JSON | {"X-Subscription-Token": key})
    response = await get()
    for _ in range(2):
        if response.status == 429:  # the smallest plan takes one query a second, and models send several at once
            await asyncio.sleep(1)
            response = await get()
    if response.status in (401, 403) or (response.status == 422 and b"SUBSCRIPTION_TOKEN_INVALID" in response.body):
        raise ToolError("Brave Search refused the key. The user must check BRAVE_API_KEY.")
    if response.status in (402, 429):
        raise ToolError("Brave Search's rate limit or quota is used up. Try later, or the user can check the plan.")
    if response.status != 200:
        raise ToolError(f"Brave Search answered HTTP {response.status}. Try later, or with other words.")
    answer = _object(response)
    web = answer.get("web") or {"results": [] if answer.get("type") == "search" else None}  # absent if nothing matched
    return _hits("Brave Search", web.get("results"), "description", "page_age")


def _object(response: Response) -> dict[str, Any]:
    try:
        answer = json.loads(response.body)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}


def _hits(name: str, results: object, snippet: str, date: str) -> list[Hit]:
    if not isinstance(results, list):
        raise ToolError(f"{name} answered with something other than search results. Check its URL.")
    return [
        Hit(url, _plain(each.get("title"), 200), _plain(each.get(snippet), 400), _plain(each.get(date), 40)[:10])
        for each in results[:100]
        if isinstance(each, dict)
        for url in valid([str(each.get("url"))])
    ]


def _plain(value: object, width: int) -> str:
    return one_line(html.unescape(re.sub(r"</?strong>", "", str(value or ""))), width)
