"""Where a run may reach, and what starts its commands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Boundary:
    """One boundary for commands and file tools alike. All paths are absolute, with links resolved."""

    workspace: Path
    scratch: Path  # the session's own temporary folder
    hidden: tuple[Path, ...] = ()  # neither readable nor writable
    veiled: tuple[Path, ...] = ()  # hidden too, but for the workspace or scratch folder that lies inside
    writable: tuple[Path, ...] = ()  # further places that the config opens to every run
    protected: tuple[Path, ...] = ()  # never writable, like the hooks and config of any repository
    user_home: Path | None = None  # what ~ means
    originals: tuple[Path, ...] = ()  # what the workspace stands in for; not even an approval makes them writable
    host: str = ""  # the registered SSH host on which its commands run
    guarded: tuple[str, ...] = ()  # the names and globs that checks declare; what they match now is `protected` too
    shown: tuple[Path, ...] | None = None  # if given, nothing else exists but the workspace and the scratch folder

    @cached_property
    def secret(self) -> dict[str, Path]:
        """The hidden and the veiled places, by their names."""
        return {str(place): place for place in (*self.hidden, *self.veiled)}

    @cached_property
    def hidden_set(self) -> frozenset[Path]:
        return frozenset(self.hidden)

    @cached_property
    def hidden_starts(self) -> tuple[str, ...]:
        """How a path in each hidden place starts, without case. There are hundreds, and each call is held to all."""
        return tuple(f"{str(place).rstrip('/')}/".casefold() for place in self.hidden)


@dataclass(frozen=True, kw_only=True)
class Command:
    """A shell script, and all that it may do. It starts in the workspace, with nothing on stdin."""

    script: str
    boundary: Boundary
    read_only: bool = False  # only the scratch folder is writable
    network: bool = False
    write_to: tuple[Path, ...] = ()  # further places, granted to this command alone
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold secrets


@dataclass(frozen=True)
class Exit:
    code: int  # 128 + N after signal N
    notes: tuple[str, ...] = ()  # what the sandbox undid or enforced, for the model and the user
    refused_connection: bool = False  # the sandbox is known to have refused one
    undone: bool = False  # it changed a protected place, so it did not get its way whatever its code says


Sink = Callable[[bytes], None]


class Process(Protocol):
    async def wait(self) -> Exit:
        """Return once the shell has exited, all that it started has ended, and its output is delivered.

        Cancelling the wait leaves the command running.
        """

    async def stop(self) -> Exit:
        """End the command and all that it started: first by asking, then by force."""


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def gap(self) -> str:
        """Why commands are not contained here, and the remedy. Empty if they are."""

    def on(self, host: str) -> "Sandbox":
        """The one that starts the commands of a boundary with this `host`."""

    async def start(self, command: Command, output: Sink) -> Process:
        """`output` gets stdout and stderr, merged, as they come. Raises ToolError if the command cannot start."""

    async def aclose(self) -> None: ...


def under(path: Path | str, place: Path | str) -> bool:
    """Path.is_relative_to, but quick enough to ask hundreds of times a command."""
    return f"{path}/".startswith(f"{str(place).rstrip('/')}/")
