"""What judges a task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tenure.core.events import Event

TRIAL = "trial"  # the `no_credit` of a run that tries out skills, and says nothing of the agent as it is

Severity = Literal["minor", "major", "critical"]
SEVERITIES: tuple[Severity, ...] = ("minor", "major", "critical")


@dataclass(frozen=True)
class Check:
    """`value` is the command, the JSON Schema as text, the expected answer, or the plugin's name."""

    kind: Literal["command", "schema", "expected", "plugin"]
    value: str
    files: tuple[str, ...] | None = None  # that the agent may not change; None: those that the command plainly runs
    timeout: float = 300  # seconds

    @property
    def is_program(self) -> bool:
        return self.kind in ("command", "plugin")


@dataclass(frozen=True, kw_only=True)
class Submission:
    """What a check is given."""

    task: str
    answer: str
    workspace: Path  # where the agent worked
    inputs: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # as they were before the task
    expected: str | None = field(default=None, repr=False)
    events: Sequence["Event"] = field(default=(), repr=False)  # the conversation so far


@dataclass(frozen=True)
class CheckResult:
    """What a plugin's check returns."""

    passed: bool
    output: str = ""  # for the agent, if it failed
