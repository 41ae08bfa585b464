"""The folders in which specialists work in place of the user's own."""

from tenure.agents.desks.copying import make_copy

__all__ = ["make_copy"]
