import pytest

from tenure.agents.position import Position
from tenure.app.system import System


@pytest.fixture
async def system(model, workspace):
    async with System(announce=lambda _: None) as opened:
        opened.staff.hire(Position(name="adder", charter="Adds numbers.", retries=1))
        yield opened
