from dataclasses import replace

import pytest

from tenure.agents.position import Position, Specialist, Standing
from tenure.agents.terms import Terms
from tenure.app import launch
from tenure.app.agents.assigning import assign
from tenure.app.system import System


@pytest.fixture
async def system(model, workspace):
    async with System(announce=print, flags={"mode": "auto"}) as opened:
        yield opened


@pytest.fixture
def work(system, workspace, model):
    """Runs a task under some checks, and returns its result and its state."""

    async def work(*checks, task="Do it.", scored=False, **terms):
        settings, run = system.settings(workspace, model.name), f"run{len(system.journal.runs())}"
        specialist = Specialist(Position(name="clerk", charter="Anything."), Standing()) if scored else None
        settings = replace(settings, agent="clerk") if scored else settings
        terms = Terms(checks, **terms)
        settings, assigned = assign(system, run, task, settings, terms, specialist=specialist, term=1, no_credit="")
        launched = await launch.start(system, launch.Surface(), task, settings, opening=[assigned], new_run=run)
        return await launched.done, launched.run.state

    return work
