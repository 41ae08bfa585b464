"""Who has a say in a run, in the order in which they have it."""

from tenure.app.agents.articles import may_bind
from tenure.app.canvas import plugin as canvas
from tenure.app.services.schedules.plugin import Silence
from tenure.app.system import System
from tenure.core.checks import TRIAL
from tenure.core.runs import ASSISTANT, SCHEDULE_SERVICE
from tenure.kernel.loop import Overseer
from tenure.kernel.run import Run
from tenure.kernel.steps import Step


def overseers(system: System, run: Run) -> list[Overseer]:
    """A run that needs none imports none."""
    found: list[Overseer] = [_OnceItDelegates(system)]
    if run.context.settings.service.startswith(SCHEDULE_SERVICE):
        found.append(Silence())
    if run.state.assigned or may_bind(system, run.context.settings):
        from tenure.app.agents.enforcing import Censor, Watchman
        from tenure.app.agents.examining import Examiner, Prober

        found.append(Prober(system))
        if run.context.settings.agent != ASSISTANT and run.state.assigned and run.state.assigned.no_credit != TRIAL:
            from tenure.app.learning.answering import Scripts

            found.append(Scripts(system))
        found += [Watchman(), Examiner(system), Censor(system)]
    if run.context.settings.agent != ASSISTANT:
        from tenure.app.agents.scoring import Scorer
        from tenure.app.learning.recording import Recorder

        found += [Scorer(system), Recorder(system)]
    if run.state.assigned and not run.context.settings.trying:
        from tenure.app.learning.probation import Probation

        found.append(Probation(system))
    if canvas.NAME in system.plugins and not (run.context.settings.direct or run.context.settings.ancestors):
        found.append(canvas.Lookout(system))
    return found


class _OnceItDelegates:
    def __init__(self, system: System) -> None:
        self._system = system
        self._children: Overseer | None = None

    async def oversee(self, run: Run, step: Step) -> None:
        if run.state.children:
            from tenure.app.agents.children import Children

            self._children = self._children or Children(self._system)
            await self._children.oversee(run, step)
