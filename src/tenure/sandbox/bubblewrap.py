"""Contains a command in namespaces of its own."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from tenure.core.sandbox import Command, Process, Sink
from tenure.sandbox import mounts, seccomp
from tenure.sandbox.backend import UnavailableError, local_shell, trusted_program
from tenure.sandbox.config import SandboxConfig
from tenure.sandbox.launcher import Launcher
from tenure.sandbox.uncontained import plain_launch
from tenure.sandbox.warden import Launch

APART = ("--die-with-parent", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL")
# Root needs no capability to write to /proc/sys.
KERNEL_FOLDERS = ("--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc")
_AS_USER = ("--unshare-user",)
# A user namespace would shut root out of a workspace that another user owns.
_AS_ROOT = ("--cap-add", "CAP_CHOWN", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER")
_RESOLVER = (Path("/etc/hosts"), Path("/etc/nsswitch.conf"), Path("/etc/resolv.conf"))


class Bubblewrap:
    name = "bubblewrap"
    gap = ""
    pins = True

    def __init__(self, config: SandboxConfig, environ: Mapping[str, str], launcher: Launcher) -> None:
        if sys.platform != "linux" or not seccomp.supported():
            raise UnavailableError("bubblewrap needs Linux on x86-64 or Arm64")
        if not (program := trusted_program("bwrap", environ)):
            raise UnavailableError("bubblewrap is not installed (install the `bubblewrap` package)")
        self._config, self._environ, self._launcher = config, environ, launcher
        self._shell = local_shell(environ)
        for identity in (_AS_ROOT, _AS_USER) if os.getuid() == 0 else (_AS_USER,):
            for self._broker in (True, False):
                self._start = [program, *APART, *identity]
                probe = Launch([self._shell, "-c", ":"], {})
                if not (fault := launcher.fault(self._wrap(probe, ["--ro-bind", "/", "/"], network=False))):
                    return
        raise UnavailableError(f"bubblewrap does not work here ({fault}; it needs user namespaces to be allowed)")

    def _wrap(self, launch: Launch, view: list[str], *, network: bool) -> Launch:
        offline = [] if network else ["--unshare-net"]
        # bwrap itself starts outside the sandbox, so it must load no library from the workspace.
        loader = {name: value for name, value in launch.env.items() if name.startswith("LD_")}
        inside = [word for name, value in loader.items() for word in ("--setenv", name, value)]
        # The root comes first and the kernel's folders next, so that no later mount is covered.
        view = [*view[:3], *KERNEL_FOLDERS, *view[3:]]
        return launch._replace(
            argv=[*self._start, *offline, *view, *inside, "--chdir", launch.cwd, "--", *launch.argv],
            env={name: value for name, value in launch.env.items() if name not in loader},
            cwd="/",
            wrappers=2,
            seccomp=seccomp.for_bubblewrap(network=network, broker=self._broker),
            broker=self._broker and not network,
            own_network=True,
        )

    async def start(self, command: Command, output: Sink, pinned: Sequence[Path]) -> Process:
        if (shown := command.boundary.shown) is None:
            planned = mounts.plan(command, pinned, shown=[Path("/")])
            view = ([] if planned[0][0] == Path("/") else ["--ro-bind", "/", "/"]) + options(planned)
        else:
            view = _only(command, pinned, [*shown, *(_RESOLVER if command.network else ())])
        launch = plain_launch(command, self._shell, self._config, self._environ)
        return self._launcher.start(self._wrap(launch, view, network=command.network), output)

    async def aclose(self) -> None:
        self._launcher.close()


def _only(command: Command, pinned: Sequence[Path], shown: Sequence[Path]) -> list[str]:
    """A root that has nothing but these."""
    present = [place for place in shown if place.exists()]
    planned: dict[Path, mounts.Access] = dict.fromkeys(present, "read")
    planned |= dict(mounts.plan(command, pinned, shown=present))
    mounted = options(sorted(planned.items(), key=lambda each: len(each[0].parts)))
    return ["--hostname", "sandbox", "--unshare-cgroup-try", *mounted, "--remount-ro", "/"]


def options(planned: Iterable[tuple[Path, mounts.Access]], source: Callable[[Path], str] = str) -> list[str]:
    """`source` says where the real files of a place are."""
    first, last = [], []
    for place, access in planned:
        if access != "hide":
            first += ["--bind" if access == "write" else "--ro-bind", source(place), str(place)]
        elif place.is_dir():
            first += ["--tmpfs", str(place)]
            last += ["--remount-ro", str(place)]
        else:
            first += ["--ro-bind", os.devnull, str(place)]
    return first + last
