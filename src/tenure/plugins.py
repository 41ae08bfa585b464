"""The types that providers and packs are written with. Tools and checks need only `tenure`."""

from collections.abc import Iterator
from contextlib import contextmanager

from tenure.core.errors import ModelError
from tenure.core.messages import AssistantMessage, Image, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Completion, Model, ModelSettings, Request, ToolSpec, Usage
from tenure.core.packs import Pack
from tenure.core.plugins import Host, Records
from tenure.core.progress import TextDelta, ThinkingDelta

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
    "TextDelta",
    "ThinkingDelta",
    "ToolCall",
    "ToolMessage",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "open_host",
]


@contextmanager
def open_host(name: str) -> Iterator[Host]:
    """For a pack's command: the Host of the plugin `name`, for the user whom the command acts for."""
    from tenure.cli.command import open_system

    with open_system() as system:
        yield system.host_of(name)
