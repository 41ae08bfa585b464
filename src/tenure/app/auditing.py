"""Verifies, searches and exports the journals of one user or of all. Everything here blocks."""

import datetime
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal, get_args

from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.audit import delivery, ocsf, sinks
from tenure.core.errors import InputError, NotFoundError, TenureError
from tenure.store import verify as checking
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.journal import Journal
from tenure.store.trail import StoredTrail, all_owners
from tenure.store.verify import Problem

Severity = Literal["informational", "low", "medium", "high"]
Topic = Literal["actions", "calls", "approvals", "denials", "changes", "runs"]
Place = tuple[int, str, int]  # an event's time in microseconds, its run, and its number there

MOST_RUNS, MOST_EVENTS = 2_000, 20_000  # looked through for one page
_FAR = 2**62
_PATHS = {
    "user": "actor.user.name",
    "agent": "actor.app_name",
    "run": "metadata.correlation_uid",
    "sequence": "metadata.sequence",
    "event": "metadata.event_code",
    "message": "message",
    "severity": "severity",
    "status": "status",
    "detail": "status_detail",
    "disposition": "disposition",
    "policy": "policy.name",
    "link": "unmapped.link",
}
COLUMNS = ("time", *_PATHS)


@dataclass(frozen=True)
class Verified:
    ok: bool
    runs: int
    events: int
    amended: int
    problems: list[Problem]
    expired: int = 0


@dataclass(frozen=True)
class Flushed:
    sink: str
    sent: int
    error: str | None


@dataclass(frozen=True)
class AuditPage:
    records: list[ocsf.Json]  # the latest first
    next: str | None  # as `before`, it gives those that are older


@dataclass(frozen=True)
class Sieve:
    run: str | None = None
    since: float = 0
    severity: Severity = "informational"  # the least
    topic: Topic | None = None
    user: str | None = None  # who acted
    words: str = ""

    def keeps(self, record: ocsf.Json) -> bool:
        if record["severity_id"] <= get_args(Severity).index(self.severity):
            return False
        if self.topic and self.topic not in _topics(record):
            return False
        if self.user and self.user.strip().lower() != record["actor"]["user"]["name"]:
            return False
        text = " ".join(map(str, row(record)[1:-1])).casefold() if self.words else ""
        return all(word in text for word in self.words.casefold().split())


def owners(system: System, everyone: bool) -> list[str]:
    if everyone:
        admins_only(system, "see other users' records")
    return all_owners(system.database) if everyone else [system.principal.user]


