"""What tools and plugins know about the run that they serve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tenure.core.effects import Effects, Source
from tenure.core.errors import ToolError
from tenure.core.events import Event
from tenure.core.runs import Principal, RunSettings
from tenure.core.sandbox import Boundary


class Ask(Protocol):
    async def __call__(self, prompt: str, model: str = "small", most_tokens: int | None = None) -> str:
        """Put a question to a role (main, small, summariser) or a named model, within the run's budget."""


async def _not_now(prompt: str, model: str = "small", most_tokens: int | None = None) -> str:
    raise ToolError("Only a tool's handler can ask a model.")


@dataclass(frozen=True, kw_only=True)
class Context:
    run: str
    session: str
    principal: Principal
    settings: RunSettings
    boundary: Boundary
    events: Sequence[Event] = field(default=(), repr=False)  # the whole session so far
    # These are set for a tool's handler.
    call: str = ""  # its id
    pins: Mapping[str, str] = field(default_factory=dict, repr=False)
    effects: Effects = field(default_factory=Effects)  # what the gate allowed
    room: int = 100_000  # tokens of the model's window that the conversation can use
    ask: Ask = field(default=_not_now, repr=False)

    @property
    def workspace(self) -> Path:
        return self.boundary.workspace

    @property
    def rehearsal(self) -> bool:
        """Whether the task is a stored case. Then a tool should keep nothing, and give away no answer."""
        return self.settings.rehearsal

    def distrusts(self, source: Source | None) -> bool:
        return source == "outside" or (source == "workspace" and not self.settings.trusted)
