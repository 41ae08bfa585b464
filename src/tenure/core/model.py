"""What the kernel needs from a model: typed messages in, a stream out."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from tenure.core.messages import AssistantMessage, Message
from tenure.core.progress import Progress

Finish = Literal["complete", "length", "refused", "interrupted"]
Wire = Literal["chat", "responses", "anthropic", "gemini"]
Thinking = Literal["off", "low", "medium", "high"]


@dataclass(frozen=True)
class ModelSettings:
    """How to reach and drive a model. None leaves the choice to the provider."""

    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    context_window: int | None = None
    max_output_tokens: int | None = None
    thinking: Thinking | None = None
    tool_calls: Literal["native", "constrained"] | None = None
    retries: int = 4
    wire: Wire | None = None  # of a `custom` server; None goes by its URL
    structured_output: Literal["native", "tool"] | None = None
    silence_seconds: float = 3600


@dataclass(frozen=True)
class ModelFacts:
    """What is known of a model's limits. None is unknown."""

    context_window: int | None = None
    max_output_tokens: int | None = None


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    max_output_tokens: int | None = None  # a hard cap for this reply, thinking included; only ever lowers another
    # A JSON Schema. A reply without calls then holds a value for it, as JSON text, however the driver gets that.
    schema: dict[str, Any] | None = None
    answer_now: bool = False  # with `schema`: the model has tried to answer and failed, so hold it to the schema


@dataclass(frozen=True)
class Usage:
    """What model calls used. `input_tokens` includes the cached ones; `cost_usd` is None if a price is unknown."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.model_calls + other.model_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
        )


@dataclass(frozen=True)
class Completion:
    message: AssistantMessage
    usage: Usage
    finish: Finish = "complete"


class Model(Protocol):
    @property
    def name(self) -> str:
        """`provider:name`, from which the same model can be opened again."""

    def stream(self, request: Request) -> AsyncGenerator[Progress | Completion, None]:
        """Yield progress and then exactly one Completion, or raise ModelError."""

    async def aclose(self) -> None: ...
