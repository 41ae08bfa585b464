"""One scan of what the logs have gained. All of this blocks.

The places in the files, the counts and what is owed to the outside are stored in one transaction. So a crash before it
repeats the reading but nothing else, and after it the next scan pays what is owed.
"""

import base64
import hashlib
import json
import time
import zlib
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tenure import Host, InputError
from tenure.packs.soc import ocsf, record, scanning, siem
from tenure.packs.soc.findings import SEVERITIES, Finding
from tenure.packs.soc.locking import turn
from tenure.packs.soc.logs import files
from tenure.packs.soc.logs.clock import DAY, Clock, zone_named
from tenure.packs.soc.logs.overlap import Overlap
from tenure.packs.soc.logs.record import Record
from tenure.packs.soc.quoting import counted
from tenure.packs.soc.remedies.ledger import Ledger
from tenure.packs.soc.team import incidents
from tenure.packs.soc.watch import following, members
from tenure.packs.soc.watch.following import Cursor
from tenure.packs.soc.watch.members import Member
from tenure.packs.soc.watch.notices import Notify, listing
from tenure.packs.soc.watch.settings import COLLECTION, Settings

QUIET = timedelta(days=1)  # by the logs' own clock; a source that returns after that is a new finding
SIEM_PATIENCE = 600  # seconds
PLACES, COUNTS, OWED, LAST, EXPIRED = "places", "counts", "owed", "last", "expired"


@dataclass
class Scan:
    lines_read: int = 0
    lines_unread: int = 0
    new: list[Finding] = field(default_factory=list)  # the gravest first
    updated: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    pushed: siem.Standing = field(default_factory=siem.Standing)

    def as_json(self) -> dict[str, Any]:
        findings = {"new": [each.as_json() for each in self.new], "updated": [each.as_json() for each in self.updated]}
        counts = {"lines_read": self.lines_read, "lines_unread": self.lines_unread}
        return findings | counts | {"warnings": self.warnings, "siem": asdict(self.pushed)}


def detecting(settings: Settings) -> scanning.Settings:
    return scanning.Settings(
        threshold=settings.threshold,
        sigma=list(map(Path, settings.sigma)),
        indicators=list(map(Path, settings.indicators)),
        ignore=settings.ignore,
        zone=zone_named(settings.tz) if settings.tz else None,
    )


def scan(host: Host, settings: Settings, notify: Notify) -> Scan:
    if not settings.logs:
        raise InputError("No log is watched yet. Begin with: tenure soc init /var/log/auth.log")
    with turn(host, "scan"):
        _pay(host, notify)
        host.records(COLLECTION).put_all((current := _Round(host, settings)).run())
        _pay(host, notify)
        _expire(host, settings.keep_days)
    pushed = siem.flush(host)
    if pushed.failing_since and time.time() - pushed.failing_since > SIEM_PATIENCE:
        text = f"{pushed.to}: {pushed.error}. Events are kept, and each scan tries again."
        notify(f"soc-siem:{pushed.failing_since}", "The SIEM cannot be reached", text)
    if pushed.dropped:
        text = f"{siem.MOST_WAITING:,} events wait, so the least grave are dropped. `tenure soc findings` has them all."
        notify(f"soc-siem-full:{pushed.failing_since}", "Events for the SIEM are being dropped", text)
    return replace(current.scan, pushed=pushed)


class _AcrossLogs(Overlap):
    """A log and its rotated copy never tell of the same event, however alike their lines."""

    def is_copy(self, record: Record) -> bool:
        return super().is_copy(replace(record, file=files.family(record.file)))


