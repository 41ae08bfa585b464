"""A run as steps, with their calls, times and costs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tenure.app.locating import state_of
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.effects import Effect
from tenure.core.model import Finish, Usage
from tenure.core.runs import Parent
from tenure.kernel.state import State
from tenure.store.journal import Record, RunInfo


@dataclass
class Approval:
    id: str
    rule: str  # what asked
    question: str
    role: str | None
    asked_at: float
    approved: bool | None = None  # None if nobody answered
    by: str = ""
    reason: str = ""
    answered_at: float | None = None


@dataclass
class Call:
    id: str
    label: str  # 3.2 is the second call of step 3
    tool: str
    arguments: str
    summary: str = ""
    effect: Effect | None = None  # None if it was neither started nor asked about
    rule: str = ""  # what allowed or denied it
    outcome: ev.Outcome | None = None
    note: str = ""
    seconds: float | None = None  # None unless one process saw it start and end
    approvals: list[Approval] = field(default_factory=list)


@dataclass(frozen=True)
class Incident:
    """Something other than a reply or a call. `kind` is its event's."""

    kind: str
    text: str
    after_reply: bool
    usage: Usage | None = None


@dataclass
class Step:
    number: int
    reason: str
    model: str = ""
    finish: Finish | None = None  # None if no reply came
    text: str = ""
    usage: Usage = field(default_factory=Usage)  # with that of its side calls
    seconds: float = 0
    model_seconds: float | None = None
    calls: list[Call] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)


@dataclass(frozen=True)
class Child:
    run: str
    parent: Parent
    status: str
    model: str
    seconds: float
    usage: Usage
    children: list["Child"]
    agent: str


@dataclass(frozen=True)
class Tree:
    opening: list[Incident]  # before the first step
    steps: list[Step]
    seconds: float
    idle_seconds: float  # parked, dead, stopped or waiting for a person


def tree_of(records: Sequence[Record]) -> Tree:
    growth, before = _Growth(), records[0].at
    for record in records:
        growth.take(record, max(record.at - before, 0))
        before = record.at
    opening, *steps = growth.steps
    return Tree(opening.incidents, steps, growth.clock, growth.idle)


def children_of(system: System, run: str) -> list[Child]:
    children = []
    for info in reversed(system.journal.runs(parent=run)):
        records = system.journal.records(run=info.id)
        usage, seconds = State.of(record.event for record in records).usage, tree_of(records).seconds
        if info.parent:
            status, below = status_of(system, info), children_of(system, info.id)
            settings = info.settings
            children.append(Child(info.id, info.parent, status, settings.model, seconds, usage, below, settings.agent))
    return children


def usage_of(children: Sequence[Child]) -> Usage:
    return sum((child.usage + usage_of(child.children) for child in children), Usage())


def status_of(system: System, info: RunInfo) -> str:
    return "killed" if (state := state_of(system, info)) == "dead" else state


class _Growth:
    def __init__(self) -> None:
        self.steps = [Step(0, "")]
        self.clock = self.idle = 0.0  # the clock runs only while there is work
        self._state = State()
        self._sent = 0.0  # when the request went out
        self._started: dict[str, float] = {}
        self._calls: dict[str, Call] = {}
        self._approvals: dict[str, Approval] = {}

    def take(self, record: Record, gap: float) -> None:
        event, state, step = record.event, self._state, self.steps[-1]
        if isinstance(event, ev.RunResumed):
            self._started.clear()
        if isinstance(event, ev.RunResumed) or (state.pending and not state.intents):
            self.idle += gap
        else:
            self.clock += gap
            step.seconds += gap
        match event:
            case ev.Continued():
                self.steps.append(Step(len(self.steps), event.reason))
            case ev.Replied():
                self._reply(step, event)
            case ev.ApprovalRequested() | ev.ApprovalAnswered() | ev.CallStarted() | ev.CallFinished():
                self._call(event, record.at)
            case ev.RunResumed() if state.ended and state.ended.status == "waiting":
                pass  # the call's approval tells of that
            case _ if text := _told(event):
                usage = event.usage if isinstance(event, ev.Spent) else None
                step.incidents.append(Incident(event.kind, text, step.finish is not None, usage))
                step.usage += usage or Usage()
        if not (isinstance(event, ev.Steered) or (isinstance(event, ev.Spent) and event.purpose == "unfinished")):
            self._sent = self.clock
        state.apply(event)

    def _reply(self, step: Step, event: ev.Replied) -> None:
        message = event.message
        step.model, step.finish, step.text = message.model, event.finish, message.text
        step.usage, step.model_seconds = step.usage + event.usage, self.clock - self._sent
        step.calls = [
            Call(call.id, f"{step.number}.{place}", call.name, call.arguments)
            for place, call in enumerate(message.calls, 1)
        ]
        self._calls = {call.id: call for call in step.calls}

    def _call(
        self, event: ev.ApprovalRequested | ev.ApprovalAnswered | ev.CallStarted | ev.CallFinished, at: float
    ) -> None:
        if isinstance(event, ev.ApprovalAnswered):
            asked = self._approvals[event.id]
            asked.approved, asked.by, asked.reason, asked.answered_at = event.approved, event.by, event.reason, at
            return
        call = self._calls[event.call_id]
        call.summary = event.summary or call.summary
        call.tool = event.tool if call.effect is None else call.tool
        match event:
            case ev.ApprovalRequested():
                self._approvals[event.id] = Approval(event.id, event.rule, event.reason, event.role, at)
                call.effect, call.approvals = event.effect, [*call.approvals, self._approvals[event.id]]
            case ev.CallStarted():
                call.effect, call.rule, self._started[call.id] = event.effect, event.rule, self.clock
            case ev.CallFinished():
                first_line = "" if event.outcome == "ok" else event.text[:500].partition("\n")[0]
                call.outcome, call.rule = event.outcome, event.rule or call.rule
                call.note = str(event.display.get("note") or first_line)
                call.seconds = self.clock - self._started.pop(call.id) if call.id in self._started else None


