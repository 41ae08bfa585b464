import pytest

from tests.mcp_client.rig import StandIn, configure, on_the_web


@pytest.fixture
def server(tmp_path, workspace):
    """A stand-in, configured under the name `s`."""
    configure(s=(made := StandIn(tmp_path)).config)
    return made


@pytest.fixture
def web(server):
    """The same, over HTTP."""
    with on_the_web(server) as made:
        configure(s={"url": made.url})
        yield made
