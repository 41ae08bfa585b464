"""The user's lists of addresses, networks, domains, links and hashes."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tenure import InputError
from tenure.packs.soc.detections.logins import is_sshd
from tenure.packs.soc.detections.matches import Match, Matches
from tenure.packs.soc.detections.peers import peer
from tenure.packs.soc.logs.reading import read_text
from tenure.packs.soc.logs.record import Record, address_of, is_address, source_of
from tenure.packs.soc.quoting import counted

_MOST_BYTES = 64 * 2**20
_FANGS = (
    (re.compile(r"(?i) ?[\[({](?:\.|dot)[\])}] ?|\\\."), "."),
    (re.compile(r"\[(:|/|://)\]"), r"\1"),
    (re.compile(r"(?i)\bh(?:xx|\*\*)p(?=s?:)"), "http"),
)
_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*|^\s*[;!].*")
_CELL = re.compile(r'\s*(?:"((?:[^"]|"")*)"\s*|([^,;\t|]*))([,;\t|]|$)')
_COLUMN = re.compile(
    r"(?:(?:src|dst|source|dest|destination|file)[ _-]?)?(?:indicator|ioc|observable|value|ip(?:v[46])?|address|cidr"
    r"|network|domain|host|hostname|fqdn|url|hash|md5|sha-?1|sha-?256|sha-?512)s?(?:[ _-]?(?:address|value|hash|name))?"
).fullmatch
_HASH = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}").fullmatch
_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.){1,20}(?:[a-z]{2,24}|xn--[a-z0-9-]+)").fullmatch
_PLACE = re.compile(r"(?:[a-z]+://)?(?:\*?\.)?(\[[0-9a-f:.]+\]|[^/:\s]+)(?::\d+)?(/\S*)?").fullmatch
_SINKHOLES = ("0.0.0.0", "127.0.0.1")  # how a hosts file starts a line
_WORDS = re.compile(r"[a-z0-9_.-]{4,}+").findall
_IPV6 = re.compile(r"(?<![\w:])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?![\w:])").findall


class Indicators:
    def __init__(self, paths: Iterable[Path], warnings: list[str]) -> None:
        self._exact: set[str] = set()  # addresses and hashes
        self._networks: dict[tuple[int, int], dict[int, str]] = {}  # by version and host bits
        self._places: dict[str, set[str]] = {}  # the paths listed on each host; an empty one stands for all
        for path in paths:
            self._load(path, warnings)

    def _load(self, path: Path, warnings: list[str]) -> None:
        columns: list[int] = []
        skipped: list[int] = []
        loaded = 0
        for number, line in enumerate(read_text(path, _MOST_BYTES), 1):
            if not loaded and (named := _columns(line)):
                columns, skipped = named, []
            elif any(cells := _cells(_COMMENT.sub("", line) if '"' not in line or line.startswith("#") else line)):
                chosen = [cells[each] for each in columns if each < len(cells)]
                if added := sum(map(self._add, chosen)) if columns else self._add_leading(cells):
                    loaded += added
                else:
                    skipped.append(number)
        if not loaded:
            raise InputError(f"{path} holds no address, network, domain, link or hash.")
        if skipped:
            warnings.append(f"{path}: no indicator on {counted(len(skipped), 'line')}, starting at line {skipped[0]}.")

    def _add_leading(self, cells: list[str]) -> int:
        """The first indicator of a row and those right after it. What follows other words is a remark."""
        words = [word for cell in cells for word in re.sub(r"(?<=\d) ?- ?(?=\d+\.)", "-", cell).split()]
        if len(words) > 1 and words[0] in _SINKHOLES:
            del words[0]
        added = 0
        for word in words:
            if not (added and "://" in word) and self._add(word):
                added += 1
            elif added:
                break
        return added

    def _add(self, text: str) -> bool:
        text = text.strip("'\"<>,. ").lower()
        if _HASH(text):
            self._exact.add(text)
        elif address_of(text):
            self._exact.add(source_of(text))
        elif networks := _networks(text):
            for network in networks:
                bits = network.max_prefixlen - network.prefixlen
                self._networks.setdefault((network.version, bits), {})[int(network[0]) >> bits] = str(network)
        elif found := _PLACE(text):
            return self._add_place(found[1].strip("[]"), (found[2] or "").rstrip("/"), "://" in text)
        else:
            return False
        return True

    def _add_place(self, host: str, path: str, is_link: bool) -> bool:
        if address_of(host):
            if is_link or not path:  # and not a network with an impossible length
                self._exact.add(source_of(host))
            return is_link or not path
        with suppress(UnicodeError):
            if _DOMAIN(host := host.encode("idna").decode()):
                self._places.setdefault(host, set()).add(path)
                return True
        return False

    def see(self, record: Record, matches: Matches) -> None:
        hits = dict(self._hits(_searched(record)))
        other_end = peer(record) if hits else ""
        for listed, word in hits.items():
            technique = "T1204.002" if _HASH(word) else "T1071"
            if word == other_end:
                match = Match("indicator", listed, listed, f"{word} is on an indicator list", "high", 0.9, "T1595")
                matches.note(record, match, word)
            elif other_end:  # who wrote it, so the listed party is not to blame
                title = f"{other_end} sent the indicator {listed}"
                matches.note(
                    record, Match("indicator", f"sent {listed}", listed, title, "medium", 0.5, technique), other_end
                )
            else:
                match = Match(
                    "indicator",
                    f"named {listed}",
                    listed,
                    f"A log names the indicator {listed}",
                    "high",
                    0.7,
                    technique,
                )
                matches.note(record, match, word if is_address(word) and not is_sshd(record.program) else "")

    def _hits(self, text: str) -> Iterator[tuple[str, str]]:
        """Each indicator as it is listed, with what matched it."""
        words = [word.strip(".-") for word in _WORDS(text)]
        if "::" in text or text.count(":") >= 7:
            words += filter(None, map(source_of, _IPV6(text)))
        for word in words:
            if word in self._exact:
                yield word, word
            elif "." not in word and ":" not in word:
                continue
            elif not is_address(word):
                yield from self._domain_hits(word, text)
            elif self._networks and (address := address_of(word)):
                for (version, bits), networks in self._networks.items():
                    if version == address.version and (network := networks.get(int(address) >> bits)):
                        yield network, word

    def _domain_hits(self, word: str, text: str) -> Iterator[tuple[str, str]]:
        domain = word[-253:]
        while self._places and "." in domain:
            yield from ((domain + path, word) for path in self._places.get(domain, ()) if domain + path in text)
            domain = domain.partition(".")[2]


def _searched(record: Record) -> str:
    """The line but for its head, which names the machine that wrote it."""
    whole = record.request or (record.fields and "MESSAGE" not in record.fields)
    return (record.line if whole else record.message).lower().replace("\\/", "/").replace("%2f", "/")


def _cells(line: str) -> list[str]:
    for pattern, plain in _FANGS:
        line = pattern.sub(plain, line)
    cells, at = [], 0
    while found := _CELL.match(line, at):
        cells.append((found[1] or found[2] or "").strip())
        if not found[3]:
            break
        at = found.end()
    return cells


def _columns(line: str) -> list[int]:
    """If this is a header, even a commented one, the columns that hold indicators."""
    cells = _cells(line.lstrip("# ").lower())
    if (line.startswith("#") and len(cells) < 3) or any(re.search(r"\w[.:]\w|\w{32}", cell) for cell in cells):
        return []
    return [index for index, cell in enumerate(cells) if _COLUMN(cell)]


def _networks(text: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        if "-" not in text:
            return [ipaddress.ip_network(text, strict=False)]
        kind = ipaddress.IPv6Address if ":" in text else ipaddress.IPv4Address
        first, last = (kind(each.strip()) for each in text.split("-"))
        return list(ipaddress.summarize_address_range(first, last))
    except ValueError:
        return []
