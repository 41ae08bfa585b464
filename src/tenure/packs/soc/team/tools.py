"""The passive tools. All that they return quotes logs, and so taints the run."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from tenure import Context, Decision, Effect, Effects, Host, Plugin, Tool, ToolError, ToolResult, events, tool
from tenure.packs.soc import quoting, record
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.quoting import counted
from tenure.packs.soc.record import Stored
from tenure.packs.soc.team import incidents, profiles, verdicts
from tenure.plugins import reading

TEAM = ("coordinator", "recon", "forensics", "remediation")
PIN = "soc first indicators"
MOST_LISTED, MOST_PINNED = 20, 10
_LOOK = Effects(effect=Effect.READ, concurrent=True, source="outside")
_KEEP = Effects(effect=Effect.NONE, idempotent=True, source="outside")  # the team's own records, as its memory is


def guard(tool: str, arguments: Mapping[str, Any]) -> Decision | None:
    own = tool == "pin" and str(arguments["name"]).startswith(PIN)
    return Decision("deny", "the first indicators stay pinned as they are.") if own else None


def plugin(host: Host) -> Plugin:
    def sections(context: Context) -> dict[str, str]:
        return {"soc": Path(__file__).with_name("team.txt").read_text()} if context.settings.agent in TEAM else {}

    async def listener(context: Context, event: events.Event) -> None:
        if isinstance(event, events.RunEnded) and event.status == "done" and context.settings.agent == "coordinator":
            await asyncio.to_thread(_file_report, host, context, event.output)

    def check(name: str, *given: Any) -> Any:
        from tenure.packs.soc.team import checks

        return getattr(checks, name)(*given)

    return Plugin(
        tools=[*_of_logs(host), *_of_records(host)],
        sections=sections,
        listener=listener,
        checks={"grounded": partial(check, "grounded"), "report": partial(check, "report", host)},
        forms={verdicts.FORM: partial(verdicts.submitted, host)},
    )


def _of_logs(host: Host) -> list[Tool]:
    def of_triage(context: Context, logs: list[str]) -> Effects:
        return replace(reading(context, *logs), source="outside")

    @tool(effect=of_triage, rare=True)
    def soc_triage(context: Context, logs: Annotated[list[str], "Files, the oldest first"]) -> ToolResult:
        """Find attacks in security logs: password guessing, logins after failures, new accounts, web scans."""
        from tenure.packs.soc.team import searching

        if not logs:
            raise ToolError("Name a log file.")
        result = searching.scan(context.effects.paths)
        if not context.rehearsal:
            record.store(host, result.findings, by_agent=True)
        overview = {key: getattr(result, key) for key in ("lines_read", "lines_unread", "warnings")}
        shown = result.findings[:MOST_LISTED]
        told = [overview | {"findings": len(result.findings)}, *(quoting.brief(each, lines=1) for each in shown)]
        return _result(told, counted(len(result.findings), "finding"), _pins(context, shown))

    def of_search(context: Context, finding: str) -> Effects:
        """A log that a person has triaged may lie outside the sandbox. One that an agent chose is judged anew."""
        if context.rehearsal:
            raise ToolError("This task is a stored case: work from the evidence that came with it.")
        if not (stored := record.find(host, finding)).logs:
            raise ToolError("That finding's log was not a file, so only its first lines are kept.")
        if stored.by_agent or host.confined:
            return replace(reading(context, *stored.logs), source="outside")
        return replace(_LOOK, paths=tuple(map(Path, stored.logs)), summary=" ".join(stored.logs))

    @tool(effect=of_search, rare=True)
    def soc_search(
        context: Context,
        finding: Annotated[str, "Its id"],
        text: Annotated[str, "Plain text, in any case. Empty matches every line"] = "",
        from_line: int = 1,
    ) -> ToolResult:
        """Search the logs that a security finding came from, to see what happened before and after it."""
        from tenure.packs.soc.team import searching

        told = searching.search(context.effects.paths, text, from_line)
        note = counted(sum(each.get("matching", 0) for each in told), "line")
        return _result([{"id": record.find(host, finding).finding.id}, *told], note)

    return [soc_triage, soc_search]


def _of_records(host: Host) -> list[Tool]:
    @tool(effect=lambda: _LOOK, rare=True)
    def soc_findings(
        context: Context, ids: Annotated[Sequence[str], "With none, it lists the gravest"] = ()
    ) -> ToolResult:
        """Show stored security findings, with their log lines and analysts' verdicts."""
        found = [record.find(host, each) for each in ids] or record.gravest(record.latest(host, 5000))
        shown = found[:MOST_LISTED]
        told = [{"findings": len(found)}, *(_told(context, each, 5 if ids else 0) for each in shown)]
        return _result(told, counted(len(shown), "finding"), _pins(context, [each.finding for each in shown]))

    @tool(effect=lambda: _KEEP, rare=True)
    def soc_incident(
        context: Context,
        id: Annotated[str, "Such as inc-0a1b2c3d"] = "",
        findings: Annotated[Sequence[str], "With no id: the findings to open a new one on"] = (),
    ) -> ToolResult:
        """Read a security incident, or open one. Its first indicators are pinned for you."""
        if context.rehearsal:
            raise ToolError("This task is a stored case: work from the evidence that came with it.")
        chosen = (record.find(host, each).finding for each in findings)
        incident = incidents.find(host, id) if id else incidents.begin(host, chosen)
        found = record.among(host, incident.findings)
        sources = dict.fromkeys(each.finding.source for each in found)
        known = [each for each in sources if _has_a_past(host, each, incident)]
        head = {"incident": incident.id, "sources_with_a_past": known, "earlier_report": incident.report}
        pin = "\n".join([f"The first indicators of {incident.id}, from its logs:", *incident.indicators])
        shown = {"note": incident.id, "incident": {"id": incident.id, "findings": [each.finding.id for each in found]}}
        text = quoting.as_data([head, *(_told(context, each, 2) for each in found)])
        return ToolResult(text, shown, pins={f"{PIN} of {incident.id}": pin})

    @tool(effect=lambda: _LOOK, rare=True)
    def soc_profile(context: Context, name: Annotated[str, "An address, a host or an actor"]) -> ToolResult:
        """Show the profile of an attack's source or of a threat actor: past findings, incidents, verdicts, notes."""
        found = profiles.of(host, name, opinions=not context.rehearsal)
        return (
            _result(found, counted(found["total_findings"], "finding"))
            if found
            else ToolResult("Nothing is known of it.")
        )

    @tool(effect=lambda: _KEEP, rare=True)
    def soc_note(
        context: Context,
        name: Annotated[str, "A source that a finding names, or an actor"],
        note: Annotated[str, "What will help in a later incident, with the findings' ids"] = "",
        actor: Annotated[str, "Your name for whoever is behind this source and others"] = "",
    ) -> str:
        """Add to the lasting profile of an attack's source or of a threat actor."""
        from tenure.packs.soc import grounding
        from tenure.packs.soc.team.checks import evidence

        if not (note or actor):
            raise ToolError("Give a note or an actor.")
        if context.rehearsal:
            return "This task is a stored case, so nothing is kept."
        if not profiles.of(host, name):
            raise ToolError("No finding has that source, and no actor has that name.")
        if lacking := grounding.lacking(f"{note}\n{actor}", evidence(context.events)):
            raise ToolError(f"No evidence that you were shown holds: {', '.join(lacking[:20])}.")
        profiles.add(host, name, note, actor or None, agent=context.settings.agent)
        return "Kept."

    return [soc_findings, soc_incident, soc_profile, soc_note]


