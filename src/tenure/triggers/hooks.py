"""A hook, the occasions that it may fire on, and whether it does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Literal

from tenure.core.effects import Effect, Effects
from tenure.core.runs import Mode
from tenure.policy.rules import Pattern
from tenure.sandbox.patterns import Patterns
from tenure.skills.bundle import Bundle

On = Literal[
    "prompt",
    "run_start",
    "run_stop",
    "before_tool",
    "after_tool",
    "before_compaction",
    "approval_requested",
    "task_finished",
    "file_changed",
    "tier_changed",
    "timer",
]
Action = Literal["run", "ask", "workflow", "notify"]

_OF_A_RUN = ("run", "session", "agent")
_OF_A_CALL = (*_OF_A_RUN, "tool", "arguments", "effect", "summary", "files")
_OF_AN_END = (*_OF_A_RUN, "task", "status", "stop_reason", "output", "error")
# What each event says, beside `event`, `hook` and `workspace`.
FIELDS: dict[On, tuple[str, ...]] = {
    "prompt": (*_OF_A_RUN, "prompt"),
    "run_start": (*_OF_A_RUN, "task"),
    "run_stop": _OF_AN_END,
    "before_tool": _OF_A_CALL,
    "after_tool": (*_OF_A_CALL, "status", "output"),
    "before_compaction": _OF_A_RUN,
    "approval_requested": (*_OF_A_CALL, "approval", "reason"),
    "task_finished": (*_OF_AN_END, "workflow"),
    "file_changed": ("files", "deleted"),
    "tier_changed": ("agent", "status", "was", "tier", "reason"),
    "timer": ("time",),
}
_ENDS = ("done", "failed", "stopped")
STATUSES: dict[On, tuple[str, ...]] = {
    "run_stop": (*_ENDS, "waiting"),
    "after_tool": ("ok", "error"),
    "task_finished": _ENDS,
    "tier_changed": ("promoted", "demoted"),
}
AWAITED: tuple[On, ...] = ("prompt", "before_tool", "after_tool")
BLANK = re.compile(r"\{\{\s*(?:event\.)?(.*?)\s*\}\}")


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """Something that happened. Its `key` is the same in whichever process sees it."""

    on: On
    key: str
    workspace: Path
    facts: Mapping[str, Any]
    place: Path | None = None  # where its files are, if that is a desk
    parts: Sequence[Effects] = ()  # of a call, with their paths as in the workspace
    untrusted: bool = False
    plan: bool = False  # it comes from a run that may change nothing
    chain: tuple[str, ...] = ()  # the hooks that led to it, first to last


@dataclass(frozen=True, kw_only=True)
class Hook:
    name: str
    on: On
    action: Action
    what: str  # the command, task, workflow or message
    source: str = ""  # the workspace whose own hook it is; empty for one of the home's
    scripts: Bundle = field(default_factory=dict, repr=False)
    workspace: Path | None = None
    calls: tuple[Pattern, ...] = ()
    effects: tuple[Effect, ...] = ()
    agents: tuple[str, ...] = ()
    statuses: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    ignored: bool = False
    debounce: float = 0.5
    when: str = ""
    timezone: str = ""
    background: bool = False
    timeout: float = 30
    network: bool = False
    secrets: tuple[str, ...] = ()
    read_only: bool = False
    show: Literal["always", "failure", "never"] = "always"
    specialist: str | None = None
    mode: Mode = "default"
    allow: tuple[str, ...] = ()
    budget: float | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    to: str = ""
    per_hour: int | None = None

    @property
    def key(self) -> str:
        return f"{self.source}:{self.name}" if self.source else self.name

    @property
    def awaited(self) -> bool:
        """Whether the run waits for it."""
        return self.action == "run" and self.on in AWAITED and not self.background

    @property
    def blocks(self) -> bool:
        return self.awaited and self.on != "after_tool"

    def matches(self, occasion: Occasion) -> bool:
        status = occasion.facts.get("status")
        return (status in self.statuses if self.statuses else status != "waiting") and self.may_match(occasion)

    def may_match(self, occasion: Occasion) -> bool:
        """Whatever its status turns out to be."""
        facts, workspace = occasion.facts, occasion.workspace
        return (
            self.on == occasion.on
            and (not self.workspace or self.on == "tier_changed" or workspace.is_relative_to(self.workspace))
            and (not self.agents or any(fnmatchcase(facts.get("agent", ""), each) for each in self.agents))
            and (not self.effects or facts["effect"] in self.effects)
            and (not self.files or bool(self.files_in(occasion)))
            and (
                not self.calls
                or any(each.touches(facts["tool"], part, workspace) for each in self.calls for part in occasion.parts)
            )
        )

    def event(self, occasion: Occasion) -> dict[str, Any]:
        """What its action is given."""
        facts = {name: occasion.facts.get(name, "") for name in FIELDS[self.on]}
        facts |= {"files": self.files_in(occasion)} if "files" in facts else {}
        return {"event": self.on, "hook": self.name, "workspace": str(occasion.workspace), **facts}

    def files_in(self, occasion: Occasion) -> list[str]:
        root = occasion.place or occasion.workspace
        return [each for each in occasion.facts.get("files", ()) if self.wants(PurePath(each), root)]

    def wants(self, path: PurePath, root: Path) -> bool:
        """As in .gitignore, what matches a folder matches all that is in it."""
        steps = path.relative_to(root).parts if path.is_relative_to(root) else path.parts[1:]
        for depth in range(len(steps), 0, -1):
            end = "/" * (depth < len(steps))
            if (verdict := self._globs.match("/".join(steps[:depth]) + end, steps[depth - 1] + end)) is not None:
                return verdict
        return all(each.startswith("!") for each in self.files)

    @cached_property
    def _globs(self) -> Patterns:
        return Patterns(self.files)


def filled(value: Any, event: Mapping[str, Any]) -> Any:
    """With each {{ name }} replaced, once. A value that is only a blank keeps its type."""
    if not isinstance(value, str):
        return value
    if (whole := BLANK.match(value)) and whole.end() == len(value):
        return event[whole[1]]
    return BLANK.sub(lambda blank: as_text(event[blank[1]]), value)


def as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
