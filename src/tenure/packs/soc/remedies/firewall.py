"""Blocks and isolation, in nftables tables of our own. Each script is one transaction, and holds only parsed values."""

import json
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any

from tenure.packs.soc.remedies.ledger import Action
from tenure.packs.soc.remedies.machine import Machine, Step
from tenure.packs.soc.targets import Address, Network, address_of

BLOCKS, ISOLATION = "tenure", "tenure_isolation"
_HOOKS = ("input", "forward", "output")
# The reset that refuses a connection must itself get through, and so must what IPv6 has in place of ARP.
_REFUSE = """chain refuse { tcp flags & rst == rst accept; icmpv6 type { 135, 136 } accept;
                 meta l4proto tcp reject with tcp reset; drop; }"""


def block(address: Address, seconds: int) -> Step:
    """The same whatever is blocked already, so that one approval does not outdate another. A flush spares the sets."""
    rules = [f"{_ip(v)} {end} @blocked{v} goto refuse" for v in (4, 6) for end in ("saddr", "daddr")]
    return _script(
        f"add table inet {BLOCKS}",
        f"flush table inet {BLOCKS}",
        f"table inet {BLOCKS} {{",
        *(f"  set blocked{v} {{ type ipv{v}_addr; flags timeout; }}" for v in (4, 6)),
        f"  {_REFUSE}",
        f"  chain check {{ {'; '.join(rules[:2])};",
        f"                {'; '.join(rules[2:])}; }}",
        *(f"  chain {hook} {{ type filter hook {hook} priority -10; jump check; }}" for hook in _HOOKS),
        "}",
        f"add element inet {BLOCKS} blocked{address.version} {{ {address}{_timeout(seconds)} }}",
    )


def isolate(management: Sequence[Network], ssh: tuple[Address, int] | None, seconds: int) -> Step:
    """The rules apply while the set `isolated` has its elements, which is how they expire with no process running."""

    def kept(interface: str, peer: str, port: str) -> list[str]:
        rules = [f'{interface} "lo"', *(f"{_ip(each.version)} {peer} {each}" for each in management)]
        rules += [f"{_ip(ssh[0].version)} {peer} {ssh[0]} tcp {port} {ssh[1]}"] if ssh else []
        # Without these the machine would lose its address, or its neighbours'.
        rules += ["udp sport { 67, 68, 546, 547 } udp dport { 67, 68, 546, 547 }", "icmpv6 type 133-136"]
        return [f"    {rule} accept" for rule in rules]

    ways = {"input": kept("iif", "saddr", "dport"), "forward": [], "output": kept("oif", "daddr", "sport")}
    elements = f"ipv4{_timeout(seconds)}, ipv6{_timeout(seconds)}"
    lines = [f"  set isolated {{ type nf_proto; flags timeout; elements = {{ {elements} }} }}", f"  {_REFUSE}"]
    for hook in _HOOKS:
        lines += [f"  chain {hook} {{", f"    type filter hook {hook} priority -10;", *ways[hook]]
        lines += ["    meta nfproto @isolated goto refuse", "  }"]
    table = f"table inet {ISOLATION}"
    return _script(f"add {table}", f"delete {table}", f"{table} {{", *lines, "}")


def holds(machine: Machine, action: Action) -> bool:
    if action.kind == "isolate":
        return bool(_elements(machine, ISOLATION))
    return ip_address(action.target) in map(address_of, _elements(machine, BLOCKS) or ())


def undo(machine: Machine, action: Action) -> list[Step]:
    """A table goes with the last thing in it."""
    table = ISOLATION if action.kind == "isolate" else BLOCKS
    if (elements := _elements(machine, table)) is None:
        return []
    if action.kind == "isolate" or set(map(address_of, elements)) <= {ip_address(action.target)}:
        return [Step(("nft", "delete", "table", "inet", table))]
    if (address := ip_address(action.target)) not in map(address_of, elements):
        return []
    return [Step(("nft", "delete", "element", "inet", table, f"blocked{address.version}", f"{{ {address} }}"))]


def _elements(machine: Machine, table: str) -> list[str] | None:
    """Of all the table's sets. None if there is no such table."""

    def listed(kind: str, *what: str) -> list[dict[str, Any]]:
        found = json.loads(machine.take(Step(("nft", "--json", "list", *what))))["nftables"]
        return [each[kind] for each in found if kind in each]

    if table not in (each["name"] for each in listed("table", "tables", "inet")):
        return None
    elements = [element for each in listed("set", "table", "inet", table) for element in each.get("elem", ())]
    return [str(each["elem"]["val"] if isinstance(each, dict) else each) for each in elements]


def _script(*lines: str) -> Step:
    return Step(("nft", "-f", "-"), "".join(f"{line}\n" for line in lines))


def _ip(version: int) -> str:
    return "ip6" if version == 6 else "ip"


def _timeout(seconds: int) -> str:
    return f" timeout {spelled(seconds)}" if seconds else ""


def spelled(seconds: int) -> str:
    parts = {"d": seconds // 86400, "h": seconds // 3600 % 24, "m": seconds // 60 % 60, "s": seconds % 60}
    return "".join(f"{count}{unit}" for unit, count in parts.items() if count)
