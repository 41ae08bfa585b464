"""What an experiment sets out to do, and the records of what it did."""

from dataclasses import dataclass
from typing import Literal

from tenure.core.model import Usage


@dataclass(frozen=True)
class Arm:
    name: str
    title: str
    specialised: bool
    learns: bool


ARMS = (
    Arm("baseline", "No learning", specialised=False, learns=False),
    Arm("generalist", "Learning generalist", specialised=False, learns=True),
    Arm("disposable", "Disposable specialists", specialised=True, learns=False),
    Arm("persistent", "Persistent specialists", specialised=True, learns=True),
)
SHARES = len(ARMS) + 1  # of a seed's budget: one for each arm, and one for testing the changes that they kept


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Stored as JSON, like the records, so a field may be added only with a default."""

    model: str
    families: tuple[str, ...]
    seeds: int
    tasks: int  # in each seed's stream
    learn_every: int
    held_out: int  # the most cases on which a kept change is tested
    max_steps: int = 12  # of one task
    tokens: int  # one share of the budget
    usd: float | None = None
    size: str | None = None  # of generated tasks; None if there are none
    guided: bool = False  # the model's driver replaces the prompt, and with it every charter and lesson
    content: str = ""  # a digest of the tasks

    @property
    def most_tokens(self) -> int:
        return self.tokens * SHARES * self.seeds

    def learns_after(self, done: int) -> bool:
        """A round after the last task could change no result."""
        return done % self.learn_every == 0 and done < self.tasks


@dataclass(frozen=True, kw_only=True)
class _Step:
    seed: int
    arm: str
    at: int  # the number of the task that it is, or that it followed
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class Worked(_Step):
    step: Literal["task"] = "task"
    family: str
    passed: bool
    unpaid: bool = False  # the arm's budget ran out
    rejected: bool = False  # by the model's server


@dataclass(frozen=True, kw_only=True)
class Learned(_Step):
    step: Literal["round"] = "round"
    agent: str
    tried: int
    kept: int
    cut_short: bool = False  # by its part of the budget


@dataclass(frozen=True, kw_only=True)
class Retested(_Step):
    """A kept change, run before and after on cases that no arm saw."""

    step: Literal["retest"] = "retest"
    agent: str
    change: str  # its id in the agent's history
    summary: str
    cases: int  # 0 if none could be paid for
    gained: int
    lost: int


Record = Worked | Learned | Retested


def tokens_of(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens
