"""What analysts say of findings. Each verdict becomes a case for the specialists who judge that kind."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from tenure import Host, InputError, TenureError
from tenure.packs.soc import quoting, record
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.locking import turn
from tenure.packs.soc.record import JUDGED, VERDICTS, Stored, Verdict
from tenure.packs.soc.team import incidents

FORM = "soc-verdict"
LONGEST_REASON = 2000
_MOST_CHOICES, _MOST_RELATED = 200, 5
_SPELLINGS: dict[str, Verdict] = {each.replace("-", ""): each for each in VERDICTS} | {
    "tp": "malicious",
    "truepositive": "malicious",
    "fp": "false-positive",
}
_FROM_OUTSIDE = ("brute_force", "password_spray", "distributed_guessing", "login_probing", "web_scan", "indicator")
_TASK = (
    "Judge the finding {id}, the first in finding.json. Is it malicious, benign or a false-positive? Take no action."
)


def spelled(text: str) -> Verdict | None:
    return _SPELLINGS.get("".join(filter(str.isalpha, text.lower())))


def agrees(verdict: str, analysts: str) -> bool:
    """Analysts differ on benign and false-positive, and either means that nothing is to be done."""
    return bool(spelled(verdict)) and (spelled(verdict) == "malicious") == (spelled(analysts) == "malicious")


def give(host: Host, ids: Sequence[str], verdict: str, reason: str = "") -> list[Stored]:
    """A later verdict replaces an earlier one, and its cases. Only what a person does may lead here."""
    if not (said := spelled(verdict)):
        raise InputError(f"{verdict[:40]!r} is no verdict. Give one of: {', '.join(VERDICTS)}.")
    if len(reason) > LONGEST_REASON:
        raise InputError(f"A reason has up to {LONGEST_REASON:,} characters.")
    ids = list(dict.fromkeys(record.find(host, each).finding.id for each in ids))
    new = {"verdict": said, "reason": host.redact(reason.strip()), "by": host.user, "at": time.time(), "taught": False}
    with turn(host, "verdicts"):
        judged = host.records(JUDGED)
        judged.put_all({id: (judged.get(id) or {"cases": {}}) | new for id in ids})
    return [record.find(host, id) for id in ids]


def teach(host: Host) -> list[str]:
    """Make the cases that are owed, such as for verdicts from before the team was hired. Returns what kept any back."""
    if not host.active:
        return ["The team is not hired, so no case was made yet. To hire it: tenure packs add soc"]
    faults, judged = [], host.records(JUDGED)
    with turn(host, "verdicts"):
        for id, row in judged.items().items():
            if not row["taught"]:
                faults += (own := _make_cases(host, record.find(host, id), row["cases"]))
                judged.put(id, row | {"taught": not own})
    return list(dict.fromkeys(faults))


def pupils(finding: Finding) -> tuple[str, str]:
    return "coordinator", "recon" if finding.kind in _FROM_OUTSIDE else "forensics"


def _make_cases(host: Host, stored: Stored, cases: dict[str, str]) -> list[str]:
    finding, faults = stored.finding, []
    others = [each.finding for each in record.gravest(record.about(host, finding.source))]
    related = [quoting.brief(each, lines=1) for each in others if each.id != finding.id][:_MOST_RELATED]
    evidence = {"finding.json": quoting.as_data([quoting.brief(finding), *related])}
    reported = [each for incident in incidents.latest(host) for each in (incident.report or {}).get("findings", ())]
    erred = any(each["id"] == finding.id and not agrees(each["verdict"], stored.verdict) for each in reported)
    correction = f"An analyst judged it {stored.verdict}. {stored.reason}".strip() if erred else ""
    for agent in pupils(finding):
        try:
            cases[agent] = host.add_case(
                agent,
                _TASK.format(id=finding.id),
                expected=stored.verdict,
                attach=evidence,
                correction=correction,
                replaces=cases.get(agent, ""),
            )
        except TenureError as error:
            faults.append(f"No case was made for {agent}. {error}")
    return faults


def form(findings: Sequence[Finding], said: str = "") -> dict[str, Any]:
    choices = [f"{each.id} {quoting.label(each)}"[:150] for each in findings[:_MOST_CHOICES]]
    return {
        "type": "form",
        "title": "Your verdict",
        "description": said[:2000] or "Benign is real but allowed. Each verdict becomes a case for the team.",
        "submit_label": "Record the verdict",
        "fields": [
            {"name": "finding", "label": "Finding", "options": choices, "required": True},
            {"name": "verdict", "label": "Verdict", "options": list(VERDICTS), "required": True},
            {"name": "reason", "label": "Why", "type": "textarea", "max": LONGEST_REASON},
        ],
    }


def submitted(host: Host, values: Mapping[str, Any]) -> dict[str, Any]:
    """The next form offers what has no verdict yet, and last this finding, for a change of mind.

    It offers none of an agent's, which could have written a log whose finding reads just like a real one.
    """
    (done,) = give(host, str(values["finding"]).split()[:1], str(values["verdict"]), str(values.get("reason") or ""))
    left = [e.finding for e in record.gravest(record.latest(host, 5000)) if not (e.verdict or e.by_agent)]
    said = " ".join([f"Recorded: {done.finding.id} is {done.verdict}.", *teach(host)])
    return form([*left[: _MOST_CHOICES - 1], done.finding], said)
