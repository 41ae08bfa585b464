"""Workflows, for schedules, hooks and every surface. Each name is imported at its first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenure.app.services.workflows.reports import Report, status
    from tenure.app.services.workflows.starting import find, start

__all__ = ["Report", "find", "start", "status"]

_HOMES = {"Report": "reports", "status": "reports", "find": "starting", "start": "starting"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
