import pytest

from tenure.app.system import System
from tenure.app.users import accounts


@pytest.fixture
async def open_server(workspace):
    """Each call is like another process on the same home."""
    opened = []
    yield lambda: opened.append(System(announce=print)) or opened[-1]
    for system in opened:
        await system.aclose()


@pytest.fixture
def server(model, open_server):
    return open_server()


@pytest.fixture
def ann(server):
    return server.acting_for(accounts.add(server, "ann").name)


@pytest.fixture
def bob(server):
    return server.acting_for(accounts.add(server, "bob").name)
