"""A reply as we store it, and back.

`AssistantMessage.native` is kept for ever, so its format is our own. Fields may be added but never changed:

    {"format": 1, "parts": [PART, ...], "fresh_start": true}

The parts are in the order that the model wrote them:

    {"type": "thinking", "text": ..., "signature": ...}    the signature covers the text
    {"type": "redacted", "data": ...}
    {"type": "encrypted", "id": ..., "data": ...}
    {"type": "text", "length": N, MARKS}                   the next N characters of the message's `text`
    {"type": "call"}                                       the next of its `calls`; MARKS are in the call's `extra`

MARKS are any of `id`, `phase` and `thought_signature`. Text and arguments are not copied here, where redaction
could not reach them. `fresh_start` says that the provider refused the signatures of the messages before this one.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart

from tenure.core.messages import AssistantMessage, ToolCall
from tenure.providers.ids import legal_name

FORMAT = 1
_DETAILS = ("phase", "thought_signature")


def stored(response: ModelResponse, model: str, *, fresh_start: bool) -> AssistantMessage:
    # An item's id is accepted back only beside the encrypted reasoning that led to it.
    keep_ids = any(isinstance(part, ThinkingPart) and part.signature for part in response.parts)
    text, thinking, calls = "", [], []
    parts: list[dict[str, Any]] = []
    for part in response.parts:
        if isinstance(part, TextPart):
            text += part.content
            parts.append({"type": "text", "length": len(part.content), **_marks(part, keep_ids)})
        elif isinstance(part, ToolCallPart):
            cut = response.finish_reason not in ("stop", "tool_call") and part is response.parts[-1]
            calls.append(ToolCall(part.tool_call_id, part.tool_name, _arguments(part, cut), _marks(part, keep_ids)))
            parts.append({"type": "call"})
        elif isinstance(part, ThinkingPart):
            thinking.append(part.content)
            parts.extend(_signed(part))
    native = {"format": FORMAT, "parts": parts, **({"fresh_start": True} if fresh_start else {})}
    text = text or (response.provider_details or {}).get("refusal", "")
    return AssistantMessage(text, tuple(calls), "\n\n".join(filter(None, thinking)), model, native)


def _arguments(part: ToolCallPart, cut: bool) -> str:
    if isinstance(part.args, dict):
        return json.dumps(part.args, ensure_ascii=False)
    # A whole call with no arguments streams none. One that was cut before its first must not look like it.
    return part.args or ("" if cut else "{}")


def _marks(part: TextPart | ToolCallPart, keep_id: bool) -> dict[str, Any]:
    marks = {"id": part.id if keep_id else None} | {key: (part.provider_details or {}).get(key) for key in _DETAILS}
    return {key: value for key, value in marks.items() if value}


def _signed(part: ThinkingPart) -> Iterator[dict[str, Any]]:
    if signature := (part.provider_details or {}).get("thought_signature"):
        yield {"type": "thinking", "text": part.content, "signature": signature}
    elif not part.signature:
        return
    elif part.id in ("redacted_thinking", "redacted_content"):
        yield {"type": "redacted", "data": part.signature}
    elif part.id:
        yield {"type": "encrypted", "id": part.id, "data": part.signature}
    else:
        yield {"type": "thinking", "text": part.content, "signature": part.signature}


def replayed(message: AssistantMessage, system: str, *, signed: bool) -> list[ModelResponsePart]:
    """The parts to send back; none if the message said nothing. `system` is the library's name for the provider."""
    if not (message.text.strip() or message.calls):
        return []
    signed = signed and message.native.get("format") == FORMAT
    layout: Sequence[dict[str, Any]] = message.native["parts"] if signed else ()
    if not any(entry["type"] == "text" for entry in layout):
        first_call = next((n for n, entry in enumerate(layout) if entry["type"] == "call"), len(layout))
        layout = [*layout[:first_call], {"type": "text"}, *layout[first_call:]]
    texts = iter(_pieces(message.text, [entry.get("length", 0) for entry in layout if entry["type"] == "text"]))
    calls = (_call(call, call.extra if signed else {}, system) for call in message.calls)

    parts: list[ModelResponsePart] = []
    for entry in layout:
        if entry["type"] == "text":
            # Providers refuse blank text, but Gemini may have put a signature on it.
            if (text := next(texts)).strip() or "thought_signature" in entry:
                parts.append(TextPart(text, **_marked(entry, system)))
        elif part := next(calls, None) if entry["type"] == "call" else _thinking(entry, system):
            parts.append(part)
    parts.extend(calls)
    while parts and isinstance(parts[-1], ThinkingPart):  # reasoning that led to nothing is refused
        parts.pop()
    return parts


def _pieces(text: str, lengths: list[int]) -> Iterator[str]:
    """The last piece takes all that is left, since redaction may have changed the text's length."""
    for length in lengths[:-1]:
        yield text[:length]
        text = text[length:]
    yield text


def _marked(marks: dict[str, Any], system: str) -> dict[str, Any]:
    details = {key: marks[key] for key in _DETAILS if key in marks}
    return {"id": marks.get("id"), "provider_name": system, "provider_details": details or None}


def _call(call: ToolCall, marks: dict[str, Any], system: str) -> ToolCallPart:
    # Arguments that are not a JSON object are sent wrapped in one by the library.
    return ToolCallPart(legal_name(call.name), call.arguments, call.id, **_marked(marks, system))


def _thinking(entry: dict[str, Any], system: str) -> ThinkingPart | None:
    match entry["type"]:
        case "thinking" if system.startswith("google"):
            details = {"thought_signature": entry["signature"]}
            return ThinkingPart(entry["text"], provider_name=system, provider_details=details)
        case "thinking":
            return ThinkingPart(entry["text"], signature=entry["signature"], provider_name=system)
        case "redacted":
            return ThinkingPart("", id="redacted_thinking", signature=entry["data"], provider_name=system)
        case "encrypted":
            return ThinkingPart("", id=entry["id"], signature=entry["data"], provider_name=system)
    return None
