"""What a generator makes."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Task:
    text: str
    answer: dict[str, object]
    files: dict[str, bytes] = field(default_factory=dict)
