"""A TCP port check of one target in the declared scope. It connects and closes, and sends no data."""

import asyncio
import errno
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from tenure import InputError, ToolError, ToolResult
from tenure.packs.soc.targets import Address, RefusedError, Response, address_of, is_many, name_of, quoted, within

USUAL_PORTS = (22, 80, 443)
MOST_PORTS = 100
AT_ONCE = 20
SECONDS = 2  # for each port
RESOLVING_SECONDS = 10


@dataclass(frozen=True)
class Probe:
    target: Address | str
    ports: tuple[int, ...]

    def __str__(self) -> str:
        return f"Connect to {self.target} on TCP {', '.join(map(str, self.ports))}, once each, and send no data."


def plan(options: Response, target: str, ports: Sequence[int]) -> Probe:
    """By the spelling alone: nothing is looked up."""
    distinct = tuple(sorted(set(ports or USUAL_PORTS)))
    if len(distinct) > MOST_PORTS or distinct[0] < 1 or distinct[-1] > 65535:
        raise InputError(f"A probe takes up to {MOST_PORTS} ports, each from 1 to 65535.")
    address, name = address_of(target), name_of(target)
    if address and not is_many(address) and within(address, options.scope):
        return Probe(address, distinct)
    if name and name in options.scope:
        return Probe(name, distinct)
    if not (address or name) or (address and is_many(address)):
        raise RefusedError(f"{quoted(target)} is not one machine's name, or its address in the standard spelling")
    raise RefusedError(f"{address or name} is outside the scope that `plugins.soc.response.scope` declares")


async def run(options: Response, probe: Probe) -> ToolResult:
    address = await _resolved(options, probe.target) if isinstance(probe.target, str) else probe.target
    slots = asyncio.Semaphore(AT_ONCE)
    states = await asyncio.gather(*(_state(address, port, slots) for port in probe.ports))
    ports = [{"port": port, "state": state} for port, state in zip(probe.ports, states, strict=True)]
    lines = [f"{probe.target} ({address})" if isinstance(probe.target, str) else str(address)]
    lines += [f"{each['port']:>7}/tcp {each['state']}" for each in ports]
    note = f"{states.count('open')} of {len(states)} open"
    return ToolResult(
        "\n".join(lines), {"target": str(probe.target), "address": str(address), "ports": ports, "note": note}
    )


async def _resolved(options: Response, name: str) -> Address:
    """Whoever controls a listed name must not thereby reach loopback, or link-local services such as a cloud's."""
    looking = asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    try:
        address = address_of(str((await asyncio.wait_for(looking, RESOLVING_SECONDS))[0][4][0]))
    except OSError as error:
        raise ToolError(f"Cannot find the address of {name}: {error.strerror or 'no answer'}.") from None
    if not address or is_many(address):
        raise ToolError(f"{name} does not lead to one machine.")
    local = address.is_loopback or address.is_link_local or address.is_reserved
    if local and not within(address, options.scope):
        raise ToolError(f"{name} leads to {address}, which is probed only if the scope has that address too.")
    return address


async def _state(address: Address, port: int, slots: asyncio.Semaphore) -> str:
    async with slots:
        with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as connection:
            connection.setblocking(False)
            connecting = asyncio.get_running_loop().sock_connect(connection, (str(address), port))
            try:
                await asyncio.wait_for(connecting, SECONDS)
            except TimeoutError:
                return "filtered"
            except OSError as error:
                return "closed" if error.errno == errno.ECONNREFUSED else "unreachable"
            return "open"
