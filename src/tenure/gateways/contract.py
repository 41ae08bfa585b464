"""What a gateway is: a translator between one platform and these types. It keeps no state and decides nothing."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol

from tenure.core.errors import NotFoundError, TenureError

Fault = Literal["refused", "later", "unknown", "conflict"]


@dataclass(frozen=True)
class Place:
    """Where a message was said, and so where its answer goes."""

    chat: str
    thread: str = ""  # one that hangs from a message has the id that `send` returned for it
    group: bool = False  # others than the sender can read it
    reply: str = ""  # whatever else the gateway needs in order to answer there


@dataclass(frozen=True)
class Attachment:
    """A file that is fetched only if its sender is paired."""

    name: str
    source: str  # for `download`
    size: int = 0  # bytes, if known


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """A message for the bot, or the press of a button. In a group, only what is addressed to the bot."""

    id: str  # the same whenever the platform delivers it again
    sender: str  # as the platform has verified it
    place: Place
    text: str = ""  # of a press, the button's `command`
    name: str = ""  # of the sender, for people
    quote: str = ""  # others' words that came with it, which are never taken as the sender's
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Button:
    label: str
    command: str  # at most 64 bytes


@dataclass(frozen=True)
class File:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    """Markdown that fits in one message, or else a file."""

    id: str  # 24 hexadecimal digits, the same at every attempt
    place: Place
    text: str = ""
    title: str = ""  # for a platform with subjects; the text says it too
    buttons: tuple[Button, ...] = ()
    file: File | None = None


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What was given to `tenure gateways add`."""

    name: str
    options: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)
    added: float = 0  # Unix time


class GatewayError(TenureError):
    """`refused`: trying again is useless. `later`: it did not happen, but may. `unknown`: it may have happened.

    `conflict`: another program takes this bot's messages. Any other exception counts as `unknown`.
    """

    def __init__(self, message: str, fault: Fault = "refused", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after  # seconds for which nothing may be sent to that chat


class Inbox(Protocol):
    @property
    def cursor(self) -> str:
        """The last one that was put, even before a restart."""

    async def put(self, *messages: Incoming, cursor: str | None = None) -> None:
        """Acknowledge messages to the platform only once this returns. With none, it says that the line is open."""

    async def warn(self, text: str) -> None:
        """Shown by `tenure gateways list`."""


class Gateway:
    """What an entry point in the group `tenure.gateways` names. Only `send`, and `listen` or `receive`, are needed."""

    secrets: ClassVar[Mapping[str, str]] = {}  # by name, what to ask the user for
    options: ClassVar[Mapping[str, str | None]] = {}  # by name, the default; None if it must be given
    longest: ClassVar[int] = 4000  # UTF-16 units in one message; 200 or more
    largest_file: ClassVar[int] = 0  # bytes that it can send
    buttons: ClassVar[bool] = False  # without them, the reader is told what to type
    edits: ClassVar[bool] = False  # it has `edit` and `delete`, with which progress is shown
    idempotent: ClassVar[bool] = False  # the receiver drops a message whose id it has seen

    def __init__(self, setup: Setup) -> None:
        """Contacts nobody. Raises InputError for a bad option."""
        self.setup = setup

    async def check(self) -> str:
        """Prove that the platform answers and takes the secrets. Returns the bot's name there."""
        return ""

    async def listen(self, inbox: Inbox) -> None:
        """Until cancelled, in one process at a time. If it raises or returns, it is called again after a wait."""
        await inbox.put()
        await asyncio.Event().wait()

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Sequence[Incoming]:
        """What a POST to /api/webhooks/NAME holds. Headers are in lower case. Raises if it is not authentic."""
        raise NotFoundError(f"There is no webhook {self.setup.name!r}.")

    async def send(self, message: Outgoing) -> str:
        """Returns the platform's id for it."""
        raise NotImplementedError

    async def edit(self, sent: str, message: Outgoing) -> None:
        raise NotImplementedError

    async def delete(self, sent: str, place: Place) -> None:
        raise NotImplementedError

    async def typing(self, place: Place) -> None:
        """Called every few seconds while a run is at work."""

    async def download(self, attachment: Attachment, most: int) -> bytes:
        """Raises if it has more than `most` bytes."""
        raise GatewayError("this gateway takes no files")

    async def aclose(self) -> None:
        """Free its connections."""
