"""The HTML report: one file, with no script and nothing to fetch."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

import jinja2

from tenure.packs.soc import quoting
from tenure.packs.soc.findings import SEVERITIES, Triage
from tenure.packs.soc.quoting import counted
from tenure.packs.soc.reports.narrative import Narrative

MOST_FINDINGS, MOST_LANES = 1000, 20
_MOST_TICKS = 6
_STEPS = (60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, *(86_400 * days for days in (1, 2, 7, 14, 28)))


@dataclass(frozen=True)
class _Axis:
    start: float
    end: float
    zone: tzinfo | None

    def at(self, time: float) -> float:
        return round(100 * (time - self.start) / (self.end - self.start), 3)

    def place(self, first: datetime, seconds: float) -> str:
        return f"left:{self.at(first.timestamp())}%;width:{self.at(self.start + seconds)}%"

    def ticks(self) -> list[tuple[float, str]]:
        """At round times of the zone."""
        span = self.end - self.start
        step = next((each for each in _STEPS if span / each <= _MOST_TICKS), 86_400 * -(-span // 86_400 // _MOST_TICKS))
        offset = self._local(self.start).utcoffset()
        first = self.start + -(self.start + (offset.total_seconds() if offset else 0)) % min(step, 86_400)
        form = "%Y-%m-%d" if step >= 86_400 else "%b %d %H:%M" if span > 86_400 else "%H:%M"
        times = range(int(first), int(self.end) + 1, int(step))
        return [(self.at(each), f"{self._local(each):{form}}") for each in times]

    def _local(self, time: float) -> datetime:
        return datetime.fromtimestamp(time, self.zone).astimezone(self.zone)


def render(result: Triage, zone: tzinfo | None = None, narrative: Narrative | None = None) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"plain": quoting.plain, "name": quoting.name, "counted": counted}
    environment.filters |= {"when": lambda time: quoting.when(time, zone)}
    environment.filters |= {"technique": quoting.technique, "cited": quoting.cited}
    severities = Counter(each.severity for each in result.findings)
    timed = [each for each in result.findings if each.first and each.last]
    return environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8")).render(
        result=result,
        findings=result.findings[:MOST_FINDINGS],
        severities=[(name, severities[name]) for name in reversed(SEVERITIES) if severities[name]],
        lanes=sorted(timed[:MOST_LANES], key=lambda each: each.first.timestamp() if each.first else 0),
        axis=_axis(result, zone),
        peak=max((each.failures + each.logins + each.web_errors for each in result.timeline), default=0),
        zone=result.first and result.first.astimezone(zone).tzname(),
        narrative=narrative,
    )


def _axis(result: Triage, zone: tzinfo | None) -> _Axis | None:
    times = [each.timestamp() for each in (result.first, result.last) if each]
    times += [time.timestamp() for each in result.findings for time in (each.first, each.last) if time]
    times += [each.start.timestamp() + past for each in result.timeline for past in (0, each.seconds)]
    return _Axis(min(times), max(*times, min(times) + 60), zone) if times else None
