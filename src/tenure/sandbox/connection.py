"""Reaches an SSH host, with its key verified, and starts scripts there."""

import asyncio
import base64
import os
import secrets
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING

from tenure.sandbox.backend import UnavailableError
from tenure.sandbox.boundary import expand
from tenure.sandbox.config import SshConfig

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection, SSHReader

# Scripts travel on stdin, where no login shell reinterprets them and `ps` does not show their secrets.
_READER = """sh -c 'read -r line; eval "$(printf %s "$line" | base64 -d)"'"""
BOOT = f'exec env -i HOME="$HOME" PATH="$PATH" {_READER}'
MOST_OUTPUT = 5_000_000  # bytes of each stream, from `execute_on`


async def connect(
    target: SshConfig, environ: Mapping[str, str], key_setting: str = "`sandbox.ssh.key`"
) -> "SSHClientConnection":
    """Raises UnavailableError for what the user can mend, and otherwise OSError or asyncssh.Error."""
    import asyncssh

    home = Path(environ.get("HOME") or Path.home())
    known_hosts = expand(target.known_hosts, home)
    unknown = f"connect once with ssh and check the fingerprint, so that {known_hosts} holds it"
    if not os.access(known_hosts, os.R_OK):
        raise UnavailableError(f"the host key of {target.host} is not known; {unknown}")
    try:
        return await asyncssh.connect(
            target.host,
            target.port or (),
            username=target.user or (),
            config=[path for path in [home / ".ssh/config"] if path.exists()],
            known_hosts=known_hosts,  # always named, so that the user's ssh config cannot switch the check off
            client_keys=[expand(target.key, home)] if target.key else (),
            agent_path=environ.get("SSH_AUTH_SOCK"),
            agent_forwarding=False,
            x11_forwarding=False,
            request_pty=False,
            preferred_auth="publickey",
            connect_timeout=15,
            keepalive_interval=15,
        )
    except asyncssh.HostKeyNotVerifiable as error:
        raise UnavailableError(f"the host key of {target.host} is unknown or has changed; {unknown}") from error
    except asyncssh.PermissionDenied as error:
        raise UnavailableError(f"{target.host} accepted no key; set {key_setting}, or use ssh-add") from error
    except ValueError as error:
        raise UnavailableError(f"an SSH key or setting is unusable ({error}); a locked key needs ssh-add") from error


async def execute_on(
    connection: "SSHClientConnection", argv: Sequence[str], input: str, timeout: float
) -> CompletedProcess[str]:
    """One program, in the login's own environment. Raises UnavailableError if its end was not seen."""
    mark = secrets.token_hex(8)  # whatever comes before it, the login shell printed
    process = await connection.create_process(f"exec {_READER}", encoding=None)
    process.stdin.write(as_line(f'printf {mark}; set -- {shlex.join(argv)}; exec "$@"') + input.encode())
    process.stdin.write_eof()
    try:
        async with asyncio.timeout(timeout):
            stdout, stderr = await asyncio.gather(_all_of(process.stdout), _all_of(process.stderr))
            await process.wait_closed()
    except TimeoutError:
        raise UnavailableError(f"the program did not end in {timeout:g} seconds, and may still be running") from None
    if process.returncode is None:
        raise UnavailableError("the connection was lost, so it is not known how the program ended")
    return CompletedProcess(list(argv), process.returncode, stdout.partition(mark)[2], stderr)


async def _all_of(stream: "SSHReader[bytes]") -> str:
    whole = bytearray()
    while chunk := await stream.read(65536):
        whole += chunk
        if len(whole) > MOST_OUTPUT:
            raise UnavailableError(f"the program printed more than {MOST_OUTPUT:,} bytes")
    return whole.decode(errors="replace")


def as_line(script: str) -> bytes:
    return base64.b64encode(os.fsencode(script)) + b"\n"


def as_text(data: bytes | str | None) -> str:
    return data.decode(errors="replace") if isinstance(data, bytes) else data or ""


def supervised(argv: Sequence[str]) -> str:
    """The end of a script: runs `argv` until it exits or the script's input closes."""
    return f"set -- {shlex.join(argv)}\n{Path(__file__).with_name('remote.sh').read_text()}"
