"""Journal events as OCSF API Activity. A SIEM learns who did what, and nothing of what was said, read or written."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tenure.core import events as ev
from tenure.core.effects import Effect
from tenure.core.model import Usage
from tenure.core.plugins import Entry, Trail
from tenure.core.runs import TIERS, RunSettings

Json = dict[str, Any]

VERSION = "1.6.0"
CLASS_UID = 6003
# Together these keep any record within one UDP datagram.
LONGEST_TEXT = 500
MOST_ITEMS = 5

_ACTIVITIES = {"Create": 1, "Read": 2, "Update": 3, "Delete": 4}  # any other is 99
_STATUSES = {"Unknown": 0, "Success": 1, "Failure": 2}  # any other is 99
_SEVERITIES = {"Informational": 1, "Low": 2, "Medium": 3, "High": 4}
_ACTIONS = {"Allowed": 1, "Denied": 2}
_DISPOSITIONS = {"Allowed": 1, "Blocked": 2, "Approved": 8, "Delayed": 14, "Rejected": 25}
_BY_EFFECT = {Effect.READ: "Read", Effect.WRITE: "Update"}
_SEVERITY_OF = {Effect.EXTERNAL: "Low", Effect.DESTRUCTIVE: "Medium"}


@dataclass(frozen=True, kw_only=True)
class _Facts:
    message: str
    activity: str = "Update"
    operation: str = ""
    severity: str = "Informational"
    status: str = "Success"
    code: str = ""
    detail: str = ""
    disposition: str = ""
    rule: str = ""
    user: str = ""  # if not the run's owner
    paths: tuple[str, ...] = ()
    more: Json = field(default_factory=dict)


@dataclass
class _Call:
    """What is known of a call so far."""

    tool: str = ""
    summary: str = ""
    effect: Effect | None = None
    rule: str = ""
    started: bool = False
    request: ev.ApprovalRequested | None = None
    answer: ev.ApprovalAnswered | None = None


class Translator:
    """Give it one run's entries, in order from the first. Each becomes one record, so a gap in a SIEM is a loss."""

    def __init__(self) -> None:
        self.seq = 0
        self._settings: RunSettings | None = None
        self._calls: dict[str, _Call] = {}

    def translate(self, entry: Entry) -> Json:
        self.seq = entry.seq
        facts = self._facts(entry)
        return _record(entry, self._settings, facts)

    def _facts(self, entry: Entry) -> _Facts:
        match event := entry.event:
            case ev.RunStarted():
                self._settings = event.settings
                more: Json = {"trusted": event.settings.trusted}
                if parent := event.parent:
                    more |= {"parent": parent.run, "parent_step": parent.step}
                return _Facts(message="Run forked" if event.forked else "Run started", activity="Create", more=more)
            case ev.ApprovalRequested():
                call = self._calls[event.call_id] = _Call(event.tool, event.summary, event.effect, request=event)
                call.rule = event.rule
                return _about(event.call_id, call, "Approval requested", "Pending", "Delayed", detail=event.reason)
            case ev.ApprovalAnswered():
                return self._answered(event)
            case ev.CallStarted():
                call = self._calls.setdefault(event.call_id, _Call())
                call.tool, call.summary, call.effect, call.rule = event.tool, event.summary, event.effect, event.rule
                call.started = True
                return _about(event.call_id, call, "Call started", "Pending", "Allowed")
            case ev.CallFinished():
                return self._finished(event)
            case None:
                detail = "It is damaged, or a later Tenure wrote it. Run `tenure audit verify`."
                return _Facts(message="Event cannot be read", severity="High", status="Unknown", detail=detail)
        return _of_conversation(event)

    def _answered(self, answer: ev.ApprovalAnswered) -> _Facts:
        asked = (each for each in self._calls.items() if each[1].request and each[1].request.id == answer.id)
        call_id, call = next(asked, ("", _Call()))
        call.answer = answer
        what, disposition = ("Approval given", "Approved") if answer.approved else ("Approval refused", "Rejected")
        return _about(call_id, call, what, "Success", disposition, detail=answer.reason, user=answer.by)

    def _finished(self, result: ev.CallFinished) -> _Facts:
        call = self._calls.pop(result.call_id, _Call())
        call.tool, call.summary = result.tool, result.summary or call.summary
        if result.outcome == "denied":
            call.rule, reason = result.rule, str(result.display.get("note", ""))
            return _about(result.call_id, call, "Call denied", "Failure", "Blocked", code="denied", detail=reason)
        status = {"ok": "Success", "unknown": "Unknown"}.get(result.outcome, "Failure")
        return _about(
            result.call_id, call, "Call finished", status, "Allowed" if call.started else "", code=result.outcome
        )


