from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from tenure.app.agents import desks
from tenure.app.system import System
from tenure.core.runs import RunSettings
from tests.sandbox.rigs import Box
from tests.support import context_for


@dataclass
class Seat:
    system: System
    settings: RunSettings

    @property
    def path(self):
        return Path(self.settings.place)

    @property
    def changes(self):
        return desks.changes(self.system, self.settings)

    @property
    def context(self):
        session = self.path.parent.name
        return context_for(self.system.boundary(self.settings, session), settings=self.settings, session=session)

    async def sh(self, script, **access):
        return await Box(self.system.sandbox, self.context.boundary).run(script, **access)


@pytest.fixture
async def seat(workspace):
    """Makes a desk, in a system that has read the config as it is by then."""
    systems = []

    def seat(session="one", kind="copy", origin=workspace, **changes):
        systems.append(system := System(announce=print))
        settings = RunSettings(str(workspace), "custom:scripted", desk=desks.desk_for(system, session, kind, origin))
        desks.ready(system, settings := replace(settings, **changes))
        return Seat(system, settings)

    yield seat
    for system in systems:
        await system.aclose()
