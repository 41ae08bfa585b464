"""Which addresses a fetch may reach."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self

from tenure.tools.web.urls import Address, Url, host_name

_METADATA = "cloud metadata"
# Spelled out, because what `ipaddress` calls global differs between Python's patch releases. The first match counts.
_RANGES = {
    _METADATA: "169.254.169.254 169.254.170.2 169.254.170.23 100.100.100.200 168.63.129.16 192.0.0.192 "
    "fd00:ec2::254 fd00:ec2::23 fd20:ce::254",
    "loopback": "127.0.0.0/8 ::1",
    "private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10",
    "link-local": "169.254.0.0/16 fe80::/10",
    "carrier-grade NAT": "100.64.0.0/10",
    "multicast": "224.0.0.0/4 ff00::/8",
    "reserved": "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 "
    "240.0.0.0/4 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20",
}
_NAT64 = IPv6Network("64:ff9b::/96")


@dataclass(frozen=True)
class Allowance:
    """One entry of `allow_private`."""

    name: str | None = None
    network: IPv4Network | IPv6Network | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        with_port = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", text.strip())
        host, port = (with_port[1], int(with_port[2])) if with_port else (text.strip(), None)
        host = host.strip("[]")
        try:
            if port is not None and not 0 < port < 65536:
                raise ValueError
            if re.fullmatch(r"[\d.]+|.*[:/].*", host):
                return cls(network=ip_network(host, strict=False), port=port)
            return cls(name="*." * host.startswith("*.") + host_name(host.removeprefix("*.")), port=port)
        except ValueError:
            raise ValueError(
                "write a host, host:port or network, such as wiki.corp, localhost:3000 or 10.0.0.0/8"
            ) from None

    def covers(self, url: Url, address: Address | None) -> bool:
        if self.port not in (None, url.port):
            return False
        if self.network is None:
            return fnmatchcase(url.host, self.name or "")
        return address is not None and address in self.network


def kind_of(address: Address) -> str:
    """What sets the address apart from the public internet. Empty if nothing does."""
    if isinstance(address, IPv6Address):
        inner = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.ipv4_mapped
        address = inner or address.sixtofour or IPv6Address(int(address))
    return next((kind for kind, network in _ranges() if address in network), "")


def evident_address(url: Url) -> Address | None:
    """Where the URL leads, if that is plain without asking a name server."""
    if url.host == "localhost" or url.host.endswith(".localhost"):
        return ip_address("127.0.0.1")
    if url.host in ("metadata.google.internal", "metadata.goog"):
        return ip_address("169.254.169.254")
    return url.address


@dataclass(frozen=True)
class Reach:
    """Public addresses, and the private ones that are allowed."""

    allowed: tuple[Allowance, ...] = ()
    confined: bool = False  # `allow_private` does not hold for this user

    def covering(self, url: Url, address: Address | None) -> list[Allowance]:
        return [each for each in self.allowed if each.covers(url, address)]

    def refusal(self, url: Url, address: Address) -> str:
        """Why the URL may not be fetched from this address. Empty if it may."""
        kind, covering = kind_of(address), self.covering(url, address)
        if kind == _METADATA:  # it hands out credentials, so no name or range lets it in by accident
            covering = [each for each in covering if each.network and each.network.num_addresses == 1]
        if not kind or covering:
            return ""
        what = f"{url.host} {'is' if url.address else 'leads to'} a {kind} address, which the web tools do not reach"
        if kind == _METADATA:
            return f"{what}."
        if self.confined:
            return f"{what} for a member, except as an API that an admin has opened to them in plugins.web.apis."
        return f"{what}. The user can add {url.authority} to plugins.web.allow_private in config.yaml."

    def evident_refusal(self, url: Url) -> str:
        """As far as that is plain without asking a name server."""
        address = evident_address(url)
        return self.refusal(url, address) if address else ""


@cache
def _ranges() -> tuple[tuple[str, IPv4Network | IPv6Network], ...]:
    return tuple((kind, ip_network(each)) for kind, ranges in _RANGES.items() for each in ranges.split())
