"""Chooses a model, and keeps those that were opened."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from urllib.parse import urlsplit

from tenure.app.config import Config, NamedModel, Price, cache_folder
from tenure.core.errors import ForbiddenError
from tenure.core.model import Model, ModelFacts, ModelSettings, Usage
from tenure.kernel.services import Engine
from tenure.providers import catalog, prices

FACTS_SECONDS = 60  # then they are read again from the catalog's own cache
# `base_url` and `api_key` describe the user's own server. No hosted provider is ever sent that key.
SELF_HOSTED = ("custom", "llamacpp", "lmstudio", "ollama", "vllm")


class Models:
    def __init__(self, config: Config, environ: Mapping[str, str], announce: Callable[[str], None]) -> None:
        self._config = config
        self._environ = environ
        self._announce = announce
        self._open: dict[tuple[str, ModelSettings], Model] = {}
        self._facts: dict[tuple[str, ModelSettings], tuple[float, ModelFacts]] = {}
        self._described, self._settings = lru_cache(self._describe), lru_cache(self._settle)  # each step asks
        self._opening = asyncio.Lock()
        self._choice: catalog.Choice | None = None

    def limited(self, check: Callable[[str], None]) -> "Models":
        """The same, for a user who may name only the default and those models for which `check` does not raise."""
        return _Limited(self, check)

    async def choice(self) -> catalog.Choice:
        self._choice = self._choice or await catalog.choose(self._config.model, self._settings("custom"), self._environ)
        return self._choice

    async def default(self) -> Model:
        first_time = not self._open
        choice = await self.choice()
        model = await self.open(choice.name)
        if first_time:
            self._announce(f"Model: {model.name} ({choice.why})")
        return model

    async def open(self, name: str, stored_address: str | None = None) -> Model:
        """`stored_address` is where a resumed run found its model. It serves if none is configured now."""
        settings = self._settings(name, stored_address)
        async with self._opening:
            if (name, settings) not in self._open:
                model = await catalog.open_model(
                    name,
                    settings,
                    environ=self._environ,
                    cache=cache_folder(self._environ),
                    announce=self._announce,
                    auto_install=self._config.auto_install,
                )
                self._open[name, settings] = self._open[model.name, settings] = model
        return self._open[name, settings]

    async def engine(self, name: str, stored_address: str | None = None) -> Engine:
        model, settings = await self.open(name, stored_address), self._settings(name, stored_address)
        until, facts = self._facts.get((name, settings), (0, None))
        if facts is None or time.monotonic() > until:
            facts = await catalog.describe(
                model.name, settings, environ=self._environ, cache=cache_folder(self._environ)
            )
            self._facts[name, settings] = (time.monotonic() + FACTS_SECONDS, facts)
        price = self._described(name).price
        priced = partial(_at, price) if price else partial(prices.priced, model=model.name, base_url=settings.base_url)
        return Engine(model, facts, priced, settings.max_output_tokens or 0)

    async def diagnose(self, name: str) -> str:
        return await catalog.diagnose(
            name, self._settings(name), environ=self._environ, cache=cache_folder(self._environ)
        )

    def address_to_store(self, name: str) -> str | None:
        address = urlsplit(self._settings(name).base_url or "")
        return address._replace(netloc=address.netloc.rpartition("@")[2], query="").geturl() or None

    async def aclose(self) -> None:
        for model in {id(model): model for model in self._open.values()}.values():
            await model.aclose()

    def _describe(self, name: str) -> NamedModel:
        """A model's own entry, over those of the top-level keys that can be meant for it."""
        config, own = self._config, self._config.models.get(name, NamedModel.model_construct())
        provider, main = name.partition(":")[0], config.model or ""
        keys = {"thinking", "max_output_tokens"}
        if not own.base_url and (provider == "custom" or (provider in SELF_HOSTED and main.startswith(f"{provider}:"))):
            keys |= {"base_url", "api_key", "wire"}
        detected = main in ("", provider) and name not in (
            config.small_model,
            config.summariser_model,
            *config.fallback,
        )
        if name == main or detected:
            keys |= {"context_window", "tool_calls", "structured_output"}
        return own.model_copy(update={key: getattr(config, key) for key in keys if getattr(own, key) is None})

    def _settle(self, name: str, stored_address: str | None = None) -> ModelSettings:
        described = {key: value for key, value in self._described(name) if key != "price"}
        described["base_url"] = described["base_url"] or stored_address
        return ModelSettings(**described, retries=self._config.retries, silence_seconds=self._config.silence_seconds)


class _Limited(Models):
    def __init__(self, whole: Models, check: Callable[[str], None]) -> None:
        vars(self).update(vars(whole))
        self._whole, self._check = whole, check

    async def choice(self) -> catalog.Choice:
        return await self._whole.choice()

    async def default(self) -> Model:
        return await self._whole.default()

    async def open(self, name: str, stored_address: str | None = None) -> Model:
        try:
            self._check(name)
        except ForbiddenError:
            if name != (await self.default()).name:
                raise
        return await self._whole.open(name, stored_address)


def _at(price: Price, usage: Usage) -> Usage:
    plain = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
    parts = (
        (plain, price.input),
        (usage.cache_read_tokens, price.cache_read),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens, price.output),
    )
    return replace(usage, cost_usd=sum(count * (price.input if rate is None else rate) for count, rate in parts) / 1e6)
