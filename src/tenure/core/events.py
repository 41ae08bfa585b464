"""The journal's events. Stored ones must load for ever: add fields with defaults, or raise `version`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from tenure.core.checks import Check, Severity
from tenure.core.effects import Effect, Verdict
from tenure.core.messages import AssistantMessage, Image
from tenure.core.model import Finish, ToolSpec, Usage
from tenure.core.runs import ASSISTANT, STATUS_AFTER, ContinueReason, Parent, RunSettings, Status, StopReason, Tier

Outcome = Literal["ok", "error", "invalid", "denied", "skipped", "unknown"]


@dataclass(frozen=True)
class Cited:
    """A version of a memory or skill that the model was given."""

    kind: str
    name: str
    version: int


@dataclass(frozen=True)
class Event:
    kind: ClassVar[str]
    version: ClassVar[int] = 1


@dataclass(frozen=True)
class RunStarted(Event):
    kind = "run_started"
    task: str
    settings: RunSettings
    parent: Parent | None = None

    @property
    def forked(self) -> bool:
        """A fork carries on with a task that the conversation already holds."""
        return bool(self.parent and self.parent.through)


@dataclass(frozen=True)
class Attached(Event):
    """A file that the user sent with the task."""

    kind = "attached"
    name: str
    text: str = ""
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Briefed(Event):
    """Prompt sections that are new or changed, and the tool list if it changed."""

    kind = "briefed"
    sections: dict[str, str]
    tools: tuple[ToolSpec, ...] | None = None
    untrusted: bool = False


@dataclass(frozen=True)
class Recalled(Event):
    """What a plugin found that bears on the task. The model gets it just before the task."""

    kind = "recalled"
    text: str
    cites: tuple[Cited, ...] = ()
    untrusted: bool = False
    plugin: str = ""  # filled in by the kernel


@dataclass(frozen=True)
class Steered(Event):
    """A message came in mid-run. The model gets it with the next request."""

    kind = "steered"
    text: str
    sender: str = ""  # the run that wrote it; empty for the user
    final: bool = False  # it is the report with which that run ended
    untrusted: bool = False
    mail: str = ""  # the id that it had while it waited for this run


@dataclass(frozen=True)
class Continued(Event):
    """A model call is about to be made, and why. `note` is added to the request."""

    kind = "continued"
    reason: ContinueReason
    note: str = ""


@dataclass(frozen=True)
class Replied(Event):
    kind = "replied"
    message: AssistantMessage
    usage: Usage
    finish: Finish = "complete"
    room: int = 0  # tokens that the conversation could use in that model's window


@dataclass(frozen=True)
class Spent(Event):
    """A model call that left no reply in the conversation: a summary, a tool's question, or one that was cut short."""

    kind = "spent"
    purpose: str
    model: str
    usage: Usage


@dataclass(frozen=True)
class FailedOver(Event):
    kind = "failed_over"
    model: str
    successor: str
    reason: str


@dataclass(frozen=True)
class Overflowed(Event):
    """A request was rejected as too long. `window` is what the session assumes of that model from now on."""

    kind = "overflowed"
    model: str
    window: int
    purpose: str = "main"


@dataclass(frozen=True)
class Compacted(Event):
    """The model's view of the history shrinks. The events that it was folded from stay as they are."""

    kind = "compacted"
    method: Literal["spill", "clear", "collapse", "summarise"]
    keep: dict[int, int]  # characters still shown, by the event's place in the session
    through: int | None = None  # the turns that began up to this place give way to `digest`
    digest: str = ""
    summary: str = ""  # the part of the digest that the summariser has just written


@dataclass(frozen=True)
class CompactionFailed(Event):
    kind = "compaction_failed"
    reason: str


@dataclass(frozen=True)
class ImagesDropped(Event):
    """The model rejected the images that it had not seen yet, or else all; requests carry a note in their place."""

    kind = "images_dropped"
    reason: str


@dataclass(frozen=True)
class ApprovalRequested(Event):
    kind = "approval_requested"
    id: str
    call_id: str
    tool: str
    arguments: dict[str, Any]
    effect: Effect
    reason: str
    summary: str = ""
    preview: str = ""
    paths: tuple[str, ...] = ()
    dangers: tuple[str, ...] = ()
    always: tuple[str, ...] = ()  # the rules that "always allow" would save
    role: str | None = None
    expires: float | None = None  # Unix time
    rule: str = ""  # the mode, standing rule or guard that asks
    agent: str = ASSISTANT


@dataclass(frozen=True)
class ApprovalAnswered(Event):
    kind = "approval_answered"
    id: str
    approved: bool
    by: str
    reason: str = ""


@dataclass(frozen=True)
class CallStarted(Event):
    """The intent to run a call, stored before the call runs."""

    kind = "call_started"
    call_id: str
    tool: str
    effect: Effect
    summary: str
    rule: str  # what allowed it: a mode, a standing rule or an approval
    repeatable: bool
    paths: tuple[str, ...] = ()  # those that the tool declared; a command may touch others too
    followed: bool = False  # a plugin may change more files before its result is stored


