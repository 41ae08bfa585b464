"""Runs commands on another host, in a copy of the workspace that is reconciled before and after each."""

import asyncio
import hashlib
import os
import shlex
import tarfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary, Command, Exit, Process, Sink, under
from tenure.extras import require
from tenure.sandbox import bubblewrap, mounts
from tenure.sandbox.backend import ANY_SHELL, UnavailableError
from tenure.sandbox.boundary import is_hidden
from tenure.sandbox.config import SandboxConfig
from tenure.sandbox.connection import BOOT, as_line, as_text, connect, supervised
from tenure.sandbox.environment import CACHE, portable_environment
from tenure.sandbox.mirror import Mirror

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection, SSHClientProcess

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/run/systemd/resolve")
_PROBE = """
mkdir -p -m 700 "${XDG_CACHE_HOME:-$HOME/.cache}/tenure-ssh" && cd "${XDG_CACHE_HOME:-$HOME/.cache}/tenure-ssh" || exit
find . -maxdepth 0 -printf '' && tar --version | grep -q GNU && command -v setsid >/dev/null || {
    echo 'it needs GNU tar, GNU find and setsid' >&2; exit 1; }
pwd -P
for each in /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private; do
    [ -r "$each" ] || continue
    [ -d "$each" ] && printf ' --tmpfs %s' "$each" || printf ' --ro-bind /dev/null %s' "$each"
done; echo
"""
_PATIENCE = 10  # seconds for the far side to end a command


class Ssh:
    name = "ssh"
    pins = False  # the copy's are pinned, but what comes back from another host is checked all the same

    def __init__(self, config: SandboxConfig, environ: Mapping[str, str]) -> None:
        require("ssh")
        assert config.ssh
        self._config, self._target, self._environ = config, config.ssh, environ
        self._connection: SSHClientConnection | None = None
        self._mirrors: dict[Path, tuple[Mirror, str]] = {}
        self._lock = asyncio.Lock()
        shown = [word for path in (*_SYSTEM, *config.readable) for word in ("--ro-bind-try", path, path)]
        self._walls = ["bwrap", *bubblewrap.APART, "--unshare-user", *shown, *bubblewrap.KERNEL_FOLDERS]
        with ThreadPoolExecutor(1) as pool:  # `gap` is asked for from inside a running event loop
            self._base, masks, fault = pool.submit(lambda: asyncio.run(self._probe())).result()
        self._walls += masks.split()
        advice = "install bubblewrap there, and allow it user namespaces"
        self.gap = fault and f"commands run uncontained on {self._target.host} ({fault}); {advice}"

    async def _probe(self) -> tuple[str, str, str]:
        import asyncssh

        trial = shlex.join([*self._walls, "--unshare-net", "true"])
        try:
            async with await connect(self._target, self._environ) as connection:
                script = f'{_PROBE}said=$({trial} 2>&1) && echo || echo "${{said:-bwrap failed}}" | tail -n 1'
                done = await connection.run(BOOT, input=as_line(script), encoding=None, timeout=30)
        except (OSError, asyncssh.Error) as error:
            raise UnavailableError(f"{self._target.host} did not answer ({error})") from error
        lines = as_text(done.stdout).split("\n")
        if done.returncode or len(lines) != 4:
            fault = as_text(done.stderr).strip()[-300:] or "its login scripts print something"
            raise UnavailableError(f"{self._target.host} cannot run commands ({fault})")
        return lines[0], lines[1], lines[2]

    async def start(self, command: Command, output: Sink, pinned: Sequence[Path]) -> Process:
        if command.write_to:
            raise ToolError(
                f"Commands run on {self._target.host}, in a copy of the workspace, and can change only that."
            )
        notes = await self.reconcile(command.boundary)
        boundary, config = command.boundary, self._config
        # The copies lie elsewhere, unless bubblewrap can show them under their local names.
        scratch = self._far(boundary.scratch) if self.gap else str(boundary.scratch)
        env = portable_environment(command, self._environ, config.env)
        env = {name: value.replace(str(boundary.scratch), scratch) for name, value in env.items()}
        exports = "".join(f"export {shlex.quote(f'{name}={value}')}\n" for name, value in env.items())
        # bash calls the limit on processes -u, and dash -p.
        tasks = f"{{ ulimit -u {config.processes} || ulimit -p {config.processes}; }}" if not self.gap else ":"
        limits = f"ulimit -d {config.memory_mb * 1024}; {tasks} 2>/dev/null; "
        argv = [*self._wrapper(command), "sh", "-c", limits + ANY_SHELL, "sh", command.script]
        script = f"{exports}cd {shlex.quote(self._far(boundary.workspace))} || exit\n{supervised(argv)}"
        return _RemoteProcess(self, await self._open(script), boundary, output, notes)

    def _wrapper(self, command: Command) -> list[str]:
        if self.gap:
            return []
        workspace, scratch = command.boundary.workspace, command.boundary.scratch
        controls = [workspace / name for name in (".git/hooks", ".git/config", ".tenure")]
        bare = Command(script="", boundary=Boundary(workspace, scratch), read_only=command.read_only)
        sent = [each for each in controls if each.exists() and not is_hidden(command.boundary, each)]
        planned = mounts.plan(bare, [each for each in sent if each.resolve() == each], shown=())

        def source(place: Path) -> str:
            root = scratch if under(place, scratch) else workspace
            return f"{self._far(root)}/{place.relative_to(root)}"

        offline = [] if command.network else ["--unshare-net"]
        view = ["--dir", "/tmp", *bubblewrap.options(planned, source), "--setenv", "HOME", str(scratch)]
        return [*self._walls, *offline, *view, "--remount-ro", "/", "--chdir", str(workspace), "--"]

    def _far(self, root: Path) -> str:
        return f"{self._base}/{hashlib.sha256(os.fsencode(f'{os.uname().nodename}:{root}')).hexdigest()[:16]}"

    async def reconcile(self, boundary: Boundary) -> list[str]:
        import asyncssh

        secret = {*boundary.hidden, *boundary.veiled, boundary.scratch / CACHE}
        clashes = []
        try:
            async with self._lock:
                for root in (boundary.workspace, boundary.scratch):
                    inside = [str(place) for place in secret if under(place, root)]
                    mirror = await self._mirror(root, inside, far_only=CACHE * (root == boundary.scratch))
                    clashes += await mirror.reconcile()
        except (OSError, ValueError, tarfile.TarError, asyncssh.Error) as error:
            raise ToolError(f"The workspace could not be kept in step with {self._target.host}: {error}.") from error
        both = ", ".join(clashes[:10])
        return [f"Changed both here and on {self._target.host}, and the local version was kept: {both}."] * bool(both)

    async def _mirror(self, root: Path, left_out: list[str], far_only: str) -> Mirror:
        far = shlex.quote(self._far(root))
        # The stamp changes if the copy is ever made anew.
        make = f"[ -d {far} ] && [ -f {far}.id ] || {{ mkdir -p {far} && echo {os.urandom(8).hex()} >{far}.id; }}"
        async with await self._open(f"{make} && cat {far}.id") as process:
            done = await process.wait()
        if done.returncode:
            raise OSError(as_text(done.stderr).strip() or "the connection was lost")
        if root in self._mirrors:
            mirror, stamp = self._mirrors[root]
            if stamp != as_text(done.stdout):
                mirror.forget()
        else:
            remote = partial(self._transfer, root)
            mirror = Mirror(root, lambda path: any(under(path, each) for each in left_out), remote, far_only=far_only)
        self._mirrors[root] = mirror, as_text(done.stdout)
        return mirror

    async def _transfer(self, root: Path, script: str, source: IO[bytes], target: IO[bytes]) -> None:
        far = self._far(root)
        walls = [] if self.gap else [*self._walls, "--unshare-net", "--bind", far, "/copy", "--chdir", "/copy", "--"]
        async with await self._open(
            f"cd {shlex.quote(far)} && exec {shlex.join([*walls, 'sh', '-c', script])}"
        ) as process:

            async def send() -> None:
                source.seek(0)
                with suppress(BrokenPipeError):  # it has failed, and will say why
                    while chunk := source.read(1 << 18):
                        process.stdin.write(chunk)
                        await process.stdin.drain()
                    process.stdin.write_eof()

            async def receive() -> None:
                while chunk := await process.stdout.read(1 << 18):
                    target.write(chunk)

            *_, said = await asyncio.gather(send(), receive(), process.stderr.read())
            await process.wait_closed()
        if process.returncode != 0:
            raise OSError(as_text(said).strip()[-300:] or "the connection was lost")

    async def _open(self, script: str) -> "SSHClientProcess[bytes]":
        import asyncssh

        try:
            if self._connection is None or self._connection.is_closed():
                self._connection = await connect(self._target, self._environ)
            process: SSHClientProcess[bytes] = await self._connection.create_process(BOOT, encoding=None)
        except (OSError, asyncssh.Error, UnavailableError) as error:
            raise ToolError(f"Nothing could be started on {self._target.host}: {error}.") from error
        process.stdin.write(as_line(script))
        return process

    async def _sweep(self) -> None:
        """Every desk has a copy of its own, which would otherwise outlast it."""
        gone = [self._far(root) + end for root in self._mirrors if not root.exists() for end in ("", ".id")]
        if gone and self._connection and not self._connection.is_closed():
            with suppress(ToolError, TimeoutError):
                async with asyncio.timeout(_PATIENCE), await self._open(f"rm -rf -- {shlex.join(gone)}") as process:
                    await process.wait_closed()

    async def aclose(self) -> None:
        if self._connection:
            await self._sweep()
            self._connection.close()
            await self._connection.wait_closed()


