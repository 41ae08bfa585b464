"""What a provider's module is given, and what it hands back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.models import Model

from tenure.core.endpoints import is_web_address
from tenure.core.errors import Fault, InputError
from tenure.core.model import ModelSettings, Request

CONNECT_SECONDS = 15
SILENCE_SECONDS = 600  # a model that hides its reasoning can send nothing for minutes


@dataclass(frozen=True)
class Setup:
    provider: str
    name: str
    settings: ModelSettings
    environ: Mapping[str, str] = field(repr=False)

    def variable(self, *names: str) -> str | None:
        """The first of these that is set and not blank."""
        return next(filter(None, (self.environ.get(name, "").strip() for name in names)), None)

    def key(self, *names: str) -> str | None:
        key = (self.settings.api_key or "").strip() or self.variable(*names)
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"The key for {self.provider} ({names[0]}) holds a stray character. Copy it again.")
        return key

    def url(self, *names: str) -> str | None:
        url = self.settings.base_url or self.variable(*names)
        if url and not is_web_address(url):
            source = "base_url" if self.settings.base_url else names[0]
            raise InputError(f"{source} is not a web address. Write it as https://HOST or https://HOST:PORT/PATH.")
        return url

    def missing(self, variable: str, alternative: str = "") -> InputError:
        otherwise = f", or {alternative}" if alternative else ""
        return InputError(f"{self.provider}:{self.name} needs {variable}. Set it in the environment{otherwise}.")


@dataclass(frozen=True)
class Route:
    model: Model
    close: Callable[[], Awaitable[None]]
    # Pydantic AI's model settings for this provider.
    options: Callable[[Request], Mapping[str, Any]]
    # For models whose thinking must fit under the output cap: the tokens that each level takes.
    thinking_budgets: Mapping[Any, int] = field(default_factory=dict)
    # Whether a history that holds calls is refused when the request offers no tools.
    calls_need_tools: bool = False
    # Whether a schema goes first to the provider's own structured output, if the model's profile has that.
    native_output: bool = True
    # SDK errors that Pydantic AI lets through, most specific first.
    faults: Mapping[type[Exception], Fault] = field(default_factory=dict)
