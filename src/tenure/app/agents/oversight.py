"""Who has a say in a run, in the order in which they have it."""

from tenure.app.agents.articles import may_bind
from tenure.app.system import System
from tenure.kernel.loop import Overseer
from tenure.kernel.run import Run


def overseers(system: System, run: Run) -> list[Overseer]:
    """A run that needs none imports none."""
    found: list[Overseer] = []
    if run.state.assigned or may_bind(system.home, run.context.settings):
        from tenure.app.agents.enforcing import Censor, Watchman
        from tenure.app.agents.examining import Examiner

        found += [Watchman(), Examiner(system), Censor(system)]
    return found
