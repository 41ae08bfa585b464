"""An incident is some findings that are investigated together, its first indicators, and the coordinator's report."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC
from typing import Any

from tenure import Host, InputError
from tenure.packs.soc import quoting, record
from tenure.packs.soc.findings import Finding, rank

INCIDENTS = "soc.incidents"
MOST_FINDINGS = 20


@dataclass(frozen=True, kw_only=True)
class Incident:
    id: str
    title: str
    severity: str
    opened: float
    findings: Sequence[str]  # their ids, the gravest first
    indicators: Sequence[str]  # a line for each finding, as it stood at the opening
    report: dict[str, Any] | None = None  # as incident-report.json describes it
    run: str = ""  # that wrote the report

    @property
    def task(self) -> str:
        """It counts as the user's words, so it holds nothing from a log."""
        return f"Investigate the incident {self.id}, and answer with its report."

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def begin(host: Host, findings: Iterable[Finding]) -> Incident:
    """On the gravest of these stored findings. The same ones give the same incident."""
    gravest = sorted({each.id: each for each in findings}.values(), key=rank)[:MOST_FINDINGS]
    if not (chosen := [record.find(host, each.id).finding for each in gravest]):
        raise InputError("An incident needs a finding. `tenure soc triage LOG` stores some.")
    ids = [each.id for each in chosen]
    new = Incident(
        id=f"inc-{hashlib.sha256(' '.join(sorted(ids)).encode()).hexdigest()[:8]}",
        title=chosen[0].title,
        severity=chosen[0].severity,
        opened=time.time(),
        findings=ids,
        indicators=list(map(indicator_line, chosen)),
    )
    return Incident(**host.records(INCIDENTS).change(new.id, lambda old: old or new.as_json()))


def find(host: Host, id: str) -> Incident:
    """By its id, or the beginning of it."""
    start = id.strip().lower().removeprefix("inc-")
    found = list(host.records(INCIDENTS).items(f"inc-{start}", limit=2).values()) if start else []
    if len(found) != 1:
        problem = "Several incidents begin with" if found else "There is no incident"
        raise InputError(f"{problem} {id[:40]!r}. `tenure soc incidents` lists them.")
    return Incident(**found[0])


def latest(host: Host) -> list[Incident]:
    return [Incident(**row) for row in host.records(INCIDENTS).items().values()]


def waiting(host: Host) -> list[Finding]:
    """The findings that nobody has dismissed, and that no report covers."""
    covered = {id for each in latest(host) if each.report for id in each.findings}
    return [e.finding for e in record.latest(host) if e.finding.id not in covered and e.verdict in ("", "malicious")]


def file_report(host: Host, id: str, report: dict[str, Any], run: str) -> None:
    host.records(INCIDENTS).change(id, lambda old: old and old | {"report": report, "run": run})


def indicator_line(finding: Finding) -> str:
    """For a pin, which outlasts the warning that came with the evidence. So it holds only plain words."""

    def words(texts: Sequence[str]) -> str:
        return ", ".join([each for each in texts if quoting.is_word(each)][:3])

    facts = {
        "source": words([finding.source]),
        "listed": words([finding.rule] * (finding.kind == "indicator")),
        "accounts": words(finding.users),
        "on": words(finding.hosts),
        "first": finding.first and f"{finding.first.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    return "; ".join([f"{finding.id} {finding.kind}", *(f"{key} {value}" for key, value in facts.items() if value)])
