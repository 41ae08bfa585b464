import pytest

from tenure.agents.position import Position
from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.live import Surface
from tenure.app.system import System


@pytest.fixture
async def system(model, workspace):
    async with System(
        announce=print, flags={"mode": "auto", "disable": ["skills", "web", "tasks", "mixture"]}
    ) as opened:
        yield opened


@pytest.fixture
def work(system, workspace, model):
    """Runs a task under some checks, as the assistant or as a specialist of a `tier`. Returns its result and state."""

    async def work(*checks, task="Do it.", tier=None, **terms):
        if tier and not system.staff.find("clerk"):
            system.staff.hire(Position(name="clerk", charter="Anything."))
            if tier != "student":
                system.staff.grant("clerk", tier)
        settings = await preparing.prepare(system, workspace, agent="clerk" if tier else None)
        launched = await launch.start(system, Surface(), task, settings, terms=Terms(checks, **terms))
        return await launched.finish(), launched.run.state

    return work