def _told(event: ev.Event) -> str:
    match event:
        case ev.Steered():
            return event.text
        case ev.Attached():
            return f"attached {event.name}"
        case ev.Recalled():
            return f"recalled: {', '.join(each.name for each in event.cites) or event.plugin}"
        case ev.RunResumed():
            return "resumed"
        case ev.RunEnded() if event.status in ("stopped", "failed"):
            told = event.stop_reason in ("failed_check", "violation", "declined") and event.cause != "fault"
            return f"{event.status}: {event.stop_reason}. {'' if told else event.error}".strip()
        case ev.ImagesDropped():
            return f"images dropped. {event.reason}"
    return _judging(event) or _staffing(event) or _upkeep(event)


def _judging(event: ev.Event) -> str:
    match event:
        case ev.Assigned():
            ways = [each.value if each.is_program else each.kind for each in event.checks]
            judged = ", and ".join(["; ".join(ways)] * bool(ways) + ["a review"] * event.drawn)
            said = (judged and f"to be checked by: {judged}", event.no_credit and f"no credit: {event.no_credit}")
            return " · ".join(filter(None, said))
        case ev.Probed(tried=True):
            return f"no credit: {event.no_credit}" if event.no_credit else "its check rejects a junk answer"
        case ev.Checked():
            verdict = "passed" if event.passed else "could not be run" if event.fault else "failed"
            return f"check {verdict}\n{event.detail or event.output}".strip()
        case ev.Intervened():
            verdict = {"allow": "saw", "ask": "asked about", "deny": "blocked"}[event.verdict]
            return f"{event.by} {verdict} the {event.on}: {event.how}\n{event.text}".strip()
        case ev.Violated():
            return f"broke a {event.severity} rule: {event.rule}\n{event.detail}".strip()
    return ""


def _staffing(event: ev.Event) -> str:
    match event:
        case ev.Delegated():
            return f"delegated to {event.agent} ({event.how}), as run {event.run}"
        case ev.Declined():
            return f"handed back: {event.reason}"
        case ev.TierChanged():
            return f"{event.agent} went from {event.was} to {event.tier}{event.by and f', by {event.by}'}: {event.why}"
        case ev.Administered():
            whom, by = event.agent and f"{event.agent}: ", event.by and f", by {event.by}"
            return f"{whom}{event.action}{by}. {event.detail}".strip()
        case ev.AccountChanged():
            return f"user {event.user}: {event.action}{event.by and f', by {event.by}'}. {event.detail}".strip()
    return ""


def _upkeep(event: ev.Event) -> str:
    match event:
        case ev.Spent():
            return f"side call: {event.purpose} on {event.model}"
        case ev.FailedOver():
            return f"failed over from {event.model} to {event.successor}. {event.reason}"
        case ev.Overflowed():
            return f"too long for {event.model}; its window is now taken as {event.window:,} tokens"
        case ev.Compacted():
            return f"compacted: {event.method}"
        case ev.CompactionFailed():
            return f"compaction failed. {event.reason}"
    return ""
