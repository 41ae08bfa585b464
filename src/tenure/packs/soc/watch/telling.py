"""What the watch's commands print."""

import re
from dataclasses import asdict
from datetime import datetime
from typing import Any

from tenure import Host
from tenure.packs.soc import siem
from tenure.packs.soc.quoting import counted
from tenure.packs.soc.sweep import sweeping
from tenure.packs.soc.watch import settings, watching
from tenure.packs.soc.watch.arranging import SCAN, SWEEP, Arranged
from tenure.packs.soc.watch.notices import listing
from tenure.terminal import err, inert, out, paint

NO_WORKER = "No worker is running, so nothing is watched yet. Start `tenure serve`; `tenure service` keeps it running."


def state(host: Host, arranged: Arranged) -> dict[str, Any]:
    chosen = settings.load(host)
    scanned = host.records(settings.COLLECTION).get(watching.LAST) or {}
    swept = host.records(sweeping.COLLECTION).get(sweeping.LAST) or {}
    pushed, warnings = siem.standing(host), [*scanned.get("warnings", ())] if chosen.logs else []
    warnings += _of_siem(pushed)
    warnings += [f"The SIEM's secret is missing: tenure secrets set {name}" for name in siem.missing_secrets(host)]
    for name, wanted in ((SCAN, chosen.logs), (SWEEP, chosen.advisories)):
        if wanted and not arranged.schedules.get(name, {}).get("enabled"):
            warnings.append(f"The schedule {name} is paused or removed. `tenure soc init` starts it again.")
    if arranged.schedules and not arranged.worker:
        warnings.append(NO_WORKER)
    return {
        "settings": asdict(chosen),
        "schedules": list(arranged.schedules.values()),
        "worker": arranged.worker,
        "last_scan": _iso(scanned.get("at")),
        "lines_read": scanned.get("lines", 0),
        "last_sweep": _iso(swept.get("at")),
        "vulnerabilities": swept.get("open", 0),
        "siem": asdict(pushed),
        "warnings": warnings,
    }


def status(state: dict[str, Any]) -> None:
    chosen, pushed = state["settings"], state["siem"]
    times = {each["name"]: each["schedule"] for each in state["schedules"]}
    rows = [("Logs", ", ".join(chosen["logs"]) or "none. Watch some with: tenure soc init LOG...")]
    if chosen["logs"]:
        rows += [("Scan", f"{_every(times.get(SCAN, 'never'))}; {_last(state['last_scan'])}")]
        rows += [(name.capitalize(), ", ".join(chosen[name])) for name in ("sigma", "indicators", "ignore")]
        rows += [("Keep", f"findings for {counted(days, 'day')}" if (days := chosen["keep_days"]) else "")]
        rows += [("Notify", f"from {chosen['notify_from']} up, to {chosen['deliver'] or 'your usual destination'}")]
    waiting = f"; {counted(pushed['waiting'], 'event')} waiting" * bool(pushed["waiting"])
    rows += [("SIEM", pushed["to"] + waiting if pushed["to"] else "none. Add one with: tenure soc init --siem ADDRESS")]
    if chosen["advisories"]:
        found = f", {state['vulnerabilities']:,} open" * bool(state["last_sweep"])
        when = f"{_every(times.get(SWEEP, 'never'))}; {_last(state['last_sweep'])}{found}"
        rows += [
            ("Sweep", when),
            ("", f"{', '.join([chosen['root'], *chosen['python']])} against {chosen['advisories']}"),
        ]
    else:
        rows += [("Sweep", "none. Add one with: tenure soc init --advisories all.zip")]
    out("\n".join(paint(label.ljust(12), "bold") + inert(text) for label, text in rows if text))
    _warn(state["warnings"])


def set_up(state: dict[str, Any], added: list[str], first: watching.Scan | None) -> None:
    for kind, label in (("agent", "Hired"), ("skill", "Added the skills")):
        if names := [each.partition(" ")[2] for each in added if each.startswith(f"{kind} ")]:
            out(f"{label} {', '.join(names)}.")
    status(state | {"warnings": []})
    if first:
        out(f"\n{_found(first)}")
    steps = ["tenure soc status      how the watch stands", "tenure notifications   what it has told you"]
    steps += ["tenure soc sweep       the first sweep, now"] * bool(
        state["settings"]["advisories"] and not state["last_sweep"]
    )
    if state["schedules"]:
        out("\nNext:\n" + "\n".join(f"  {each}" for each in steps))
    _warn(state["warnings"])


def scanned(done: watching.Scan) -> None:
    out(_found(done))
    _warn([*done.warnings, *_of_siem(done.pushed)])


def swept(done: sweeping.Sweep, everything: bool) -> None:
    groups = {"Open": done.open} if everything else {"New": done.new, "Now has a fix": done.fixable}
    for label, group in (groups | {"Resolved": done.resolved}).items():
        if lines := list(map(sweeping.described, group)):
            out(inert(f"{label}:\n{listing(lines, None) if everything else listing(lines)}\n"))
    compared = f"Compared {counted(done.packages, 'package')} with {counted(done.advisories, 'advisory', 'advisories')}"
    more = " Add --all to list them." * bool(done.open and not everything)
    out(f"{compared}: {len(done.open):,} open, {len(done.new):,} new.{more}{_sent(done.siem)}")
    shown = done.unjudged[: None if everything else 10]
    _warn([*shown, *[f"And {len(done.unjudged) - 10:,} more."] * (shown != done.unjudged), *_of_siem(done.siem)])


def _found(done: watching.Scan) -> str:
    groups = ("New", done.new), ("Updated", done.updated)
    parts = [f"{label}:\n{listing(list(map(watching.described, group)))}" for label, group in groups if group]
    unread = f" {done.lines_unread:,} more could not be read." * bool(done.lines_unread)
    ending = f"Read {counted(done.lines_read, 'new line')}.{unread}{' Nothing new was found.' * (not parts)}"
    return inert("\n".join([*parts, ending + _sent(done.pushed)]))


def _sent(pushed: siem.Standing) -> str:
    return f" Sent {counted(pushed.sent, 'event')} to the SIEM." * bool(pushed.sent)


def _of_siem(pushed: siem.Standing) -> list[str]:
    waiting = counted(pushed.waiting, "event waits", "events wait")
    dropped = f" {counted(pushed.dropped, 'event was', 'events were')} dropped." * bool(pushed.dropped)
    return [f"The SIEM cannot be reached: {pushed.error}. {waiting} for the next scan.{dropped}"] * bool(pushed.error)


def _warn(warnings: list[str]) -> None:
    for each in warnings:
        err(paint(f"Warning: {each}", "yellow"))


def _every(when: str) -> str:
    return f"every {when}" if re.fullmatch(r"(\d+ ?[a-z]+ ?)+", when) else when


def _last(at: str | None) -> str:
    return f"last at {at[:19].replace('T', ' ')}" if at else "not yet run"


def _iso(at: float | None) -> str | None:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds") if at else None
