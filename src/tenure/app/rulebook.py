"""policy.yaml: the standing rules, each checked against its own examples when it is loaded."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from tenure.app import yamlfile
from tenure.app.atomic import rewrite
from tenure.app.config import Duration
from tenure.core.effects import Effect, Effects, Verdict
from tenure.core.errors import InputError
from tenure.core.paths import expanded
from tenure.core.sandbox import Boundary
from tenure.policy.rules import Pattern, Rule

VERDICTS: tuple[Verdict, ...] = ("allow", "ask", "deny")

Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    allow: str | None = None
    ask: str | None = None
    deny: str | None = None
    reason: str = ""
    role: str | None = None
    expires: Duration | None = None
    workspace: Path | None = None
    matches: Texts = []
    not_matches: Texts = []


@dataclass(frozen=True)
class ShownRule:
    verdict: Verdict
    pattern: str
    reason: str
    role: str | None
    expires_in: float | None  # seconds
    workspace: Path | None


def shown(rule: Rule) -> ShownRule:
    return ShownRule(rule.verdict, str(rule.pattern), rule.reason, rule.role, rule.expires_in, rule.workspace)


class Rulebook:
    def __init__(self, path: Path, above: "Rulebook | None" = None) -> None:
        """The ask and deny rules of the one `above` hold too."""
        self.path, self.above = path, above
        self._seen: tuple[int, int] | None = None
        self._rules: Sequence[Rule] = ()

    def rules(self) -> Sequence[Rule]:
        """As the file stands now, so that an edit reaches runs that are under way."""
        stat = self.path.stat() if self.path.exists() else None
        stamp = (stat.st_mtime_ns, stat.st_size) if stat else None
        if stamp != self._seen:
            self._rules, self._seen = read_rules(yamlfile.load(self.path)), stamp
        binding = [rule for rule in self.above.rules() if rule.verdict != "allow"] if self.above else None
        return [*binding, *self._rules] if binding else self._rules

    def allow(self, patterns: Sequence[str], workspace: Path) -> None:
        """Add to the end, leaving what the user wrote as it is."""

        def extended(text: str) -> str:
            have = read_rules(yamlfile.parse(self.path, text))
            for pattern in patterns:
                if Rule("allow", Pattern.parse(pattern), workspace=workspace) not in have:
                    text = text.rstrip("\n") + "\n" if text.strip() else ""
                    text += f"- allow: {_quoted(pattern)}\n  workspace: {_quoted(str(workspace))}\n"
            try:
                read_rules(yamlfile.parse(self.path, text))
            except InputError:
                raise InputError(f"Cannot add to {self.path}: start each rule with `- ` at the left margin.") from None
            return text

        rewrite(self.path, extended)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def read_rules(document: yamlfile.Document) -> list[Rule]:
    if document.data is not None and not isinstance(document.data, list):
        raise document.error((), "expected a list of rules, each like `- allow: shell(pytest)`.")
    return [_rule(document, index) for index in range(len(document.data or ()))]


def _rule(document: yamlfile.Document, index: int) -> Rule:
    try:
        entry = _Entry.model_validate(yamlfile.with_plain_keys(document, (index,), document.data[index]))
    except ValidationError as error:
        raise document.invalid(error, (index,), _Entry.model_fields) from None
    verdicts = [verdict for verdict in VERDICTS if getattr(entry, verdict)]
    if len(verdicts) != 1:
        raise document.error((index,), "a rule needs exactly one of allow, ask and deny.")
    if (entry.role or entry.expires) and not entry.ask:
        raise document.error((index,), "role and expires belong on an ask rule.")
    workspace = expanded(entry.workspace) if entry.workspace else None
    if workspace and not workspace.is_absolute():
        raise document.error((index, "workspace"), "workspace must be a full path.")
    try:
        pattern = Pattern.parse(getattr(entry, verdicts[0]))
    except ValueError as error:
        raise document.error((index, verdicts[0]), f"{error}.") from None
    rule = Rule(
        verdicts[0], pattern, entry.reason, entry.role, entry.expires, workspace.resolve() if workspace else None
    )
    for key, expected in (("matches", True), ("not_matches", False)):
        for position, example in enumerate(getattr(entry, key)):
            if _example_matches(rule, example) != expected:
                fault = "does not match" if expected else "matches"
                raise document.error(
                    (index, key, position), f"`{rule}` {fault} {example!r}. Mend the rule or the example."
                )
    return rule


def _example_matches(rule: Rule, example: str) -> bool:
    """An example is a command, a URL, a path or a tool's name: whichever the rule is about."""
    pattern, workspace = rule.pattern, rule.workspace or Path("/workspace")
    if pattern.prefix or pattern.tool == "shell":
        from tenure.policy.shell import classify

        effects = classify(example, Boundary(workspace, Path("/scratch"), shown=()))  # whatever the disk holds
        parts = [part for part in effects.parts if not part.harmless] if rule.verdict == "allow" else []
        found = [rule.matches("shell", part, workspace) for part in parts or effects.parts or [effects]]
        return all(found) if parts else any(found)
    host = urlsplit(example if "//" in example else f"//{example}").hostname if pattern.host else None
    path = (workspace / os.path.expanduser(example)).resolve()  # noqa: PTH111 (as for the rule)
    part = Effects(effect=Effect.WRITE, hosts=(host,) if host else (), paths=(path,))
    return rule.matches(pattern.tool if pattern.host or pattern.path else example, part, workspace)
