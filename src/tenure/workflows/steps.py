"""Where a run of a workflow stands. Stored ones must load for ever: add fields only with defaults."""

from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["running", "waiting", "done", "failed", "stopped", "cancelled"]
StepStatus = Literal["pending", "running", "waiting", "done", "failed", "skipped", "cancelled"]
Key = tuple[str, int]  # a task, and one of its items or WHOLE

WHOLE = -1
OPEN = ("running", "waiting")
ENDED = ("done", "failed", "skipped", "cancelled")


@dataclass(frozen=True)
class Step:
    """A task, or one item of a task that fans out. Its item and output are stored apart, as they may be large."""

    task: str
    item: int = WHOLE
    status: StepStatus = "pending"
    items: int | None = None  # how many it fans out over; then it only gathers their results
    attempts: int = 0  # each is a run of its own
    failures: int = 0
    turn: int = 0  # counts the times that it was handed to a worker
    due: float = 0  # Unix time: when a pending one may start, or the question of a waiting one expires
    started: float = 0
    ended: float = 0
    error: str = ""
    approvals: tuple[str, ...] = ()  # that it waits for
    unknown: bool = False  # its call may or may not have had its effect
    stopping: Literal["", "timeout", "cancel"] = ""
    blocked: bool = False  # it was skipped for a failure, and not by its condition
    limited: bool = False  # a budget or another limit ended it
    tainted: bool = False
    resumable: bool = False  # its provider failed, so the same attempt goes on: a new one would repeat its effects

    @property
    def key(self) -> Key:
        return self.task, self.item

    @property
    def name(self) -> str:
        return self.task if self.item == WHOLE else f"{self.task}[{self.item}]"

    @property
    def has_run(self) -> bool:
        """Whether its latest attempt is under way or parked."""
        return self.status in OPEN and self.items is None and not self.unknown


@dataclass(frozen=True)
class Outcome:
    """How an attempt's run has come out so far."""

    kind: Literal["done", "waiting", "failed", "refused", "limited", "unknown", "repeat", "interrupted"]
    output: Any = None
    error: str = ""
    tainted: bool = False
    approvals: tuple[str, ...] = ()
    expires: float = 0
    resumable: bool = False


@dataclass(frozen=True)
class Entry:
    """A line of a run's log."""

    at: float
    step: str  # its name; empty for the workflow itself
    what: str
    attempt: int = 0
    detail: str = ""
