import pytest

from tests.server.rig import serving


@pytest.fixture
def server(model, workspace):
    with serving() as started:
        yield started


@pytest.fixture
def client_for(server):
    """`client_for(user, role="member", approves=())` gives an httpx client with that user's token."""
    return server.client


@pytest.fixture
def client(client_for):
    return client_for("owner")
