"""Finds the indicators in what a model wrote, and says which of them its evidence lacks."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_DOT = r"(?:\\?\.|[\[({](?:\.|dot)[\])}])"
_PATTERNS = {
    "url": r"\b(?:h[tx]{2}ps?|ftp)(?::|\[:\])//[^\s<>\"'`\\]{1,2000}",
    "email": rf"(?<![\w.+-])[\w.+-]{{1,64}}(?:@|\[@\]|\[at\])(?:[\w-]{{1,63}}{_DOT}){{1,10}}[a-z]{{2,24}}\b",
    "ipv6": r"(?<![a-z0-9:])(?=[\da-f:]{0,30}::|(?:[\da-f]{1,4}:){7})[\da-f:]{2,39}(?:(?:\.\d{1,3}){3})?(?![a-z0-9])",
    "domain": rf"(?<![^\W_])(?<![.-])(?:[^\W_][\w-]{{0,62}}{_DOT}){{1,10}}(?:xn--[\w-]+|[^\W\d_]{{2,24}})(?![^\W_])",
    "ipv4": rf"(?<!\d)(?<!\d\.)\d{{1,3}}(?:{_DOT}\d{{1,3}}){{3}}(?:/\d\d?)?(?!\d)",
    "hash": r"(?<![a-z0-9-])(?:[0-9a-f]{32,128}|(?=\d*[a-f])[0-9a-f]{12})(?![a-z0-9])",  # the short one is an id
    "advisory": r"\b(?:cve[-\u2010-\u2015]\d{4}[-\u2010-\u2015]\d{4,7}|ghsa(?:-\w{4}){3})\b",
}
_ANY = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()), re.IGNORECASE)
_EACH = [re.compile(f"(?P<{kind}>{pattern})", re.IGNORECASE) for kind, pattern in _PATTERNS.items()]
# Advice names such files and settings, and none of these endings is a top-level domain.
_NO_DOMAIN = re.compile(r"plugins\..*|.*\.(?:log|conf|cfg|gz|json|jsonl|yaml|yml|txt|service|deny|allow|html|js)")


@dataclass(frozen=True)
class Mention:
    value: str  # in its usual spelling
    start: int
    end: int


def legible(text: str) -> str:
    """With no invisible marks or wide letters, which would let an indicator pass unseen."""
    if text.isascii():
        return text
    return "".join(each for each in unicodedata.normalize("NFKC", text) if unicodedata.category(each) != "Cf")


def mentions(text: str) -> Iterator[Mention]:
    """Addresses, networks, domains, URLs, email addresses, hashes and advisories, defanged or not."""
    found = (each for each in _ANY.finditer(text) if not (each["domain"] and _in_a_path(text, each.start())))
    return filter(None, map(_mention, found))


def known(evidence: Iterable[str]) -> set[str]:
    """With the parts of each: the host of a URL, and the domains above a host."""
    texts = [legible(re.sub(r"\\[nrt]", " ", each)) for each in evidence]  # as JSON spells line ends
    found = {m.value for text in texts for each in _EACH for m in map(_mention, each.finditer(text)) if m}
    above = (value.split(".", cut)[-1] for value in found if value[-1].isalpha() for cut in range(1, value.count(".")))
    return found | {value.partition("/")[0] for value in found} | set(above)


def lacking(text: str, evidence: Iterable[str]) -> list[str]:
    claimed = dict.fromkeys(each.value for each in mentions(legible(text)))
    held = known(evidence) if claimed else set()
    return [each for each in claimed if each not in held]


def _in_a_path(text: str, at: int) -> bool:
    return text.endswith("/", 0, at) and not text.endswith("//", 0, at)


def _mention(found: re.Match[str]) -> Mention | None:
    kind, text = found.lastgroup, found[0]
    if kind == "url":
        text = text.rstrip(".,;:!?)]*_")
    elif kind == "ipv6" and not text.endswith("::"):
        text = text.rstrip(":")
    value = re.sub(r"\[@\]|\[at\]", "@", re.sub(_DOT, ".", text.lower())).replace("[:]", ":")
    value = re.sub("[\u2010-\u2015]", "-", re.sub("^h[tx]{2}p", "http", value)).rstrip("/")
    if kind == "ipv6":
        try:
            address = ipaddress.IPv6Address(value)
        except ValueError:
            return None
        value = str(address.ipv4_mapped or address)
    elif kind == "ipv4":
        value = value.removesuffix("/32")
    if value == "::" or (kind == "domain" and _NO_DOMAIN.fullmatch(value)):
        return None
    return Mention(value, found.start(), found.start() + len(text))
