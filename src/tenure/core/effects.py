"""What a call would do, and what may be decided about it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal


class Effect(StrEnum):
    """From least to most dangerous."""

    NONE = "none"  # touches only the agent's own state
    READ = "read"
    WRITE = "write"  # inside the workspace
    EXECUTE = "execute"  # unknown code in the sandbox with no network, or a read outside the workspace
    EXTERNAL = "external"  # the network, a message, a change outside the workspace
    DESTRUCTIVE = "destructive"  # cannot be undone

    @property
    def rank(self) -> int:
        return list(Effect).index(self)


Source = Literal["workspace", "outside"]


@dataclass(frozen=True, kw_only=True)
class Effects:
    """A tool's declaration about one call. Whatever is left out counts as the most dangerous."""

    effect: Effect = Effect.DESTRUCTIVE
    # May run beside other concurrent calls, unless their paths overlap and one of them is more than a read.
    concurrent: bool = False
    # May run again when a crash left its outcome unknown. A read always may.
    idempotent: bool = False
    paths: tuple[Path, ...] = ()  # absolute, links resolved
    hosts: tuple[str, ...] = ()  # every destination, or none if they are not all known
    summary: str = ""  # the call in one line, for people
    reason: str = ""  # why it has this effect
    # The diff or command for an approver. Raises ToolError if the call is bound to fail, so nobody is asked in vain.
    preview: Callable[[], str] | None = None
    source: Source | None = None  # whose content the result carries
    vouched: str = ""  # why this external call needs no question
    dangers: tuple[str, ...] = ()  # known dangerous forms, named in the question
    forbidden: str = ""  # why no mode, rule or person may allow it
    insists: str = ""  # why a person must be asked, whatever the mode and the rules allow
    destination: str = ""  # how the names of all the tools begin that go where this one does, such as to one server
    network: bool = False  # a command that would run with the network open
    words: tuple[str, ...] = ()  # one simple command, for prefix rules
    parts: tuple["Effects", ...] = ()  # the simple commands of a compound one; the policy judges each

    def __post_init__(self) -> None:
        object.__setattr__(self, "effect", Effect(self.effect))

    @property
    def harmless(self) -> bool:
        return self.effect in (Effect.NONE, Effect.READ)


Verdict = Literal["allow", "ask", "deny"]


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str
    rule: str = ""  # the mode, standing rule or guard that decided
    role: str | None = None  # who may answer an "ask"
    expires_in: float | None = None  # seconds for which an "ask" stays open
    always: tuple[str, ...] = ()  # allow rules that would settle this "ask" for good

    @property
    def strictness(self) -> int:
        """0 for allow. A question for a named role is stricter than one for anybody."""
        return {"allow": 0, "ask": 2 if self.role else 1, "deny": 3}[self.verdict]
