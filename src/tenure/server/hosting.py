"""Listens on a port and serves HTTP there, in this process's event loop."""

import asyncio
import errno
import ipaddress
import os
import resource
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import uvicorn

from tenure.app import atomic
from tenure.app.config import PORT
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.paths import expanded
from tenure.server.app import application
from tenure.server.site import Site

FURTHER_PORTS = 20  # tried after the usual one, if none was named
LARGEST_FRAME = 1_000_000  # bytes of one message on a WebSocket
CLOSING_SECONDS = 2  # for answers under way
OPEN_FILES = 10_240


def listen(host: str, port: int | None) -> socket.socket:
    """With no port named, the usual one or else the next that is free."""
    host = host.strip().removeprefix("[").removesuffix("]")
    try:
        found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise InputError(f"Cannot listen on {host[:80]!r}. Give an address of this machine, or 0.0.0.0.") from None
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    for each in range(PORT, PORT + FURTHER_PORTS + 1) if port is None else [port]:
        try:
            listening = socket.create_server((address[0], each, *address[2:]), family=family, backlog=2048)
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
            return listening
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                why = os.strerror(error.errno or 0)
                raise InputError(f"Cannot listen on {host}, port {each}: {why}. Change --host or --port.") from None
    raise InputError(f"Port {each} on {host} is in use. Stop the program that has it, or choose another with --port.")


def url_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    address = ipaddress.ip_address(host)
    host = "127.0.0.1" if host == "0.0.0.0" else "::1" if address.is_unspecified else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def exposure(system: System, listening: socket.socket) -> str:
    """A warning, or nothing."""
    loopback = ipaddress.ip_address(listening.getsockname()[0]).is_loopback
    if loopback or (system.config.server.public_url or "").startswith("https:"):
        return ""
    advice = "Put a proxy with TLS in front of it, and set `server.public_url`."
    return f"Other machines can reach this server, and passwords and tokens cross the network in the clear. {advice}"


def choose_workspace(system: System) -> None:
    """The owner works where the server was started; unless that is the root, where launchd starts it."""
    if given := system.config.server.workspace:
        system.workspace = (system.home / expanded(given)).resolve()
        if not system.workspace.is_dir():
            raise InputError(f"`server.workspace` names {system.workspace}, which is not a folder. Create it.")
    elif (here := Path.cwd()) != here.parent:
        system.workspace = here


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the command's."""
        yield


@asynccontextmanager
async def serving(system: System, listening: socket.socket, drain: float = 0) -> AsyncIterator[Site]:
    """At the end, runs get `drain` seconds to finish, and those who follow them see that."""
    _allow_many_files()
    site = Site(system, url_of(listening))
    config = uvicorn.Config(
        application(site),
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(site.config.proxies),
        forwarded_allow_ips=[str(each) for each in site.config.proxies],
        ws_max_size=LARGEST_FRAME,
        timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection, so that they close it
        timeout_graceful_shutdown=CLOSING_SECONDS + 1,
    )
    server = _Server(config)
    atomic.rewrite(system.home / "server.url", lambda _: site.url)  # for `tenure users link`
    async with site.working():
        task = asyncio.create_task(server.serve([listening]))
        while not (server.started or task.done()):
            await asyncio.sleep(0.002)
        try:
            if not task.done():
                yield site
        finally:
            await site.running.close(drain)
            site.connections.close(CLOSING_SECONDS)
            server.should_exit = True
            await task


def _allow_many_files() -> None:
    """Each conversation takes a few, and the usual limit is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
