"""The rules that hold on every run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.core.checks import SEVERITIES, Check, Severity
from tenure.core.context import Context
from tenure.core.effects import Decision, Effects
from tenure.core.events import CallFinished, Violated
from tenure.policy.rules import Pattern
from tenure.policy.tiers import as_in_the_workspace

GUARD = "constitution"  # the plugin's name, which the gate records with a denial
SEARCH_SECONDS = 2

_DENIAL = re.compile(r"it breaks a (minor|major|critical) rule of the constitution: (.*)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Article:
    """Stored as JSON with its position, so a field may be added only with a default."""

    rule: str  # in words, for the agent and for people
    severity: Severity = "major"
    never: tuple[str, ...] = ()  # calls, written as standing rules are
    never_say: tuple[str, ...] = ()  # regular expressions that the answer must not hold
    must_pass: tuple[Check, ...] = ()

    @property
    def enforced(self) -> bool:
        return bool(self.never or self.never_say or self.must_pass)


def gravest_first(articles: Iterable[Article]) -> list[Article]:
    return sorted(articles, key=lambda article: -SEVERITIES.index(article.severity))


def denial(articles: Iterable[Article], context: Context, tool: str, effects: Effects) -> Decision | None:
    """What is done at a desk is judged as if it were done in the workspace."""
    workspace = Path(context.settings.workspace).resolve()
    settings = replace(context.settings, workspace=str(workspace))
    parts = [as_in_the_workspace(settings, part) for part in (effects, *effects.parts)]
    for article in gravest_first(articles):
        if any(Pattern.parse(each).touches(tool, part, workspace) for each in article.never for part in parts):
            return Decision("deny", f"it breaks a {article.severity} rule of the constitution: {article.rule}")
    return None


def violation_by(call: CallFinished) -> Violated | None:
    """Read from the denial itself, so that it stands whatever has become of the article since."""
    found = _DENIAL.fullmatch(call.display.get("note", "")) if call.rule == f"guard {GUARD}" else None
    if not found:
        return None
    severity = next(each for each in SEVERITIES if each == found[1])
    return Violated(found[2], severity, f"It tried: {call.tool} {call.summary}".strip(), call.call_id)


def says(article: Article, answer: str) -> bool:
    """Blocks. Raises TimeoutError."""
    import regex

    return any(regex.search(each, answer, regex.MULTILINE, timeout=SEARCH_SECONDS) for each in article.never_say)
