"""MCP servers as tools. A run that has none imports nothing beyond this file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.yamlfile import read_text
from tenure.core.context import Context
from tenure.core.plugins import Plugin
from tenure.core.runs import RunSettings

if TYPE_CHECKING:
    from tenure.app.mcp.supply import Supply
    from tenure.app.system import System

NAME = "mcp"
FILE = ".mcp.json"
HOME_FILES = (FILE, "mcp.json")


def supply_for(system: "System", settings: RunSettings) -> "Supply | None":
    if NAME in system.config.disable or not (settings.tools and _may_have_any(system, Path(settings.workspace))):
        return None
    from tenure.app.mcp.supply import Supply

    return found if (found := Supply(system, settings)).entries else None


def plugin(system: "System") -> Plugin:
    def sections(context: Context) -> Mapping[str, str]:
        return {NAME: found.section()} if (found := supply_for(system, context.settings)) else {}

    return Plugin(sections=sections)


def _may_have_any(system: "System", workspace: Path) -> bool:
    """The files are looked at for each run, so that a new server needs no restart."""
    home = system.server.home
    if "mcp" in vars(system) or any(map(os.path.lexists, [workspace / FILE, *(home / each for each in HOME_FILES)])):
        return True
    return "mcp" in (read_text(home / "config.yaml") or "").lower()
