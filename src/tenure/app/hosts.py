"""Registers the SSH hosts to which skills can be deployed, and on which a run's commands can run."""

import asyncio
import re
import secrets
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from subprocess import CompletedProcess

from tenure import extras
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.errors import InputError
from tenure.core.paths import expanded
from tenure.sandbox.config import SshConfig
from tenure.sandbox.connection import execute_on
from tenure.skills.programs import remote
from tenure.store.skill_places import Places, SshHost

_TARGET = re.compile(r"(?:ssh://)?(?:(\w[\w.@-]*)@)?(?:(\w[\w.-]*)|\[([0-9a-fA-F:.]+)\])(?::(\d{1,5}))?/?", re.ASCII)


def places(system: System) -> Places:
    return Places(system.database, system.principal.user)


def listed(system: System) -> dict[str, str]:
    return {each.name: str(each) for each in places(system).hosts.find()}


async def execute(
    system: System, name: str, argv: Sequence[str], input: str = "", timeout: float = 60
) -> CompletedProcess[str]:
    """`Host.ssh`."""
    admins_only(system, "use SSH hosts")
    host = await asyncio.to_thread(places(system).host, name)
    async with reach(system, host) as there:
        return await execute_on(there.connection, argv, input, timeout)


def reach(system: System, host: SshHost) -> AbstractAsyncContextManager[remote.Remote]:
    admins_only(system, "use SSH hosts")
    extras.require("ssh", system.installer)
    return remote.reach(host, system.environ)


def target_of(system: System, name: str) -> SshConfig:
    admins_only(system, "use SSH hosts")
    host = places(system).host(name)
    extras.require("ssh", system.installer)
    return SshConfig(host=host.address, port=host.port, user=host.user, key=host.key, known_hosts=host.known_hosts)


async def add(system: System, name: str, target: str, key: Path | None, known_hosts: Path | None) -> SshHost:
    """Stores the host only once it has been reached, with its key verified."""
    admins_only(system, "use SSH hosts")
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name := name.lower()):
        raise InputError("A host's name has up to 64 letters, digits, dots, - and _, such as build-1.")
    found = _TARGET.fullmatch(target.strip())
    if not found or not 0 < int(found[4] or 22) < 65536:
        raise InputError("Write the host as [USER@]ADDRESS[:PORT], with no password. It is reached with a key.")
    if key and not expanded(key).is_file():
        raise InputError(f"There is no key file {key}.")
    stored = places(system)
    before = stored.hosts.get(name=name)
    host = SshHost(
        name=name,
        address=found[2] or found[3],
        port=int(found[4]) if found[4] else None,
        user=found[1],
        key=_absolute(key) if key else None,
        known_hosts=_absolute(known_hosts) if known_hosts else "~/.ssh/known_hosts",
        # Its own, since several homes or owners may share the account.
        folder=before.folder if before else f".local/share/tenure/skills/{secrets.token_hex(6)}",
    )
    if before and str(before) != str(host):
        _refuse_if_used(stored, before)
    async with reach(system, host) as there:
        await there.check()
    stored.hosts.put(host)
    return host


def remove(system: System, name: str, force: bool) -> SshHost:
    stored = places(system)
    host = stored.host(name)
    if not force:
        _refuse_if_used(stored, host)
    stored.deployments.remove(host=host.name)
    stored.hosts.remove(name=host.name)
    return host


def _refuse_if_used(stored: Places, host: SshHost) -> None:
    if skills := [each.skill for each in stored.deployments.find(host=host.name)]:
        raise InputError(
            f"{host.name} ({host}) still has {', '.join(skills)}. Use `tenure skills undeploy` first, "
            f"or `tenure hosts remove {host.name} --force` to leave the files there."
        )


def _absolute(path: Path) -> str:
    return str(expanded(path).absolute())
