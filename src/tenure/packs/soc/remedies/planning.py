"""From a request to the exact commands, or a refusal. Nothing here changes a machine or the ledger. It blocks."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_address, ip_network

from tenure import Host, InputError, ToolError
from tenure.packs.soc import record
from tenure.packs.soc.findings import ONLY_ATTEMPTS, Finding
from tenure.packs.soc.remedies import accounts, firewall, protection
from tenure.packs.soc.remedies.ledger import OPEN, Action, Kind, Ledger
from tenure.packs.soc.remedies.machine import Machine, Step
from tenure.packs.soc.targets import RefusedError, Response, address_of, network_of, quoted

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
LONGEST = 365 * _UNITS["d"]


@dataclass(frozen=True)
class Request:
    kind: Kind
    target: str  # as it was given; empty for an isolation
    finding: str
    host: str = ""
    duration: str = ""


@dataclass(frozen=True)
class Plan:
    """What the approver sees. It leaves out what changes while an attack goes on, or no approval would ever hold."""

    action: Action
    machine: Machine
    heading: str
    steps: Sequence[Step]

    @property
    def commands(self) -> str:
        return "\n".join(map(self.machine.shown, self.steps))

    @property
    def mark(self) -> str:
        """Shows that this is the plan that was approved, even if the journal has redacted some of its text."""
        return f"Plan {hashlib.sha256((self.heading + self.commands).encode()).hexdigest()[:8]}"

    def __str__(self) -> str:
        return f"{self.heading}\n{self.mark} runs{f':{chr(10)}{self.commands}' if self.steps else ' nothing.'}"


def admit(host: Host, options: Response, request: Request) -> tuple[Action, record.Stored]:
    """All that can be judged with no look at the machine."""
    seconds, machine, target = _seconds(request.duration), Machine(host, request.host), target_of(options, request)
    stored = record.find(host, request.finding)
    if request.kind != "isolate" and not names(stored.finding, request.kind, target):
        raise RefusedError(f"the finding {stored.finding.id} does not name {target}")
    if doubt := _doubt(options, stored):
        raise RefusedError(f"the finding {stored.finding.id} {doubt}")
    action = Action(
        kind=request.kind,
        target=target or machine.name or machine.place,
        host=machine.name,
        place=machine.place,
        finding=stored.finding.id,
        seconds=seconds,
    )
    return action, stored


def target_of(options: Response, request: Request) -> str:
    if request.kind == "isolate":
        return ""
    if request.kind == "lock":
        protection.check_account(options, accounts.name_of(request.target))
        return request.target
    address = address_of(request.target)
    if not (network := ip_network(address) if address else network_of(request.target, strict=False)):
        raise RefusedError(f"{quoted(request.target)} is not an IP address in the standard spelling")
    protection.check_address(options, network)
    if network.num_addresses > 1:
        raise RefusedError(f"{network} is a network, and a finding names one address")
    return str(network.network_address)


def names(finding: Finding, kind: Kind, target: str) -> bool:
    """By its parsed fields. The text of its lines proves nothing: anybody can try to log in as "192.0.2.1"."""
    if kind == "block":
        return address_of(finding.source) == ip_address(target)
    return target in finding.users


def names_machine(finding: Finding, machine: Machine) -> bool:
    source = [finding.source] if address_of(finding.source) else []
    return protection.is_named(machine, [*finding.hosts, *source])


def _doubt(options: Response, stored: record.Stored) -> str:
    """The confidence gate. It reads what a detection's rule and a person have said, and nothing that a model has."""
    finding = stored.finding
    if stored.verdict:
        return "" if stored.verdict == "malicious" else f"was judged {stored.verdict}"
    if stored.by_agent:
        why = "comes from a log that an agent chose"
    elif finding.confidence >= options.min_confidence:
        return ""
    else:
        why = f"has a confidence of {finding.confidence:g}, and `plugins.soc.response.min_confidence` is "
        why += f"{options.min_confidence:g}"
    return f"{why}. A person who has checked it can say so: tenure soc verdict {finding.id} malicious"


def _is_beside_the_point(kind: Kind, finding: Finding) -> bool:
    """Its confidence is that there was an attack, not that the account or the host fell to it."""
    return kind != "block" and finding.kind in ONLY_ATTEMPTS


