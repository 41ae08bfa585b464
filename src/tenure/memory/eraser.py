"""Takes the sentences that state some memories out of a conversation. Calls to other tools stay as they were."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from itertools import chain
from typing import Any

from tenure.core import events as ev
from tenure.core.memory import Memory
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.memory.episodes import ERASED, OWN_TOOLS
from tenure.memory.likeness import SENTENCE_GAP, content, sentences

Erase = Callable[[str], str]


class Nearness(IntEnum):
    """Of a conversation to a memory. The nearer it is, the less likeness a sentence needs to be erased."""

    FAR = 1  # it has all the terms
    SEEN = 2  # or no others, or one of its codes: the answer to a question about it
    NEAR = 3  # or most of them


@dataclass(frozen=True)
class _Statement:
    """One sentence of a memory."""

    terms: frozenset[str]
    whole: bool  # the memory has no other

    def is_in(self, terms: set[str], nearness: Nearness) -> bool:
        shared = self.terms & terms
        if shared == self.terms and (len(shared) >= 3 or (self.whole and shared == terms)):
            return True
        if shared and nearness >= Nearness.SEEN and (shared == terms or any(map(is_code, shared))):
            return True
        return nearness is Nearness.NEAR and len(shared) >= 2 and 2 * len(shared) > len(self.terms)


class Eraser:
    def __init__(self, gone: Mapping[Memory, Mapping[str, Nearness]]) -> None:
        """Each memory comes with the sessions that know of it. A fact is also looked for in all others."""
        self.erased: set[str] = set()  # sentences
        self._labels = {label for memory in gone for label in (memory.path, memory.name)}
        self._by_session: dict[str, list[tuple[_Statement, Nearness]]] = defaultdict(list)
        anywhere = set()
        for memory, sessions in gone.items():
            parts = sentences(memory.text) if sessions or not memory.thread else []
            statements = [_Statement(terms, len(parts) == 1) for each in parts if (terms := frozenset(content(each)))]
            anywhere.update([] if memory.thread else statements)  # a turn may be small talk
            for session, nearness in sessions.items():
                self._by_session[session] += [(each, nearness) for each in statements]
        counts = Counter(term for each in anywhere for term in each.terms)
        self._by_rarest: dict[str, list[_Statement]] = defaultdict(list)
        for statement in anywhere:
            self._by_rarest[min(statement.terms, key=counts.__getitem__)].append(statement)

    def text(self, text: str, session: str = "") -> str:
        return "\n".join(ERASED if self._lists_one(line) else self._line(line, session) for line in text.split("\n"))

    def typed(self, text: str) -> str:
        """For a copy of what the user typed, once the conversations have been read."""
        parts = SENTENCE_GAP.split(text)
        return self.text("".join(ERASED if part.strip() in self.erased else part for part in parts))

    def event(self, event: ev.Event, session: str = "") -> ev.Event:
        erase = partial(self.text, session=session)
        match event:
            case ev.RunStarted():
                return replace(event, task=erase(event.task))
            case ev.Steered() | ev.Recalled():
                return replace(event, text=erase(event.text))
            case ev.Briefed() if event.sections.get("profile"):
                return replace(event, sections=event.sections | {"profile": self.text(event.sections["profile"])})
            case ev.Replied():
                return replace(event, message=_message(event.message, erase))
            case ev.Compacted():
                return replace(event, digest=erase(event.digest), summary=erase(event.summary))
            case ev.RunEnded():
                return replace(event, output=_json_or_text(event.output, erase), error=erase(event.error))
        return _of_oversight(_of_call(event, erase), erase)

    def _lists_one(self, line: str) -> bool:
        return line.startswith("- [") and line[3:].partition(", ")[0] in self._labels

    def _line(self, line: str, session: str) -> str:
        parts = SENTENCE_GAP.split(line)
        for place in range(0, len(parts), 2):
            terms = set(content(parts[place].replace(ERASED, "")))
            far = ((each, Nearness.FAR) for term in terms for each in self._by_rarest.get(term, ()))
            if any(each.is_in(terms, nearness) for each, nearness in chain(self._by_session.get(session, ()), far)):
                self.erased.add(parts[place].strip())
                parts[place] = ERASED
        return "".join(parts)


def is_code(term: str) -> bool:
    """Such as a phone or account number, which tells all by itself. A year does not, nor sha256."""
    return len(term) > 4 and sum(map(str.isdigit, term)) >= 4


def _of_call(event: ev.Event, erase: Erase) -> ev.Event:
    match event:
        case ev.CallFinished() if event.tool in OWN_TOOLS:
            display = _values(event.display, erase)
            return replace(event, text=erase(event.text), summary=erase(event.summary), display=display)
        case ev.CallFinished():  # episodes are made from this summary; the intent keeps its own
            return replace(event, summary=erase(event.summary))
        case ev.CallStarted() if event.tool in OWN_TOOLS:
            return replace(event, summary=erase(event.summary))
        case ev.ApprovalRequested() if event.tool in OWN_TOOLS:
            arguments = _values(event.arguments, erase)
            return replace(event, arguments=arguments, summary=erase(event.summary), preview=erase(event.preview))
    return event


def _of_oversight(event: ev.Event, erase: Erase) -> ev.Event:
    match event:
        case ev.Assigned():
            checks = (
                replace(c, value=_json_or_text(c.value, erase)) if c.kind == "expected" else c for c in event.checks
            )
            return replace(event, checks=tuple(checks))
        case ev.Checked():
            return replace(event, output=erase(event.output), detail=erase(event.detail))
        case ev.Continued(reason="failed_check"):
            return replace(event, note=erase(event.note))
        case ev.Violated() | ev.Administered():
            return replace(event, detail=erase(event.detail))
        case ev.Intervened():
            return replace(event, text=erase(event.text))
        case ev.Declined():
            return replace(event, reason=erase(event.reason))
        case ev.TierChanged():
            return replace(event, why=erase(event.why))
    return event


def _message(message: AssistantMessage, erase: Erase) -> AssistantMessage:
    calls = tuple(
        replace(call, arguments=_json_or_text(call.arguments, erase)) if _is_own(call) else call
        for call in message.calls
    )
    new = replace(message, text=_json_or_text(message.text, erase), thinking=erase(message.thinking), calls=calls)
    # The provider's own form repeats the words, and is signed, so it cannot be edited.
    return message if new == message else replace(new, native={})


def _is_own(call: ToolCall) -> bool:
    wrapped = call.name == "call_tool" and _parsed(call.arguments)
    return (wrapped.get("name") if isinstance(wrapped, dict) else call.name) in OWN_TOOLS


def _json_or_text(text: str, erase: Erase) -> str:
    """JSON stays JSON, since programs and providers read it."""
    if not isinstance(value := _parsed(text), dict | list | str):
        return erase(text)
    return text if (new := _values(value, erase)) == value else json.dumps(new, ensure_ascii=False)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _values(value: Any, erase: Erase) -> Any:
    if isinstance(value, dict):
        return {key: _values(each, erase) for key, each in value.items()}
    if isinstance(value, list):
        return [_values(each, erase) for each in value]
    return erase(value) if isinstance(value, str) else value
