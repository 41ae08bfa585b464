"""Chooses a model and opens it. Drivers are imported only once they are needed."""

import asyncio
import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tenure import extras
from tenure.core.errors import InputError, ModelError
from tenure.core.model import Model, ModelFacts, ModelSettings
from tenure.providers import facts, installed, prices, wires
from tenure.providers.retry import RetryingModel

_COMPATIBLE = ("custom", "openrouter", "ollama", "llamacpp", "vllm", "lmstudio")
_BRIDGE_EXTRAS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "vertex": "google",
    "bedrock": "bedrock",
    "azure": "openai",
}
_WIRE_DRIVERS = {"chat": "custom", "anthropic": "anthropic", "responses": "openai", "gemini": "gemini"}
_PROVIDERS = (*_BRIDGE_EXTRAS, *_COMPATIBLE, "local")
_EMBEDDED = ("local", "local:small", "local:qwen3.5-4b")
_LOOKUP_SECONDS = 3.0

# In order of preference. General cloud credentials are left out: having them is no wish to pay for a model.
_BY_KEY = {
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai:gpt-6.2-sol",
    "GEMINI_API_KEY": "gemini:gemini-3.8-flash",
    "GOOGLE_API_KEY": "gemini:gemini-3.8-flash",
    "OPENROUTER_API_KEY": "openrouter:anthropic/claude-sonnet-5.5",
    "AWS_BEARER_TOKEN_BEDROCK": "bedrock:global.anthropic.claude-sonnet-5-5",
}
_FAMILIES = {"claude": "anthropic", "gpt": "openai", "gemini": "gemini"}
_OTHER_NAMES = {"google": "gemini", "aws": "bedrock", "claude": "anthropic"}


@dataclass(frozen=True)
class Choice:
    name: str
    why: str


async def choose(configured: str | None, settings: ModelSettings, environ: Mapping[str, str]) -> Choice:
    if configured:
        check_name(configured)
        return Choice(configured, "configured")
    if settings.base_url:
        return await _first_served(settings, environ)
    for variable, name in _BY_KEY.items():
        if environ.get(variable, "").strip():
            return Choice(name, f"{variable} is set")
    from tenure.providers import compatible, ollama

    try:
        found = await ollama.best(compatible.locate("ollama", ModelSettings(), environ))
    except (InputError, ModelError):
        return Choice("local", "no API key is set and no Ollama is running")
    if found:
        return Choice(f"ollama:{found}", "Ollama is running")
    return Choice("local", "no API key is set and Ollama has no chat model")


def check_name(name: str) -> None:
    provider, _, model = name.partition(":")
    if name in _EMBEDDED or (provider == "local" and model.lower().endswith(".gguf")):
        return
    if provider != "local" and model and model == model.strip() and (provider in _PROVIDERS or _is_installed(provider)):
        return
    guess = _meant(provider, model.strip())
    raise InputError(
        f"`{name}` is not a model's name.{f' Did you mean `{guess}`?' if guess else ''} Write PROVIDER:NAME, where "
        f"PROVIDER is one of {', '.join([*_PROVIDERS[:-1], *installed.names()])}; or `local`, `local:small` or "
        "`local:/path/to/model.gguf`."
    )


async def open_model(
    name: str,
    settings: ModelSettings,
    *,
    environ: Mapping[str, str],
    cache: Path,
    announce: Callable[[str], None],
    auto_install: bool,
) -> Model:
    check_name(name)
    provider = _driver(name, settings)
    patient = partial(RetryingModel, retries=settings.retries, silence=settings.silence_seconds)
    if provider in _COMPATIBLE:
        from tenure.providers.compatible import open_compatible

        return patient(await open_compatible(name, settings, environ))
    if _is_installed(provider):
        return patient(installed.open_installed(name, settings, environ))
    await asyncio.to_thread(extras.require, _BRIDGE_EXTRAS.get(provider, "local"), announce if auto_install else None)
    if provider == "local":
        from tenure.providers.embedded.model import open_embedded

        return patient(await open_embedded(name, settings, environ, cache, announce))
    return patient(_open_bridged(name, settings, environ))


