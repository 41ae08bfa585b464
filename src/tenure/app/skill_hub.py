"""Wires the hub to the config, the library and the network."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urljoin

from tenure.app import skills
from tenure.app.hosts import places
from tenure.app.system import System
from tenure.core.errors import InputError, TenureError
from tenure.skills.diffs import diff
from tenure.skills.hub.catalogue import Catalogue, ranked
from tenure.skills.hub.installs import Installs, Outcome, Refusal, source_of
from tenure.skills.hub.sources import Source, parse
from tenure.tools.web.network import Network, Response
from tenure.tools.web.urls import Url

MOST_REDIRECTS = 5


@dataclass(frozen=True)
class OnOffer:
    name: str
    description: str
    source: str
    installed: bool


def search(system: System, words: str, sources: Sequence[str] = ()) -> tuple[list[OnOffer], list[str]]:
    """The best first, and why some sources could not be read. Without `sources`, the configured ones."""
    with open_catalogue(system) as catalogue:
        offers, failures = catalogue.gather(sources)
        have = {source_of(each).whole for each in installs(system).installed()}
    found = [OnOffer(e.name, e.description, str(e.source), e.source.whole in have) for e in ranked(offers, words)]
    return found, list(map(system.redact, failures))


def origins(system: System, name: str | None = None) -> list[dict[str, Any]]:
    """Where installed skills came from. One that is named also has the `diff` of the user's edits."""
    hub = installs(system)
    found = hub.installed([name] if name else ())
    rows = [
        {"name": e.name, "source": str(source_of(e)), "revision": e.revision, "hash": e.digest, "pinned": e.pinned}
        | {"edited": hub.stock.digest(e.name) != e.digest}
        for e in found
    ]
    if name:
        base, present = hub.sides(found[0])
        rows[0]["diff"] = diff(base, present.files)
    return rows


def report(system: System, results: Sequence[Outcome | Refusal], dry_run: bool) -> dict[str, Any]:
    done = [
        {key: value for key, value in vars(each).items() if key != "changes"} | diffs_of(each)
        for each in results
        if isinstance(each, Outcome)
    ]
    refused = [{"name": e.name, "reason": system.redact(str(e.error))} for e in results if isinstance(e, Refusal)]
    return {"skills": done, "refused": refused, "dry_run": dry_run}


def diffs_of(outcome: Outcome) -> dict[str, str]:
    return {key: diff(*pair) for key, pair in outcome.changes.items()}


def installs(system: System, dry_run: bool = False) -> Installs:
    return Installs(skills.library(system), places(system).origins, dry_run)


@contextmanager
def open_catalogue(system: System) -> Iterator[Catalogue]:
    config = system.config.skills
    github = system.server.environ.get("TENURE_GITHUB_URL") or config.github_url
    configured = []
    for number, text in enumerate(config.sources, 1):
        try:
            configured.append(parse(text, github, here=system.server.home))
        except InputError as error:
            raise InputError(
                f"Entry {number} of `skills.sources` in {system.server.home / 'config.yaml'}: {error}"
            ) from None

    def token() -> str:
        found = (
            place.get(name)
            for place in (system.server.environ, system.secrets)
            for name in ("GITHUB_TOKEN", "GH_TOKEN")
        )
        return next(filter(None, found), "").strip()

    network = Network(proxy=(system.config.plugins.get("web") or {}).get("proxy"), seconds=120)
    with ExitStack() as opened:
        yield Catalogue(
            opened=opened,
            configured=configured,
            github=github,
            token=token,
            get=partial(_download, network, config.download_hosts),
            environ=system.server.environ,
            only_configured=system.confined,
            warn=lambda text: system.announce(system.redact(text)),
        )


def _download(network: Network, other_hosts: tuple[str, ...], source: Source, link: str) -> bytes | None:
    """An index may lead only to its own server and to `other_hosts`, and only its own gets the login."""
    own = before = _url(source.location)
    for _ in range(MOST_REDIRECTS + 1):
        url = _url(link, str(before))
        if url.authority != own.authority and url.authority not in map(str.lower, other_hosts):
            raise InputError(
                f"{own.authority} leads to {url.authority}, which you have not named, so it was not contacted. "
                "To allow that, add it to `skills.download_hosts` in config.yaml."
            )
        if (before.scheme, url.scheme) == ("https", "http"):
            raise InputError(f"{own.authority} leads from https to plain http, which is refused.")
        headers = {"Authorization": source.login} if source.login and url.authority == own.authority else {}
        response = asyncio.run(_get(network, url, headers))
        if response.status in (301, 302, 303, 307, 308) and "location" in response.headers:
            before, link = url, response.headers["location"]
        elif response.status in (404, 410):
            return None
        elif response.status != 200:
            advice = (
                "Write a login as https://USER:TOKEN@HOST." if response.status in (401, 403) else "Try again later."
            )
            raise TenureError(f"{url.authority} answered with status {response.status}. {advice}")
        else:
            return response.body
    raise TenureError(f"{own.authority} redirects more than {MOST_REDIRECTS} times.")


async def _get(network: Network, url: Url, headers: dict[str, str]) -> Response:
    async with network.deadline(url):
        return await network.get(url, headers)


def _url(text: str, base: str = "") -> Url:
    try:
        return Url.parse(urljoin(base, text))
    except ValueError as error:
        raise InputError(f"A URL of the index cannot be used: {error}.") from None
