"""Live events for whoever is watching. They are not journalled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenure.core.events import Event


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class HiddenDelta:
    """Output that is paid for but is not for showing yet, such as a call's arguments."""

    text: str


@dataclass(frozen=True)
class Retrying:
    """The model call failed and will be made again. Its deltas so far are void."""

    reason: str
    attempt: int
    wait_seconds: float


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, and the model need not."""

    text: str


@dataclass(frozen=True)
class FromChild:
    """An event of a run that this one delegated, directly or not."""

    run: str
    agent: str
    event: "Event"


Progress = TextDelta | ThinkingDelta | HiddenDelta | Retrying | Notice | FromChild
