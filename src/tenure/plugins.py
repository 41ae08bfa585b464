"""The types that providers and packs are written with. Tools and checks need only `tenure`."""

from tenure.core.errors import ModelError
from tenure.core.messages import AssistantMessage, Image, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Completion, Model, ModelSettings, Request, ToolSpec, Usage
from tenure.core.packs import Pack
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
    "Request",
    "TextDelta",
    "ThinkingDelta",
    "ToolCall",
    "ToolMessage",
    "ToolSpec",
    "Usage",
    "UserMessage",
]
