"""Makes a call that the gate has allowed, and turns what comes back into a tool's result."""

import asyncio
import base64
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import mcp_types as types
from mcp import Client

from tenure.core.context import Context
from tenure.core.effects import Effect
from tenure.core.errors import ToolError
from tenure.core.messages import Image
from tenure.core.text import map_text
from tenure.core.tools import Arguments, ToolResult
from tenure.mcp import attending, questions
from tenure.mcp.connection import Connection, Work, paged
from tenure.mcp.exchange import Exchange
from tenure.mcp.questions import Question

MOST_IMAGES = 8  # of one result


@dataclass(frozen=True)
class Caller:
    connection: Connection
    context: Context
    about: str  # the call, for a person who is asked a question during it

    async def call(self, name: str, arguments: Arguments) -> ToolResult:
        return await self._make(lambda client, its: client.call_tool(name, arguments, progress_callback=its.progress))

    async def resource(self, uri: str) -> ToolResult:
        return await self._make(lambda client, _: client.read_resource(uri))

    async def prompt(self, name: str, arguments: dict[str, str]) -> ToolResult:
        return await self._make(lambda client, _: client.get_prompt(name, arguments))

    async def resources(self) -> ToolResult:
        async def work(client: Client, _: Exchange) -> list[dict[str, Any]]:
            fixed = await paged(client.list_resources, "resources")
            templates = await paged(client.list_resource_templates, "resource_templates")
            found = {str(each.uri): each for each in fixed} | {each.uri_template: each for each in templates}
            return [{"uri": uri, "type": each.mime_type or "", **_titled(each)} for uri, each in found.items()]

        return self._listed("resources", await self.connection.look_up(work))

    async def prompts(self) -> ToolResult:
        async def work(client: Client, _: Exchange) -> list[dict[str, Any]]:
            return [
                _titled(each)
                | {"arguments": [_titled(a) | {"required": bool(a.required)} for a in each.arguments or ()]}
                for each in {each.name: each for each in await paged(client.list_prompts, "prompts")}.values()
            ]

        return self._listed("prompts", await self.connection.look_up(work))

    async def answer(self, question: Question, values: dict[str, Any] | None) -> ToolResult:
        """None declines."""
        if not (held := self.connection.questions.pop((self.context.session, question.id), None)):
            if values is None:
                return ToolResult("The server no longer waited for an answer.")
            text = (
                "The call that asked this has ended meanwhile, unfinished. Make it again with the same arguments: "
                "the same question then gets this answer."
            )
            return ToolResult(text, {questions.KEPT: {question.id: values}})
        exchange, asked = held
        late = "The server had stopped waiting for this answer, and went on without it.\n" * asked.reply.done()
        asked.answer(attending.reply(question, values))
        result = await self._attend(exchange)
        return replace(result, text=late + result.text)

    async def _make(self, work: Work[Any]) -> ToolResult:
        effects = self.context.effects
        repeatable = effects.idempotent or effects.effect is Effect.READ
        return await self._attend(await self.connection.begin(self.context.session, work, repeatable=repeatable))

    async def _attend(self, exchange: Exchange) -> ToolResult:
        attended = await attending.attend(self.connection, exchange, self.context, self.about)
        if question := attended.question:
            result = ToolResult(question.for_model(), {questions.ASKED: vars(question), "note": "has a question"})
        elif attended.fault:
            result = ToolResult(attended.fault, is_error=True)
        else:
            result = await asyncio.to_thread(self._result, attended.result)
        return replace(result, display=result.display | {questions.USED: attended.used}) if attended.used else result

    def _listed(self, kind: str, found: list[dict[str, Any]]) -> ToolResult:
        found = map_text(found, self.connection.masks)
        text = "\n".join(json.dumps(each, ensure_ascii=False) for each in found) or f"It has no {kind}."
        return ToolResult(text, {kind: found} if self.context.settings.direct else {})

    def _result(self, result: Any) -> ToolResult:
        pieces, images = list(_pieces(result)), list[Image]()
        texts = [each if isinstance(each, str) else _image(each, images) for each in pieces]
        failed, masks = bool(getattr(result, "is_error", False)), self.connection.masks
        text = "\n".join(texts)
        return ToolResult(masks.in_error(text) if failed else masks(text), images=tuple(images), is_error=failed)


def _titled(thing: Any) -> dict[str, Any]:
    return {"name": thing.name, "description": (thing.description or "")[:1000]}


def _pieces(result: Any) -> Iterator[str | bytes]:
    """Texts, and the data of images."""
    if isinstance(result, types.ReadResourceResult):
        yield from map(_resource, result.contents)
    elif isinstance(result, types.GetPromptResult):
        roles = {each.role for each in result.messages}
        for message in result.messages:
            yield from [f"[{message.role}]"] * (roles != {"user"})
            yield from _blocks([message.content])
    else:
        yield from _blocks(result.content)
        if result.structured_content is not None and not any(each.type == "text" for each in result.content):
            yield json.dumps(result.structured_content, ensure_ascii=False)


def _blocks(blocks: Iterable[Any]) -> Iterator[str | bytes]:
    for block in blocks:
        if block.type == "text":
            yield block.text
        elif block.type == "resource":
            yield from (f"[The resource {block.resource.uri}]", _resource(block.resource))
        elif block.type == "resource_link":
            yield f"[A link to the resource {block.uri}: {block.description or block.name}]"
        else:
            yield _binary(block.data, block.mime_type)


def _resource(contents: Any) -> str | bytes:
    if isinstance(contents, types.TextResourceContents):
        return contents.text
    return _binary(contents.blob, contents.mime_type or "")


def _binary(encoded: str, kind: str) -> str | bytes:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return f"[Damaged data of the type {kind}]"
    if kind.startswith("image/") and "svg" not in kind:
        return data
    if kind.startswith("text/") or kind.endswith(("json", "xml")):
        return data.decode(errors="replace")
    return f"[{len(data):,} bytes of {kind or 'an unknown type'}, which cannot be shown]"


def _image(data: bytes, images: list[Image]) -> str:
    """Adds it to `images`, unless a provider would reject it."""
    from tenure.tools.files.images import load_image

    if len(images) == MOST_IMAGES:
        return f"[An image is left out: a result shows {MOST_IMAGES} at most.]"
    try:
        image, about = load_image(io.BytesIO(data), "This")
    except ToolError as error:
        return f"[{error}]"
    images.append(image)
    return f"[{about}]"
