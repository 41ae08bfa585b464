"""Finds the installed packs, and keeps the list of those that a home has added."""

import json
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path

from tenure.app.atomic import rewrite
from tenure.app.yamlfile import did_you_mean, read_text
from tenure.core.errors import InputError, describe
from tenure.core.packs import Pack

GROUP = "tenure.packs"
LIST = "packs.json"


def installed() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load(name: str) -> Pack:
    points = entry_points(group=GROUP)
    if name not in points.names:
        advice = did_you_mean(name, points.names) if points else "Install its package first."
        raise InputError(f"No pack `{name[:80]}` is installed. {advice}")
    try:
        found = points[name].load()
    except Exception as error:
        raise InputError(f"The pack `{name}` ({points[name].value}) failed to load: {describe(error)}") from error
    if not isinstance(found, Pack):
        raise InputError(f"The pack `{name}` failed to load: {points[name].value} is not a tenure.plugins.Pack.")
    return found


def added(home: Path) -> list[str]:
    return _names(home / LIST, read_text(home / LIST) or "")


def in_force(home: Path) -> dict[str, Pack]:
    """One that was added and cannot be loaded is an error, since it may hold a guard."""
    found = {}
    for name in added(home):
        try:
            found[name] = load(name)
        except InputError as error:
            raise InputError(f"{error} To go on without it: tenure packs remove {name}") from error
    return found


def change(home: Path, apply: Callable[[set[str]], set[str]], record: Callable[[], None] = lambda: None) -> None:
    path = home / LIST
    rewrite(path, lambda text: json.dumps(sorted(apply(set(_names(path, text))))) + "\n", record=record)


def _names(path: Path, text: str) -> list[str]:
    try:
        names = json.loads(text or "[]")
    except (ValueError, RecursionError):
        names = None
    if not (isinstance(names, list) and all(isinstance(each, str) for each in names)):
        raise InputError(f"{path} is not a JSON list of names. Delete it, and add your packs again.")
    return names
