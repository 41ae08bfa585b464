"""Hermes's model settings, as Tenure's."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import yaml

from tenure.app import atomic, yamlfile
from tenure.app.config import load_config
from tenure.app.hermes.source import Source, listed, mapping
from tenure.core.errors import InputError

# Hermes's name for a provider: Tenure's, the variables that may hold its key, and its own host.
_HOSTED = {
    "openrouter": ("openrouter", ("OPENROUTER_API_KEY",), "openrouter.ai"),
    "anthropic": ("anthropic", ("ANTHROPIC_API_KEY",), "api.anthropic.com"),
    "openai": ("openai", ("OPENAI_API_KEY",), "api.openai.com"),
    "openai-api": ("openai", ("OPENAI_API_KEY",), "api.openai.com"),
    "gemini": ("gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "generativelanguage.googleapis.com"),
    "google": ("gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "generativelanguage.googleapis.com"),
}
_SIGNED_IN = ("nous", "openai-codex", "copilot", "copilot-acp")
_WIRES = {"anthropic_messages": "anthropic", "codex_responses": "responses"}


@dataclass(frozen=True)
class Choice:
    name: str
    base_url: str = ""
    variable: str = ""  # the secret that Tenure looks for its key in
    key: str = ""


def chosen(source: Source, given: object) -> Choice | None:
    """From a `model` section, a fallback or a job. Raises InputError for a provider that has no counterpart."""
    entry = {"default": given} if isinstance(given, str) else mapping(given)
    if not (name := source.expanded(entry.get("default") or entry.get("model"))):
        return None
    provider, url = source.expanded(entry.get("provider")).lower() or "auto", source.expanded(entry.get("base_url"))
    key = source.expanded(entry.get("api_key"))
    if provider == "auto":
        by_host = (each for each, (*_, host) in _HOSTED.items() if host == _host(url))
        by_key = (each for each, (_, variables, _) in _HOSTED.items() if source.env.keys() & variables)
        provider = next(by_host, "custom") if url else next(by_key, "openrouter" if "/" in name else provider)
    if provider in _HOSTED and _host(url) in ("", _HOSTED[provider][2]):
        ours, variables, _ = _HOSTED[provider]
        name = name if ours == "openrouter" else name.rpartition("/")[2]
        name = name.replace(".", "-") if ours == "anthropic" else name  # OpenRouter's spelling of a version
        return Choice(f"{ours}:{name}", "", variables[0], _known(key) or _from_env(source, *variables))
    if provider in ("bedrock", "ollama", "lmstudio") and not url:
        return Choice(f"{provider}:{name}")
    if provider in _SIGNED_IN or provider.endswith("-oauth"):
        raise InputError(f"Tenure cannot sign in to `{provider}`. Choose a model with an API key.")
    if not url:
        raise InputError(f"Tenure has no provider `{provider}`. Set `model: custom:{name}` and its `base_url`.")
    own = str(entry.get("key_env") or f"{provider.upper().replace('-', '_')}_API_KEY")
    return Choice(f"custom:{name}", url, "TENURE_API_KEY", _known(key) or _from_env(source, own))


def usable(source: Source, given: object) -> str | None:
    """The name of a second model. One on a server of its own needs settings, which only the main model gets."""
    if not (choice := chosen(source, given)):
        return None
    if choice.base_url and choice.base_url not in (source.system.config.base_url, (source.root or source).server):
        raise InputError(f"{choice.name} is on a server of its own. Describe it under `models` in config.yaml.")
    if not choice.base_url:
        _keep_key(source, choice)
    return choice.name


def carry(source: Source) -> None:
    source.used |= {"model", "fallback_providers", "fallback_model", "agent.max_turns"}
    section = source.config.get("model")
    with source.trying("setting", "model"):
        if main := chosen(source, section):
            more = {"base_url": main.base_url, "context_window": mapping(section).get("context_length")}
            more["wire"] = main.base_url and _WIRES.get(str(mapping(section).get("api_mode")))
            _set(source, {"model": main.name} | {key: value for key, value in more.items() if value}, "base_url")
            source.server = main.base_url
            _keep_key(source, main)
    fallbacks = []
    for each in listed(source.config.get("fallback_providers")) + listed(source.config.get("fallback_model")):
        with source.trying("setting", "fallback"):
            fallbacks.append(usable(source, each))
    steps = mapping(source.config.get("agent")).get("max_turns")
    for key, value in (("fallback", list(filter(None, dict.fromkeys(fallbacks)))), ("max_steps", steps)):
        if value:
            with source.trying("setting", key):
                _set(source, {key: value})


def _set(source: Source, values: dict[str, Any], *also: str) -> None:
    """They go together or not at all, so one of them, or of `also`, that the user has set keeps all out."""
    path, first = source.system.home / "config.yaml", next(iter(values))

    def extended(text: str) -> str:
        had = yamlfile.parse(path, text)
        if taken := yamlfile.with_plain_keys(had, (), had.data or {}).keys() & {*values, *also}:
            raise InputError(f"Your config.yaml already sets `{min(taken)}`, which stays. Hermes had {values[first]}.")
        text = text.rstrip("\n") + "\n" * bool(text.strip()) + yaml.safe_dump(values, sort_keys=False)
        load_config(yamlfile.parse(path, text), {}, {})
        return text

    present = getattr(load_config(yamlfile.load(path), {}, {}), first) == values[first]
    if not present:
        extended(yamlfile.read_text(path) or "")
    note = ", ".join(f"{key}: {it}" for key, it in values.items())
    if source.takes("setting", first, note, present=present, key=note):
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        atomic.rewrite(path, extended)


def _keep_key(source: Source, choice: Choice) -> None:
    system = source.system
    if not choice.key or any(each.name == choice.variable for each in source.report.imported):
        return
    stored = system.secrets.refresh().get(choice.variable)
    if stored not in (None, choice.key):
        source.skip("secret", choice.variable, "Tenure has a secret of that name, which stays.")
    elif not stored and choice.base_url and system.config.base_url not in (None, choice.base_url):
        source.skip("secret", choice.variable, "Tenure is set to another server now, which would be sent this key.")
    elif source.takes("secret", choice.variable, "stored encrypted", present=stored):
        system.vault.put(choice.variable, choice.key)


def _known(key: str) -> str:
    return "" if "${" in key else key


def _from_env(source: Source, *names: str) -> str:
    source.used.update(names)
    return next(filter(None, map(source.env.get, names)), "")


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return url
