"""Joins the team's tools and those that respond into the one plugin that a pack may have."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tenure import Context, Decision, Effects, Host, Plugin
from tenure.packs.soc import levels, options, responding
from tenure.packs.soc.team import tools


def plugin(host: Host) -> Plugin:
    team = tools.plugin(host)
    return replace(team, tools=[*team.tools, *responding.tools(host, options.of(host).response)], guard=_guard)


def _guard(_: Context, tool: str, arguments: Mapping[str, Any], effects: Effects) -> Decision | None:
    return tools.guard(tool, arguments) or levels.guard(tool, arguments, effects)