class _Round:
    def __init__(self, host: Host, settings: Settings) -> None:
        self.kept, self.settings, self.scan = host.records(COLLECTION), settings, Scan()
        self.detecting = detecting(settings)
        self.of_rules: list[str] | None = None  # warnings; None unless the scanner was needed

    def run(self) -> dict[str, Any]:
        """Returns the records to store."""
        scan, before = self.scan, self.kept.get(PLACES) or {"watched": [], "cursors": []}
        last = self.kept.get(LAST) or {"warnings": [], "of_rules": [], "lines": 0}
        places, changes = self._read(before), dict[str, Any]()
        alarming: list[Finding] = []
        owed: dict[str, Any] = {"findings": [], "events": [], "notices": []}
        if self.of_rules is not None:
            changes[COUNTS] = self._weigh(owed, alarming)
        of_rules = last["of_rules"] if self.of_rules is None else self.of_rules
        scan.warnings[:] = dict.fromkeys([*scan.warnings, *of_rules])
        if alarming:
            title = alarming[0].title if len(alarming) == 1 else counted(len(alarming), "finding")
            text = f"{listing(list(map(described, alarming)))}\n\nTo look into one: tenure soc investigate ID"
            owed["notices"].append([f"soc-found:{time.time_ns()}", f"Security: {title}", text])
        if troubles := [each for each in scan.warnings if each not in last["warnings"]]:
            owed["notices"].append([f"soc-trouble:{time.time_ns()}", "The log watch needs a look", listing(troubles)])
        lines = last["lines"] + scan.lines_read
        changes[LAST] = {"at": time.time(), "warnings": scan.warnings, "of_rules": of_rules, "lines": lines}
        return changes | ({PLACES: places} if places != before else {}) | ({OWED: owed} if any(owed.values()) else {})

    @cached_property
    def counts(self) -> dict[str, Any]:
        packed = self.kept.get(COUNTS)
        return json.loads(zlib.decompress(base64.b64decode(packed))) if packed else {"scanner": None, "told": {}}

    @cached_property
    def scanner(self) -> scanning.Scanner:
        """Made only if there is something new. A list that has gone missing must not stop the other detections."""
        self.of_rules, chosen = [], self.detecting
        while True:
            try:
                return scanning.Scanner(chosen, self.counts["scanner"])
            except ValidationError:
                self.scan.warnings.append("The stored counts could not be read, so counting starts anew.")
                self.counts.update(scanner=None, lines=(0, 0))
            except InputError as error:
                if not (chosen.indicators or chosen.sigma):
                    raise
                self.of_rules.append(
                    f"{error} The scan goes on without its {'lists' if chosen.indicators else 'rules'}."
                )
                chosen = replace(chosen, indicators=()) if chosen.indicators else replace(chosen, sigma=())

    def _read(self, places: dict[str, Any]) -> dict[str, Any]:
        warnings, cursors = self.scan.warnings, [Cursor(**each) for each in places["cursors"]]
        with ExitStack() as closing:
            known = {each.inode for each in cursors if not each.gone and each.watched in self.settings.logs}
            present = members.gather(self.settings.logs, known, closing, warnings)
            pairing = following.pair(present, cursors)
            if pairing.renamed:
                self.scanner.rename(pairing.renamed)
            names = {each.name for each in present}
            warnings += [
                f"{name} was emptied or rewritten, and no rotated copy was found. Its last lines may have been missed."
                for name in pairing.lost
                if name in names
            ]
            overlap = _AcrossLogs() if len(set(map(files.family, names))) > 1 else None
            for member, cursor in pairing.pairs:
                is_history = member.watched not in places["watched"] and not cursor.offset and _is_old(member, present)
                clock = Clock(self.detecting.zone, member.status.st_mtime)
                for lines, number in following.unread(member, cursor, warnings):
                    if not is_history:
                        self.scanner.feed(lines, member.name, number, clock, overlap)
        return {"watched": self.settings.logs, "cursors": [asdict(each) for each in pairing.to_keep()]}

    def _weigh(self, owed: dict[str, Any], alarming: list[Finding]) -> str:
        """Compares the findings with what has been told of them, and returns the counts to store."""
        scan, result, told = self.scan, self.scanner.result(), self.counts["told"]
        read, unread = self.counts.get("lines", (0, 0))
        scan.lines_read, scan.lines_unread = result.lines_read - read, result.lines_unread - unread
        self.of_rules = [*(self.of_rules or ()), *self.scanner.warnings]
        if result.lines_unread and not result.lines_read:
            self.of_rules.append("No line so far is in a known format: syslog, a web server's, or JSON lines.")
        if len(result.warnings) > len(self.scanner.warnings):
            self.of_rules.append("There were too many sources to keep, so some counts may be too low.")
        for finding in result.findings:
            was, now = told.get(finding.id), _mark(finding)
            if not was or was["whole"] != now["whole"]:
                owed["findings"].append(finding.as_json())
            if not was or was["facts"] != now["facts"]:
                (scan.updated if was else scan.new).append(finding)
                owed["events"].append(ocsf.detection(finding, ocsf.UPDATE if was else ocsf.CREATE))
            peak = was["peak"] if was else -1
            if any(peak < SEVERITIES.index(bar) <= now["peak"] for bar in (self.settings.notify_from, "critical")):
                alarming.append(finding)
            told[finding.id] = now | {"peak": max(peak, now["peak"])}
        if result.last:
            self.scanner.forget(horizon := min(result.last, datetime.now(UTC)) - QUIET)
            current = {each.id for each in result.findings}
            told = {id: each for id, each in told.items() if id in current or each["last"] >= horizon.timestamp()}
        counts = {"scanner": self.scanner.state(), "told": told, "lines": [result.lines_read, result.lines_unread]}
        return base64.b64encode(zlib.compress(json.dumps(counts).encode(), 1)).decode()


def described(finding: Finding) -> str:
    return f"{finding.severity}: {finding.title} (id {finding.id})"


def _is_old(member: Member, present: list[Member]) -> bool:
    """Whether a later file of the same log is there."""
    family = files.family(member.name)
    return any(each.age < member.age and files.family(each.name) == family for each in present)


def _mark(finding: Finding) -> dict[str, Any]:
    """The `facts` leave out where the lines are, which changes with each rotation."""
    whole = hashlib.sha256(json.dumps(finding.as_json()).encode()).hexdigest()[:16]
    last = finding.last.timestamp() if finding.last else 0
    facts = [finding.count, last, finding.severity, finding.confidence]
    return {"whole": whole, "facts": facts, "last": last, "peak": SEVERITIES.index(finding.severity)}


def _expire(host: Host, days: int) -> None:
    """Once a day, since it reads every finding."""
    kept, now = host.records(COLLECTION), time.time()
    if days and now - (kept.get(EXPIRED) or 0) > DAY:
        with turn(host, "verdicts"):
            needed = [id for each in incidents.latest(host) for id in each.findings]
            record.expire(host, now - days * DAY, needed + [each.finding for each in Ledger(host).all()])
        kept.put(EXPIRED, now)


def _pay(host: Host, notify: Notify) -> None:
    if owed := host.records(COLLECTION).get(OWED):
        record.store(host, map(Finding.from_json, owed["findings"]), folder=Path("/"))
        siem.enqueue(host, owed["events"])
        for notice in owed["notices"]:
            notify(*notice)
        host.records(COLLECTION).delete(OWED)
