"""Loads plugins, the built-in ones included, from the `tenure.plugins` entry points."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import ValidationError

from tenure.app.config import Config
from tenure.app.yamlfile import Document, did_you_mean
from tenure.core.errors import InputError, TenureError
from tenure.core.packs import Pack
from tenure.core.plugins import Host, Plugin
from tenure.core.tools import Tool
from tenure.kernel.toolbox import Toolbox


def load_plugins(
    host: Host, config: Config, source: Document, subsystems: Mapping[str, Callable[[], Plugin]]
) -> dict[str, Plugin]:
    """A disabled plugin is never imported. One that cannot load is an error, since it may be a guard.

    `subsystems` are built-in ones that need the system's stores, which a Host does not give.
    """
    points = _sources((host.server or host).home, subsystems)
    for name in config.plugins:
        if name not in points and name not in entry_points(group="tenure.packs").names:
            raise source.error(("plugins", name), f"no plugin `{name}` is installed. {did_you_mean(name, points)}")
    plugins = {}
    for name, (origin, load) in points.items():
        if name in config.disable:
            continue
        try:
            plugins[name] = load()(replace(host, options=config.plugins.get(name) or {}))
            if not isinstance(plugins[name], Plugin):
                raise TypeError("its entry point must return a tenure.Plugin")
        except ValidationError as error:
            raise source.invalid(error, ("plugins", name)) from None
        except TenureError:
            raise
        except Exception as error:
            raise InputError(
                f"The plugin `{name}` ({origin}) failed to load: {type(error).__name__}: {error}. "
                f"Mend it, or add `disable: [{name}]` to {source.path}."
            ) from error
    plugins |= {
        name: build() for name, build in subsystems.items() if name not in config.disable and name not in points
    }
    known = {*points, *subsystems, *(tool.name for plugin in plugins.values() for tool in plugin.tools)}
    for index, name in enumerate(config.disable):
        if name not in known:
            raise source.error(
                ("disable", index), f"`{name}` is no plugin, or tool of an enabled one. {did_you_mean(name, known)}"
            )
    return plugins


def _sources(home: Path, subsystems: Collection[str]) -> dict[str, tuple[str, Callable[[], Callable[[Host], Plugin]]]]:
    """By name, where each plugin comes from and what loads it."""
    found = sorted(entry_points(group="tenure.plugins"), key=lambda point: point.name)
    points = {point.name: (point.value, point.load) for point in found}
    if (home / "packs.json").exists():
        from tenure.app import packs

        for name, pack in packs.in_force(home).items():
            if name in points or name in subsystems:
                raise InputError(f"The pack `{name}` has the name of a plugin. Take it out: tenure packs remove {name}")
            points[name] = ("a pack", partial(_of_pack, pack))
    return points


def _of_pack(pack: Pack) -> Callable[[Host], Plugin]:
    return pack.plugin or (lambda _: Plugin())


def gather_tools(plugins: Mapping[str, Plugin], own: Iterable[Tool], disabled: Iterable[str]) -> Toolbox:
    """A program's own tool replaces a plugin's of the same name."""
    tools: dict[str, Tool] = {}
    for plugin_name, plugin in plugins.items():
        for tool in plugin.tools:
            if tool.name not in disabled and tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"The plugin `{plugin_name}` repeats the tool `{tool.name}`. Disable one of the two.")
    for tool in own:
        if not isinstance(tool, Tool):
            raise TypeError(f"{tool!r} is not a tool. Decorate the function with @tenure.tool(effect=...).")
        tools[tool.name] = tool
    for name in tools:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) or name in ("find_tools", "call_tool"):
            raise InputError(f"A tool cannot be named {name!r}. Use up to 64 letters, digits, _ and -.")
    return Toolbox(tools.values())
