"""Leads a very small model through the one job that it can do: read a file, then answer a question about it.

Given a full prompt and every tool, such a model calls tools at random and never stops. So it gets two narrow
steps. If the task names files, it must read one of them; then it answers from the text, with no tools.
"""

import re
import tomllib
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from importlib.resources import files

from tenure.core.errors import ModelError
from tenure.core.jsontext import from_json
from tenure.core.messages import AssistantMessage, Image, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Completion, Request, ToolSpec
from tenure.core.progress import Notice, TextDelta
from tenure.core.text import one_line
from tenure.providers.chat.model import ChatModel
from tenure.providers.constrained import parse_call, reply_schema
from tenure.providers.grammar import Stream, held_to
from tenure.providers.schemas import Json, record

_MOST_BYTES = 6000  # of text in one request: it loses the question in more, and this always fits its window
_MOST_TOKENS = 120  # in one answer
_MOST_RECORD_TOKENS = 1024
# Where an instruction ends and its data begins, such as a log line, whose paths and dotted names are not ours to read.
_INLINE_DATA = re.compile(r"[:\n\[{]|(?<!\S)\d[\d/-]*\s")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?= )|(?=\n)")
_FILE = re.compile(r'<file name="(.*?)">\n(.*?)\n</file>\n\n', re.DOTALL)
# What the kernel adds to a user's message for the sake of capable models.
_NOTES = re.compile(
    r'<context name=".*?</context>|^\[Your answer.*?\.\]$|^\[(?:You|The)[^\n]*\]$', re.DOTALL | re.MULTILINE
)
_PATH = re.compile(
    r"(?![A-Z][a-z]+\.js$)[\w./~-]*(?:\w\w\.[A-Za-z]\w*|\w\.[A-Za-z]\w+)|(?:\.{0,2}|~)(?:/[\w.-]*\w)+|\.[a-z]{2,}"
    r"|README|LICEN[CS]E|COPYING|CHANGELOG|AUTHORS|NOTICE|(?:Make|Docker)file"
)


@dataclass
class _Turn:
    task: str
    files: list[tuple[str, str]]
    images: tuple[Image, ...]
    failure: str = ""
    answer: str = ""
    calls: dict[str, ToolCall] = field(default_factory=dict)


class GuidedModel:
    def __init__(self, inner: ChatModel) -> None:
        self.name = inner.name
        self._inner = inner
        self._prompts = tomllib.loads(files(__package__).joinpath("guided.toml").read_text(encoding="utf-8"))

    async def stream(self, request: Request) -> Stream:
        *earlier, turn = _turns(request.messages)
        naming = turn.task if request.schema is None else _INLINE_DATA.split(turn.task, 1)[0]
        paths = [] if turn.files or turn.calls else _paths(naming[:_MOST_BYTES])
        if paths and any(tool.name == "read_file" for tool in request.tools):
            yield await self._read_one(turn.task, paths, _cap(request, 256))
            return
        if turn.failure:  # asked all the same, it would make the content up
            problem = f"{self.name} can only answer from a file's text, and got none: {one_line(turn.failure, 300)}"
            raise ModelError(f"{problem} Name a file that it can read, or use a more capable model.", "rejected")
        if sum(len(text.encode()) for _, text in turn.files) > _MOST_BYTES:
            yield Notice(f"The small model reads only the first {_MOST_BYTES:,} bytes of what it is given.")
        if request.schema is not None:
            characters, items = (24, 1) if request.answer_now else (120, 4)
            reply = held_to(request, characters, items, lambda shape: self._fill(request, turn, shape))
        elif _is_side_request(request):
            text = UserMessage(_ends(request.messages[0].text))
            reply = self._answer(Request(request.system, (text,), (), _cap(request, _MOST_TOKENS)))
        else:
            messages = self._conversation(earlier, turn)
            reply = self._answer(Request(self._prompts["system"], messages, (), _cap(request, _MOST_TOKENS)))
        async with aclosing(reply):
            async for item in reply:
                yield item

    async def _fill(self, request: Request, turn: _Turn, shape: Json) -> Stream:
        messages = (UserMessage(self._question(turn, "{task}"), turn.images),)
        asking = Request(self._prompts["schema_system"], messages, (), _cap(request, _MOST_RECORD_TOKENS), shape)
        # It cannot learn from a list of faults, so a second try differs by chance and by a narrower grammar.
        async with aclosing(self._inner.stream(asking, temperature=0.7 if request.answer_now else 0)) as items:
            async for item in items:
                yield replace(item, finish="complete") if isinstance(item, Completion) else item

    async def _answer(self, asking: Request) -> Stream:
        written = shown = ""
        async with aclosing(self._inner.stream(asking, temperature=0)) as items:
            async for item in items:
                if not isinstance(item, TextDelta | Completion):
                    yield item
                    continue
                written += item.text if isinstance(item, TextDelta) else ""
                text = _sentences(written, whole=isinstance(item, Completion) and item.finish != "length")
                if isinstance(item, Completion):
                    text = text or written
                if text != shown:
                    yield TextDelta(text.removeprefix(shown))
                    shown = text
                if isinstance(item, Completion):  # never "length": asked to go on, it would only ramble
                    yield replace(item, message=replace(item.message, text=text), finish="complete")

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _read_one(self, task: str, paths: list[str], cap: int) -> Completion:
        """Left to choose, it often invents the file's content or miscopies the path. The grammar allows neither."""
        form = reply_schema([ToolSpec("read_file", "", record(path={"enum": paths}))], None)
        asked, replied = self._prompts["call_example"]
        messages = (UserMessage(asked), AssistantMessage(replied), UserMessage(_ends(task)))
        items = self._inner.stream(Request(self._prompts["call_system"], messages, (), cap, form), temperature=0)
        done = [item async for item in items if isinstance(item, Completion)][-1]
        call = parse_call(done.message.text)
        return replace(done, message=AssistantMessage(calls=(call,) if call else (), model=self.name))

    def _conversation(self, earlier: list[_Turn], turn: _Turn) -> tuple[Message, ...]:
        """The current turn, after as many earlier ones as fit. A new file starts afresh: it confuses two."""
        messages: list[Message] = [UserMessage(self._question(turn), turn.images)]
        for past in [] if turn.files else [each for each in reversed(earlier) if each.answer]:
            longer = [UserMessage(self._question(past)), AssistantMessage(past.answer), *messages]
            if sum(len(message.text.encode()) for message in longer) > _MOST_BYTES * 1.25:
                break
            messages = longer
        return tuple(messages)

    def _question(self, turn: _Turn, form: str = "") -> str:
        if not turn.files:
            return _ends(turn.task)
        share = _MOST_BYTES // len(turn.files)
        parts = [
            self._prompts["file"].format(name=name, text=text.encode()[:share].decode(errors="ignore").strip())
            for name, text in turn.files
        ]
        return "\n\n".join([*parts, (form or self._prompts["question"]).format(task=_ends(turn.task))])


