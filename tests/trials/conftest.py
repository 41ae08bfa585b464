import pytest

from tenure.app.system import System
from tests.support import program


@pytest.fixture
async def system(model, workspace):
    async with System(announce=lambda _: None) as opened:
        yield opened


@pytest.fixture
def sandboxed():
    program("bwrap")
