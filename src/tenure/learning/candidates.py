"""A proposed change to an agent's skills, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tenure.core.runs import ASSISTANT
from tenure.learning.betting import Verdict
from tenure.skills.bundle import Bundle

Kind = Literal["lesson", "new", "merge", "compress", "retire", "script", "evolved", "manual"]
Place = Literal["own", "user", "shipped"]  # `own` is a specialist's shelf
State = Literal[
    "open",  # it waits for more cases
    "proposed",  # it waits for a person
    "probation",
    "proven",
    "accepted",  # by a person
    "declined",  # by a person
    "rejected",
    "rolled back",
    "void",  # what it would change has changed
]


@dataclass(frozen=True)
class Candidate:
    agent: str  # `assistant` for the owner's own skills
    changes: Mapping[str, Bundle | None] = field(repr=False)  # by the skill's name; None retires it
    kind: Kind  # `manual` is a person's, and no tier or authorship holds it back
    why: str = ""
    evidence: tuple[str, ...] = ()  # the development cases behind it
    tainted: bool = False
    lessons: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # that it writes, each with its own cases


@dataclass(frozen=True)
class Base:
    """The version that a candidate would replace."""

    shelf: Place
    version: int
    digest: str
    tainted: bool = False


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """Stored as JSON, so a field may be added only with a default."""

    id: str
    agent: str
    kind: Kind
    why: str
    behind: tuple[str, ...]  # the candidate's development cases
    tainted: bool
    author: str
    created: float  # Unix seconds
    before: dict[str, Base | None]  # by the skill's name
    after: dict[str, str]  # digests; empty for a skill that it retires
    diff: str = field(repr=False)
    screened: bool = False  # it has passed all that comes before the sealed cases
    verdict: Verdict = "undecided"
    evidence: float = 1.0  # the e-value
    on_cost: bool = False  # the evidence is that it is no worse, since it is cheaper
    cases: int = 0  # that counted
    wins: int = 0
    losses: int = 0
    state: State = "open"
    reason: str = ""  # for the state, where the figures don't give it
    halted: bool = False  # by an outage or the budget, before the cases ran out
    cause: str = ""  # of that: `outage`, or the budget's name
    lessons: dict[str, tuple[str, ...]] = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)  # that it became
    changed: float = 0  # when the state last did

    @property
    def serves(self) -> bool:
        return self.state in ("probation", "proven", "accepted")

    @property
    def waits(self) -> bool:
        return self.state in ("open", "proposed")

    @property
    def replaces(self) -> dict[str, str]:
        """Digests, as in `after`."""
        return {name: base.digest if base else "" for name, base in self.before.items()}

    @property
    def home(self) -> Place:
        """The agent's shelf."""
        return "user" if self.agent == ASSISTANT else "own"

    @property
    def origin(self) -> str:
        """Of the versions that it becomes."""
        return f"trial {self.id}"
