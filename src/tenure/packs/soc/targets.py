"""What may be probed and what may never be touched: `plugins.soc.response`, and the one way to read a target."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainValidator

from tenure import InputError
from tenure.packs.soc.section import Section

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

# The last label begins with a letter, or a resolver would take 0x7f.1 and 2130706433 for addresses.
_NAME = re.compile(r"(?=.{1,253}$)(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}")


class RefusedError(InputError):
    """No mode, rule or approval allows it."""

    def __init__(self, why: str) -> None:
        super().__init__(f"Refused: {why}.")
        self.why = why


def address_of(text: str) -> Address | None:
    """Only the standard spellings. An IPv4 address inside an IPv6 one is the IPv4 address that it reaches."""
    text = text.strip()
    try:
        found = ip_address(text[1:-1] if text[:1] + text[-1:] == "[]" else text)
    except ValueError:
        return None
    if isinstance(found, IPv6Address):
        return None if found.scope_id else found.ipv4_mapped or found
    return found


def network_of(text: str, strict: bool = True) -> Network | None:
    try:
        found = ip_network(text.strip(), strict)
    except ValueError:
        return None
    if isinstance(found, IPv6Network) and (inside := found.network_address.ipv4_mapped):
        return IPv4Network((inside, found.prefixlen - 96))
    return None if "%" in text else found


def name_of(text: str) -> str | None:
    name = text.strip().lower().removesuffix(".")
    return name if text.isascii() and _NAME.fullmatch(name) else None


def within(address: Address, networks: Iterable[Network | str]) -> bool:
    return any(address in each for each in networks if not isinstance(each, str))


def is_many(address: Address) -> bool:
    """Whether it stands for any or every machine."""
    return address.is_unspecified or address.is_multicast or str(address) == "255.255.255.255"


def quoted(text: str) -> str:
    return ascii(text[:80])


def _network(value: object) -> Network:
    if found := network_of(str(value)) if isinstance(value, str | Network) else None:
        return found
    wider = network_of(str(value), strict=False) if "/" in str(value) else None
    advice = f"write {wider}, or the address alone" if wider else "write it as 192.0.2.7 or 192.0.2.0/24"
    raise ValueError(f"{quoted(str(value))} is no address or network; {advice}")


def _place(value: object) -> Network | str:
    return (isinstance(value, str) and name_of(value)) or _network(value)


def _entries(value: object) -> object:
    return re.findall(r"[^,;\s]+", value) if isinstance(value, str) else value


Networks = Annotated[tuple[Annotated[Network, PlainValidator(_network)], ...], BeforeValidator(_entries)]
Places = Annotated[tuple[Annotated[Network | str, PlainValidator(_place)], ...], BeforeValidator(_entries)]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_entries)]


class Protected(Section):
    addresses: Networks = ()
    accounts: Names = ()
    hosts: Names = ()


class Response(Section):
    scope: Places = ()
    protected: Protected = Protected()
    management: Networks = ()
    min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.8
    members: Names = ()
