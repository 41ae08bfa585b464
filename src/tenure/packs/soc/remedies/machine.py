"""The machine that a remedy changes: this one, or a registered SSH host. All of it blocks."""

import asyncio
import os
import re
import shlex
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tenure import Host, InputError, ToolError
from tenure.packs.soc.targets import Address, address_of, quoted

# Never the caller's PATH, on which an agent may have put a program.
_CLEAN = ("/usr/bin/env", "LC_ALL=C", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
SECONDS = 60


@dataclass(frozen=True)
class Step:
    """A program that needs root."""

    argv: tuple[str, ...]
    input: str = ""


@dataclass(frozen=True)
class Facts:
    name: str
    uid: int  # of whom Tenure acts as there
    users: frozenset[str]  # that one, and whoever became it by sudo
    sudo: bool  # whether a step needs it
    addresses: frozenset[Address]
    gateways: frozenset[Address]
    resolvers: frozenset[Address]
    client: Address | None  # where the SSH connection comes from
    port: int  # and the port that it came to


class Machine:
    def __init__(self, host: Host, name: str = "") -> None:
        self.host = (host.server or host) if host.confined else host  # a member has no SSH hosts of their own
        self.name = name.strip().lower()
        known = self.host.ssh_hosts() if self.name else {}
        if self.name and self.name not in known:
            advice = f"The hosts are: {', '.join(known)}." if known else "Register one with `tenure hosts add`."
            raise InputError(f"There is no host named {quoted(name)}. {advice}")
        self.place = known[self.name] if self.name else os.uname().nodename  # what a record knows it by

    @classmethod
    def at(cls, host: Host, place: str, remote: bool) -> "Machine":
        """The one that a record names, whatever it is registered as by now."""
        if not remote:
            if (here := cls(host)).place != place:
                raise InputError(f"That was done on {place}, and this is {here.place}. Run the command there.")
            return here
        for user in filter(None, (host, host.server)):
            for name, address in user.ssh_hosts().items():
                if address == place:
                    return cls(user, name)
        raise InputError(f"That was done on {place}, which is no longer registered. Add it with `tenure hosts add`.")

    def __str__(self) -> str:
        return f"{self.name} ({self.place})" if self.name else f"this machine ({self.place})"

    @cached_property
    def facts(self) -> Facts:
        said: dict[str, list[str]] = defaultdict(list)
        for line in self.read("sh", "-c", Path(__file__).with_name("survey.sh").read_text()).splitlines():
            key, _, words = line.partition(" ")
            said[key] += words.split()

        def addresses(*words: str) -> frozenset[Address]:
            return frozenset(filter(None, (address_of(each.partition("%")[0]) for each in words)))

        ssh = said["ssh"] if len(said["ssh"]) == 4 and re.fullmatch(r"[0-9]{1,5}", said["ssh"][3]) else []
        client = next(iter(addresses(*ssh[:1])), None)
        if self.name and not client:
            raise ToolError(f"{self} does not say where Tenure connects from, so that path could not be kept open.")
        return Facts(
            name="".join(said["name"]).lower(),
            uid=int(said["uid"][0]),
            users=frozenset(said["users"]),
            sudo=said["uid"] != ["0"] and bool(said["sudo"]),
            addresses=addresses(*said["addresses"]),
            gateways=addresses(*said["gateways"]),
            resolvers=addresses(*said["resolvers"]),
            client=client,
            port=int(ssh[3]) if ssh else 0,
        )

    def shown(self, step: Step) -> str:
        """As it could be typed."""
        line = shlex.join(self._as_root(step))
        return f"{line} <<'END'\n{step.input}END" if step.input else line

    def take(self, step: Step, absent: int | None = None) -> str:
        return self.read(*self._as_root(step), input=step.input, absent=absent)

    def read(self, *argv: str, input: str = "", absent: int | None = None) -> str:
        """What the program prints. `absent` is the exit code with which it says that it found nothing."""
        done = self._run((*_CLEAN, *argv), input)
        if done.returncode not in (0, absent):
            cause = " ".join(done.stderr.split())[:300].rstrip(".") or f"exit code {done.returncode}"
            denied = re.search(r"(?i)not permitted|permission denied|password is required|not allowed", cause)
            advice = " It needs root, or sudo with no password for nft, usermod and getent." if denied else ""
            advice += " It needs Linux with iproute2, nftables and usermod." if done.returncode == 127 else ""
            raise ToolError(f"A command failed on {self}: {cause}.{advice}")
        return done.stdout

    def _as_root(self, step: Step) -> tuple[str, ...]:
        return ("sudo", "-n", "--", *step.argv) if self.facts.sudo else step.argv

    def _run(self, argv: tuple[str, ...], input: str) -> "subprocess.CompletedProcess[str]":
        if self.name:
            return asyncio.run(self.host.ssh(self.name, argv, input, SECONDS))
        passed = {name: self.host.environ.get(name, "") for name in ("SSH_CONNECTION", "SUDO_USER")}
        try:
            return subprocess.run(
                argv,
                input=input,
                capture_output=True,
                errors="replace",
                env=passed,
                cwd="/",
                timeout=SECONDS,
                start_new_session=True,  # so that Ctrl-C does not stop a change halfway
            )
        except subprocess.TimeoutExpired:
            raise ToolError(f"A command did not end on {self} in {SECONDS} seconds.") from None
