"""A Model that streams from an OpenAI-compatible server."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

import httpx

from tenure.core.errors import ModelError
from tenure.core.model import Completion, Request
from tenure.core.progress import Notice, Progress
from tenure.core.text import one_line
from tenure.providers.chat.reply import MALFORMED, Delta, Reply
from tenure.providers.chat.request import Quirks, encode
from tenure.providers.chat.server import Server
from tenure.providers.faults import masked
from tenure.providers.prices import counted, priced
from tenure.providers.structured import Way

LARGEST_RESPONSE = 200_000_000  # bytes, decompressed; a stream spends some hundreds on each token
_LARGEST_REFUSAL = 1_000_000  # bytes that are read of one
_MOST_OTHER_LINES = 100_000  # of a response that is no stream
_MOST_ADAPTATIONS = 4
_LARGER_WINDOW = (
    "Give the server a larger window, 32768 or more: OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, "
    "or the context length in LM Studio."
)


class ChatModel:
    def __init__(self, name: str, server: Server, options: Mapping[str, Any], *, blind: bool = False) -> None:
        """`options` join the body of every request. A `blind` model is known to have no vision."""
        self.name = name
        self._server = server
        self._url = httpx.URL(server.at("chat/completions"))
        self._options = dict(options)
        self._blind = blind
        self._client = server.client()
        self._quirks = Quirks()
        self._warned = False

    def best_way(self, request: Request) -> Way:
        """On most servers `response_format` rules calls out, yet it is all that holds a small model to a schema."""
        if not request.tools:
            return Way.NATIVE
        return Way.NATIVE | Way.TOOL if request.answer_now else Way.FORCED_TOOL  # the tools stay, for the cache

    async def stream(
        self, request: Request, *, must_call: bool = False, **options: Any
    ) -> AsyncGenerator[Progress | Completion, None]:
        if must_call:
            options["tool_choice"] = "required"
        # Ollama drops the image without a word, and the model then makes up what it shows.
        if self._blind and any(getattr(message, "images", ()) for message in request.messages):
            raise ModelError(f"{self.name} cannot see images. Choose a model with vision.", "image")
        reply = Reply(self.name)
        try:
            response = await self._send(request, options | self._options)
            async with aclosing(response), aclosing(self._read(response, reply)) as deltas:
                async for delta in deltas:
                    yield delta
            for delta in reply.flush():
                yield delta
            completion = reply.completion()
        except httpx.RequestError as error:
            raise self._server.broken(error, self.name) from None
        except MALFORMED as error:
            problem = f"{self.name} sent a reply that cannot be read ({one_line(masked(str(error)))})"
            raise ModelError(f"{problem}. Check that the server is OpenAI-compatible.", "transient") from error
        read = completion.usage.input_tokens
        if not self._warned and read * 6 <= len(response.request.content) and _was_cut(request, read):
            self._warned = True
            yield Notice(f"{self.name} read only {read:,} tokens of the request and dropped the rest. {_LARGER_WINDOW}")
        usage = counted(completion.usage, request, completion.message)
        yield replace(completion, usage=priced(usage, self.name, self._server.url) if usage.cost_usd is None else usage)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _send(self, request: Request, options: Mapping[str, Any]) -> httpx.Response:
        """Send, and send again for as long as the server's complaint is one that changing the request can meet."""
        url, headers = self._url, {"Content-Type": "application/json"}
        body = encode(request, self.name, self._quirks, options)
        for _ in range(_MOST_ADAPTATIONS + 1):
            sending = self._client.build_request("POST", url, content=body, headers=headers)
            response = await self._client.send(sending, stream=True)
            if response.is_success:
                return response
            complaint = await _start_of(response)
            if response.status_code not in (400, 422):
                break
            self._quirks = self._quirks.after(complaint[:20_000], request)
            rejected, body = body, encode(request, self.name, self._quirks, options)
            if body == rejected:
                break
        raise self._server.refusal(response.status_code, complaint, response.headers, self.name)

    async def _read(self, response: httpx.Response, reply: Reply) -> AsyncGenerator[Delta, None]:
        ended, streamed, other = False, False, []
        async with aclosing(_lines(response, self.name)) as lines:
            async for line in lines:
                label, _, data = line.partition(":")
                if label not in ("data", "error"):
                    other += [line] * bool(label.strip() and not streamed)  # with no label, it keeps the line alive
                    if len(other) > _MOST_OTHER_LINES:
                        raise self._server.foreign(self.name)
                elif ended := data.strip() == "[DONE]":
                    await _drain(lines)
                    break
                elif data.strip():
                    streamed = True
                    for delta in reply.add(self._chunk(data, failed=label == "error")):
                        yield delta
        whole = "\n".join(other).strip()
        if not streamed and whole.startswith("<"):
            raise self._server.foreign(self.name)
        if not streamed and whole.startswith("{"):
            ended = True
            for delta in reply.add(self._chunk(whole)):
                yield delta
        if not (ended or reply.finish_reason):
            raise ModelError(f"{self.name} broke off in the middle of its reply. Try again.", "transient")
        if not reply.has_choice or reply.finish_reason == "error":
            raise ModelError(f"{self.name} failed to reply, and gave no reason. Try again.", "transient")

    def _chunk(self, data: str, *, failed: bool = False) -> dict[str, Any]:
        chunk: dict[str, Any] = {"error": data} if failed else json.loads(data)
        error = chunk.get("error") or (chunk.get("choices") or [{}])[0].get("error")
        if error := chunk if chunk.get("object") == "error" else error:
            code = str(error.get("code")) if isinstance(error, dict) else ""
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else None
            raise self._server.refusal(status, error if isinstance(error, str) else json.dumps(error), {}, self.name)
        return chunk


async def _start_of(response: httpx.Response) -> str:
    body = b""
    async with aclosing(response):
        async for data in response.aiter_bytes():
            if len(body := body + data) >= _LARGEST_REFUSAL:
                break
    return body[:_LARGEST_REFUSAL].decode(response.encoding or "utf-8", "replace")


async def _lines(response: httpx.Response, model: str) -> AsyncGenerator[str, None]:
    """Unlike httpx's own, this doesn't split at U+2028 and its kin, which JSON strings may hold."""
    pending, size = bytearray(), 0
    async for data in response.aiter_bytes():
        if (size := size + len(data)) > LARGEST_RESPONSE:
            raise ModelError(f"{model} sent more than {LARGEST_RESPONSE // 10**6} MB. Check the server.", "rejected")
        pending += data
        if b"\n" in data:
            *lines, pending = pending.split(b"\n")
            for line in filter(None, lines):
                yield line.decode("utf-8-sig", "replace")
    yield pending.decode("utf-8-sig", "replace")


async def _drain(lines: AsyncIterator[str]) -> None:
    """Only a response that was read to its end leaves the connection fit for the next call."""
    with suppress(TimeoutError, httpx.TransportError, ModelError):
        async with asyncio.timeout(0.25):
            async for _ in lines:
                pass


def _was_cut(request: Request, read: int) -> bool:
    """A token is about four characters. Counting words as well spares text that is mostly padding."""
    texts = [request.system, *(message.text for message in request.messages)]
    texts += [f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools]
    if read < 256 or read * 6 > sum(map(len, texts)):
        return False
    return read < sum(len(re.findall(r"\w+", text)) for text in texts)
