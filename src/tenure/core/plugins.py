"""The seams through which everything outside the kernel joins a run."""

from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tenure.core.checks import CheckResult, Submission
from tenure.core.context import Context
from tenure.core.effects import Decision, Effects, Source
from tenure.core.errors import ToolError
from tenure.core.events import CallFinished, Event, Intervened, Recalled
from tenure.core.sandbox import Sandbox
from tenure.core.tools import Tool, ToolResult

if TYPE_CHECKING:
    from subprocess import CompletedProcess

Guard = Callable[[Context, str, Mapping[str, Any], Effects], Decision | None]
Listener = Callable[[Context, Event], Awaitable[None]]
Interventions = Coroutine[Any, Any, Sequence[Intervened]]


@dataclass(frozen=True)
class ProposedCall:
    """A valid call. One made through `call_tool` has the name and arguments of the tool that it reaches."""

    id: str
    tool: str
    arguments: Mapping[str, Any]
    effects: Effects


@dataclass(frozen=True)
class Sequel:
    """Work that follows a call, before its result is stored."""

    run: Callable[[CallFinished], Interventions]
    writes: bool = False  # then no other call runs beside the two, and undo covers both


@dataclass(frozen=True)
class Quoted:
    """A prompt section that neither the user nor the plugin wrote, and that may therefore taint the run."""

    text: str
    source: Source


@dataclass(frozen=True)
class Entry:
    """An event, and its place in the journal."""

    owner: str
    session: str
    run: str
    seq: int
    at: int  # Unix microseconds
    kind: str
    link: str
    event: Event | None  # None if it is damaged, or a later Tenure wrote it


class Trail(Protocol):
    """The owner's journal, with a stored cursor for each named reader. Its methods block."""

    def entries(self, run: str, after: int = 0) -> Iterator[Entry]: ...

    def behind(self, reader: str, among: Collection[str] | None = None) -> dict[str, int]:
        """The runs with events that are new to `reader`, oldest first, each with the last seq that it has had."""

    def advance(self, reader: str, reached: Mapping[str, int]) -> None: ...


class Ssh(Protocol):
    async def __call__(
        self, name: str, argv: Sequence[str], input: str = "", timeout: float = 60
    ) -> "CompletedProcess[str]":
        """Run a program on a registered host. Each argument reaches it as one word, whatever it holds."""


async def _no_ssh(name: str, argv: Sequence[str], input: str = "", timeout: float = 60) -> "CompletedProcess[str]":
    raise ToolError("No SSH host is registered.")


class Records(Protocol):
    """One user's JSON values by key, in the database. Its methods block. To store None is to delete."""

    def get(self, key: str) -> Any: ...

    def items(self, prefix: str = "", limit: int | None = None) -> dict[str, Any]:
        """The latest changed first."""

    def put(self, key: str, value: Any) -> None: ...

    def put_all(self, values: Mapping[str, Any]) -> None:
        """All or none."""

    def change(self, key: str, apply: Callable[[Any], Any]) -> Any:
        """Store and return what `apply` makes of the old value. Other writers wait meanwhile."""

    def delete(self, key: str) -> bool: ...


def _no_records(collection: str) -> Records:
    raise ToolError("This host has no database.")


class Notify(Protocol):
    async def __call__(self, key: str, title: str, text: str, to: str = "") -> str:
        """Store a notification unless `key` has had one, try to deliver it, and return its id."""


async def _no_outbox(key: str, title: str, text: str, to: str = "") -> str:
    raise ToolError("This host sends no notifications.")


class AddCase(Protocol):
    def __call__(
        self,
        agent: str,
        task: str,
        *,
        expected: str | None = None,
        attach: Mapping[str, str] | None = None,
        correction: str = "",
        replaces: str = "",
    ) -> str:
        """Give a specialist a case, in place of the one whose id is `replaces`. Returns its id. Blocks."""


def _no_home(*_: object, **__: object) -> str:
    raise ToolError("This host has no database.")


def _no_canvas(context: Context, id: str, block: Mapping[str, Any]) -> ToolResult:
    raise ToolError("This host has no canvas.")


@dataclass(frozen=True, kw_only=True)
class Host:
    """What a plugin's entry point is given."""

    home: Path
    sandbox: Sandbox
    options: Mapping[str, Any] = field(default_factory=dict)  # the config's `plugins.NAME`
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    announce: Callable[[str], None] = lambda _: None  # tells the user, also between runs
    trail: Callable[[], Trail] | None = None  # opens the database when called
    records: Callable[[str], Records] = _no_records  # the collection of that name
    # Puts a block on the run's canvas under an id, and gives a result for a tool to return. Blocks.
    present: Callable[[Context, str, Mapping[str, Any]], ToolResult] = _no_canvas
    # Begins a conversation with this title and these blocks, and returns its address in the web UI. Blocks.
    open_canvas: Callable[[str, Mapping[str, Mapping[str, Any]]], str] = _no_home
    add_case: AddCase = _no_home
    active: bool = True  # False in the command of a pack that is not added
    ssh_hosts: Callable[[], Mapping[str, str]] = dict  # the user's, as [USER@]ADDRESS[:PORT] by name. Blocks.
    ssh: Ssh = _no_ssh
    notify: Notify = _no_outbox
    redact: Callable[[str], str] = str  # masks the secrets in a text
    user: str = "owner"  # each user has their own home, secrets and instance of each plugin
    confined: bool = False  # the user is no admin, and must not reach this machine's files, variables or network
    server: "Host | None" = None  # the owner's, unless this is it: for what the plugin does on the server's behalf


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """What a plugin's entry point returns."""

    tools: Sequence[Tool] = ()
    # Named prompt sections, asked for when a run starts. One that changes later in a session is appended
    # to the conversation, which keeps the cached prefix whole.
    sections: Callable[[Context], Mapping[str, str | Quoted]] | None = None
    # Given each new task, returns what the model should have in mind for it.
    recall: Callable[[Context, str], Coroutine[Any, Any, Recalled | None]] | None = None
    # Sees each call before the policy does. It can tighten a decision, never loosen it; a crash denies.
    guard: Guard | None = None
    # Like a guard, for a judgement that takes time. It is asked again if the call has had to wait for a person.
    vet: Callable[[Context, ProposedCall], Interventions] | None = None
    # Says what is to follow a call, and must change nothing itself.
    sequel: Callable[[Context, ProposedCall], Sequel | None] | None = None
    # Sees each task and message of the user's before it is stored. It can refuse it, or add to it.
    screen: Callable[[Context, str], Interventions] | None = None
    # Awaited before older steps are cleared or summarised.
    compacting: Callable[[Context], Awaitable[None]] | None = None
    # Awaited after each event is stored, so what it does for a CallStarted precedes the call.
    listener: Listener | None = None
    # Returns warnings about the final answer.
    review: Callable[[Context, str], Sequence[str]] | None = None
    # By name. A position calls one `PLUGIN.NAME`, a confined user's too.
    checks: Mapping[str, Callable[[Submission], CheckResult | bool]] = field(default_factory=dict)
    # By a form's id: takes the values that a person submits, and returns the block to show next. Called in a thread.
    forms: Mapping[str, Callable[[Mapping[str, Any]], Mapping[str, Any]]] = field(default_factory=dict)
    close: Callable[[], Awaitable[None]] | None = None
