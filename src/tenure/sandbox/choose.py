"""Opens the sandbox that the config asks for. Nothing is probed or imported until it is first needed."""

import asyncio
import dataclasses
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from tenure.core.errors import InputError, ToolError
from tenure.core.sandbox import Boundary, Command, Exit, Process, Sandbox, Sink
from tenure.sandbox.backend import Backend, UnavailableError
from tenure.sandbox.config import SandboxConfig, SshConfig

if TYPE_CHECKING:
    from tenure.sandbox.keeper import Keeper, Watch

__all__ = ["SandboxConfig", "open_sandbox"]

_CHECK_INTERVAL = 1.0
_BACKENDS = {"bubblewrap": "bubblewrap:Bubblewrap", "landlock": "landlock:Landlock", "ssh": "ssh:Ssh"}
_BACKENDS |= dict.fromkeys(("docker", "podman"), "container:Container")


def _no_host(name: str) -> SshConfig:
    raise InputError(f"There is no host named {name[:80]!r}.")


def open_sandbox(
    config: SandboxConfig, environ: Mapping[str, str], hosts: Callable[[str], SshConfig] = _no_host
) -> Sandbox:
    """If a kind that the config names does not work, `name` and `gap` raise InputError, and `start` ToolError.

    `hosts` looks up the host that a boundary names.
    """
    return _Chosen(config, dict(environ), hosts)


def _probe(config: SandboxConfig, environ: Mapping[str, str], host: str) -> Backend:
    from tenure.sandbox.launcher import Launcher
    from tenure.sandbox.uncontained import Uncontained

    launcher = Launcher(environ)
    if config.kind == "none":
        return Uncontained(config, environ, launcher, "the config says `sandbox.kind: none`; remove that to use one")

    faults = []
    for kind in ("bubblewrap", "landlock") if config.kind == "auto" else (config.kind,):
        try:
            backend: Callable[..., Backend] = resolve_name(f"tenure.sandbox.{_BACKENDS[kind]}")
            return backend(config, environ) if kind == "ssh" else backend(config, environ, launcher)
        except UnavailableError as error:
            faults.append(str(error))
    if config.kind != "auto":
        launcher.close()
        if host:
            raise InputError(f"The host {host} cannot be used: {faults[0]}. Mend that, or use another.")
        raise InputError(f"The sandbox cannot be used: {faults[0]}. Mend that, or change `sandbox.kind` in the config.")
    why = ", and ".join(faults) if sys.platform == "linux" else "this system has neither bubblewrap nor Landlock"
    return Uncontained(config, environ, launcher, f"{why}; or set `sandbox.kind` to docker, podman or ssh")


class _Chosen:
    def __init__(
        self, config: SandboxConfig, environ: Mapping[str, str], hosts: Callable[[str], SshConfig], host: str = ""
    ) -> None:
        self._config, self._environ, self._hosts, self._host = config, environ, hosts, host
        self._far: dict[str, _Chosen] = {}
        self._lock = threading.Lock()
        self._backend: Backend | None = None
        self._keepers: dict[Path, Keeper] = {}
        self._running: set[_Watched] = set()

    def _probed(self) -> Backend:
        with self._lock:
            self._backend = self._backend or _probe(self._config, self._environ, self._host)
            return self._backend

    @property
    def name(self) -> str:
        return self._probed().name

    @property
    def gap(self) -> str:
        return self._probed().gap

    def on(self, host: str) -> "_Chosen":
        if host == self._host:
            return self
        if host not in self._far:
            # Over SSH `readable` names places of the far host, and the user wrote it for another machine.
            config = self._config.model_copy(update={"kind": "ssh", "ssh": self._hosts(host), "readable": ()})
            self._far.setdefault(host, _Chosen(config, self._environ, self._hosts, host))
        return self._far[host]

    async def start(self, command: Command, output: Sink) -> Process:
        try:
            if (chosen := self.on(command.boundary.host)) is not self:
                return await chosen.start(command, output)
            backend = self._backend or await asyncio.to_thread(self._probed)
        except InputError as error:
            raise ToolError(str(error)) from error
        notes = _remake_folders(command.boundary)
        keeper = None
        # A keeper works in the workspace from outside, where a confined user's links would lead to others' files.
        if not command.read_only and command.boundary.shown is None:
            from tenure.sandbox.keeper import Keeper

            in_use = {each.keeper for each in self._running}
            for gone in [place for place, each in self._keepers.items() if each not in in_use and not place.exists()]:
                self._keepers.pop(gone).close()  # desks come and go, and a keeper may hold watches on many folders
            keeper = self._keepers.setdefault(command.boundary.workspace, Keeper(pins=backend.pins))
        watched = _Watched(backend, keeper, command, output, notes)
        self._running.add(watched)
        watched.life.add_done_callback(lambda _: self._running.discard(watched))
        try:
            await watched.tried.wait()
        except asyncio.CancelledError:
            await watched.stop()
            raise
        if watched.process is None:
            await watched.life  # raises the reason
        return watched

    async def aclose(self) -> None:
        await asyncio.gather(*(each.stop() for each in self._running), return_exceptions=True)
        await asyncio.gather(*(each.aclose() for each in self._far.values()))
        for keeper in self._keepers.values():
            keeper.close()
        if self._backend:
            await self._backend.aclose()


def _remake_folders(boundary: Boundary) -> list[str]:
    from tenure.sandbox.scratch import remake_scratch

    try:
        remake_scratch(boundary)
        if boundary.workspace.is_dir():
            return []
        boundary.workspace.mkdir(parents=True)
    except OSError as error:
        raise ToolError(f"{error.filename} is gone, and could not be made again: {error.strerror}.") from error
    return [f"The workspace {boundary.workspace} had been deleted. It was made again, empty."]


class _Watched:
    """A command's whole life runs in one task, so that no cancelled caller can skip the keeper's last check."""

    def __init__(self, backend: Backend, keeper: "Keeper | None", command: Command, output: Sink, notes: list[str]):
        self.keeper = keeper
        self.process: Process | None = None
        self.tried = asyncio.Event()
        self.life = asyncio.create_task(self._live(backend, keeper, command, output, notes))
        self.life.add_done_callback(lambda _: self.tried.set())

    async def _live(
        self, backend: Backend, keeper: "Keeper | None", command: Command, output: Sink, notes: list[str]
    ) -> Exit:
        watch = await asyncio.to_thread(keeper.enter, command) if keeper else None
        try:
            self.process = process = await backend.start(command, output, watch.pinned if watch else ())
            self.tried.set()
            try:
                ended = await (_wait_checking(process, keeper, watch) if keeper and watch else process.wait())
            except BaseException:
                await process.stop()
                raise
        finally:
            if keeper and watch:
                await asyncio.to_thread(keeper.check, watch, leave=True)
        notes += [*ended.notes, *(watch.notes if watch else ())]
        return dataclasses.replace(ended, notes=tuple(notes), undone=bool(watch and watch.undone))

    async def wait(self) -> Exit:
        return await asyncio.shield(self.life)

    async def stop(self) -> Exit:
        await self.tried.wait()
        if self.process:
            await self.process.stop()
        return await self.wait()


async def _wait_checking(process: Process, keeper: "Keeper", watch: "Watch") -> Exit:
    interval = _CHECK_INTERVAL
    while True:
        try:
            async with asyncio.timeout(interval):
                return await process.wait()
        except TimeoutError:
            began = time.monotonic()
            await asyncio.to_thread(keeper.check, watch)
            interval = max(_CHECK_INTERVAL, 30 * (time.monotonic() - began))
