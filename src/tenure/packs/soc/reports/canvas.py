"""A triage as blocks of a canvas."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

from tenure.packs.soc import quoting
from tenure.packs.soc.findings import SEVERITIES, Finding, Triage
from tenure.packs.soc.reports.narrative import Narrative
from tenure.packs.soc.team import verdicts

MOST_ROWS = 300
_SERIES = {"failures": "Failed attempts", "logins": "Logins", "web_errors": "Refused web requests"}
_COLUMNS = ["severity", "finding", "count", "accounts", "first", "technique", "lines", "id"]
Block = dict[str, Any]


def blocks(result: Triage, zone: tzinfo | None, narrative: Narrative | None, judging: bool) -> dict[str, Block]:
    shown = {"soc-summary": _status(result)}
    if narrative:
        text = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(narrative)[:40_000])  # so that it holds no link
        shown["soc-narrative"] = {"type": "document", "title": "Narrative, by a model", "text": text, "editable": False}
    if result.timeline:
        shown["soc-timeline"] = {
            "type": "chart",
            "title": "Timeline",
            "kind": "bar",
            "stacked": True,
            "x": [quoting.when(each.start, zone) for each in result.timeline],
            "series": [
                {"name": name, "y": [getattr(e, key) for e in result.timeline]} for key, name in _SERIES.items()
            ],
        }
    if result.findings:
        shown["soc-findings"] = _table(result.findings, zone)
    if result.findings and judging:
        shown[verdicts.FORM] = verdicts.form(result.findings)
    return shown


def _status(result: Triage) -> Block:
    items = [
        {"label": name.capitalize(), "value": f"{count:,}"}
        for name in reversed(SEVERITIES)
        if (count := sum(each.severity == name for each in result.findings))
    ] or [{"label": "No findings", "state": "ok"}]
    read = f"{result.lines_read:,} read, {result.lines_unread:,} unread"
    items.append({"label": "Lines", "value": read, "state": "warning" if result.lines_unread else "ok"})
    items += [{"label": "Warning", "state": "warning", "detail": quoting.plain(e)[:500]} for e in result.warnings[:10]]
    return {"type": "status", "title": "Triage", "items": items}


def _table(findings: Sequence[Finding], zone: tzinfo | None) -> Block:
    rows = [
        [
            each.severity,
            quoting.plain(each.title + f", a rule by {each.author}" * bool(each.author))[:400],
            each.count,
            ", ".join(map(quoting.name, each.users[:5]))[:400] + ", …" * (len(each.users) > 5),
            quoting.when(each.first, zone),
            quoting.technique(each),
            quoting.cited(each, 5)[:400],
            each.id,
        ]
        for each in findings[:MOST_ROWS]
    ]
    title = "Findings" if len(findings) <= MOST_ROWS else f"The gravest {MOST_ROWS} of {len(findings):,} findings"
    return {"type": "table", "title": title, "columns": _COLUMNS, "rows": rows}
