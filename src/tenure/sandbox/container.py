"""Runs each command in a container of its own, under Docker or Podman."""

import hashlib
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tenure.core.errors import ToolError
from tenure.core.sandbox import Command, Process, Sink
from tenure.sandbox import mounts
from tenure.sandbox.backend import ANY_SHELL, UnavailableError, trusted_program
from tenure.sandbox.boundary import expand, is_hidden, real
from tenure.sandbox.config import SandboxConfig
from tenure.sandbox.confined import system_places
from tenure.sandbox.environment import portable_environment
from tenure.sandbox.launcher import Launcher
from tenure.sandbox.warden import Launch

# What the engine's own client needs. The container inherits none of it.
_CLIENT = ("PATH", "HOME", "TMPDIR", "XDG_", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_", "CONTAINER_", "CONTAINERS_")
# Process 1 gets no signal that it has no handler for, so it passes TERM on to its group.
_FIRST_PROCESS = f"""trap 'trap "" TERM; kill -TERM 0; wait; exit 143' TERM; ({ANY_SHELL}) 2>&1 & wait $!"""


class Container:
    gap = ""
    pins = True

    def __init__(self, config: SandboxConfig, environ: Mapping[str, str], launcher: Launcher) -> None:
        self.name: str = config.kind
        if not (program := trusted_program(self.name, environ)):
            raise UnavailableError(f"{self.name} is not installed")
        self._program, self._config, self._environ, self._launcher = program, config, environ, launcher
        self._client = {name: value for name, value in environ.items() if name.startswith(_CLIENT)}
        query = "{{.Host.Security.Rootless}}" if self.name == "podman" else "{{.SecurityOptions}}"
        security = self._ask(["info", "--format", query], f"{self.name} does not answer")
        # A rootless engine's root is the user.
        self._user = "0:0" if security == "true" or "rootless" in security else f"{os.getuid()}:{os.getgid()}"
        missing = f"the image is not here; get it with `{self.name} pull {config.image}`"
        self._ask(["image", "inspect", "--format", "{{.Id}}", "--", str(config.image)], missing)

    def _ask(self, arguments: list[str], fault: str) -> str:
        argv = [self._program, *arguments]
        try:
            done = subprocess.run(argv, env=self._client, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UnavailableError(f"{fault} ({error})") from error
        if done.returncode:
            raise UnavailableError(f"{fault} ({done.stderr.decode(errors='replace').strip()[-300:]})")
        return done.stdout.decode(errors="replace").strip()

    async def start(self, command: Command, output: Sink, pinned: Sequence[Path]) -> Process:
        config, name = self._config, f"tenure-{os.urandom(6).hex()}"
        env = {"HOME": str(command.boundary.scratch), **portable_environment(command, self._environ, config.env)}
        # Values travel in the client's environment, where `ps` does not show them, unless they would steer it.
        carried = {key: value for key, value in env.items() if key in command.env or key in config.env}
        if clash := [key for key in carried if key.startswith(_CLIENT) and key in self._client and key in command.env]:
            raise ToolError(f"{clash[0]} cannot be passed into a container, as {self.name} itself reads it.")
        argv = [
            *(self._program, "run", "--name", name, "--pull=never", "--log-driver=none", "--read-only"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable"),
            *(f"--user={self._user}", f"--pids-limit={config.processes}"),
            *(f"--memory={config.memory_mb}m", f"--memory-swap={config.memory_mb}m"),
            "--network=host" if command.network else "--network=none",
            *(["--http-proxy=false"] if self.name == "podman" else []),
            *(f"--env={key}" if key in carried else f"--env={key}={value}" for key, value in env.items()),
            *self._mounts(command, pinned),
            *(f"--workdir={command.boundary.workspace}", "--entrypoint=sh", "--", str(config.image)),
            *("-c", _FIRST_PROCESS, "sh", command.script),
        ]
        at_once = ["--time=0", "--ignore"] if self.name == "podman" else []
        cleanup = [self._program, "rm", "--force", "--volumes", *at_once, name]
        return self._launcher.start(Launch(argv, carried | self._client, cleanup=cleanup), output)

    def _mounts(self, command: Command, pinned: Sequence[Path]) -> list[str]:
        boundary = command.boundary
        named = [real(boundary.workspace / expand(each, boundary.user_home)) for each in self._config.readable]
        if boundary.shown is not None:  # the image has programs of its own
            named = [place for place in boundary.shown if place not in system_places()]
        shown = [place for place in named if place.exists() and not is_hidden(boundary, place)]
        planned = dict.fromkeys(shown, "read") | dict(mounts.plan(command, pinned, shown=shown))
        options = [] if Path("/tmp") in planned else ["--tmpfs=/tmp:rw,exec,mode=1777"]
        for place, access in planned.items():
            if ":" in str(place):
                raise ToolError(f"{self.name} cannot mount {place}, which has a colon in its path.")
            if access != "hide":
                options.append(f"--volume={place}:{place}:{'rw' if access == 'write' else 'ro'}")
            elif place.is_dir():
                options.append(f"--volume={_cover(place, planned, boundary.scratch.parent)}:{place}:ro")
            else:
                options.append(f"--volume={os.devnull}:{place}:ro")
        return options

    async def aclose(self) -> None:
        self._launcher.close()


def _cover(place: Path, mounted: Iterable[Path], private: Path) -> Path:
    """A folder to lay over `place`, empty but for mount points. Podman would fill a tmpfs with what it covers."""
    inner = [each.relative_to(place) for each in mounted if each.is_relative_to(place)]
    cover = private / f"cover-{hashlib.sha256(repr(inner).encode()).hexdigest()[:12]}"
    for each in inner:
        (cover / each).mkdir(parents=True, exist_ok=True)
    return cover
