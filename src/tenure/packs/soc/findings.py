"""What a scan reports. Users, evidence and sources come from the log, so an attacker may have written them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, get_args

Severity = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# These show that somebody tried, and not that any account or host fell.
ONLY_ATTEMPTS = ("brute_force", "password_spray", "distributed_guessing", "login_probing", "web_scan", "web_attack")

# The MITRE ATT&CK techniques of the built-in detections, each with its name and tactic.
TECHNIQUES = {
    "T1071": ("Application Layer Protocol", "Command and Control"),
    "T1078": ("Valid Accounts", "Initial Access"),
    "T1098": ("Account Manipulation", "Persistence"),
    "T1098.007": ("Additional Local or Domain Groups", "Privilege Escalation"),
    "T1110": ("Brute Force", "Credential Access"),
    "T1110.001": ("Password Guessing", "Credential Access"),
    "T1110.003": ("Password Spraying", "Credential Access"),
    "T1136.001": ("Local Account", "Persistence"),
    "T1190": ("Exploit Public-Facing Application", "Initial Access"),
    "T1204.002": ("Malicious File", "Execution"),
    "T1548.003": ("Sudo and Sudo Caching", "Privilege Escalation"),
    "T1595": ("Active Scanning", "Reconnaissance"),
    "T1595.002": ("Vulnerability Scanning", "Reconnaissance"),
    "T1595.003": ("Wordlist Scanning", "Reconnaissance"),
}


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str  # the same while the log grows, and after it is renamed or saved another way
    kind: str
    source: str  # an address or a host's name; for what was done on the machine, the account or the machine
    count: int
    lines: tuple[int, ...] = ()  # in `file`, from 1
    file: str = ""
    other_files: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    uncited: int = 0  # lines past the limit on those that are cited
    users: tuple[str, ...] = ()  # the most frequent first
    hosts: tuple[str, ...] = ()  # the machines that logged it
    first: datetime | None = None
    last: datetime | None = None
    severity: Severity = "medium"
    confidence: float = 0.5  # by a fixed rule for each kind: not a measured probability
    technique: str = ""
    title: str = ""  # holds no text from the log but a well-formed address or host name
    evidence: tuple[str, ...] = ()  # the first few lines
    rule: str = ""  # a Sigma rule's title, or the indicator
    author: str = ""  # of the Sigma rule

    def as_json(self) -> dict[str, Any]:
        times = {name: time.isoformat() for name in ("first", "last") if (time := getattr(self, name))}
        plain = {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}
        return plain | times | {"other_files": {file: list(lines) for file, lines in self.other_files.items()}}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Finding":
        known = {each.name: data[each.name] for each in fields(cls) if each.name in data}
        known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        known |= {name: datetime.fromisoformat(data[name]) for name in ("first", "last") if data.get(name)}
        known["other_files"] = {file: tuple(lines) for file, lines in data.get("other_files", {}).items()}
        return cls(**known)


def rank(finding: Finding) -> tuple[int, int, str, str, str]:
    """The gravest sorts first."""
    return -SEVERITIES.index(finding.severity), -finding.count, finding.kind, finding.source, finding.id


@dataclass(frozen=True)
class Period:
    """One step of the timeline. Those in which nothing happened are left out."""

    start: datetime
    seconds: int
    failures: int  # failed password attempts
    logins: int
    web_errors: int  # requests that were refused or not found


@dataclass(frozen=True, kw_only=True)
class Triage:
    findings: tuple[Finding, ...]  # the gravest first
    files: tuple[str, ...] = ()
    lines_read: int = 0  # in a known format
    lines_unread: int = 0
    unread: tuple[str, ...] = ()  # the first few, as FILE:LINE
    sigma_rules: int = 0  # that were loaded
    first: datetime | None = None
    last: datetime | None = None
    timeline: tuple[Period, ...] = ()
    warnings: tuple[str, ...] = ()  # what was skipped, refused or cut short

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "findings": [each.as_json() for each in self.findings],
            "first": self.first and self.first.isoformat(),
            "last": self.last and self.last.isoformat(),
            "timeline": [vars(each) | {"start": each.start.isoformat()} for each in self.timeline],
        }
