"""A specialist's position, which its owner writes, and its standing, which it earns."""

import re
from dataclasses import dataclass
from typing import Literal

from tenure.agents.constitution import Article
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT, Mode, Tier

RESERVED = (ASSISTANT, "auto", "self")
LONGEST_NAME = 40
LONGEST_CHARTER = 2_000  # characters; the assistant reads every charter to choose among them
LONGEST_INSTRUCTIONS = 20_000


@dataclass(frozen=True)
class Budget:
    usd: float | None = None
    tokens: int | None = None
    per: Literal["task", "day", "month", "ever"] = "task"


@dataclass(frozen=True, kw_only=True)
class Position:
    """Stored as JSON, so a field may be added only with a default."""

    name: str
    charter: str  # what it takes on
    declines: str = ""
    instructions: str = ""  # how it works
    model: str | None = None  # None: the default one
    mode: Mode | None = None  # to act with more care than its tier demands
    tools: tuple[str, ...] | None = None  # names or globs; None: all
    skills: tuple[str, ...] | None = None  # of the owner's, beside its own: names or globs; None: all
    grants: tuple[str, ...] = ()  # rules that allow external calls, once it is Autonomous
    checks: tuple[Check, ...] = ()
    retries: int = 2  # after a failed check
    review: float = 0.1  # the share of its work that is drawn for review once it is Supervised
    constitution: tuple[Article, ...] = ()
    budgets: tuple[Budget, ...] = ()
    max_steps: int | None = None
    worktree: bool = False
    host: str | None = None  # a registered SSH host, on which its commands run
    servers: tuple[str, ...] = ()  # the MCP servers without which it takes no task


@dataclass(frozen=True, kw_only=True)
class Standing:
    tier: Tier = "student"
    granted: bool = False  # by its owner, and not earned
    state: Literal["active", "paused", "retired"] = "active"
    term: int = 1  # the number of its open ledger; a change of tier or model opens the next
    model: str = ""  # whose work that ledger holds; empty until it has any


@dataclass(frozen=True)
class Specialist:
    position: Position
    standing: Standing


def plain_name(name: str) -> str:
    """`Log Analyst` and `log_analyst` both mean `log-analyst`."""
    return re.sub(r"[\s_]+", "-", name.strip()).casefold()


def checked_name(name: str) -> str:
    plain = plain_name(name)
    if len(plain) > LONGEST_NAME or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", plain):
        raise InputError(
            f"{name[: 2 * LONGEST_NAME]!r} cannot be an agent's name. Use up to {LONGEST_NAME} letters from a to z, "
            "digits and hyphens, such as log-analyst."
        )
    if plain in RESERVED:
        raise InputError(f"The name `{plain}` is reserved. Choose another.")
    return plain
