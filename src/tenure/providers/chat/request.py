"""A Request in the chat API's format, and the ways in which servers want it changed."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tenure.core.messages import AssistantMessage, Image, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Request
from tenure.core.text import valid_unicode
from tenure.providers.faults import bad_signature, output_cap
from tenure.providers.ids import Renaming, legal_name
from tenure.providers.schemas import Json

_LEAST_CLAUDE_THINKING = 1024  # OpenRouter never sets a smaller budget, and it must fit under the cap
_STRICT = json.JSONDecoder(parse_constant=int)  # int() refuses NaN and Infinity


@dataclass(frozen=True)
class Quirks:
    """What a server has taught us by rejecting a request."""

    max_tokens: int | None = None
    max_tokens_field: str = "max_tokens"
    stream_options: bool = True
    reasoning: bool | None = None  # whether it demands reasoning back, or forbids it; None is as it came
    bad_signatures: frozenset[int] = frozenset()

    def after(self, complaint: str, request: Request) -> "Quirks":
        """The change that may get past `complaint`, if there is one."""
        if bad_signature(complaint):
            signed = {_signature(each) for each in request.messages if isinstance(each, AssistantMessage)}
            return replace(self, bad_signatures=self.bad_signatures | signed)
        if (cap := output_cap(complaint)) and cap < (self.max_tokens or cap + 1):
            return replace(self, max_tokens=cap)
        if re.search(r"use\W+max_completion_tokens", complaint, re.IGNORECASE):
            return replace(self, max_tokens_field="max_completion_tokens")
        if re.search(r"reasoning_content.{0,60}(passed back|missing)|issing\W+reasoning_content", complaint):
            return replace(self, reasoning=True)
        if re.search(r"unsupported|unknown|unrecogni|not (permitted|allowed|supported)", complaint, re.IGNORECASE):
            if "stream_options" in complaint and self.stream_options:
                return replace(self, stream_options=False)
            if re.search(r"\breasoning(_content)?\b", complaint):
                return replace(self, reasoning=False)
        return self


def encode(request: Request, model: str, quirks: Quirks, options: Mapping[str, Any]) -> bytes:
    """`model` is the full `provider:name`. The messages come last, because they are the part that grows."""
    body: Json = {"model": model.partition(":")[2], "stream": True, **options}
    if quirks.stream_options:
        body["stream_options"] = {"include_usage": True}
    if caps := [cap for cap in (body.pop("max_tokens", None), quirks.max_tokens, request.max_output_tokens) if cap]:
        body[quirks.max_tokens_field] = min(caps)
        if min(caps) <= _LEAST_CLAUDE_THINKING and "anthropic/" in model:
            body.pop("reasoning", None)
    if request.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        if request.tools and request.answer_now:
            body["tool_choice"] = "none"
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(each)} for each in request.tools]
    system = [{"role": "system", "content": request.system}] if request.system else []
    body["messages"] = [*system, *_messages(request.messages, model, quirks)]
    return valid_unicode(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()


def _messages(messages: Sequence[Message], model: str, quirks: Quirks) -> Iterator[Json]:
    reasons, renaming = bool(quirks.reasoning), Renaming()
    images: list[Image] = []
    for index, message in enumerate(messages):
        if isinstance(message, UserMessage):
            yield _user(message.text, message.images)
        elif isinstance(message, AssistantMessage):
            sent = _assistant(message, renaming.of_calls(message), model, quirks)
            # A server that has written this field once wants it on every later turn with a call.
            reasons = reasons or "reasoning_content" in sent
            if reasons and message.calls:
                sent.setdefault("reasoning_content", "")
            yield sent
        else:
            yield {
                "role": "tool",
                "tool_call_id": renaming.of_result(message),
                "content": message.text or "(no output)",
            }
            # A result can hold only text, and nothing may come between the results of one reply.
            images += message.images
            if images and not any(isinstance(each, ToolMessage) for each in messages[index + 1 : index + 2]):
                yield _user("The images from the tool results above:", images)
                images = []


def _user(text: str, images: Sequence[Image]) -> Json:
    if not images:
        return {"role": "user", "content": text}
    parts = [{"type": "image_url", "image_url": {"url": f"data:{i.media_type};base64,{i.data}"}} for i in images]
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts] if text else parts}


def _assistant(message: AssistantMessage, ids: Sequence[str], model: str, quirks: Quirks) -> Json:
    ours = message.model == model
    signed = ours and not (quirks.bad_signatures and _signature(message) in quirks.bad_signatures)
    # Several providers reject a turn that has neither text nor calls.
    blank = "" if message.calls else "(no reply)"
    sent: Json = {"role": "assistant", "content": message.text if message.text.strip() else blank}
    if message.calls:
        pairs = zip(message.calls, ids, strict=True)
        sent["tool_calls"] = [_call(call, id) | (call.extra if signed else {}) for call, id in pairs]
    if "reasoning_details" in message.native:
        if signed:
            sent["reasoning_details"] = message.native["reasoning_details"]
    elif ours and quirks.reasoning is not False and (name := message.native.get("reasoning_field")):
        sent[name] = message.thinking
    return sent


def _call(call: ToolCall, id: str) -> Json:
    """Servers parse past calls too, so one bad call would otherwise fail every later request."""
    try:
        valid = isinstance(_STRICT.decode(call.arguments), dict)
    except (ValueError, RecursionError):
        valid = False
    wrapped = {"invalid_json": valid_unicode(call.arguments)} if not valid and call.arguments.strip() else {}
    function = {
        "name": legal_name(call.name),
        "arguments": call.arguments if valid else json.dumps(wrapped),
    }
    return {"id": id, "type": "function", "function": function}


def _signature(message: AssistantMessage) -> int:
    return hash(repr((message.native, [call.extra for call in message.calls])))
