"""What a workflow is. Stored ones must load for ever: add fields only with defaults."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tenure.core.checks import Check

Kind = Literal["sequential", "parallel", "hybrid"]
OnFailure = Literal["stop", "continue", "skip"]
Type = Literal["agent", "skill", "tool", "memory", "session_search", "approval", "notify", "custom"]
InputType = Literal["text", "number", "boolean", "list", "object", "any"]

MOST_TASKS = 500
MOST_AT_ONCE = 64
MOST_ITEMS = 1000  # of one fan-out
MOST_ATTEMPTS = 20
LARGEST_VALUE = 1_000_000  # characters, of all inputs together and of one rendered template
LONGEST_BACKOFF = 86_400  # seconds


@dataclass(frozen=True)
class Input:
    type: InputType = "text"
    default: Any = None  # None: it must be given
    description: str = ""


@dataclass(frozen=True)
class Retry:
    attempts: int = 1  # in all
    backoff: float = 1  # seconds

    def wait_after(self, failures: int) -> float:
        return min(self.backoff * 2.0 ** (failures - 1), LONGEST_BACKOFF)


@dataclass(frozen=True)
class Task:
    id: str
    type: Type
    target: str = ""  # the agent, skill, tool or plugin's task; remember or recall
    arguments: dict[str, Any] = field(default_factory=dict)  # each text in them is a template
    depends_on: tuple[str, ...] = ()
    condition: str = ""
    for_each: Any = None  # a list, or a template that gives one
    timeout: float | None = None  # seconds
    retry: Retry = Retry()
    on_failure: OnFailure = "stop"
    idempotent: bool = False
    schema: dict[str, Any] | None = None
    checks: tuple[Check, ...] = ()
    uses: tuple[str, ...] = ()  # the tasks that its templates name

    @property
    def is_shell(self) -> bool:
        return (self.type, self.target) == ("tool", "shell")

    @property
    def label(self) -> str:
        return f"{self.type.replace('_', ' ')} {self.target}".strip()


@dataclass(frozen=True)
class Workflow:
    name: str
    tasks: tuple[Task, ...]
    description: str = ""
    kind: Kind = "hybrid"
    max_concurrent_tasks: int = 4
    inputs: dict[str, Input] = field(default_factory=dict)
    allow: tuple[str, ...] = ()  # the rules that it asks for, which hold only once a person has approved them
    any_inputs: bool = False  # it declares none, so `inputs` has only those that its templates need

    def task(self, id: str) -> Task:
        return next(each for each in self.tasks if each.id == id)
