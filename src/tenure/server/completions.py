"""What a client of OpenAI's chat API asks for, in Tenure's terms."""

import base64
import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tenure.app import preparing
from tenure.app.structured import Shape, shape_of
from tenure.app.system import System
from tenure.app.uploads import plain_name
from tenure.core import events as ev
from tenure.core.errors import InputError
from tenure.server.errors import RefusedError

MOST_FILES = 20
LONGEST_INSTRUCTIONS = 100_000  # characters
EARLIER = "The conversation so far, as the user's chat program has it:"


class _Lenient(BaseModel):
    """Clients send many settings that mean nothing for an agent."""

    model_config = ConfigDict(extra="ignore")


class Image(_Lenient):
    url: str


class File(_Lenient):
    filename: str | None = None
    file_data: str | None = None


class Part(_Lenient):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: Image | str | None = None
    file: File | None = None


class ChatMessage(_Lenient):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def parts(self) -> list[Part]:
        return self.content if isinstance(self.content, list) else [Part(type="text", text=self.content)]

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (each.text or each.refusal for each in self.parts)))


class JsonSchema(_Lenient):
    definition: dict[str, Any] = Field({}, alias="schema")


class ResponseFormat(_Lenient):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(_Lenient):
    include_usage: bool | None = None


class ChatRequest(_Lenient):
    model: str = Field(description="`assistant`, or a specialist's name.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=10_000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = None
    n: Literal[1] | None = None
    tool_choice: Literal["auto", "none"] | None = Field(None, description="The agent calls its own tools, not yours.")


@dataclass(frozen=True)
class Asked:
    instructions: str
    earlier: Sequence[ChatMessage]
    latest: Sequence[ChatMessage]  # the user's, since the last answer

    @property
    def task(self) -> str:
        text = "\n\n".join(each.text for each in self.latest).strip()
        return text or ("See what I attached." if any(_files(self.latest)) else "")


def asked_in(request: ChatRequest) -> Asked:
    instructions = "\n\n".join(each.text for each in request.messages if each.role in ("system", "developer"))
    if len(instructions) > LONGEST_INSTRUCTIONS:
        raise _refused(f"The system messages are longer than {LONGEST_INSTRUCTIONS:,} characters.")
    turns = [each for each in request.messages if each.role not in ("system", "developer")]
    start = max((place + 1 for place, each in enumerate(turns) if each.role != "user"), default=0)
    if start == len(turns):
        raise _refused("The last message must be the user's.")
    return Asked(instructions.strip(), turns[:start], turns[start:])


def shape_in(request: ChatRequest) -> Shape | None:
    if not (wanted := request.response_format) or wanted.type == "text":
        return None
    if wanted.type == "json_schema" and not wanted.json_schema:
        raise RefusedError(400, "The type json_schema needs a `json_schema` with a `schema`.", param="response_format")
    given = wanted.json_schema.definition if wanted.json_schema and wanted.type == "json_schema" else None
    return shape_of(given or {"type": "object"}, "The response_format")


def digest(agent: str, turns: Sequence[ChatMessage]) -> str:
    """Of a history as a client would send it back. System messages are left out, since many hold the time."""
    said = [(each.role, _as_kept(each), list(_files([each]))) for each in turns]
    return hashlib.sha256(json.dumps([agent, said]).encode()).hexdigest()


def opening(me: System, asked: Asked, known: bool) -> list[ev.Event]:
    """The files that were sent and, unless the session is `known`, the history. Blocks."""
    if len(files := list(_files(asked.latest))) > MOST_FILES:
        raise _refused(f"A message can hold {MOST_FILES} files at most.")
    if known or not asked.earlier:
        return [_attached(me, *each) for each in files]
    turns = "\n".join(f"<{each.role}>\n{each.text}\n</{each.role}>" for each in asked.earlier if each.text)
    if len(turns) > preparing.LONGEST_TASK:
        raise _refused(f"The history is longer than {preparing.LONGEST_TASK:,} characters. Start a new chat.")
    files = [*_files(asked.earlier), *files][-MOST_FILES:]
    # Those answers may repeat what a page or a file said, and nothing tells which.
    history = ev.Recalled(f"{EARLIER}\n{turns}", untrusted=True, plugin="chat client")
    return [history, *(_attached(me, *each) for each in files)]


def _as_kept(message: ChatMessage) -> str:
    """Some clients keep the reasoning in front of an answer, and some change the white space."""
    text = message.text.lstrip()
    if message.role == "assistant" and (tag := re.match("<(think|details)", text)):
        text = text.partition(f"</{tag[1]}>")[2] or text
    return " ".join(text.split())


def _files(messages: Sequence[ChatMessage]) -> Iterator[tuple[str, str]]:
    """Each one's name, and its data as it was sent."""
    for part in (part for each in messages for part in each.parts):
        if part.type == "image_url" and (image := part.image_url):
            yield "image", image if isinstance(image, str) else image.url
        elif part.type == "file" and part.file and part.file.file_data:
            yield plain_name(part.file.filename or ""), part.file.file_data
        elif part.type not in ("text", "refusal"):
            raise _refused(f"This part of type {part.type[:40]!r} cannot be read. Send text, image_url or file_data.")


def _attached(me: System, name: str, data: str) -> ev.Attached:
    try:
        content = base64.b64decode("".join(data.rpartition(";base64,")[2].split()), validate=True)
    except ValueError:
        raise _refused("Send each image or file as base64, in a data: URL. The server fetches no address.") from None
    with tempfile.TemporaryDirectory(dir=me.home) as folder:
        (path := Path(folder, name)).write_bytes(content)
        try:
            return replace(preparing.attach(me, [path])[0], name=name)
        except InputError as error:
            raise _refused(str(error).replace(str(path), name)) from None


def _refused(text: str) -> RefusedError:
    return RefusedError(400, text, param="messages")
