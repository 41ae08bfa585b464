"""For a user who must not see the machine: a boundary that names all that exists, and a sandbox that insists on one."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tenure.core.errors import ForbiddenError, InputError, ToolError
from tenure.core.sandbox import Boundary, Command, Process, Sandbox, Sink, under

# Landlock lets any folder be listed, and over SSH all users would share one account.
KINDS = ("bubblewrap", "docker", "podman")
_HARMLESS = re.compile(r"LANG|LANGUAGE|LC_[A-Z]+|TZ")
_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


@cache
def system_places() -> tuple[Path, ...]:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return tuple(Path(each) for line in lines if line.startswith("/") for each in sorted(glob.glob(line)))  # noqa: PTH207


def confine(boundary: Boundary, readable: Iterable[Path]) -> Boundary:
    """Only the workspace, the scratch folder, the system's programs and `readable` are left."""
    return replace(boundary, shown=(*system_places(), *readable), writable=(), user_home=boundary.scratch)


def environment(environ: Mapping[str, str], shown: Iterable[Path]) -> dict[str, str]:
    """All that a confined user gets of the machine's variables."""
    places = list(shown)
    path = (each for each in environ.get("PATH", "").split(os.pathsep) if any(under(each, at) for at in places))
    kept = {name: value for name, value in environ.items() if _HARMLESS.fullmatch(name)}
    return kept | {"PATH": os.pathsep.join(dict.fromkeys([*path, *_PATH]))}


@dataclass(frozen=True)
class Confining:
    """A sandbox that is shared with others, and that refuses whatever it could not confine."""

    inner: Sandbox
    network: bool  # an approved command may have it

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def gap(self) -> str:
        try:
            kind = self.inner.name
        except InputError:
            kind = ""
        return (
            "" if kind in KINDS else "members' commands need bubblewrap, Docker or Podman on the server; tell an admin"
        )

    def on(self, host: str) -> Sandbox:
        if host:
            raise ForbiddenError("Only an admin can use SSH hosts.")
        return self

    async def start(self, command: Command, output: Sink) -> Process:
        boundary = command.boundary
        if gap := self.gap:
            raise ToolError(f"No command can run: {gap}.")
        if boundary.shown is None or boundary.host or command.write_to or (command.network and not self.network):
            raise ToolError("A member's command cannot leave its sandbox. This is final.")
        return await self.inner.start(command, output)

    async def aclose(self) -> None:
        """Whoever opened the inner one closes it."""
