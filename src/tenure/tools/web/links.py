"""Where a URL came from. One that the model had no hand in cannot carry what the model knows, so it needs no question.

A result lists the links that it vouches for in `display["links"]`. Its text is never read again, because that
also holds the model's own words.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, unquote_plus

from tenure.core.context import Context
from tenure.core.events import CallFinished, RunStarted
from tenure.policy.taint import said_by_user
from tenure.tools.web.urls import Url

MOST_PASSED_ON = 100

_START = re.compile(r"(?<![a-z0-9])https?://|(?<![\w./@-])www\.", re.IGNORECASE)
# Up to a space, a quote, a bracket that it did not open, or East Asian punctuation.
_PLAIN = r"""[^\s<>"`\\()\[\]\u2018-\u201f\u3001\u3002\u300c-\u300f\uff01\uff08\uff09\uff0c\uff1b\uff1f]"""
_REST = re.compile(rf"(?:{_PLAIN}|\({_PLAIN}*+\)|\[{_PLAIN}*+\])*+")
_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,16}|[A-Z]{1,8})?\d{0,4}")
_SOURCES = {"web_fetch": "a fetched page", "web_search": "a search result"}


@dataclass(frozen=True)
class Origin:
    source: str
    composed: bool = False  # it was reached by way of a URL that the model wrote


def links_in(text: str) -> list[Url]:
    """Each whole URL, with and without the punctuation that may end the sentence instead."""
    found: dict[Url, None] = {}
    end = 0
    while (start := _START.search(text, end)) and (rest := _REST.match(text, start.end())):
        end = rest.end()
        whole = text[start.start() : end]
        for scheme in ("",) if start[0].endswith("/") else ("https://", "http://"):
            found |= dict.fromkeys(valid(scheme + each for each in (whole.rstrip(".,;:!?'*_~"), whole)))
    return list(found)


def valid(texts: Iterable[str]) -> list[Url]:
    urls = []
    for text in texts:
        try:
            urls.append(Url.parse(text))
        except ValueError:
            continue  # it could not be fetched, so there is nothing to vouch for
    return urls


def origin(context: Context, url: Url) -> Origin | None:
    if any(url in links_in(text) for text in said_by_user(context)):
        return Origin("your message")
    found = None
    for event in context.events:
        match event:
            case RunStarted(settings=settings) if str(url) in settings.links:
                return Origin("your message or a page, by way of the run that delegated")
            case CallFinished(outcome="ok") if event.tool in _SOURCES and str(url) in event.display.get("links", ()):
                found = Origin(_SOURCES[event.tool], bool(event.display.get("composed")))
                if not found.composed:
                    return found
    return found


def passed_on(context: Context, task: str) -> tuple[str, ...]:
    """The links of a task that is being delegated, as far as the model had no hand in them."""
    return tuple(
        str(url) for url in links_in(task)[:MOST_PASSED_ON] if (it := origin(context, url)) and not it.composed
    )


def same_site(one: Url, other: Url) -> bool:
    return one.authority.removeprefix("www.") == other.authority.removeprefix("www.")


def may_reflect(request: Url, link: Url) -> bool:
    """Whether the model, by writing `request`, could have made the answer hold `link`."""
    seen = _decoded(str(link))
    if same_site(request, link):  # that site has had the request already, so it would learn nothing new
        values = [(value or name).lower() for name, value in parse_qsl(request.query, keep_blank_values=True)]
        inside = link.target != "/" and _decoded(link.target) in _decoded(request.query)
        return link.target == request.target or inside or any(len(each) > 3 and each in seen for each in values)
    # A server can decode what no comparison would spot, so only a path of plain words is taken to hide nothing.
    words = re.split(r"[/._-]", request.path)
    if request.query or not all(map(_WORD.fullmatch, words)):
        return True
    labels = request.host.split(".")[:-2]
    telling = {word.lower() for word in (*words, *labels) if len(word) > 3} - {"html", "index", "docs"}
    return link.host in request.path.lower() or any(word in seen for word in telling)


def echoes(query: str, link: Url) -> bool:
    """Whether a search result's URL may have been made from the query. Mere words in common are to be expected."""
    words = [word for word in _decoded(query).split() if not word.startswith(("!", ":", "site:"))]
    phrase, seen = " ".join(words), _decoded(str(link))
    spelled_out = any(
        word in seen or _decoded(link.authority + link.target).rstrip("/") in word
        for word in words
        if "/" in word or len(word) >= 20
    )
    return spelled_out or bool(phrase and phrase in (seen if len(words) > 1 else _decoded(link.query)))


def _decoded(text: str) -> str:
    return unquote(unquote_plus(text)).lower()