def _has_a_past(host: Host, source: str, incident: incidents.Incident) -> bool:
    found = profiles.of(host, source[: profiles.LONGEST_NAME]) if source.strip() else None
    if not found:
        return False
    return bool(found["notes"] or found["actor"] or {each["id"] for each in found["findings"]} - {*incident.findings})


def _told(context: Context, stored: Stored, lines: int) -> dict[str, Any]:
    said = {"analysts_verdict": stored.verdict, "analysts_reason": stored.reason}
    return quoting.brief(stored.finding, lines=lines) | (said if stored.verdict and not context.rehearsal else {})


def _pins(context: Context, findings: Sequence[Finding]) -> dict[str, str]:
    """Those of a conversation's first look. Calls that run together name theirs apart, so none replaces another."""
    if not findings or any(name.startswith(PIN) for name in context.pins):
        return {}
    lines = map(incidents.indicator_line, findings[:MOST_PINNED])
    return {f"{PIN} {context.call}": "\n".join(["The first indicators, from the logs:", *lines])}


def _result(told: Any, note: str, pins: dict[str, str] | None = None) -> ToolResult:
    return ToolResult(quoting.as_data(told), {"note": note}, pins=pins or {})


def _file_report(host: Host, context: Context, answer: str) -> None:
    from tenure.packs.soc.team import checks

    if (incident := checks.incident_in(context.events)) and (report := checks.parsed(answer)):
        incidents.file_report(host, incident["id"], report, context.run)