def records(trail: Trail, run: str, since: float = 0) -> Iterator[tuple[Entry, Json]]:
    translator = Translator()
    for entry in trail.entries(run):
        record = translator.translate(entry)
        if entry.at >= round(since * 1e6):
            yield entry, record


def line(record: Json) -> str:
    return json.dumps(record, separators=(",", ":"))


def _about(call_id: str, call: _Call, what: str, status: str, disposition: str, **known: str) -> _Facts:
    more: Json = {"call": call_id, "summary": call.summary, "effect": call.effect}
    if request := call.request:
        more |= {"approval": request.id, "role": request.role, "dangers": list(request.dangers)}
    if call.answer:
        more["answered_by"] = call.answer.by
    is_grave = disposition in ("Blocked", "Rejected") or status == "Unknown" or (request and request.dangers)
    return _Facts(
        message=f"{what}: {call.tool} {call.summary}".strip(),
        activity=_BY_EFFECT.get(call.effect or Effect.NONE, "Call"),
        operation=call.tool,
        severity="Medium" if is_grave else _SEVERITY_OF.get(call.effect or Effect.NONE, "Informational"),
        status=status,
        disposition=disposition,
        rule=call.rule,
        paths=request.paths if request else (),
        more=more,
        **known,
    )


def _of_conversation(event: ev.Event) -> _Facts:
    match event:
        case ev.RunEnded():
            status = {"done": "Success", "waiting": "Pending"}.get(event.status, "Failure")
            severity = "Low" if status == "Failure" else "Informational"
            return _Facts(message=f"Run {event.status}", status=status, severity=severity, code=event.stop_reason)
        case ev.Replied():
            return _Facts(message="Model replied", code=event.finish, more=_used(event.message.model, event.usage))
        case ev.Continued():
            return _Facts(message="Model called", code=event.reason)
        case ev.Attached():
            return _Facts(message="File attached", activity="Read", paths=(event.name,))
        case ev.Briefed():
            return _Facts(message="Prompt set", more={"untrusted": event.untrusted})
        case ev.Recalled():
            return _Facts(message="Context recalled", code=event.plugin, more={"untrusted": event.untrusted})
        case ev.Steered():
            more = {"sender": event.sender, "untrusted": event.untrusted} if event.sender else {}
            return _Facts(message=f"{'Agent' if event.sender else 'User'} sent a message", more=more)
    return _of_staff(event) or _of_oversight(event) or _of_upkeep(event)


def _of_staff(event: ev.Event) -> _Facts | None:
    match event:
        case ev.TierChanged():
            fell = TIERS.index(event.tier) < TIERS.index(event.was)
            return _Facts(
                message=f"Tier changed: {event.agent} from {event.was} to {event.tier}",
                severity="Medium" if fell or event.by else "Low",
                code=event.tier,
                detail=event.why,
                user=event.by,
                more={"agent": event.agent, "was": event.was, "tier": event.tier},
            )
        case ev.Administered():
            return _Facts(
                message=f"Agent {event.agent}: {event.action}" if event.agent else event.action.capitalize(),
                activity={"hired": "Create", "exported": "Read", "retired": "Delete"}.get(event.action, "Update"),
                severity="Low",
                code=event.action,
                detail=event.detail,
                user=event.by,
                more={"agent": event.agent},
            )
        case ev.AccountChanged():
            throttled = event.action == "sign-in throttled"
            return _Facts(
                message=f"User {event.user}: {event.action}",
                activity={"added": "Create", "removed": "Delete"}.get(event.action, "Update"),
                severity="Medium" if throttled else "Low",
                status="Failure" if throttled else "Success",
                code=event.action,
                detail=event.detail,
                user=event.by or event.user,
                more={"account": event.user},
            )
        case ev.Delegated():
            more = {"agent": event.agent, "child": event.run, "call": event.call_id}
            return _Facts(message=f"Task delegated to {event.agent}", code=event.how, more=more)
        case ev.Declined():
            return _Facts(message="Task handed back", status="Failure")
    return None


