"""The findings that a user has stored, and what people have said of them."""

import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from tenure import Host, InputError
from tenure.packs.soc.findings import Finding, rank
from tenure.packs.soc.quoting import label
from tenure.plugins import Records

Verdict = Literal["malicious", "benign", "false-positive"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
FINDINGS, BY_SOURCE, JUDGED = "soc.findings", "soc.sightings", "soc.verdicts"
_MANY = 200  # from here, one query for all is quicker than one for each


@dataclass(frozen=True)
class Stored:
    finding: Finding
    by_agent: bool = False  # a model chose the log, and may have written it
    verdict: Verdict | Literal[""] = ""  # only a person gives one
    reason: str = ""
    logs: tuple[str, ...] = ()  # the real paths of its files, when it was found

    def __str__(self) -> str:
        return label(self.finding) + ", from a log that an agent chose" * self.by_agent

    def as_json(self) -> dict[str, Any]:
        return self.finding.as_json() | {"by_agent": self.by_agent, "verdict": self.verdict, "reason": self.reason}


def store(host: Host, findings: Iterable[Finding], by_agent: bool = False, folder: Path | None = None) -> list[Finding]:
    """Returns those that are new or have changed. An agent's replace none, so a verdict is on what the person saw."""
    kept, findings, changed = host.records(FINDINGS), list(findings), []
    earlier = kept.items() if len(findings) > _MANY else kept
    for finding in findings:
        old = earlier.get(finding.id)
        if not old or (not by_agent and (old["by_agent"] or Finding.from_json(old["finding"]) != finding)):
            changed.append(finding)
    real = cache(lambda name: os.path.realpath((folder or Path.cwd()) / name))

    def row(finding: Finding) -> dict[str, Any]:
        logs = [real(name) for name in (finding.file, *finding.other_files) if name not in ("", "stdin")]
        return {"finding": finding.as_json(), "by_agent": by_agent, "logs": logs, "at": time.time()}

    host.records(BY_SOURCE).put_all({key_of(each.source) + each.id: each.id for each in changed})
    kept.put_all({each.id: row(each) for each in changed})
    return changed


def find(host: Host, id: str) -> Stored:
    """By its id, or the beginning of it."""
    id = id.strip().lower()
    found = host.records(FINDINGS).items(id, limit=2) if id else {}
    if len(found) > 1:
        raise InputError(f"Several findings begin with {id[:40]!r}. Give more of the id.")
    if not found:
        raise InputError(f"There is no finding {id[:40]!r}. `tenure soc findings` lists them.")
    return _stored(host.records(JUDGED), *found.values())


def about(host: Host, source: str) -> list[Stored]:
    """The latest changed first."""
    return among(host, host.records(BY_SOURCE).items(key_of(source)).values())


def among(host: Host, ids: Iterable[str]) -> list[Stored]:
    """Those that have not been deleted."""
    rows = map(host.records(FINDINGS).get, ids)
    return [_stored(host.records(JUDGED), row) for row in rows if row]


def latest(host: Host, limit: int | None = None) -> list[Stored]:
    judged = host.records(JUDGED).items()
    return [_stored(judged, row) for row in host.records(FINDINGS).items(limit=limit).values()]


def delete(host: Host, findings: Sequence[Finding]) -> None:
    """With their verdicts."""
    for collection in (JUDGED, FINDINGS):
        host.records(collection).put_all({each.id: None for each in findings})
    host.records(BY_SOURCE).put_all({key_of(each.source) + each.id: None for each in findings})


def expire(host: Host, before: float, needed: Collection[str]) -> None:
    """Delete those that were last stored before then, unless they have a verdict or are `needed`."""
    kept = {*needed, *host.records(JUDGED).items()}
    rows = host.records(FINDINGS).items().items()
    delete(host, [Finding.from_json(row["finding"]) for id, row in rows if id not in kept and row["at"] < before])


def gravest(found: Iterable[Stored]) -> list[Stored]:
    return sorted(found, key=lambda each: rank(each.finding))


def key_of(source: str) -> str:
    """A source may hold any character, and no key may begin with another source's."""
    return ascii(source.strip().lower()[:80]) + " "


def _stored(judged: Records | Mapping[str, Any], row: Mapping[str, Any]) -> Stored:
    said = judged.get(row["finding"]["id"]) or {}
    finding = Finding.from_json(row["finding"])
    return Stored(finding, row["by_agent"], said.get("verdict", ""), said.get("reason", ""), tuple(row["logs"]))
