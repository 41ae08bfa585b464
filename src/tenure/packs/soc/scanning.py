"""Runs the detections over logs."""

import copy
import ipaddress
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure import InputError
from tenure.packs.soc.detections.accounts import PROGRAMS, Accounts
from tenure.packs.soc.detections.indicators import Indicators
from tenure.packs.soc.detections.logins import Logins, is_sshd
from tenure.packs.soc.detections.matches import Matches
from tenure.packs.soc.detections.tally import Table, moment
from tenure.packs.soc.detections.web import Web
from tenure.packs.soc.findings import Triage, rank
from tenure.packs.soc.logs import files, web
from tenure.packs.soc.logs.clock import Clock
from tenure.packs.soc.logs.overlap import Overlap
from tenure.packs.soc.logs.parsing import parse
from tenure.packs.soc.logs.reading import LONGEST_LINE, DamagedError, decompressed, numbered, opened
from tenure.packs.soc.logs.record import Record, address_of
from tenure.packs.soc.quoting import counted
from tenure.plugins import require_extra

if TYPE_CHECKING:
    from tenure.packs.soc.detections.sigma.rules import Rules

_REPEATED = re.compile(r"message repeated (\d{1,9}) times: \[ ?(.*)\]\s*", re.DOTALL).fullmatch
_LAST_REPEATED = re.compile(r"(?:--- )?last message repeated (\d{1,9}) times?(?: ---)?\s*").fullmatch
_SOLARIS_ID = re.compile(r"\[ID \d+ \w+\.\w+\] ").match
_WEB_SERVERS = ("nginx", "httpd", "apache")
_MOST_HOSTS = 1000
_UNREAD_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Settings:
    threshold: int = 5  # failed attempts that make a finding
    sigma: Sequence[Path] = ()  # rules, and folders of them
    indicators: Sequence[Path] = ()
    ignore: Sequence[str] = ()  # addresses, networks and host names that are never reported
    year: int | None = None  # in which logs that give none end
    zone: tzinfo | None = None  # of stamps that give none; by default, this machine's


@dataclass(slots=True)
class _State:
    logins: Logins = field(default_factory=Logins)
    accounts: Accounts = field(default_factory=Accounts)
    web: Web = field(default_factory=Web)
    matches: Matches = field(default_factory=Matches)
    previous: dict[str, dict[str, Record]] = field(default_factory=dict)  # by log and host
    files: list[str] = field(default_factory=list)
    lines_read: int = 0
    lines_unread: int = 0
    unread: list[str] = field(default_factory=list)
    first: float = 0.0
    last: float = 0.0

    def tables(self) -> list[Table[Any]]:
        tables = [*self.logins.guessing.tables(), self.accounts.changes, self.matches.table]
        for witness in (self.web.access, self.web.errors):
            tables += [witness.misses, witness.attacks, *witness.guessing.tables()]
        return tables


