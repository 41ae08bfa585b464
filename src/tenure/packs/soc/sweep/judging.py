"""Whether an advisory holds for an installed package, by the OSV schema's rules of evaluation."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cvss  # type: ignore[import-untyped]

from tenure.packs.soc.sweep import versions
from tenure.packs.soc.sweep.advisories import Record
from tenure.packs.soc.sweep.inventory import Package

GRAVITY = ("info", "low", "unknown", "medium", "high", "critical")
_WORDS = {"negligible": "info", "unimportant": "info", "none": "info", "moderate": "medium", "important": "high"}
_SCORERS = {"CVSS_V4": cvss.CVSS4, "CVSS_V3": cvss.CVSS3, "CVSS_V2": cvss.CVSS2}


class UnjudgedError(Exception):
    """Says why."""


@dataclass(frozen=True, kw_only=True)
class Vulnerability:
    advisory: str
    aliases: list[str]
    cves: list[str]
    summary: str
    severity: str
    fixed: str  # the version; empty if none is known
    package: str
    version: str
    binaries: list[str]
    ecosystem: str
    manager: str
    place: str


def judge(record: Record, affected: Record, package: Package) -> Vulnerability | None:
    if (fixed := _fix_if_affected(affected, package)) is None:
        return None
    aliases, upstream = ([str(each) for each in record.get(key) or ()] for key in ("aliases", "upstream"))
    return Vulnerability(
        advisory=record["id"],
        aliases=aliases,
        cves=sorted({each for each in (record["id"], *aliases, *upstream) if each.startswith("CVE-")}),
        summary=" ".join(str(record.get("summary") or record.get("details") or "").split())[:200],
        severity=_severity(record, affected),
        fixed=fixed,
        package=package.name,
        version=package.version,
        binaries=list(package.binaries),
        ecosystem=package.ecosystem,
        manager=package.manager,
        place=package.place,
    )


def _fix_if_affected(affected: Record, package: Package) -> str | None:
    own, listed = versions.ORDERS[package.manager], affected.get("versions") or []
    ranges = [each for each in affected.get("ranges") or () if each["type"] != "GIT"]
    doubt = "" if ranges or listed else "it gives no versions, or only commits"
    for each in ranges:
        try:
            order = {"ECOSYSTEM": own, "SEMVER": own if package.manager == "python" else versions.semver}[each["type"]]
            if (fixed := _in_range(package.version, each["events"], order)) is not None:
                return fixed
        except UnjudgedError as error:
            doubt = str(error)
    if any(_same(own, package.version, each) for each in listed):
        return ""
    if doubt:
        raise UnjudgedError(doubt)
    return None


def _in_range(version: str, events: Iterable[Mapping[str, str]], order: versions.Order) -> str | None:
    def key(text: str) -> tuple[Any, ...]:
        try:
            return (0,) if text == "0" else (2,) if "*" in text else (1, order(text))
        except ValueError:
            raise UnjudgedError(f"{text[:60]!r} is not a version of that kind") from None

    steps = [(key(text), kind, text) for each in events for kind, text in each.items()]
    if any(one[0] > other[0] for one, other in pairwise(steps)):
        steps.sort()  # at one version, `fixed` ends a span before `introduced` begins the next
    own, limits = key(version), [at for at, kind, _ in steps if kind == "limit"]
    kinds, inside = [kind for _, kind, _ in steps if kind != "limit"], False
    if "introduced" not in kinds:
        raise UnjudgedError("its range has no beginning")
    for at, kind, _ in steps:
        if kind == "introduced" and own >= at:
            inside = True
        elif (kind == "fixed" and own >= at) or (kind == "last_affected" and own > at):
            inside = False
    if not inside or (limits and own >= limits[-1]):
        return None
    if kinds[0] != "introduced" and kinds[-1] == "introduced" and steps[0][0] != steps[-1][0]:
        raise UnjudgedError("its range ends before it begins")
    if order is versions.rpm and any(".module" in text for text in (version, *(text for *_, text in steps))):
        raise UnjudgedError("it may be for another stream of that module")
    return next((text for at, kind, text in steps if kind == "fixed" and at > own), "")


def _same(order: versions.Order, one: str, other: str) -> bool:
    with suppress(ValueError):
        return one == other or order(one) == order(other)
    return False


def _severity(record: Record, affected: Record) -> str:
    """The publisher's own word comes before a score, which knows nothing of how the package is built."""
    with suppress(AttributeError, KeyError, TypeError):  # these fields are free in form
        scores = {each["type"]: each["score"] for each in affected.get("severity") or record.get("severity") or ()}
        notes = affected.get("ecosystem_specific") or {}, record.get("database_specific") or {}
        said = [scores.get("Ubuntu"), *(each.get(key) for each in notes for key in ("urgency", "severity"))]
        for kind in (kind for kind in _SCORERS if kind in scores):
            with suppress(cvss.CVSSError):
                said.append(_SCORERS[kind](scores[kind]).severities()[0])
        words = (_WORDS.get(word := str(each).lower().rstrip("*"), word) for each in said if each)
        return next((each for each in words if each in GRAVITY), "unknown")
    return "unknown"
