"""One sweep: what holds now, and what has changed since the last. All of this blocks."""

import hashlib
import json
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from packaging.utils import canonicalize_name

from tenure import Host, InputError
from tenure.packs.soc import ocsf, siem
from tenure.packs.soc.locking import turn
from tenure.packs.soc.quoting import counted
from tenure.packs.soc.sweep import advisories, inventory
from tenure.packs.soc.sweep.advisories import Record
from tenure.packs.soc.sweep.inventory import Package
from tenure.packs.soc.sweep.judging import GRAVITY, UnjudgedError, Vulnerability, judge
from tenure.packs.soc.watch.notices import Notify, listing
from tenure.packs.soc.watch.settings import Settings, admins_only

COLLECTION, LAST, OPEN = "soc.sweep", "last", "open:"
STALE_DAYS = 30


@dataclass
class _Verdict:
    """On one advisory."""

    modified: float
    found: list[Vulnerability] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    packages: int
    advisories: int
    open: list[Vulnerability]  # the gravest first
    new: list[Vulnerability]
    fixable: list[Vulnerability]  # known before, when there was no fix
    resolved: list[Vulnerability]
    unjudged: list[str]
    siem: siem.Standing


def sweep(host: Host, settings: Settings, notify: Notify) -> Sweep:
    """What it found is stored last, so after a crash the same is reported again, under the same ids."""
    admins_only(host)
    if not settings.advisories:
        raise InputError("Name a file of OSV advisories with --advisories, here or in `tenure soc init`.")
    with turn(host, "sweep"):
        kept = host.records(COLLECTION)
        installed = inventory.take(Path(settings.root), _environments(settings), settings.ecosystem)
        verdicts, unjudged = _compare(Path(settings.advisories), installed.packages)
        unjudged, last = [*installed.gaps, *unjudged], kept.get(LAST) or {"number": 0, "unjudged": []}
        known = {key: Vulnerability(**each) for key, each in kept.items(OPEN).items()}
        now = _merged([each for verdict in verdicts.values() for each in verdict.found], known)
        resolved = _resolved({key: each for key, each in known.items() if key not in now}, installed, verdicts)
        new = {key: each for key, each in now.items() if key not in known}
        changed = {key: each for key, each in now.items() if known.get(key, each) != each}
        fixable = [each for key, each in changed.items() if each.fixed and not known[key].fixed]
        number = last["number"] + 1
        groups = (ocsf.CREATE, new), (ocsf.UPDATE, changed), (ocsf.CLOSE, resolved)
        siem.enqueue(host, [_event(*each, activity, number) for activity, group in groups for each in group.items()])
        doubts = [each for each in unjudged if each not in last["unjudged"]]
        if text := _notice(list(new.values()), fixable, doubts):
            title = f"Sweep: {counted(len(new), 'new vulnerability', 'new vulnerabilities')}"
            notify(f"soc-sweep:{number}:{_digest(text)}", title, text)
        summary = {"number": number, "at": time.time(), "open": len(now), "unjudged": unjudged}
        kept.put_all(
            {key: asdict(each) for key, each in (new | changed).items()} | dict.fromkeys(resolved) | {LAST: summary}
        )
    return Sweep(
        packages=len(installed.packages),
        advisories=len(verdicts),
        open=list(now.values()),
        new=list(new.values()),
        fixable=fixable,
        resolved=list(resolved.values()),
        unjudged=unjudged,
        siem=siem.flush(host),
    )


def described(found: Vulnerability) -> str:
    where = f" in {found.place}" * (found.manager == "python")
    fix = f"fixed in {found.fixed}" if found.fixed else "no fix is known"
    return f"{found.severity}: {found.package} {found.version}{where}, {found.advisory}, {fix}"


def _environments(settings: Settings) -> list[Path]:
    """By default Tenure's own. The system's Python is left to its package manager, which knows what it has mended."""
    own = [sys.prefix] * (settings.root == "/" and sys.prefix != sys.base_prefix)
    return list(map(Path, settings.python or own))


def _compare(path: Path, packages: list[Package]) -> tuple[dict[str, _Verdict], list[str]]:
    by_name: dict[str, list[Package]] = defaultdict(list)
    for package in packages:
        for name in package.names:
            by_name[name].append(package)
    verdicts: dict[str, _Verdict] = {}
    skipped: list[str] = []
    ecosystems: set[str] = set()
    for record in advisories.read(path, skipped.append):
        verdict = _Verdict(_time(record.get("modified")))
        try:
            if not record.get("withdrawn"):
                _weigh(record, by_name, verdict, ecosystems)
        except (AttributeError, KeyError, TypeError):
            verdict.doubts.append(f"{record['id'][:80]} does not follow the OSV schema.")
        if verdicts.get(record["id"], verdict).modified <= verdict.modified:
            verdicts[record["id"]] = verdict
    if not verdicts:
        raise InputError(
            f"{path} holds no OSV advisory." + f" Not readable as one: {', '.join(skipped[:3])}." * bool(skipped)
        )
    unjudged = [
        f"The advisories hold nothing for {own}, so its packages were not judged."
        for own in sorted({each.ecosystem for each in packages})
        if not any(inventory.covers(each, own) for each in ecosystems)
    ]
    if skipped:
        unjudged.append(f"{counted(len(skipped), 'entry', 'entries')} could not be read: {', '.join(skipped[:5])}.")
    if 0 < (newest := max(each.modified for each in verdicts.values())) < time.time() - STALE_DAYS * 86400:
        unjudged.append(f"The latest advisory is from {datetime.fromtimestamp(newest, UTC):%F}. Fetch a newer file.")
    return verdicts, unjudged + sorted({doubt for each in verdicts.values() for doubt in each.doubts})


