"""Our request in Pydantic AI's types."""

import base64
from collections.abc import Sequence

from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from tenure.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from tenure.core.model import Request
from tenure.providers.bridge.replies import replayed
from tenure.providers.ids import legal_name, portable


def parameters(request: Request, *, must_call: bool) -> ModelRequestParameters:
    # Not strict: that mode rewrites schemas, and limits how many tools and optional arguments there may be.
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
        )
        for tool in request.tools
    ]
    instructions = [InstructionPart(request.system)] if request.system.strip() else []
    return ModelRequestParameters(
        function_tools=tools,
        instruction_parts=instructions,
        # Unlike `tool_choice`, this gives way where a forced call is banned or would stop the model thinking.
        allow_text_output=not must_call,
        output_mode="text" if request.schema is None else "native",
        output_object=None if request.schema is None else OutputObjectDefinition(request.schema, "reply"),
    )


def history(messages: Sequence[Message], model: str, system: str, *, signed: bool) -> list[ModelMessage]:
    """Signatures go back only if `signed`, only to the `model` that issued them, and never once it has refused them."""
    messages = portable(tuple(messages))
    own = {n: m for n, m in enumerate(messages) if isinstance(m, AssistantMessage) and m.model == model}
    start = max((n for n, message in own.items() if message.native.get("fresh_start")), default=0)

    turns: list[ModelMessage] = []
    for n, message in enumerate(messages):
        last = turns[-1] if turns else None
        if isinstance(message, AssistantMessage):
            parts = replayed(message, system, signed=signed and n in own and n >= start)
            if isinstance(last, ModelResponse):
                last.parts = [*last.parts, *parts]
            elif parts:
                turns.append(ModelResponse(parts, provider_name=system))
        elif isinstance(last, ModelRequest):
            last.parts = [*last.parts, _part(message)]
        else:
            turns.append(ModelRequest([_part(message)]))
    return turns


def narrated(message: Message) -> Message:
    """The message with its calls or its result told as plain text."""
    if isinstance(message, ToolMessage):
        return UserMessage(f"[Result of {message.name}]\n{message.text}", message.images)
    if isinstance(message, AssistantMessage) and message.calls:
        calls = (f"[Called {call.name} with {call.arguments}]" for call in message.calls)
        return AssistantMessage("\n".join([message.text, *calls]).strip())
    return message


def _part(message: UserMessage | ToolMessage) -> UserPromptPart | ToolReturnPart:
    images = [BinaryContent(base64.b64decode(image.data), media_type=image.media_type) for image in message.images]
    text = message.text if message.text.strip() else "(empty)"  # providers refuse blank text
    content: str | list[str | BinaryContent] = [text, *images] if images else text
    if isinstance(message, UserMessage):
        return UserPromptPart(content)
    return ToolReturnPart(
        legal_name(message.name), content, message.call_id, outcome="failed" if message.is_error else "success"
    )