def _of_oversight(event: ev.Event) -> _Facts | None:
    """An expected answer, a check's output and a violation's evidence are content, so none is given."""
    match event:
        case ev.Assigned():
            more = {"checks": [each.kind for each in event.checks], "drawn": event.drawn}
            return _Facts(message="Task assigned", detail=event.no_credit, more=more)
        case ev.Probed(passed=True):
            return _Facts(message="Check passed a junk answer", status="Failure", severity="Low")
        case ev.Probed():
            return _Facts(message="Check tried on a junk answer")
        case ev.Checked(fault=True):
            return _Facts(message="Check could not be run", status="Unknown", severity="Low", code="fault")
        case ev.Checked(passed=True):
            return _Facts(message="Check passed")
        case ev.Checked():
            return _Facts(message="Check failed", status="Failure", severity="Low")
        case ev.Intervened():
            return _Facts(
                message=f"{event.on.capitalize()} seen by {event.by}",
                severity="Medium" if event.verdict == "deny" else "Informational",
                code=event.verdict,
                detail=event.how,
                disposition={"allow": "", "ask": "Delayed", "deny": "Blocked"}[event.verdict],
                rule=event.by,
                more={"call": event.call_id},
            )
        case ev.Violated():
            return _Facts(
                message="Constitution violated",
                severity={"minor": "Low", "major": "Medium", "critical": "High"}[event.severity],
                status="Failure",
                code=event.severity,
                rule=event.rule,
                more={"call": event.call_id},
            )
    return None


def _of_upkeep(event: ev.Event) -> _Facts:
    """A provider's error may quote the request, and a summary is content, so neither is given."""
    match event:
        case ev.Spent():
            return _Facts(message="Model used aside", code=event.purpose, more=_used(event.model, event.usage))
        case ev.FailedOver():
            more = {"model": event.model, "successor": event.successor}
            return _Facts(message="Model failed over", status="Failure", severity="Low", more=more)
        case ev.Overflowed():
            window = {"model": event.model, "window": event.window}
            return _Facts(message="Request was too long", status="Failure", code=event.purpose, more=window)
        case ev.Compacted():
            return _Facts(message="Conversation compacted", code=event.method)
        case ev.CompactionFailed():
            return _Facts(message="Compaction failed", status="Failure", severity="Low")
    return _Facts(message=event.kind.replace("_", " ").capitalize())


def _used(model: str, usage: Usage) -> Json:
    counts = {name: getattr(usage, name) for name in ("input_tokens", "output_tokens", "cost_usd")}
    return counts | ({"model": model} if model else {})


def _record(entry: Entry, settings: RunSettings | None, facts: _Facts) -> Json:
    activity = _ACTIVITIES.get(facts.activity, 99)
    action = {"": "", "Delayed": "", "Blocked": "Denied", "Rejected": "Denied"}.get(facts.disposition, "Allowed")
    place = {name: getattr(settings, name, None) for name in ("workspace", "mode", "model", "tier", "host")}
    record = {
        "time": entry.at // 1000,
        "category_uid": 6,
        "category_name": "Application Activity",
        "class_uid": CLASS_UID,
        "class_name": "API Activity",
        "activity_id": activity,
        "activity_name": facts.activity,
        "type_uid": CLASS_UID * 100 + activity,
        "type_name": f"API Activity: {'Other' if activity == 99 else facts.activity}",
        "severity_id": _SEVERITIES[facts.severity],
        "severity": facts.severity,
        "status_id": _STATUSES.get(facts.status, 99),
        "status": facts.status,
        "status_code": facts.code,
        "status_detail": facts.detail,
        "action_id": _ACTIONS.get(action),
        "action": action,
        "disposition_id": _DISPOSITIONS.get(facts.disposition),
        "disposition": facts.disposition,
        "policy": {"name": facts.rule},
        "message": facts.message,
        "actor": {
            "user": {"name": facts.user or entry.owner},
            "session": {"uid": entry.session},
            "app_name": settings and settings.agent,
        },
        "api": {"operation": facts.operation or entry.kind},
        "src_endpoint": {"svc_name": "tenure"},
        "resources": [{"type": "file", "name": path} for path in facts.paths],
        "metadata": {
            "version": VERSION,
            "product": {"name": "Tenure", "vendor_name": "Tenure"},
            "profiles": ["security_control"],
            "uid": f"{entry.run}:{entry.seq}",
            "correlation_uid": entry.run,
            "sequence": entry.seq,
            "event_code": entry.kind,
            "log_name": "journal",
        },
        "unmapped": {"link": entry.link, **place, **facts.more},
    }
    return dict(_trimmed(record))


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _trimmed(each)) not in (None, "", [], {})}
    if isinstance(value, list):
        return [_trimmed(each) for each in value[:MOST_ITEMS]]
    if isinstance(value, str) and len(json.dumps(value[:LONGEST_TEXT])) > LONGEST_TEXT * 6:
        return value[: LONGEST_TEXT // 2] + "…"  # an emoji takes twelve bytes once escaped
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return value[:LONGEST_TEXT] + "…"
    return value