def surest(host: Host, options: Response, request: Request) -> str:
    """The finding that would best support the request."""
    target, machine = target_of(options, request), Machine(host, request.host)
    found = [
        each
        for each in record.latest(host)
        if (names(each.finding, request.kind, target) if target else names_machine(each.finding, machine))
    ]
    if not found:
        raise RefusedError(f"no stored finding names {target or machine}. `tenure soc findings` lists them")

    def weight(each: record.Stored) -> tuple[float, ...]:
        apt = not _is_beside_the_point(request.kind, each.finding)
        return apt, not _doubt(options, each), each.finding.confidence, each.finding.count

    return max(found, key=weight).finding.id


def grounds(action: Action, stored: record.Stored) -> str:
    finding = stored.finding
    facts = [f"count {finding.count:,}", f"confidence {finding.confidence:g}"]
    facts += ["judged malicious"] * bool(stored.verdict)
    facts += [f"last seen {finding.last:%F %R}"] if finding.last else []
    facts += [f"logged by {' and '.join(map(quoted, finding.hosts[:3]))}"] if finding.hosts else []
    facts += [f"in {quoted(finding.file[-80:])}" + ", which an agent chose and may have written" * stored.by_agent]
    said = f"the finding {finding.id} is the reason: {finding.title.rstrip('.')} ({', '.join(facts)})"
    if _is_beside_the_point(action.kind, finding):
        said += ". It shows only attempts, which anybody can make on any account or host"
    return said


def plan(host: Host, options: Response, request: Request) -> Plan:
    action, stored = admit(host, options, request)
    machine = Machine(host, request.host)
    if (earlier := Ledger(host).open_like(action)) and holds(machine, earlier):
        raise ToolError(f"That is already in force, as the action {earlier.id}.")
    until = f"for {firewall.spelled(action.seconds)}" if action.seconds else "until it is reverted"
    if action.kind == "block":
        protection.check_address(options, ip_network(action.target), machine)
        heading = f"Block all traffic from and to {action.target} on {machine}, {until}."
        step = firewall.block(ip_address(action.target), action.seconds)
    elif action.kind == "lock":
        protection.check_account(options, action.target, machine)
        heading = f"Lock the account {action.target} on {machine}, {until}. Its running sessions go on."
        step, changed = accounts.lock(machine, action.target)
        action = replace(action, changed=changed)
    else:
        protection.check_host(options, machine)
        if not names_machine(stored.finding, machine):
            raise RefusedError(f"the finding {action.finding} does not name {machine}")
        heading = f"Cut {machine} off from all but its management path, {until}."
        heading += "" if machine.name else " Tenure's own ways to a model, a SIEM and a database are cut too."
        step = firewall.isolate(options.management, protection.way_in(machine), action.seconds)
    return Plan(action, machine, heading, [step])


def revertible(host: Host, id: str) -> Action:
    action = Ledger(host).find(id)
    if action.state not in OPEN:
        raise InputError(f"The action {action.id} is {action.state}, so there is nothing to revert.")
    return action


def plan_revert(host: Host, id: str) -> Plan:
    action = revertible(host, id)
    machine = Machine.at(host, action.place, bool(action.host))
    steps = (accounts if action.kind == "lock" else firewall).undo(machine, action)
    return Plan(action, machine, f"Revert the action {action.id}, {action.kind} {action.target}, on {machine}.", steps)


def holds(machine: Machine, action: Action) -> bool:
    """Whether the machine shows the action's effect now."""
    return bool((accounts if action.kind == "lock" else firewall).holds(machine, action))


def _seconds(duration: str) -> int:
    if not duration:
        return 0
    pattern = r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])(?:econds?|ecs?|inutes?|ins?|ours?|ays?|eeks?)?"
    found = re.fullmatch(pattern, duration.strip().lower())
    if not found or not 1 <= (seconds := round(float(found[1]) * _UNITS[found[2]])) <= LONGEST:
        raise InputError(f"{quoted(duration)} is not a length of time from 1s to 365d, such as 15m, 2h or 7d.")
    return seconds
