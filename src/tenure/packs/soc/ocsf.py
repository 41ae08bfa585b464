"""Findings as OCSF events. A finding keeps its `finding_info.uid`, and each state of it has one `metadata.uid`."""

import hashlib
import json
import time
from datetime import datetime
from typing import Any

from tenure.packs.soc.findings import TECHNIQUES, Finding
from tenure.packs.soc.logs.record import address_of

Json = dict[str, Any]

VERSION = "1.6.0"
DETECTION, VULNERABILITY, REMEDIATION = 2004, 2002, 7001
CREATE, UPDATE, CLOSE = (1, "Create"), (2, "Update"), (3, "Close")
LONGEST_TEXT = 500
MOST_ITEMS = 50

_CLASSES = {
    DETECTION: ("Detection Finding", "Findings"),
    VULNERABILITY: ("Vulnerability Finding", "Findings"),
    REMEDIATION: ("Remediation Activity", "Remediation"),
}
_SEVERITIES = {"unknown": 0, "info": 1, "low": 2, "medium": 3, "high": 4, "critical": 5}
_TACTICS = {
    "Command and Control": "TA0011",
    "Credential Access": "TA0006",
    "Execution": "TA0002",
    "Initial Access": "TA0001",
    "Persistence": "TA0003",
    "Privilege Escalation": "TA0004",
    "Reconnaissance": "TA0043",
}


def event(kind: int, *, activity: tuple[int, str], uid: str, at: float, severity: str, **attributes: Any) -> Json:
    """`at` is Unix time. What is empty is left out, and what is long is cut."""
    (name, category), (number, action) = _CLASSES[kind], activity
    whole = {
        "time": int(at * 1000),
        "category_uid": kind // 1000,
        "category_name": category,
        "class_uid": kind,
        "class_name": name,
        "activity_id": number,
        "activity_name": action,
        "type_uid": kind * 100 + number,
        "type_name": f"{name}: {'Other' if number == 99 else action}",
        "severity_id": _SEVERITIES[severity],
        "severity": "Informational" if severity == "info" else severity.capitalize(),
        "metadata": {
            "version": VERSION,
            "product": {"name": "Tenure", "vendor_name": "Tenure"},
            "uid": uid,
            "event_code": name.lower().replace(" ", "_"),
            "log_name": "soc",
        },
    }
    return dict(_trimmed(whole | attributes))


def detection(finding: Finding, activity: tuple[int, str] = CREATE) -> Json:
    level = 1 + (finding.confidence >= 0.5) + (finding.confidence >= 0.8)
    first, last = _milliseconds(finding.first), _milliseconds(finding.last)
    is_address = address_of(finding.source) and "%" not in finding.source  # the schema has no room for a zone
    analytic = {"type_id": 1, "type": "Rule", "name": finding.rule or finding.kind, "category": finding.kind}
    source = {"ip": finding.source} if is_address else None
    state = json.dumps(finding.as_json(), sort_keys=True).encode()
    return event(
        DETECTION,
        activity=activity,
        uid=f"{finding.id}:{hashlib.sha256(state).hexdigest()[:12]}",
        at=time.time(),
        severity=finding.severity,
        message=finding.title,
        status_id=1,
        status="New",
        is_alert=finding.severity != "info",
        confidence_id=level,
        confidence=("Low", "Medium", "High")[level - 1],
        confidence_score=round(finding.confidence * 100),
        count=finding.count,
        start_time=first,
        end_time=last,
        finding_info={
            "uid": finding.id,
            "title": finding.title,
            "types": [finding.kind],
            "first_seen_time": first,
            "last_seen_time": last,
            "analytic": analytic | {"desc": finding.author and f"A Sigma rule by {finding.author}"},
            "attacks": [_attack(finding.technique)] if finding.technique else [],
            "data_sources": [name for name in (finding.file, *finding.other_files) if name],
        },
        evidences=[
            {"src_endpoint": source, "data": {"file": finding.file, "lines": finding.lines, "text": finding.evidence}}
        ],
        observables=[
            *([{"name": "evidences.src_endpoint.ip", "type_id": 2, "value": finding.source}] if is_address else []),
            *({"type_id": 4, "value": user} for user in finding.users[:10] if user),
        ],
        resources=[{"type": "host", "name": name} for name in finding.hosts if name],
        unmapped={"source": finding.source, "author": finding.author},
    )


def line(record: Json) -> str:
    return json.dumps(record, separators=(",", ":"))


def _attack(technique: str) -> Json:
    parent, (name, tactic) = technique.partition(".")[0], TECHNIQUES.get(technique, ("", ""))
    return {
        "technique": {"uid": parent, "name": TECHNIQUES.get(parent, ("",))[0]},
        "sub_technique": {"uid": technique, "name": name} if technique != parent else None,
        "tactic": {"uid": _TACTICS.get(tactic), "name": tactic},
    }


def _milliseconds(at: datetime | None) -> int | None:
    return int(at.timestamp() * 1000) if at else None


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _trimmed(each)) not in (None, "", [], {})}
    if isinstance(value, list | tuple):
        return [_trimmed(each) for each in value[:MOST_ITEMS]]
    if isinstance(value, str):  # a lone surrogate, from a file's name, would have a strict server refuse the batch
        return value[:LONGEST_TEXT].encode(errors="replace").decode() + "…" * (len(value) > LONGEST_TEXT)
    return value
