"""Stored findings, profiles and incident reports, for the terminal."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from tenure.packs.soc.quoting import cited, name, plain, technique, when
from tenure.packs.soc.record import Stored


def finding(stored: Stored) -> str:
    found = stored.finding
    facts = {
        "Finding": f"{found.id}, {found.kind}, count {found.count:,}, confidence {found.confidence:g}",
        "ATT&CK": technique(found),
        "Rule": found.rule + f", by {found.author}" * bool(found.author),
        "Source": name(found.source),
        "Hosts": ", ".join(map(name, found.hosts)),
        "Accounts": ", ".join(map(name, found.users)),
        "When": " to ".join(dict.fromkeys(map(when, (found.first, found.last)))),
        "Lines": cited(found, 30),
        "Verdict": ": ".join(filter(None, (stored.verdict, stored.reason))),
        "Caution": "An agent chose this log." * stored.by_agent,
    }
    return _page(f"{found.severity}: {found.title}", facts, {"First lines": found.evidence})


def profile(told: Mapping[str, Any]) -> str:
    times = [when(datetime.fromisoformat(told[key])) for key in ("first_seen", "last_seen") if told[key]]
    facts = {
        "Actor": told["actor"] and f"{told['actor']}, says {told['linked_by']}",
        "Allies" if told["actor"] else "Sources": ", ".join(told["sources"]),
        "Seen": " to ".join(dict.fromkeys(times)),
        "ATT&CK": ", ".join(told["techniques"]),
        "Accounts": ", ".join(map(name, told["accounts"])),
        "Hosts": ", ".join(map(name, told["hosts"])),
    }
    found = [f"{e['id']}  {e['title']}" + f": {e['verdict']}" * bool(e["verdict"]) for e in told["findings"]]
    more = told["total_findings"] - len(found)
    lists = {
        "Findings": found + [f"and {more:,} more"] * bool(more),
        "Incidents": [f"{each['id']}  {each['title']}" for each in told["incidents"]],
        "Notes": [f"{each['on']}, {each['by']}: {each['text']}" for each in told["notes"]],
    }
    return _page(told["name"], facts, lists)


def report(told: Mapping[str, Any], done: Sequence[str] = ()) -> str:
    """`done` comes from the ledger, so no model can claim an action."""
    advice = [line for each in told["actions"] for line in _advice(each)]
    if any(each["action"] in ("block", "lock") for each in told["actions"]):
        advice.append("Add --host NAME to act on another machine than this one.")
    lists = {
        "Summary": told["summary"].splitlines(),
        "Timeline": [f"{each['time']}  {each['event']}" for each in told["timeline"]],
        "The coordinator's verdicts": [f"{e['id']}  {e['verdict']}: {e['reason']}" for e in told["findings"]],
        "Actions on record": done or ["None."],
        "Recommended": advice,
        "Open questions": told["open_questions"],
    }
    return _page(f"{told['severity']}: {told['title']}", {}, lists)


def _advice(action: Mapping[str, str]) -> list[str]:
    kind, target = action["action"], action["target"]
    if kind == "other":
        return [f"{name(target)}: {action['why']}" if target else action["why"]]
    command = shlex.join(["tenure", "soc", kind, target, "--finding", action["finding"], "--dry-run"])
    return [f"{kind.capitalize()} {name(target)}: {action['why']}", *[f"  {command}"] * (name(target) == target)]


def _page(title: str, facts: Mapping[str, str], lists: Mapping[str, Sequence[str]]) -> str:
    parts = [[plain(title), *(f"{label:<10}{plain(value)}" for label, value in facts.items() if value)]]
    parts += [[label, *(f"  {plain(line)}" for line in lines)] for label, lines in lists.items() if lines]
    return "\n\n".join(map("\n".join, parts))
