"""The assets that no remedy touches. Some are known from the config; the others only the machine can name."""

import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_network
from urllib.parse import urlsplit

from tenure.packs.soc import siem
from tenure.packs.soc.remedies import accounts
from tenure.packs.soc.remedies.machine import Machine
from tenure.packs.soc.targets import Address, Network, RefusedError, Response, address_of, within

_ALWAYS = {
    "loopback": ("127.0.0.0/8", "::1"),
    "link-local": ("169.254.0.0/16", "fe80::/10"),
    "not one machine's": ("0.0.0.0/8", "224.0.0.0/3", "::", "ff00::/8"),
}
_LISTED = "listed under `plugins.soc.response.protected`"


def check_address(options: Response, target: Network, machine: Machine | None = None) -> None:
    """A network is refused if it holds a protected address, or lies in a protected network."""
    for why, networks in _protected(options, machine):
        for each in map(ip_network, networks):
            if each.version == target.version and each.overlaps(target):
                one = target.num_addresses == 1
                what = f"{target.network_address} is" if one else f"{target} overlaps {each}, which is"
                raise RefusedError(f"{what} protected: it is {why}")


def check_account(options: Response, name: str, machine: Machine | None = None) -> None:
    if name.lower() in map(str.lower, options.protected.accounts):
        raise RefusedError(f"the account {name} is protected: it is {_LISTED}")
    if name == "root" or (machine and accounts.uid_of(machine, name) == 0):
        raise RefusedError(f"the account {name} is protected: it is root")
    if machine and (name in machine.facts.users or accounts.uid_of(machine, name) == machine.facts.uid):
        raise RefusedError(f"the account {name} is protected: Tenure itself uses it")


def check_host(options: Response, machine: Machine) -> None:
    facts = machine.facts
    own = [each for each in facts.addresses if not each.is_loopback]
    if is_named(machine, options.protected.hosts):
        raise RefusedError(f"{machine} is protected: it is {_LISTED}")
    if any(within(each, options.protected.addresses) for each in own):
        raise RefusedError(f"{machine} is protected: one of its addresses is {_LISTED}")
    if any(ip_network(each) in options.management for each in own):
        raise RefusedError(f"{machine} is protected: it is on the management path")
    if options.management and not machine.name and facts.client and not within(facts.client, options.management):
        raise RefusedError(f"it would cut your SSH session from {facts.client}, which `management` does not list")
    if not (options.management or way_in(machine)):
        raise RefusedError(
            f"nobody could reach {machine} to revert it. List where it is managed from, "
            "under `plugins.soc.response.management`"
        )


def way_in(machine: Machine) -> tuple[Address, int] | None:
    """Tenure's own SSH connection. One that seems to come from the host itself has come by a way that is not known."""
    client = machine.facts.client
    if machine.name and client and not client.is_loopback and client not in machine.facts.addresses:
        return client, machine.facts.port
    return None


def is_named(machine: Machine, names: Iterable[str]) -> bool:
    """A log gives a machine's name with its domain or without."""
    own = [each for each in (machine.name, machine.facts.name, machine.name and _address_in(machine.place)) if each]
    for name in (each.lower().removesuffix(".") for each in names):
        if name in own or address_of(name) in {each for each in machine.facts.addresses if not each.is_loopback}:
            return True
        if not address_of(name) and any(_short(name) == e or name == _short(e) for e in own if not address_of(e)):
            return True
    return False


def _protected(options: Response, machine: Machine | None) -> Iterator[tuple[str, Iterable[Address | Network | str]]]:
    yield _LISTED, options.protected.addresses
    yield "on the management path", options.management
    yield from _ALWAYS.items()
    if not machine:
        return
    facts = machine.facts
    yield "the machine's own", facts.addresses
    yield "the machine's gateway", facts.gateways
    yield "the machine's name server", facts.resolvers
    yield "where this SSH connection comes from", filter(None, [facts.client])
    if machine.name:
        yield "that of Tenure's own machine", Machine(machine.host).facts.addresses
        return
    if sink := re.search(r"(?:https?|tcp|udp)://([^/\s]+)", siem.standing(machine.host).to):
        yield "that of the SIEM", _resolved(_address_in(sink[1]))
    for user in filter(None, (machine.host, machine.host.server)):
        for name, place in user.ssh_hosts().items():
            yield f"that of the SSH host {name}", _resolved(_address_in(place))


def _address_in(place: str) -> str:
    return urlsplit(f"//{place}").hostname or ""


def _short(name: str) -> str:
    return name.partition(".")[0]


def _resolved(name: str) -> list[Address]:
    with suppress(OSError, UnicodeError):  # then Tenure cannot reach it anyway
        return list(filter(None, (address_of(str(each[4][0])) for each in socket.getaddrinfo(name, None))))
    return []
