"""What the user's own rules and lists have matched."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tenure.packs.soc.detections.tally import Table, Tally
from tenure.packs.soc.findings import Finding, Severity
from tenure.packs.soc.logs.record import Record, source_of


@dataclass(frozen=True, slots=True)
class Match:
    kind: str
    key: str  # tells apart rules with one title
    rule: str
    title: str
    severity: Severity
    confidence: float
    technique: str
    author: str = ""


@dataclass(slots=True)
class Matched(Tally):
    source: str = ""
    match: Match | None = None


@dataclass(slots=True)
class Matches:
    table: Table[Matched] = field(default_factory=Table)

    def note(self, record: Record, match: Match, source: str) -> None:
        """With no `source`, it is the machine that logged the line."""
        source = source or source_of(record.host) or "unknown"
        key = f"{match.kind} {source} {match.key}"
        tally = self.table.rows.get(key) or self.table.open(key, Matched(source=source, match=match))
        self.table.add(tally, record, "", record.times)

    def findings(self) -> Iterator[Finding]:
        for tally in self.table.rows.values():
            if match := tally.match:
                names = ("rule", "title", "severity", "confidence", "technique", "author")
                yield tally.finding(
                    match.kind, tally.source, match.key, **{each: getattr(match, each) for each in names}
                )
