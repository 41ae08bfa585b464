"""Providers that packages offer under the `tenure.providers` entry points."""

from collections.abc import Callable, Mapping
from importlib.metadata import entry_points

from tenure.core.errors import InputError, TenureError, describe
from tenure.core.model import Model, ModelSettings

GROUP = "tenure.providers"

# Gets `provider:name`, its settings, and the environment with the stored keys. It must contact nobody.
Provider = Callable[[str, ModelSettings, Mapping[str, str]], Model]


def names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def open_installed(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> Model:
    point = entry_points(group=GROUP)[name.partition(":")[0]]
    try:
        provider: Provider = point.load()
        model = provider(name, settings, environ)
        if model.name != name:  # a run is resumed by this name
            raise ValueError(f"its model calls itself {model.name!r}, not {name!r}")
    except TenureError:
        raise
    except Exception as error:
        raise InputError(f"The provider `{point.name}` ({point.value}) failed to load: {describe(error)}") from error
    return model