def _weigh(record: Record, by_name: dict[str, list[Package]], verdict: _Verdict, ecosystems: set[str]) -> None:
    for affected in record.get("affected") or ():
        if not (named := affected.get("package")):
            continue
        ecosystems.add(ecosystem := named["ecosystem"].strip())
        for package in by_name.get(canonicalize_name(named["name"]) if ecosystem == "PyPI" else named["name"], ()):
            try:
                if inventory.covers(ecosystem, package.ecosystem) and (found := judge(record, affected, package)):
                    verdict.found.append(found)
            except UnjudgedError as why:
                verdict.doubts.append(f"{record['id'][:80]} for {package.name} {package.version}: {why}.")


def _merged(found: list[Vulnerability], known: dict[str, Vulnerability]) -> dict[str, Vulnerability]:
    """One for each advisory and package. PyPI has two databases that tell of the same faults under their own ids."""
    merged: dict[str, Vulnerability] = {}
    taken: set[tuple[str, str, str]] = set()
    for each in sorted(found, key=lambda each: (_key(each) not in known, each.advisory, not each.fixed)):
        ids = [each.advisory, *(each.aliases if each.manager == "python" else ())]
        if taken.isdisjoint(names := {(each.place, each.package, id) for id in ids}):
            merged[_key(each)] = each
        taken |= names
    return dict(sorted(merged.items(), key=lambda pair: (-GRAVITY.index(pair[1].severity), pair[1].package)))


def _resolved(
    absent: dict[str, Vulnerability], installed: inventory.Inventory, verdicts: dict[str, _Verdict]
) -> dict[str, Vulnerability]:
    """Not one whose advisory or list of packages is merely missing this time."""
    present = {(each.place, each.name) for each in installed.packages}

    def is_over(each: Vulnerability) -> bool:
        cleared = each.advisory in verdicts and not verdicts[each.advisory].doubts
        return each.place in installed.whole and (cleared or (each.place, each.package) not in present)

    return {key: each for key, each in absent.items() if is_over(each)}


def _notice(new: list[Vulnerability], fixable: list[Vulnerability], doubts: list[str]) -> str:
    parts = ("New", list(map(described, new))), ("Now has a fix", list(map(described, fixable))), ("Not judged", doubts)
    text = "\n\n".join(f"{label}:\n{listing(lines)}" for label, lines in parts if lines)
    return text and f"{text}\n\nFor all of them: tenure soc sweep --all"


def _event(key: str, found: Vulnerability, activity: tuple[int, str], number: int) -> ocsf.Json:
    id, title = key.removeprefix(OPEN), f"{found.advisory} in {found.package}"
    package = {"name": found.package, "version": found.version, "package_manager": found.manager}
    package |= {"fixed_in_version": found.fixed, "path": found.place}
    common = {"desc": found.summary, "is_fix_available": bool(found.fixed), "affected_packages": [package]}
    # OCSF lets a vulnerability have a CVE or an advisory, but not both.
    named = [{"cve": {"uid": each}} for each in found.cves] or [{"advisory": {"uid": found.advisory}}]
    return ocsf.event(
        ocsf.VULNERABILITY,
        activity=activity,
        uid=f"{id}:{number}:{activity[1].lower()}",
        at=time.time(),
        severity=found.severity,
        message=title,
        status_id=4 if activity == ocsf.CLOSE else 1,
        status="Resolved" if activity == ocsf.CLOSE else "New",
        finding_info={"uid": id, "uid_alt": found.advisory, "title": title, "desc": found.summary},
        vulnerabilities=[each | common for each in named],
        resources=[{"type": "host", "name": socket.gethostname()}],
        unmapped={"ecosystem": found.ecosystem, "binaries": found.binaries},
    )


def _key(found: Vulnerability) -> str:
    """Without the version, so that an upgrade which leaves the fault in place is no news."""
    return OPEN + _digest([found.place, found.package, found.advisory])


def _digest(value: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _time(text: object) -> float:
    try:
        return datetime.fromisoformat(str(text)).timestamp()
    except (ValueError, OverflowError):
        return 0