class Scanner:
    """Takes lines as they come. Feeding it a log in pieces, with `state` saved between, changes no finding."""

    def __init__(self, settings: Settings | None = None, state: Mapping[str, Any] | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.warnings: list[str] = []
        self._state = _restored(state) if state else _State()
        logins, site = self._state.logins, self._state.web
        for each in (logins.guessing, site.access.guessing, site.errors.guessing, self._state.accounts):
            each.threshold = settings.threshold
        self._rules = _rules(settings.sigma, self.warnings) if settings.sigma else None
        self._lists = Indicators(map(Path, settings.indicators), self.warnings) if settings.indicators else None
        self._ignored = [_network_or_name(each) for each in settings.ignore]

    def feed(
        self,
        lines: Iterable[str],
        file: str,
        start: int = 1,
        clock: Clock | None = None,
        overlap: Overlap | None = None,
    ) -> None:
        """`start` is the number of the first line. With no `clock`, lines with no year are from the last 12 months."""
        state, clock = self._state, clock or Clock(self.settings.zone, time.time())
        if file not in state.files:
            state.files.append(file)
        previous = state.previous.setdefault(files.family(file), {})
        first, last, read = state.first or float("inf"), state.last, 0
        for number, line in enumerate(lines, start):
            if not line:
                continue
            if len(line) > LONGEST_LINE or not (record := parse(line, clock)):
                self._not_read(line, file, number, previous)
                continue
            read += 1
            record.file, record.number, record.line = file, number, line
            if (now := record.time) > last:
                last = now
            if now < first and now:
                first = now
            if record.message[:1] in "ml-[ ":  # how "message repeated" and its like start
                record = _unwrapped(record, previous)
            if len(previous) >= _MOST_HOSTS and record.host not in previous:
                previous.clear()
            previous[record.host] = record
            if not (overlap and _is_counted(record) and overlap.is_copy(record)):
                self._detect(record, clock)
        state.first, state.last, state.lines_read = first if last else 0.0, last, state.lines_read + read

    def _not_read(self, line: str, file: str, number: int, previous: dict[str, Record]) -> None:
        if line.strip():
            previous.clear()  # a "last message repeated" may mean this one
            self._state.lines_unread += 1
            if len(self._state.unread) < _UNREAD_SHOWN:
                self._state.unread.append(f"{file}:{number}")
            if self._lists and len(line) <= LONGEST_LINE:  # they need no more than its text
                self._lists.see(Record(0.0, "", "", "", line, file=file, number=number, line=line), self._state.matches)

    def _detect(self, record: Record, clock: Clock) -> None:
        state, program = self._state, record.program
        if record.request:
            state.web.see(record, record.request, state.logins.timeline)
        elif program == "sshd" or is_sshd(program):
            state.logins.see_sshd(record)
        elif program in PROGRAMS:
            state.accounts.see(record)
        elif not program.startswith(_WEB_SERVERS):
            state.logins.see_other(record)
        elif request := web.request_in(record.message, clock):
            record.request = request
            state.web.see(record, request, state.logins.timeline)
        if self._rules:
            self._rules.see(record, state.matches)
        if self._lists:
            self._lists.see(record, state.matches)

    def result(self) -> Triage:
        """All that was found so far. More lines may follow."""
        state = self._state
        logins = copy.deepcopy(state.logins) if state.logins.held else state.logins
        logins.settle()
        found = [
            *logins.guessing.findings(),
            *logins.guessing.distributed(self._is_ignored),
            *state.web.access.guessing.distributed(self._is_ignored),
            *state.accounts.findings(),
            *state.web.findings(),
            *state.matches.findings(),
        ]
        found = [each for each in found if not self._is_ignored(each.source)]
        return Triage(
            findings=tuple(sorted(found, key=rank)),
            files=tuple(state.files),
            lines_read=state.lines_read,
            lines_unread=state.lines_unread,
            unread=tuple(state.unread),
            sigma_rules=len(self._rules or ()),
            first=moment(state.first),
            last=moment(state.last),
            timeline=logins.timeline.periods(),
            warnings=(*self.warnings, *self._overflows()),
        )

    def state(self) -> dict[str, Any]:
        """Plain JSON, from which another Scanner can go on."""
        from pydantic import TypeAdapter

        state = self._state
        for previous in state.previous.values():
            for record in previous.values():
                record.fields = None
        saved: dict[str, Any] = TypeAdapter(_State).dump_python(state, mode="json")
        return saved

    def forget(self, before: datetime) -> None:
        """Drop what has been quiet since then, so that a source which returns is a new finding."""
        state, limit = self._state, before.timestamp()
        state.logins.settle(limit)
        for table in state.tables():
            table.forget(limit)
        timeline = state.logins.timeline
        timeline.steps = {start: each for start, each in timeline.steps.items() if start + timeline.seconds > limit}

    def rename(self, names: Mapping[str, str]) -> None:
        """Files were rotated, so their lines are cited under the new names."""
        state = self._state
        for tally in (tally for table in state.tables() for tally in table.rows.values()):
            tally.lines = {names.get(file, file): lines for file, lines in tally.lines.items()}
        for held in (each for connection in state.logins.held.values() for each in connection):
            held.record = replace(held.record, file=names.get(held.record.file, held.record.file))
        state.files = [file for file in state.files if file not in names]

    def _is_ignored(self, source: str) -> bool:
        address = address_of(source) if self._ignored else None
        return any(each == source if isinstance(each, str) else address and address in each for each in self._ignored)

    def _overflows(self) -> Iterator[str]:
        tables = self._state.tables()
        if dropped := sum(table.dropped for table in tables):
            most = counted(max(table.heaviest_dropped for table in tables), "event")
            yield (
                f"There were too many sources to keep. The least active were dropped {dropped:,} times, each with at "
                f"most {most}, so some findings may be missing and some counts too low."
            )


def scan(paths: Iterable[Path | str], settings: Settings | None = None) -> Triage:
    """Files, folders, and `-` for the standard input."""
    scanner, overlap = Scanner(settings), Overlap()
    zone = scanner.settings.zone
    for log in files.in_order(map(Path, paths), zone, scanner.settings.year, scanner.warnings):
        piped = str(log.path) == files.STDIN
        name = "stdin" if piped else str(log.path).encode(errors="replace").decode()
        clock, last = Clock(zone, log.until, log.year), 0
        scanner.feed([], name)
        with nullcontext(_stdin()) if piped else opened(log.path) as stream:
            try:
                for number, lines in numbered(stream):
                    scanner.feed(lines, name, number, clock, overlap if log.overlaps else None)
                    last = number + len(lines) - 1
            except DamagedError as error:
                scanner.warnings.append(f"{name} is damaged after {counted(last, 'line')}: {error}")
    scanner.warnings += overlap.warnings()
    return scanner.result()


def _is_counted(record: Record) -> bool:
    """Roughly, by a built-in detection. The room for comparing logs is kept for these."""
    if request := record.request:
        return not 0 < request.status < 400
    return is_sshd(record.program) or record.program in PROGRAMS or "auth" in record.message


def _stdin() -> Any:
    if not (stream := getattr(sys.stdin, "buffer", None)):
        raise InputError("The standard input is closed.")
    return decompressed(stream, "The input")


def _unwrapped(record: Record, previous: Mapping[str, Record]) -> Record:
    """The message that a line stands for, and how many times."""
    record.message = record.message.lstrip(" ")
    if found := _SOLARIS_ID(record.message):
        record.message = record.message[found.end() :]
    if found := _REPEATED(record.message):
        record.times, record.message = int(found[1]), found[2]
    elif found := _LAST_REPEATED(record.message):
        candidates = [previous.get(record.host)] if record.host else previous.values()
        if earlier := max(filter(None, candidates), key=lambda each: (each.time, each.number), default=None):
            place = {"time": record.time, "file": record.file, "number": record.number, "line": record.line}
            return replace(earlier, times=int(found[1]), **place)  # type: ignore[arg-type]
    return record


def _rules(paths: Iterable[Path], warnings: list[str]) -> "Rules":
    require_extra("sigma")
    from tenure.packs.soc.detections.sigma.rules import Rules

    return Rules(map(Path, paths), warnings)


def _restored(state: Mapping[str, Any]) -> _State:
    from pydantic import TypeAdapter

    return TypeAdapter(_State).validate_python(state)


def _network_or_name(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | str:
    try:
        return ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        if not re.fullmatch(r"(?i)[\w.-]*[a-z][\w.-]*", text.strip()):
            raise InputError(f"`{text[:80]}` is not an address, a network or a host name.") from None
        return text.strip().lower().rstrip(".")
