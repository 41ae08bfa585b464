"""Assembles a reply from the chunks of a stream, or from one whole response."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from tenure.core.jsontext import count_values
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Completion, Finish, Usage
from tenure.core.progress import HiddenDelta, TextDelta, ThinkingDelta
from tenure.core.text import valid_unicode
from tenure.providers.schemas import Json

Delta = TextDelta | ThinkingDelta | HiddenDelta

MOST_CALLS = 1000
# What `Reply` raises for JSON of the wrong shape.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refused",
    "refusal": "refused",
}


@dataclass
class _Call:
    index: int | None
    id: str
    name: str = ""
    arguments: str = ""
    extra: Json = field(default_factory=dict)


class Reply:
    def __init__(self, model: str) -> None:
        self.finish_reason = ""
        self.has_choice = False
        self._model = model
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._tags = _ThinkTags()
        self._calls: list[_Call] = []
        self._native: Json = {}
        self._usage: Json = {}
        self._refused = False

    def add(self, chunk: Json) -> list[Delta]:
        self._usage = chunk.get("usage") or self._usage
        if not chunk.get("choices"):
            return []
        self.has_choice = True
        choice = chunk["choices"][0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or choice.get("message") or {}
        arguments = "".join(map(self._add_call, delta.get("tool_calls") or ()))
        for detail in delta.get("reasoning_details") or ():
            _add_detail(self._native.setdefault("reasoning_details", []), detail)
        self._refused = self._refused or bool(delta.get("refusal"))
        return self._keep(self._deltas(delta)) + [HiddenDelta(valid_unicode(arguments))] * bool(arguments)

    def flush(self) -> list[Delta]:
        return self._keep(self._tags.feed("", last=True))

    def completion(self) -> Completion:
        count_values([self._native, *(call.extra for call in self._calls)])
        calls = tuple(ToolCall(c.id, c.name, valid_unicode(c.arguments), c.extra) for c in self._calls)
        text, thinking = (valid_unicode("".join(parts)) for parts in (self._text, self._thinking))
        finish = "refused" if self._refused else _FINISHES.get(self.finish_reason.lower(), "complete")
        message = AssistantMessage(text, calls, thinking, self._model, self._native)
        return Completion(message, _usage(self._usage), finish)

    def _deltas(self, delta: Json) -> Iterator[Delta]:
        if name := next((name for name in ("reasoning_content", "reasoning") if delta.get(name)), None):
            self._native["reasoning_field"] = name
            yield ThinkingDelta(_plain(delta[name]))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            yield from (ThinkingDelta(_plain(part["thinking"])) for part in content if "thinking" in part)
        yield from self._tags.feed(_plain(content))

    def _keep(self, deltas: Iterator[Delta]) -> list[Delta]:
        kept = [delta for delta in deltas if delta.text]
        for delta in kept:
            (self._text if isinstance(delta, TextDelta) else self._thinking).append(delta.text)
        return [type(delta)(valid_unicode(delta.text)) for delta in kept]

    def _add_call(self, fragment: Json) -> str:
        """Returns the arguments that it added."""
        function = fragment.get("function") or {}
        index, id, name = fragment.get("index"), str(fragment.get("id") or ""), function.get("name") or ""
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        call = self._continued(index, id, name, arguments)
        if call is None:
            if not (id or name or arguments):
                return ""
            if len(self._calls) == MOST_CALLS:
                raise ValueError(f"it makes more than {MOST_CALLS:,} calls")
            self._calls.append(call := _Call(index, id))
        call.id = call.id or id
        if name != call.name:  # some servers repeat the name in every fragment
            call.name += name
        call.arguments += arguments
        known = ("index", "id", "type", "function")
        call.extra |= {key: value for key, value in fragment.items() if key not in known and value is not None}
        return arguments

    def _continued(self, index: int | None, id: str, name: str, arguments: str) -> _Call | None:
        """The call that a fragment belongs to. Some servers give every call one index, one id, or neither."""
        same_place = [call for call in self._calls if index is None or call.index == index]
        if not (id or name):
            return next(reversed(same_place or self._calls), None)
        call = next((each for each in reversed(same_place) if not id or each.id in ("", id)), None)
        if call is None:
            return same_place[-1] if same_place and not name else None
        starts_again = name and call.name and (arguments or not id or name != call.name) and is_whole(call.arguments)
        return None if starts_again else call


class _ThinkTags:
    """Separates reasoning in <think> tags from the answer. Only a tag that opens the reply counts."""

    def __init__(self) -> None:
        self._state = "start"
        self._held = ""

    def feed(self, text: str, *, last: bool = False) -> Iterator[Delta]:
        text, self._held = self._held + text, ""
        if self._state == "start":
            if text.lstrip().startswith("<think>"):
                self._state, text = "inside", text.lstrip().removeprefix("<think>")
            elif "<think>".startswith(text.lstrip()) and not last:
                self._held = text
                return
            else:
                self._state = "answer"
        if self._state == "inside":
            thought, closed, text = text.partition("</think>")
            if closed:
                self._state = "after"
            elif not last and (cut := thought.rfind("<")) >= 0 and "</think>".startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            yield ThinkingDelta(thought)
        if self._state == "after" and (text := text.lstrip()):
            self._state = "answer"
        yield TextDelta(text)


def is_whole(arguments: str) -> bool:
    try:
        return arguments.rstrip().endswith("}") and isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _plain(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams each signed block of reasoning in pieces, and wants it back whole."""
    last = details[-1] if details else {}
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    if key and not last.get("signature") and all(last.get(same) == piece.get(same) for same in ("type", "index")):
        joined = (last.get(key) or "") + (piece.get(key) or "")
        last |= {name: value for name, value in piece.items() if value} | {key: joined}
    else:
        details.append(dict(piece))


def _usage(reported: Json) -> Usage:
    details = reported.get("prompt_tokens_details") or {}
    cost = reported.get("cost")
    read = _count(reported.get("prompt_tokens"))
    # Some providers bill reasoning but count it only in the total.
    rest = _count(reported.get("total_tokens")) - read if read else 0
    return Usage(
        model_calls=1,
        input_tokens=read,
        output_tokens=max(_count(reported.get("completion_tokens")), rest),
        cache_read_tokens=_count(details.get("cached_tokens") or reported.get("prompt_cache_hit_tokens")),
        cache_write_tokens=_count(details.get("cache_write_tokens")),
        cost_usd=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
    )


def _count(reported: int | float | str | None) -> int:
    """One that cannot be true counts as left out, and so is estimated."""
    count = float(reported or 0) if isinstance(reported, str) else reported or 0
    return int(count) if 0 <= count < 10**9 else 0
