"""What is known of a source, or of an actor who is thought to be behind several. It outlasts any incident."""

import time
from typing import Any

from tenure import Host, InputError
from tenure.packs.soc import quoting, record
from tenure.packs.soc.logs.record import address_of
from tenure.packs.soc.team import incidents

PROFILES = "soc.profiles"
LONGEST_NAME, LONGEST_NOTE = 80, 1000
MOST_NOTES = 20  # of people, and as many of agents, so that no agent can push out a person's
_MOST_SHOWN = 20


def name_of(text: str) -> str:
    """One spelling for an address, a host or an actor."""
    name = " ".join(text.replace("[.]", ".").lower().split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"A source or an actor has a name of 1 to {LONGEST_NAME} characters.")
    address = address_of(name)
    return str(getattr(address, "ipv4_mapped", None) or address or name)


def add(host: Host, name: str, note: str = "", actor: str | None = None, agent: str = "") -> None:
    """An empty `actor` takes the source from its actor. `agent` names the writer, if that is no person."""
    name, note, actor = name_of(name), host.redact(note.strip()), actor and name_of(actor)
    if len(note) > LONGEST_NOTE:
        raise InputError(f"A note has up to {LONGEST_NOTE:,} characters.")
    by = f"the agent {agent}" if agent else host.user

    def changed(row: dict[str, Any] | None) -> dict[str, Any]:
        row = row or {"name": name, "actor": "", "linked_by": "", "by_agent": True, "notes": []}
        if actor is not None and agent and not row["by_agent"]:
            if actor != row["actor"]:
                raise InputError("An analyst has said whose this source is, and only a person can change that.")
        elif actor is not None:
            row |= {"actor": actor, "linked_by": by, "by_agent": bool(agent)}
        if note:
            new = {"text": note, "by": by, "by_agent": bool(agent), "on": time.strftime("%Y-%m-%d")}
            alike = [each for each in row["notes"] if each["by_agent"] == bool(agent) and each["text"] != note]
            others = [each for each in row["notes"] if each["by_agent"] != bool(agent)]
            row["notes"] = sorted([*others, *[*alike, new][-MOST_NOTES:]], key=lambda each: each["on"])
        return row

    host.records(PROFILES).change(record.key_of(name), changed)


def clear(host: Host, name: str) -> None:
    host.records(PROFILES).delete(record.key_of(name_of(name)))


def of(host: Host, name: str, opinions: bool = True) -> dict[str, Any] | None:
    """Its counts come from the stored findings. With no `opinions`, it holds nothing else."""
    name = name_of(name)
    rows = {row["name"]: row for row in host.records(PROFILES).items().values()} if opinions else {}
    own = rows.get(name, {})
    actor = own.get("actor") or name
    members = sorted(each for each, row in rows.items() if row["actor"] == actor and each != name)
    sources = [name] if own.get("actor") else [name, *members]
    found = record.gravest(each for source in sources for each in record.about(host, source))
    if not (found or own or members):
        return None
    ids = {each.finding.id for each in found}
    times = [time for each in found for time in (each.finding.first, each.finding.last) if time]
    profile = {
        "name": name,
        "actor": own.get("actor", ""),
        "linked_by": own.get("linked_by", "") if own.get("actor") else "",
        "sources": members,  # an actor's, or the others of this source's actor
        "first_seen": min(times).isoformat() if times else None,
        "last_seen": max(times).isoformat() if times else None,
        "techniques": sorted({quoting.technique(each.finding) for each in found} - {""}),
        "accounts": list(dict.fromkeys(user for each in found for user in each.finding.users))[:_MOST_SHOWN],
        "hosts": list(dict.fromkeys(name for each in found for name in each.finding.hosts))[:_MOST_SHOWN],
        "total_findings": len(found),
        "findings": [
            {"id": each.finding.id, "severity": each.finding.severity, "title": each.finding.title}
            | ({"verdict": each.verdict, "reason": each.reason} if opinions else {})
            for each in found[:_MOST_SHOWN]
        ],
    }
    past = [each for each in incidents.latest(host) if ids & set(each.findings)] if opinions else []
    told = [{"id": each.id, "title": (each.report or {}).get("title", each.title)} for each in past[:_MOST_SHOWN]]
    return profile | {"incidents": told, "notes": own.get("notes", [])}
