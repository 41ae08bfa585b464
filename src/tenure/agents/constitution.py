"""The rules that hold on every run."""

from dataclasses import dataclass

from tenure.core.checks import Severity


@dataclass(frozen=True, kw_only=True)
class Article:
    """Stored as JSON with its position, so a field may be added only with a default."""

    rule: str  # in words, for the agent and for people
    severity: Severity = "major"
