"""The types that providers and packs are written with. Tools and checks need only `tenure`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from tenure.app.opening import open_given
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ModelError
from tenure.core.messages import AssistantMessage, Image, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Completion, Model, ModelSettings, Request, ToolSpec, Usage
from tenure.core.packs import Pack
from tenure.core.plugins import Host, Records
from tenure.core.progress import TextDelta, ThinkingDelta
from tenure.core.repeats import check_repeats
from tenure.extras import require as require_extra

__all__ = [
    "AssistantMessage",
    "Completion",
    "Image",
    "Message",
    "Model",
    "ModelError",
    "ModelSettings",
    "Pack",
    "Records",
    "Request",
    "Sink",
    "TextDelta",
    "ThinkingDelta",
    "ToolCall",
    "ToolMessage",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "check_repeats",
    "open_file",
    "open_given",
    "open_host",
    "open_sinks",
    "reading",
    "require_extra",
]


@contextmanager
def open_host(name: str) -> Iterator[Host]:
    """For a pack's command: the Host of the plugin `name`, for the user whom the command acts for."""
    from tenure.cli.command import open_system

    with open_system() as system:
        yield system.host_of(name)


def reading(context: Context, *paths: str) -> Effects:
    """For a tool that reads these files: their real `paths`, and the effect. Raises ToolError for one off limits."""
    from tenure.sandbox.boundary import locate

    found = [locate(context.boundary, path, write=False) for path in paths]
    effect = max((each for _, each in found), key=lambda each: each.rank, default=Effect.NONE)
    return Effects(
        effect=effect,
        idempotent=True,
        paths=tuple(path for path, _ in found),
        summary=" ".join(paths),
        reason="it reads a file outside the workspace" if effect is Effect.EXECUTE else "",
        source="outside" if effect is Effect.EXECUTE else "workspace",
    )


def open_file(path: Path) -> BinaryIO:
    """Open one of `context.effects.paths`. A link that has since taken its place, or a folder's, is refused."""
    from tenure.sandbox import boundary

    return boundary.open_file(path)


class Sink(Protocol):
    @property
    def shown(self) -> str:
        """Its address, without the parts that may be secret."""

    @property
    def send(self) -> Callable[[Sequence[dict[str, Any]]], None]:
        """Takes OCSF events, and returns once they have arrived. Raises OSError or TenureError."""


def open_sinks(host: Host, options: Mapping[str, Any]) -> Sequence[Sink]:
    """The files and SIEMs that `options` name, with the keys of `plugins.audit`. Nobody is contacted yet."""
    from tenure.audit import sinks

    return sinks.open_sinks(host, options)