def _cap(request: Request, most: int) -> int:
    return min(most, request.max_output_tokens or most)


def _is_side_request(request: Request) -> bool:
    """A job such as a summary. It brings instructions of its own, short enough to follow."""
    return not request.tools and len(request.messages) == 1 and len(request.messages[0].text) > len(request.system)


def _ends(text: str) -> str:
    """A long text without its middle. Instructions come at one end or the other."""
    data, half = text.encode(errors="replace"), _MOST_BYTES // 2
    return text if len(data) <= _MOST_BYTES else (data[:half] + b"\n[...]\n" + data[-half:]).decode(errors="ignore")


def _turns(messages: Iterable[Message]) -> list[_Turn]:
    turns = [_Turn("", [], ())]
    for message in messages:
        turn = turns[-1]
        if isinstance(message, AssistantMessage):
            turn.answer = message.text
            turn.calls |= {call.id: call for call in message.calls}
        elif isinstance(message, ToolMessage):
            name = _subject(turn.calls[message.call_id])
            turn.images += message.images
            if message.is_error:
                turn.failure = message.text
            else:
                turn.files.append((name, re.sub(r"(?m)^\d+\t", "", message.text)))  # without line numbers
        elif task := _NOTES.sub("", _FILE.sub("", message.text)).strip():
            turns.append(_Turn(task, _FILE.findall(message.text), message.images))
    return turns[1:] or turns


def _sentences(text: str, *, whole: bool) -> str:
    """The finished sentences, each once. A sampling penalty would end its loops too, but garbles copied numbers."""
    pieces = _SENTENCE_END.split(text)
    first: dict[str, str] = {}
    for piece in pieces if whole else pieces[:-1]:
        first.setdefault(piece.strip(), piece)
    return "".join(first.values())


def _subject(call: ToolCall) -> str:
    try:
        return str(from_json(call.arguments)["path"])
    except (ValueError, LookupError, TypeError):  # another model's call, earlier in the session
        return call.name


def _paths(task: str) -> list[str]:
    """The words and quoted phrases that could be a file's name."""
    quoted = re.findall(r"""["'`]([^"'`\n]{1,200}\.\w{1,8})["'`]""", task)
    words = (word.lstrip("\"'`(@").rstrip("\"'`).,;:?!") for word in task.split())
    named = [word for word in words if len(word) < 200 and _PATH.fullmatch(word)]
    return list(dict.fromkeys([*quoted, *(word for word in named if not any(word in each for each in quoted))]))[:8]
