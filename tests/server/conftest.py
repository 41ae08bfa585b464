import socket
from urllib.parse import urlsplit

import pytest

from tests.server.rig import serving


@pytest.fixture
def server(model, workspace, request):
    """On each database, for a test that also asks for `database_url`."""
    if "database_url" in request.fixturenames:
        request.getfixturevalue("database_url")
    with serving() as started:
        yield started


@pytest.fixture
def client_for(server):
    """`client_for(user, role="member", approves=())` gives an httpx client with that user's token."""
    return server.client


@pytest.fixture
def client(client_for):
    return client_for("owner")


@pytest.fixture
def loopback_only(server, model, monkeypatch):
    """Whatever address a generated request makes the server try, it reaches only this test's own servers."""
    ports, connect, resolve = {server.port, urlsplit(model.url).port}, socket.socket.connect, socket.getaddrinfo

    def connecting(self, address):
        if self.family != socket.AF_UNIX and not (address[0] == "127.0.0.1" and address[1] in ports):
            raise ConnectionRefusedError("this test has no network")
        return connect(self, address)

    def resolving(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror("this test has no network")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket.socket, "connect", connecting)
    monkeypatch.setattr(socket, "getaddrinfo", resolving)
