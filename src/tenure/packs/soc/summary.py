"""A scan's result, for the terminal."""

from collections import Counter
from datetime import datetime, tzinfo

from tenure.packs.soc.findings import SEVERITIES, Finding, Triage
from tenure.packs.soc.quoting import counted, name, plain, technique, when
from tenure.terminal import paint

_SHOWN = 15
_STYLES = {"critical": "red", "high": "red", "medium": "yellow", "low": "cyan", "info": "dim"}
_INDENT = " " * 10


def summary(result: Triage, zone: tzinfo | None = None, everything: bool = False) -> str:
    shown = result.findings if everything else result.findings[:_SHOWN]
    parts = [_entry(each, zone, len(result.files) > 1, everything) for each in shown]
    severities = Counter(each.severity for each in result.findings)
    split = ", ".join(f"{severities[each]:,} {each}" for each in reversed(SEVERITIES) if severities[each])
    ending = [paint(f"{counted(len(result.findings), 'finding')}: {split}." if split else "No findings.", "bold")]
    if hidden := len(result.findings) - len(shown):
        ending[0] += f" Add --all to see the other {hidden:,}."
    span = f", {_span(result.first, result.last, zone)}" if result.first else ""
    ending.append(f"Read {counted(result.lines_read, 'line')} in {counted(len(result.files), 'file')}{span}.")
    if result.sigma_rules:
        ending[-1] += f" Tried {counted(result.sigma_rules, 'Sigma rule')}."
    if result.lines_unread:
        where = f"{counted(result.lines_unread, 'line')} could not be read, starting at {plain(result.unread[0])}."
        ending.append(paint(where, "yellow"))
    return "\n\n".join([*parts, "\n".join(ending)])


def _entry(finding: Finding, zone: tzinfo | None, name_files: bool, quoting: bool) -> str:
    facts = [finding.kind, technique(finding), f"confidence {finding.confidence:g}", f"id {finding.id}"]
    details = [", ".join(filter(None, facts))]
    if finding.kind == "sigma":
        details.append(f"Rule by {finding.author}. Source: {finding.source}")
    if users := finding.users:
        more = f" and {len(users) - 5} more" if len(users) > 5 else ""
        details.append(f"Users: {', '.join(name(_short(user)) for user in users[:5])}{more}")
    cited = len(finding.lines) + sum(map(len, finding.other_files.values())) + finding.uncited
    lines = ", ".join(map(str, finding.lines[:5]))
    lines += f" of {finding.file}" * name_files
    lines += f" and {more_lines:,} more" if (more_lines := cited - len(finding.lines[:5])) else ""
    span = f"{_span(finding.first, finding.last, zone)}, " if finding.first else ""
    details.append(f"{span}line{'s' * (cited > 1)} {lines}")
    quotes = [paint(f"{_INDENT}| {plain(line)}", "dim") for line in finding.evidence if quoting]
    head = paint(finding.severity.ljust(len(_INDENT)), _STYLES[finding.severity]) + paint(plain(finding.title), "bold")
    return "\n".join([head, *(_INDENT + plain(each) for each in details), *quotes])


def _short(user: str) -> str:
    return user if len(user) <= 32 else user[:31] + "…"


def _span(first: datetime | None, last: datetime | None, zone: tzinfo | None) -> str:
    start, end = (when(each, zone) for each in (first, last or first))
    return start if start == end else f"{start} to {end.removeprefix(start[:11])}"