async def diagnose(name: str, settings: ModelSettings, *, environ: Mapping[str, str], cache: Path) -> str:
    """The model's state in one line, found with no download, install or paid call. Raises if it cannot work."""
    check_name(name)
    provider = _driver(name, settings)
    if provider in _COMPATIBLE:
        from tenure.providers.compatible import diagnose_compatible

        return await diagnose_compatible(name, settings, environ)
    if provider == "local":
        from tenure.providers.embedded.weights import state

        return state(name, cache)
    if _is_installed(provider):
        await installed.open_installed(name, settings, environ).aclose()
        return "its plugin loads; no call was made to test it"
    extras.require(_BRIDGE_EXTRAS[provider])
    await _open_bridged(name, settings, environ).aclose()
    return "the driver is installed and credentials are set; no call was made to test them"


async def describe(name: str, settings: ModelSettings, *, environ: Mapping[str, str], cache: Path) -> ModelFacts:
    """The model's limits, as far as they can be learned at once. Never raises."""
    provider = name.partition(":")[0]
    if settings.context_window:  # no server is asked for the output cap alone, which the drivers find by themselves
        known = ModelFacts(settings.context_window)
    elif provider == "local":
        from tenure.providers.embedded.weights import window

        known = ModelFacts(window(name, cache))
    else:
        address = settings.base_url or (environ.get("OLLAMA_HOST") if provider == "ollama" else None)
        key = f"{name} {address} {settings.wire}"
        known = await facts.remembered(cache, key, lambda: _look_up(name, settings, environ))
    return ModelFacts(known.context_window, settings.max_output_tokens or known.max_output_tokens)


async def _look_up(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> ModelFacts | None:
    said: ModelFacts | None = ModelFacts()
    if _driver(name, settings) in _COMPATIBLE:
        from tenure.providers.compatible import limits

        try:
            said = await asyncio.wait_for(limits(name, settings, environ), _LOOKUP_SECONDS)
        except ModelError as error:
            said = ModelFacts() if error.fault == "rejected" else None  # "rejected": it has no such page
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):  # JSON of another shape
            said = ModelFacts()
        except (TimeoutError, InputError):
            said = None
    if not (said and said.context_window) and (listed := prices.window(name, settings.base_url)):
        return ModelFacts(listed, said.max_output_tokens if said else None)
    return said


def _is_installed(provider: str) -> bool:
    """A package cannot take a built-in provider's name."""
    return provider not in _PROVIDERS and provider in installed.names()


def _driver(name: str, settings: ModelSettings) -> str:
    """The provider whose driver speaks to this model."""
    provider = name.partition(":")[0]
    return _WIRE_DRIVERS[wires.detect(settings)[0]] if provider == "custom" and settings.base_url else provider


def _open_bridged(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> Model:
    from tenure.providers.bridge import open_bridge

    driver = _driver(name, settings)
    if name.startswith("custom:"):
        # The vendor's own variables are not for this address. Its SDK wants a key even if the server doesn't.
        key = (settings.api_key or "").strip() or "none"
        settings, environ = replace(settings, base_url=wires.detect(settings)[1], api_key=key), {}
    return open_bridge(name, driver, settings, environ)


async def _first_served(settings: ModelSettings, environ: Mapping[str, str]) -> Choice:
    from tenure.providers import compatible

    server = compatible.locate("custom", settings, environ)
    if wires.detect(settings)[0] != "chat":
        raise InputError(f"Name the model to use at {server.shown}: set TENURE_MODEL=custom:NAME.")
    for name in await compatible.served(server, "the model server"):
        if "embed" not in name.lower():
            return Choice(f"custom:{name}", f"the first chat model that {server.shown} lists")
    raise InputError(f"{server.shown} lists no chat model. Load one there, or set TENURE_MODEL=custom:NAME.")


def _meant(provider: str, model: str) -> str | None:
    prefix, slash, rest = provider.partition("/")
    if slash and prefix in _PROVIDERS:
        return f"{prefix}:{rest}{f':{model}' if model else ''}"
    typed = provider.strip().lower()
    close = difflib.get_close_matches(_OTHER_NAMES.get(typed, typed), _PROVIDERS, n=1, cutoff=0.8)
    if close == ["local"]:
        return next(iter(difflib.get_close_matches(f"local:{model}", _EMBEDDED, n=1, cutoff=0.8)), None)
    if close:
        usual = next((name for name in _BY_KEY.values() if name.startswith(f"{close[0]}:")), f"{close[0]}:NAME")
        return f"{close[0]}:{model}" if model else usual
    family = _FAMILIES.get(typed.partition("-")[0])
    return f"{family}:{provider}" if family and not model else None
