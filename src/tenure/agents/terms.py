"""What a caller adds to one task."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tenure.core.checks import Check


@dataclass(frozen=True)
class Terms:
    checks: tuple[Check, ...] = ()  # beside those of the agent's position
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # its inputs, by relative path
    retries: int | None = None  # after a failed check; None: as the position says
    no_credit: str = ""  # why a success would earn nothing