def moment(text: str | None) -> float:
    """An ISO time or an age. A time with no zone is local."""
    if text is None:
        return 0
    if age := re.fullmatch(r"(\d{1,9}) ?([smhdw])", text.strip().lower()):
        return max(time.time() - int(age[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[age[2]], 0)
    try:
        return datetime.datetime.fromisoformat(text.strip().upper()).timestamp()
    except (ValueError, OverflowError):
        raise InputError("--since should be like 2026-03-01, 2026-03-01T09:00:00Z, or an age such as 12h.") from None


def verify(system: System, whose: Sequence[str]) -> Verified:
    return verify_in(system.database, system.journal.chain, whose)


def verify_in(database: Database, chain: Chain, whose: Sequence[str]) -> Verified:
    found = [checking.verify(Journal(database, chain, owner)) for owner in whose]
    problems = [problem for each in found for problem in each.problems]
    runs, events, amended = (sum(getattr(each, name) for each in found) for name in ("runs", "events", "amended"))
    return Verified(not problems, runs, events, amended, problems, sum(each.expired for each in found))


def export(system: System, whose: Sequence[str], sieve: Sieve) -> Iterator[ocsf.Json]:
    """Run by run. An unknown run is refused at once."""
    return (
        record
        for trail in _trails(system, whose, sieve.run)
        for run in ([sieve.run] if sieve.run else trail.runs(sieve.since))
        for _, record in ocsf.records(trail, run, sieve.since)
        if sieve.keeps(record)
    )


def page(system: System, whose: Sequence[str], sieve: Sieve, before: str | None, limit: int) -> AuditPage:
    """It looks only so far back, so one may be short or empty and still have a `next`."""
    top = _place(before)
    heads = [
        (at, run, trail)
        for trail in _trails(system, whose, sieve.run)
        for at, run in ([(_FAR, sieve.run)] if sieve.run else trail.latest(top[0], MOST_RUNS + 1))
        if at >= sieve.since * 1e6
    ]
    found: list[tuple[Place, ocsf.Json]] = []
    floor, looked = None, 0  # nothing after the floor has been passed over
    for number, (at, run, trail) in enumerate(sorted(heads, key=lambda head: head[:2], reverse=True)):
        is_full = len(found) > limit and at < found[limit][0][0]
        if is_full or ((number >= MOST_RUNS or looked >= MOST_EVENTS) and (at + 1, "", 0) < top):
            floor = (at + 1, "", 0)
            break
        for entry, record in ocsf.records(trail, run, sieve.since):
            looked += 1
            if (place := (entry.at, run, entry.seq)) < top and sieve.keeps(record):
                found.append((place, record))
        found = sorted(found, key=lambda each: each[0], reverse=True)[: limit + 1]
    found = [each for each in found if not floor or each[0] >= floor]
    last = found[limit - 1][0] if len(found) > limit else floor
    return AuditPage([record for _, record in found[:limit]], ":".join(map(str, last)) if last else None)


def row(record: ocsf.Json) -> list[object]:
    """A record under `COLUMNS`."""
    at = datetime.datetime.fromtimestamp(record["time"] / 1000, datetime.UTC).isoformat(timespec="milliseconds")
    found = [at, *(reduce(lambda part, key: part.get(key, {}), path.split("."), record) for path in _PATHS.values())]
    return [each or "" for each in found]


def flush(system: System, whose: Sequence[str] | None = None) -> Iterator[Flushed]:
    """Send each sink the events that it lacks, by default of every user."""
    admins_only(system, "send the audit trail")
    system, whose = system.server, owners(system, True) if whose is None else whose
    host = system.host(system.config.plugins.get("audit") or {})
    if "audit" not in system.plugins or not (configured := sinks.configured(host)):
        raise InputError(f"No sink is on. Set file, syslog or http under plugins.audit in {host.home}/config.yaml.")
    for sink in configured:
        sent, cause = 0, None
        try:
            for owner in whose:
                own = replace(host, trail=partial(StoredTrail, system.database, owner))
                for count in delivery.Courier(own, sink).deliver():
                    sent += count
        except (OSError, TenureError) as error:
            cause = system.redact(delivery.cause_of(error))
        yield Flushed(sink.shown, sent, cause)


def _trails(system: System, whose: Sequence[str], run: str | None) -> list[StoredTrail]:
    trails = [StoredTrail(system.database, owner) for owner in whose]
    if run is not None and not (trails := [each for each in trails if run.isprintable() and any(each.entries(run))]):
        raise NotFoundError(f"There is no run {run!r}. `tenure runs list` shows them.")
    return trails


def _place(cursor: str | None) -> Place:
    if cursor is None:
        return _FAR, "", 0
    if not (found := re.fullmatch(r"(\d{1,18}):([\w.-]*):(\d{1,9})", cursor)):
        raise InputError("`before` should be the `next` of an earlier page.")
    return int(found[1]), found[2], int(found[3])


def _topics(record: ocsf.Json) -> list[Topic]:
    kind = record["metadata"]["event_code"]
    holds: dict[Topic, bool] = {
        "calls": kind == "call_finished",
        "approvals": kind.startswith("approval_"),
        "denials": record.get("action") == "Denied" or kind == "violated",
        "changes": kind in ("administered", "tier_changed", "account_changed"),
        "runs": kind in ("run_started", "run_ended"),
    }
    holds["actions"] = any(holds[topic] for topic in holds if topic != "runs")
    return [topic for topic in holds if holds[topic]]
