"""Counting in bounded memory."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from tenure.packs.soc.findings import Finding
from tenure.packs.soc.logs.record import Record

CAPACITY = 20_000  # tallies in one table
MOST_LINES = 1000  # cited by one finding
_OWN_LINES = 20  # that every tally may cite
_SHARED_LINES = 50_000  # that a table's tallies may cite beyond those
_MOST_USERS = 50
_MOST_HOSTS = 10
_QUOTES = 5
_QUOTE_LENGTH = 400
NAME_LENGTH = 100


@dataclass(slots=True)
class Tally:
    count: int = 0
    first: float = 0.0
    last: float = 0.0
    cited: int = 0
    uncited: int = 0
    lines: dict[str, list[int]] = field(default_factory=dict)
    users: dict[str, int] = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)

    def weight(self) -> float:
        """A full table drops its lightest tallies."""
        return self.count

    def finding(self, kind: str, source: str, key: str = "", opening: str = "", **details: Any) -> Finding:
        """`key` tells apart the findings of one kind and source. `opening` stands in for the first line in the id."""
        identity = "\n".join([kind, source, key, opening or self.evidence[0]]).encode(errors="replace")
        cited = {file: tuple(sorted(set(lines))) for file, lines in self.lines.items()}
        file = next(iter(cited))
        known: dict[str, Any] = {
            "id": hashlib.sha256(identity).hexdigest()[:12],
            "count": self.count,
            "file": file,
            "lines": cited.pop(file),
            "other_files": cited,
            "uncited": self.uncited,
            "users": tuple(sorted(self.users, key=lambda user: -self.users[user])),
            "hosts": tuple(self.hosts),
            "first": moment(self.first),
            "last": moment(self.last),
            "evidence": tuple(self.evidence),
        }
        return Finding(kind=kind, source=source, **known | details)


def joined(tallies: Sequence[Tally]) -> Tally:
    """When and where they all were, and their lines."""
    whole = Tally(first=min((e.first for e in tallies if e.first), default=0.0), last=max(e.last for e in tallies))
    whole.hosts = list(dict.fromkeys(host for each in tallies for host in each.hosts))[:_MOST_HOSTS]
    whole.evidence = [each.evidence[0] for each in tallies[:_QUOTES]]
    for each in tallies:
        if whole.cited + each.cited > MOST_LINES and whole.cited:
            whole.uncited += each.cited + each.uncited
            continue
        whole.cited, whole.uncited = whole.cited + each.cited, whole.uncited + each.uncited
        for file, lines in each.lines.items():
            whole.lines.setdefault(file, []).extend(lines)
    return whole


T = TypeVar("T", bound=Tally)


@dataclass(slots=True)
class Table(Generic[T]):
    rows: dict[str, T] = field(default_factory=dict)
    shared: int = 0  # lines cited beyond each tally's own
    dropped: int = 0  # tallies
    heaviest_dropped: int = 0  # the greatest count among them

    def open(self, key: str, tally: T) -> T:
        if len(self.rows) >= CAPACITY:
            self._halve()
        self.rows[key] = tally
        return tally

    def _halve(self) -> None:
        weights = {key: tally.weight() for key, tally in self.rows.items()}
        lightest = [self.rows.pop(key) for key in sorted(weights, key=weights.__getitem__)[: CAPACITY // 2]]
        self.dropped += len(lightest)
        self.heaviest_dropped = max(self.heaviest_dropped, *[each.count for each in lightest])
        self.shared -= sum(each.cited - _OWN_LINES for each in lightest if each.cited > _OWN_LINES)

    def add(self, tally: T, record: Record, user: str, count: int) -> None:
        tally.count += count
        if time := record.time:
            if time > tally.last:
                tally.last = time
            if time < tally.first or not tally.first:
                tally.first = time
        if user and ((user := user[:NAME_LENGTH]) in tally.users or len(tally.users) < _MOST_USERS):
            tally.users[user] = tally.users.get(user, 0) + count
        if (host := record.host[:NAME_LENGTH]) not in tally.hosts and host and len(tally.hosts) < _MOST_HOSTS:
            tally.hosts.append(host)
        if tally.cited >= _OWN_LINES:
            if tally.cited >= MOST_LINES or self.shared >= _SHARED_LINES:
                tally.uncited += 1
                return
            self.shared += 1
        elif len(tally.evidence) < _QUOTES:
            tally.evidence.append(quote(record))
        tally.cited += 1
        tally.lines.setdefault(record.file, []).append(record.number)

    def remove(self, key: str) -> T:
        tally = self.rows.pop(key)
        self.shared -= max(0, tally.cited - _OWN_LINES)
        return tally

    def forget(self, before: float) -> None:
        for key in [key for key, tally in self.rows.items() if 0 < tally.last < before]:
            self.remove(key)


def quote(record: Record) -> str:
    line = record.line.rstrip()
    if len(line) > _QUOTE_LENGTH and record.fields and record.program and record.message:
        line = f"{record.host} {record.program}[{record.pid}]: {record.message}"  # JSON may hold it anywhere
    return line if len(line) <= _QUOTE_LENGTH else line[: _QUOTE_LENGTH - 1] + "…"


def moment(time: float) -> datetime | None:
    return datetime.fromtimestamp(time, UTC) if time else None
