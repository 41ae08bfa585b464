"""The tables. A change to one needs a migration and a new REVISION."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from tenure.store.schema.running import cursors, events, holds, owners, rests, runs, secrets, spend

__all__ = ["REVISION", "cursors", "events", "holds", "metadata", "owners", "rests", "runs", "secrets", "spend"]

REVISION = "0024"

if TYPE_CHECKING:
    from tenure.store.schema.base import metadata
else:

    def __getattr__(name):
        """`metadata` has every table. Defining them all is slow, and a run uses few."""
        if name != "metadata":
            raise AttributeError(name)
        for module in iter_modules(__path__):
            import_module(f"{__name__}.{module.name}")
        return import_module(f"{__name__}.base").metadata
