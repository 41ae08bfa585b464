"""A run in a group chat answers in public, so its prompt holds nothing of its user's."""

from collections.abc import Mapping
from dataclasses import replace

from tenure.core.plugins import Plugin
from tenure.core.runs import GROUP_SESSIONS

_IMPERSONAL = ("assistant", "constitution", "gateways")


def plugins_for(session: str, plugins: Mapping[str, Plugin]) -> Mapping[str, Plugin]:
    """Every guard and listener stays."""
    if not session.startswith(GROUP_SESSIONS):
        return plugins
    return {name: e if name in _IMPERSONAL else replace(e, sections=None, recall=None) for name, e in plugins.items()}