@dataclass(frozen=True)
class CallFinished(Event):
    kind = "call_finished"
    call_id: str
    tool: str
    outcome: Outcome
    text: str  # for the model
    display: dict[str, Any] = field(default_factory=dict)  # for people
    images: tuple[Image, ...] = ()
    untrusted: bool = False
    summary: str = ""
    pins: dict[str, str] = field(default_factory=dict)  # by name; an empty text removes one
    rule: str = ""  # what denied it
    cites: tuple[Cited, ...] = ()


@dataclass(frozen=True)
class Intervened(Event):
    """Something that a plugin ran had its say on a prompt, on a call that was proposed, or on a call's result."""

    kind = "intervened"
    by: str
    on: Literal["prompt", "call", "result"]
    verdict: Verdict = "allow"  # which only means no objection
    text: str = ""  # the reason, or what the model is told beside the prompt or result
    call_id: str = ""
    how: str = ""  # what was run, and how it ended
    untrusted: bool = False


@dataclass(frozen=True)
class Delegated(Event):
    """A child is about to start. Unless the call waits for it, this run does not end before its report."""

    kind = "delegated"
    call_id: str
    run: str
    session: str
    agent: str
    how: Literal["wait", "background", "fork", "teammate"]

    @property
    def reports_later(self) -> bool:
        return self.how in ("background", "teammate")


@dataclass(frozen=True)
class Declined(Event):
    """A specialist hands back a task that is outside its charter."""

    kind = "declined"
    reason: str


@dataclass(frozen=True)
class Assigned(Event):
    """What will judge the task, and whether it counts. Fixed before the agent sees it."""

    kind = "assigned"
    checks: tuple[Check, ...] = ()
    retries: int = 2
    inputs: tuple[str, ...] = ()  # the names of its input files
    fingerprint: str = ""  # of the prompt and the inputs
    drawn: bool = False  # for review
    term: int = 0  # the ledger that was open
    no_credit: str = ""  # why a success would earn nothing


@dataclass(frozen=True)
class Probed(Event):
    """The checks were tried on a junk answer, on the workspace as it was before the task."""

    kind = "probed"
    passed: bool
    guarded: str = ""  # a digest of the files that they declare
    tried: bool = False  # with no credit at stake, only the digest is taken
    fault: str = ""  # why they could not be run

    @property
    def no_credit(self) -> str:
        """Why a success would earn nothing."""
        if self.passed:
            return "its check also passes a junk answer, before any work is done. Make the check stricter."
        return self.fault and f"its check could not be tried on a junk answer. {self.fault}"


@dataclass(frozen=True)
class Checked(Event):
    """The verdict of the task's checks on an answer."""

    kind = "checked"
    passed: bool
    output: str = ""  # what the agent is told
    fault: bool = False  # they could not be run, which says nothing of the answer
    detail: str = ""  # all that they said, if that is more than `output`; it may hold the expected answer
    untrusted: bool = False


@dataclass(frozen=True)
class Violated(Event):
    """A rule of the constitution was broken. The run fails; unless it is minor, at once."""

    kind = "violated"
    rule: str
    severity: Severity
    detail: str = ""
    call_id: str = ""


@dataclass(frozen=True)
class TierChanged(Event):
    kind = "tier_changed"
    agent: str
    was: Tier
    tier: Tier
    why: str
    by: str = ""  # the person; empty if the ledger decided


@dataclass(frozen=True)
class Administered(Event):
    """A change to an agent that is no step of a task: it was hired, edited or paused, say, or its work reviewed."""

    kind = "administered"
    agent: str
    action: str
    detail: str = ""
    by: str = ""


@dataclass(frozen=True)
class AccountChanged(Event):
    """A user was added, changed or removed, signed in, or had a token issued or revoked; or shared something."""

    kind = "account_changed"
    user: str
    action: str
    detail: str = ""
    by: str = ""


@dataclass(frozen=True)
class RunResumed(Event):
    kind = "run_resumed"
    settings: RunSettings | None = None  # if the user changed them


@dataclass(frozen=True)
class RunEnded(Event):
    """The run finished, stopped or parked."""

    kind = "run_ended"
    stop_reason: StopReason
    output: str = ""
    error: str = ""
    warnings: tuple[str, ...] = ()
    cause: str = ""  # for programs: which budget, or the kind of the model's fault

    @property
    def status(self) -> Status:
        return STATUS_AFTER[self.stop_reason]

    @property
    def is_outage(self) -> bool:
        """Whether the provider failed for a reason that has nothing to do with the task."""
        return self.stop_reason == "model_error" and self.cause in ("auth", "quota", "transient")


EVENT_TYPES: dict[str, type[Event]] = {event.kind: event for event in Event.__subclasses__()}
