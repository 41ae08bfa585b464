"""What judges the specialists' answers: the evidence that they were shown, and analysts' verdicts."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tenure import CheckResult, Host, InputError, Submission, events
from tenure.packs.soc import grounding, record
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.team.verdicts import agrees, spelled

SCHEMA = Path(__file__).parents[1] / "agents" / "incident-report.json"
# Not what gives an agent its own words back, such as its memory or its notes.
_WITNESS = re.compile(r"soc_(?!note$)\w+|read_file|search_files|shell|delegate|web_\w+|mcp__.+").fullmatch
_VERDICT = re.compile(r"(?im)^[\W_]*verdict[\W_]+(malicious|benign|false.positive|undecided)")
_SHOWN_ID = re.compile(r'"id": "([0-9a-f]{12})"')


def evidence(past: Sequence[events.Event]) -> list[str]:
    """What tools showed, what was attached, and what a person said."""
    texts = []
    for event in past:
        match event:
            case events.CallFinished(outcome="ok") if _WITNESS(event.tool):
                texts.append(event.text)
            case events.Attached() | events.Steered():
                texts.append(event.text)
            case events.RunStarted():  # another agent's word is good only for the ids that it passes on
                texts += re.findall(r"\b[0-9a-f]{12}\b", event.task) if event.parent else [event.task]
    return texts


def incident_in(past: Sequence[events.Event]) -> dict[str, Any]:
    """The one that the latest task names, or else the first that it opened: an id, and its findings' ids."""
    start = max((at for at, each in enumerate(past) if isinstance(each, events.RunStarted)), default=0)
    shown = [
        (at, each.display["incident"])
        for at, each in enumerate(past)
        if isinstance(each, events.CallFinished) and each.tool == "soc_incident" and "incident" in each.display
    ]
    named = [each for _, each in shown if each["id"] in getattr(past[start], "task", "")]
    return next(iter(named or [each for at, each in shown if at > start]), {})


def grounded(work: Submission) -> CheckResult:
    """For an answer in prose."""
    seen = evidence(work.events)
    faults = list(_ungrounded(work.answer, seen))
    if not any(map(_is_a_look, work.events)):
        faults.append("You have looked at no evidence.")
    elif (ids := _ids(seen)) and not any(id in work.answer for id in ids):
        faults.append("Cite the findings that you rely on, by their ids.")
    given = {each.lower() for each in _VERDICT.findall(work.answer)}
    if work.expected is not None and not spelled(work.expected):
        return _result([] if work.answer.strip() == work.expected.strip() else ["That is not the expected answer."])
    if work.expected is not None and len(given) != 1:
        faults.append("Give one line that begins `Verdict:`.")
    elif work.expected is not None:
        faults += _against(given.pop(), work.expected)
    return _result(faults)


def report(host: Host, work: Submission) -> CheckResult:
    """For an incident report."""
    if not (told := parsed(work.answer)):
        return CheckResult(False, "The answer is not an incident report that matches the schema.")
    seen, judged = evidence(work.events), {each["id"]: each["verdict"] for each in told["findings"]}
    faults = list(_ungrounded("\n".join(_texts(told)), seen))
    if unseen := [id for id in judged if id not in _ids(seen)]:
        faults.append(f"You were shown no finding {', '.join(unseen)}.")
    incident = incident_in(work.events)
    if (asked := re.search(r"\binc-[0-9a-f]{8}\b", work.task)) and asked[0] != incident.get("id"):
        faults.append(f"Read {asked[0]} with soc_incident first.")
    if missing := [id for id in incident.get("findings", ()) if id not in judged]:
        faults.append(f"Judge every finding of the incident. These are missing: {', '.join(missing)}.")
    for action in told["actions"]:
        faults += _unfounded(action, judged.get(action["finding"]), _stored(host, action["finding"]))
    if work.expected is not None:
        first = next((verdict for id, verdict in judged.items() if id in work.task), "undecided")
        faults += _against(first, work.expected)
    return _result(faults)


def parsed(answer: str) -> dict[str, Any] | None:
    import jsonschema_rs

    try:
        told: dict[str, Any] = json.loads(answer[answer.find("{") : answer.rfind("}") + 1])
    except (ValueError, RecursionError):
        return None
    return told if jsonschema_rs.is_valid(json.loads(SCHEMA.read_text()), told) else None


def _is_a_look(event: events.Event) -> bool:
    looked = isinstance(event, events.CallFinished) and event.outcome == "ok" and _WITNESS(event.tool)
    return bool(looked) or isinstance(event, events.Attached)


def _ids(seen: Sequence[str]) -> set[str]:
    return {id for text in seen for id in _SHOWN_ID.findall(text)}


def _ungrounded(text: str, seen: Sequence[str]) -> Iterator[str]:
    if lacking := grounding.lacking(text, seen):
        yield f"No evidence that you were shown holds: {', '.join(lacking[:20])}. Correct it, or leave it out."


def _against(verdict: str, expected: str) -> Iterator[str]:
    if not agrees(verdict, expected):
        yield "An analyst judged that finding otherwise."


def _unfounded(action: dict[str, str], verdict: str | None, finding: Finding | None) -> Iterator[str]:
    """By the finding's parsed fields, so that an address in a user name is nobody's target."""
    kind, target, id = action["action"], action["target"], action["finding"]
    if kind == "other":
        return
    if verdict != "malicious":
        yield f"To {kind} anything you need a finding that you judge malicious, which {id} is not."
    elif finding:
        named = {"block": [finding.source], "lock": finding.users, "isolate": [*finding.hosts, finding.source]}
        if target not in named[kind]:
            yield f"The finding {id} does not name {target!r} as something to {kind}."


def _stored(host: Host, id: str) -> Finding | None:
    try:
        return record.find(host, id).finding
    except InputError:
        return None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _result(faults: Sequence[str]) -> CheckResult:
    return CheckResult(not faults, "\n".join(faults))
