"""A scan's result, for the terminal."""

from collections import Counter
from datetime import datetime, tzinfo

from tenure.packs.soc.detections.tally import counted
from tenure.packs.soc.findings import SEVERITIES, TECHNIQUES, Finding, Triage
from tenure.terminal import paint

_SHOWN = 15
_STYLES = {"critical": "red", "high": "red", "medium": "yellow", "low": "cyan", "info": "dim"}
_INDENT = " " * 10


def summary(result: Triage, zone: tzinfo | None = None, everything: bool = False) -> str:
    shown = result.findings if everything else result.findings[:_SHOWN]
    parts = [_entry(each, zone, len(result.files) > 1, everything) for each in shown]
    severities = Counter(each.severity for each in result.findings)
    split = ", ".join(f"{severities[name]:,} {name}" for name in reversed(SEVERITIES) if severities[name])
    ending = [paint(f"{counted(len(result.findings), 'finding')}: {split}." if split else "No findings.", "bold")]
    if hidden := len(result.findings) - len(shown):
        ending[0] += f" Add --all to see the other {hidden:,}."
    span = f", {_span(result.first, result.last, zone)}" if result.first else ""
    ending.append(f"Read {counted(result.lines_read, 'line')} in {counted(len(result.files), 'file')}{span}.")
    if result.sigma_rules:
        ending[-1] += f" Tried {counted(result.sigma_rules, 'Sigma rule')}."
    if result.lines_unread:
        where = f"{counted(result.lines_unread, 'line')} could not be read, starting at {_plain(result.unread[0])}."
        ending.append(paint(where, "yellow"))
    return "\n\n".join([*parts, "\n".join(ending)])


def _entry(finding: Finding, zone: tzinfo | None, name_files: bool, quoting: bool) -> str:
    technique = " ".join([finding.technique, *TECHNIQUES.get(finding.technique, ())[:1]])
    facts = [finding.kind, technique, f"confidence {finding.confidence:g}", f"id {finding.id}"]
    details = [", ".join(filter(None, facts))]
    if finding.kind == "sigma":
        details.append(f"Rule by {finding.author}. Source: {finding.source}")
    if users := finding.users:
        more = f" and {len(users) - 5} more" if len(users) > 5 else ""
        details.append(f"Users: {', '.join(_name(user) for user in users[:5])}{more}")
    cited = len(finding.lines) + sum(map(len, finding.other_files.values())) + finding.uncited
    lines = ", ".join(map(str, finding.lines[:5]))
    lines += f" of {finding.file}" * name_files
    lines += f" and {more_lines:,} more" if (more_lines := cited - len(finding.lines[:5])) else ""
    when = f"{_span(finding.first, finding.last, zone)}, " if finding.first else ""
    details.append(f"{when}line{'s' * (cited > 1)} {lines}")
    quotes = [paint(f"{_INDENT}| {_plain(line)}", "dim") for line in finding.evidence if quoting]
    head = paint(finding.severity.ljust(len(_INDENT)), _STYLES[finding.severity]) + paint(_plain(finding.title), "bold")
    return "\n".join([head, *(_INDENT + _plain(each) for each in details), *quotes])


def _name(user: str) -> str:
    """In quotes, unless it is a plain name: it may be written to look like part of the report."""
    short = user if len(user) <= 32 else user[:31] + "…"
    return short if short.isascii() and short.translate(dict.fromkeys(b"._-@$")).isalnum() else repr(short)


def _plain(text: str) -> str:
    """Spells out all that is unprintable, line ends included."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _span(first: datetime | None, last: datetime | None, zone: tzinfo | None) -> str:
    start, end = (f"{each.astimezone(zone):%Y-%m-%d %H:%M:%S}" for each in (first, last or first) if each)
    return start if start == end else f"{start} to {end.removeprefix(start[:11])}"