class _RemoteProcess:
    def __init__(
        self, ssh: Ssh, process: "SSHClientProcess[bytes]", boundary: Boundary, output: Sink, notes: list[str]
    ) -> None:
        self._process = process
        self._exit = asyncio.create_task(self._follow(ssh, boundary, output, notes))

    async def _follow(self, ssh: Ssh, boundary: Boundary, output: Sink, notes: list[str]) -> Exit:
        import asyncssh

        async def relay(stream: "asyncssh.SSHReader[bytes]") -> None:
            with suppress(asyncssh.Error, OSError):  # then there is no exit status, which is reported below
                while chunk := await stream.read(65536):
                    output(chunk)

        await asyncio.gather(relay(self._process.stdout), relay(self._process.stderr))
        await self._process.wait_closed()
        if (code := self._process.returncode) is None:
            return Exit(255, (*notes, "The SSH connection was lost, so it is not known how the command ended."))
        try:
            notes += await ssh.reconcile(boundary)
        except ToolError as error:
            return Exit(code or 255, (*notes, f"The command ended with code {code}. {error}"))
        return Exit(code if code >= 0 else 128 - code, tuple(notes))

    async def wait(self) -> Exit:
        return await asyncio.shield(self._exit)

    async def stop(self) -> Exit:
        with suppress(OSError):  # it has ended already
            self._process.stdin.write_eof()
        await asyncio.wait([self._exit], timeout=_PATIENCE)
        self._process.channel.abort()
        return await self.wait()
