"""Who has a say in a run, in the order in which they have it."""

from tenure.app.system import System
from tenure.kernel.loop import Overseer
from tenure.kernel.run import Run


def overseers(system: System, run: Run) -> list[Overseer]:
    """A run that needs none imports none."""
    found: list[Overseer] = []
    return found
