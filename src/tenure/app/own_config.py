"""A workspace's own config.yaml: the few keys that it may set, between the home's file and the environment."""

from typing import TYPE_CHECKING, Any

from tenure.agents.rights import strictest
from tenure.app import yamlfile
from tenure.app.config import Config, Limit, load_config
from tenure.app.own_files import CONFIG, OwnFiles

if TYPE_CHECKING:
    from tenure.app.system import System

# None of these can give an address or run anything.
RESTRAINTS = ("mode", "budgets")
SAFE = ("model", "small_model", "summariser_model", "fallback", "route_easy_turns", "max_steps", *RESTRAINTS)


def read_config(files: OwnFiles) -> Config:
    document = yamlfile.parse(files.folder / CONFIG, files.config)
    config = load_config(document, {}, {})
    refused: list[yamlfile.Place] = [(key,) for key in config.model_fields_set - {*SAFE}]
    refused += [("budgets", key) for key in config.budgets.model_fields_set - {"run"}]
    if refused:
        names, allowed = ".".join(map(str, min(refused))), ", ".join(SAFE)
        raise document.error(min(refused), f"a workspace cannot set `{names}`, only {allowed}.run.")
    return config


def laid_over(system: "System", files: OwnFiles) -> Config:
    """Its mode and budget count only where they are stricter."""
    home, own = system.config, read_config(files)
    keys = {key for key in (RESTRAINTS if files.outdated else SAFE) if not system.is_given(key)} & own.model_fields_set
    changes: dict[str, Any] = {key: getattr(own, key) for key in keys}
    if "mode" in keys:
        changes["mode"] = strictest(own.mode, home.mode or "default")
    if "budgets" in keys:
        limits = [each for each in (home.budgets.run, own.budgets.run) if each]
        least = {
            unit: min((given for each in limits if (given := getattr(each, unit)) is not None), default=None)
            for unit in Limit.model_fields
        }
        changes["budgets"] = home.budgets.model_copy(update={"run": Limit(**least)})
    return home.model_copy(update=changes)
