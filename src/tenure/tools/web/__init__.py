"""Fetching pages, searching the web, and calling APIs."""

from typing import TYPE_CHECKING, Annotated, Any

from tenure.core.effects import Effects
from tenure.core.plugins import Host, Plugin
from tenure.core.tools import Tool, ToolResult, tool
from tenure.tools.web.addresses import Reach
from tenure.tools.web.fetch import fetch_tool
from tenure.tools.web.network import Method, Network
from tenure.tools.web.search import choose_provider, search_tool

if TYPE_CHECKING:
    from tenure.tools.web.options import Api
    from tenure.tools.web.request import Request

Body = Annotated[Any, "Text, or a JSON value"]


def plugin(host: Host, network: Network | None = None) -> Plugin:
    options = None
    if host.options:
        from tenure.tools.web.options import Options

        options = Options.model_validate(host.options)
    network = network or Network(proxy=options.proxy if options else None)
    reach = Reach(tuple(options.allow_private) if options and not host.confined else (), host.confined)
    provider = choose_provider(host.server or host, options.searxng_url if options else None)
    apis = {name: each for name, each in options.apis.items() if each.serves(host)} if options else {}
    requests = _request_tool(host, network, reach, apis)
    return Plugin(tools=(fetch_tool(network, reach), search_tool(network, provider), requests))


def _request_tool(host: Host, network: Network, reach: Reach, apis: "dict[str, Api]") -> Tool:
    def request(url: str, method: str, headers: dict[str, str] | None, body: object) -> "Request":
        from tenure.tools.web.request import Request

        return Request(method, url, headers or {}, body, network, reach, list(apis.values()), host.secrets)

    def assess(url: str, method: str, headers: dict[str, str] | None, body: Body) -> Effects:
        return request(url, method, headers, body).effects()

    async def http_request(
        url: str, method: Method = "GET", headers: dict[str, str] | None = None, body: Body = None
    ) -> ToolResult:
        return await request(url, method, headers, body).send()

    known = "; ".join(f"{name} at {each.url}{f' ({each.about})' * bool(each.about)}" for name, each in apis.items())
    http_request.__doc__ = (
        "Call an HTTP (REST) API. In a header or the URL, ${NAME} stands for the stored secret of that name. "
        "Redirects are not followed." + f" Requests to these are signed in for you: {known}." * bool(apis)
    )
    return tool(effect=assess, rare=True)(http_request)
