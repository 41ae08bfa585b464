"""Loaded with -p. As a conftest.py, the outer suite would import it."""

import json

import pytest

from tests.soc.enclosed import rig
from tests.support import write_home


@pytest.fixture(scope="session")
def network():
    rig.lay_network()


@pytest.fixture(autouse=True)
def machines(network, empty_environment, workspace):
    rig.reset()
    write_home("packs.json", json.dumps(["soc"]))
    rig.configure()


@pytest.fixture(scope="session")
def sshd(network):
    with rig.ssh_server() as keys:
        yield keys
