"""What a run needs from outside the kernel."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tenure.core.context import Context
from tenure.core.effects import Decision, Effects
from tenure.core.errors import TenureError
from tenure.core.events import ApprovalAnswered, ApprovalRequested, Event
from tenure.core.model import Model, ModelFacts, Usage
from tenure.core.plugins import Plugin
from tenure.core.progress import Progress
from tenure.kernel.toolbox import Toolbox

Policy = Callable[[Context, str, Effects], Decision]


class Writer(Protocol):
    def append(self, events: Sequence[Event]) -> None: ...


@dataclass(frozen=True)
class Engine:
    """An open model, with its limits and its price."""

    model: Model
    facts: ModelFacts
    priced: Callable[[Usage], Usage]
    reply_room: int = 0  # tokens that the server is told to set aside for the reply


class Router(Protocol):
    def chain(self, context: Context, role: str) -> Sequence[str]:
        """The models to try for a role, in order. A model's name stands for itself alone."""

    def resting(self, names: Sequence[str]) -> Mapping[str, str]:
        """Those that failed lately, each with why and until when. Blocks."""

    def rest(self, name: str, error: TenureError | None) -> None:
        """With no error, end its rest. Blocks."""

    async def open(self, context: Context, name: str) -> Engine: ...


class Hold(Protocol):
    """Money and tokens set aside for one call."""

    @property
    def cap(self) -> int | None:
        """The most output tokens that it covers; None if no budget applies."""

    def settle(self, used: Usage) -> None:
        """Blocks."""


class Meter(Protocol):
    def reserve(self, context: Context, engine: Engine, input_tokens: int) -> Hold | None:
        """None means ask again, once other calls have settled. Raises StopError if a budget is spent. Blocks."""

    def is_unlimited(self, context: Context) -> bool:
        """Whether it is plain that nothing limits the run. Then `reserve` does not block."""


@dataclass(frozen=True, kw_only=True)
class Services:
    router: Router
    meter: Meter
    toolbox: Toolbox
    plugins: Mapping[str, Plugin]
    policy: Policy
    redact: Callable[[str], str]
    watch: Callable[[Event | Progress], None]
    # Returns None to park the run, which is also what happens when there is no approver.
    approver: Callable[[ApprovalRequested], Coroutine[Any, Any, ApprovalAnswered | None]] | None = None
    # Returns the answer in its final form, or raises ValueError with what the model must mend.
    conform: Callable[[str], str] = str.strip
