"""Who a run acts for, how it is set up, and the states it can be in."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tenure.core.text import OPAQUE

Mode = Literal["plan", "default", "accept-edits", "auto", "bubble"]
Status = Literal["running", "waiting", "done", "failed", "stopped"]
Tier = Literal["student", "intern", "supervised", "autonomous"]
TIERS: tuple[Tier, ...] = ("student", "intern", "supervised", "autonomous")
IN_A_COPY = TIERS[:2]  # these work in a throwaway copy of the workspace
ASSISTANT = "assistant"  # the built-in agent, which has no tier: it acts for the person who uses it
ContinueReason = Literal[
    "task",
    "tool_results",
    "steered",
    "blank_reply",
    "cut_off",
    "repeating",
    "invalid_output",
    "failed_check",
    "retry",
    "forked",
]
StopReason = Literal[
    "answered",
    "approval",
    "max_steps",
    "budget",
    "context_full",
    "repeating",
    "interrupted",
    "superseded",
    "no_answer",
    "invalid_output",
    "failed_check",
    "violation",
    "declined",
    "refused",
    "call_failed",
    "model_error",
    "internal_error",
]

STATUS_AFTER: dict[StopReason, Status] = {
    "answered": "done",
    "approval": "waiting",
    "max_steps": "stopped",
    "budget": "stopped",
    "context_full": "stopped",
    "repeating": "stopped",
    "interrupted": "stopped",
    "superseded": "stopped",
    "no_answer": "failed",
    "invalid_output": "failed",
    "failed_check": "failed",
    "violation": "failed",
    "declined": "failed",
    "refused": "failed",
    "call_failed": "failed",
    "model_error": "failed",
    "internal_error": "failed",
}

# How the ids of sessions begin that are not conversations.
BATCH_SESSIONS = "batch-"  # one for each row
CALL_SESSIONS = "call-"  # one call that a command made
RECORD_SESSIONS = f"{CALL_SESSIONS}record-"  # no call at all, only the record of what a person did
CHORE_SESSIONS = "chore-"  # one call that Tenure made in the background
CASE_SESSIONS = "case-"  # one for each case that an agent is trained or a skill is tried on
HOOK_SESSIONS = "hook-"  # one for each action of a hook
NO_CONVERSATIONS = (HOOK_SESSIONS, BATCH_SESSIONS, CALL_SESSIONS, CHORE_SESSIONS, CASE_SESSIONS)
CHILD_SESSIONS = "child-"  # a conversation with the agent that delegated the task
SCHEDULE_SESSIONS = "cron-"  # one for each firing, which its owner may join
NOT_THE_USERS = (*NO_CONVERSATIONS, CHILD_SESSIONS, SCHEDULE_SESSIONS)
SCHEDULE_SERVICE = "schedule:"  # how the `service` of a scheduled run begins
CHAT_SERVICE = "chat:"  # and of one that a message to a gateway began
GROUP_SESSIONS = "group-"  # a conversation whose answers others can read

# "running" to "running" is the takeover of a run whose process died.
TRANSITIONS: dict[Status, frozenset[Status]] = {
    "running": frozenset({"running", "waiting", "done", "failed", "stopped"}),
    "waiting": frozenset({"running"}),
    "stopped": frozenset({"running"}),
    "failed": frozenset({"running"}),
    "done": frozenset(),
}


@dataclass(frozen=True)
class Principal:
    user: str
    roles: tuple[str, ...] = ()
    chain: tuple[str, ...] = ()  # the agents through which the work was delegated, outermost first


@dataclass(frozen=True)
class SharedBudget:
    """An account that several runs spend from. It is kept even with no limit, since one may be set later."""

    account: str
    usd: float | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class Parent:
    """The place in another run from which a run came."""

    run: str
    step: int
    call: str = ""  # the call that started it, if one did
    through: int = 0  # a fork has the parent's conversation up to this event of its journal


@dataclass(frozen=True)
class Ancestor:
    """A run that delegated this one, directly or not, and whose budget it spends."""

    run: str
    agent: str
    usd: float | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class Desk:
    """The folder in which a run works, when that is not its workspace itself."""

    kind: Literal["copy", "worktree"]
    path: str
    origin: str  # what it was made from: the workspace, or the desk of the run that delegated


@dataclass(frozen=True)
class RunSettings:
    """What a run started with, and resumes with."""

    workspace: str
    model: str
    mode: Mode = "default"
    max_steps: int = 100
    agent: str = ASSISTANT
    base_url: str | None = None
    trusted: bool = False  # the user vouches for the workspace's files
    small_model: str | None = None
    summariser_model: str | None = None
    fallback: tuple[str, ...] = ()
    route_easy_turns: bool = False
    budget_usd: float | None = None
    budget_tokens: int | None = None
    shared_budget: SharedBudget | None = None
    tools: bool = True
    direct: bool = False  # it makes the one call that it was given, and no model chooses another
    untrusted_task: bool = False  # the task holds outside content, such as a row of a file
    schema: dict[str, Any] | None = field(default=None, metadata=OPAQUE)  # that the answer must match
    tier: Tier | None = None  # the lowest of the agent's and its ancestors'
    one_off_model: bool = False  # it was named for this run, and is not the agent's own
    grants: tuple[str, ...] = ()  # allow rules that hold while that is Autonomous
    allowed: tuple[str, ...] = ()  # allow rules that its owner approved once, for its schedule or workflow
    service: str = ""  # what started it and is told when it ends or parks, as KIND:ID
    only_tools: tuple[str, ...] | None = None
    guarded: tuple[str, ...] = ()  # the files that its checks, or its ancestors', declare; relative to where it works
    desk: Desk | None = None
    host: str = ""  # the registered SSH host on which its commands run
    ancestors: tuple[Ancestor, ...] = ()  # outermost first
    links: tuple[str, ...] = ()  # those in its task that the run which delegated it could have fetched unasked
    trying: str = ""  # names the skills that a trial lays over its agent's, for this run alone
    hidden: tuple[str, ...] = ()  # further places that it cannot see, such as those that hold a trial's answers
    instructions: str = ""  # the system messages of the chat client that sent its task
    canvas: bool = False  # the person has a canvas beside the conversation, so the prompt speaks of it
    rehearsal: bool = False  # it works on a case, or for a run that does

    @property
    def place(self) -> str:
        """Where it works."""
        return self.desk.path if self.desk else self.workspace


def lowest(*tiers: Tier | None) -> Tier | None:
    return min(filter(None, tiers), key=TIERS.index, default=None)
