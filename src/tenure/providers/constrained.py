"""Tool calls for models that have none of their own: the server may only write a call or an answer, in JSON."""

import json
import re
import secrets
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from importlib.resources import files

from tenure.core.jsontext import from_json
from tenure.core.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Completion, Request, ToolSpec
from tenure.core.progress import HiddenDelta, TextDelta
from tenure.core.text import valid_unicode
from tenure.providers.chat.model import ChatModel
from tenure.providers.chat.reply import is_whole
from tenure.providers.grammar import Stream, held_to, loose
from tenure.providers.schemas import Json, nested, record, rooted
from tenure.providers.structured import unwrapped

_ANSWER = re.compile(r'\s*\{\s*"answer"\s*:\s*"')
_CALL = re.compile(r'\s*\{\s*"tool"\s*:\s*"([^"]*)"\s*,?\s*(?:"arguments"\s*:\s*)?(.*)', re.DOTALL)
# As much of a JSON string as can be decoded yet: no half of an escape, nor the first half of a surrogate pair.
_DECODABLE = re.compile(r'(?:[^"\\]+|\\["\\/bfnrt]|\\u(?![dD][89abAB]\w\w(?:\\u?\w{0,3})?\Z)[0-9a-fA-F]{4})*+')


@dataclass(frozen=True)
class ConstrainedModel:
    inner: ChatModel

    @property
    def name(self) -> str:
        return self.inner.name

    def stream(self, request: Request) -> Stream:
        if request.schema is not None:
            characters, items = (200, 5) if _ran_on(request) else (1000, 50)  # where the schema sets no limit
            return held_to(request, characters, items, lambda shape: self._ask(request, shape))
        return self._ask(request, {"type": "string"}) if request.tools else self.inner.stream(request)

    async def aclose(self) -> None:
        await self.inner.aclose()

    async def _ask(self, request: Request, shape: Json) -> Stream:
        form = reply_schema(() if request.answer_now else request.tools, shape)
        plain = Request(_system(request), tuple(_as_text(request)), (), request.max_output_tokens, form)
        answer = _Answer()
        async with aclosing(self.inner.stream(plain)) as items:
            async for item in items:
                if isinstance(item, TextDelta):
                    text = answer.feed(item.text) if request.schema is None else ""
                    if text or not answer.started:
                        yield TextDelta(text) if text else HiddenDelta(item.text)
                elif not isinstance(item, Completion):
                    yield item
                elif call := parse_call(item.message.text):
                    yield replace(item, message=replace(item.message, text="", calls=(call,)))
                elif answer.started:
                    yield replace(item, message=replace(item.message, text=answer.text))
                elif request.schema is None:  # the server ignored the grammar
                    yield TextDelta(item.message.text)
                    yield item
                else:  # never "length": under a grammar it cannot go on, only start again
                    text = unwrapped(item.message.text, "answer")
                    yield TextDelta(text)
                    finish = "complete" if item.finish == "length" else item.finish
                    yield Completion(replace(item.message, text=text), item.usage, finish)


def reply_schema(tools: Sequence[ToolSpec], answer: Json | None) -> Json:
    """Allows a call to one of `tools`, or an answer of the given shape."""
    definitions: Json = {}
    forms = [
        record(tool={"const": tool.name}, arguments=nested(loose(tool.parameters), f"t{index}_", definitions))
        for index, tool in enumerate(tools)
    ]
    if answer is not None:
        forms.append(record(answer=nested(answer, "answer_", definitions)))
    return rooted({"anyOf": forms}, definitions)


def parse_call(text: str) -> ToolCall | None:
    """The call in a reply. One that was cut off keeps its broken arguments, so that the model is told."""
    found = _CALL.match(text)
    if not found:
        return None
    try:
        arguments = json.dumps(from_json(text).get("arguments", {}), ensure_ascii=False)
    except ValueError:
        arguments = found[2] or "{"
    return ToolCall(f"call_{secrets.token_hex(8)}", found[1], valid_unicode(arguments))


class _Answer:
    """Decodes the answer's text while the JSON around it is still arriving."""

    def __init__(self) -> None:
        self.started = False
        self.text = ""
        self._pending = ""

    def feed(self, piece: str) -> str:
        self._pending += piece
        if not self.started and (opening := _ANSWER.match(self._pending)):
            self.started, self._pending = True, self._pending[opening.end() :]
        if not (self.started and (ready := _DECODABLE.match(self._pending))):
            return ""
        self._pending = self._pending[ready.end() :]
        text = valid_unicode(json.loads(f'"{ready[0]}"', strict=False))
        self.text += text
        return text


def _ran_on(request: Request) -> bool:
    """Whether the last answer was cut off, which is the only way for a grammar to yield broken JSON."""
    last = next((each.text for each in reversed(request.messages) if isinstance(each, AssistantMessage)), "")
    return request.answer_now and bool(re.match(r'\s*\{\s*"answer"', last)) and not is_whole(last)


def _system(request: Request) -> str:
    rules = files(__package__).joinpath("constrained.txt").read_text(encoding="utf-8")
    rules = rules if request.schema is None else rules.replace('"TEXT"', "JSON_VALUE")
    tools = (f"- {t.name}: {t.description}\n  {json.dumps(t.parameters, ensure_ascii=False)}" for t in request.tools)
    return f"{request.system}\n\n{rules}".lstrip() + "\n".join(tools)


def _as_text(request: Request) -> list[Message]:
    """Only two roles, taking turns, because many such models' templates allow nothing else."""
    plain: list[Message] = []
    for message in request.messages:
        if isinstance(message, AssistantMessage):
            calls = [f'{{"tool": {json.dumps(c.name)}, "arguments": {c.arguments or "{}"}}}' for c in message.calls]
            answer = json.dumps(message.text, ensure_ascii=False) if request.schema is None else message.text
            plain.append(AssistantMessage("\n".join(calls) or f'{{"answer": {answer}}}'))
            continue
        text, images = message.text, message.images
        if isinstance(message, ToolMessage):
            tag = "error" if message.is_error else "result"
            text = f'<{tag} tool="{message.name}">\n{text}\n</{tag}>'
        if plain and isinstance(last := plain[-1], UserMessage):
            plain[-1] = UserMessage(f"{last.text}\n\n{text}", last.images + images)
        else:
            plain.append(UserMessage(text, images))
    return plain
