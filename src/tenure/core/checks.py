"""What judges a task."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["minor", "major", "critical"]


@dataclass(frozen=True)
class Check:
    """`value` is the command, the JSON Schema as text, the expected answer, or the plugin's name."""

    kind: Literal["command", "schema", "expected", "plugin"]
    value: str
    files: tuple[str, ...] | None = None  # that the agent may not change; None: those that the command plainly runs
    timeout: float = 300  # seconds
