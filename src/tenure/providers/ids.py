"""Call ids and names that all providers take. Nine letters and digits meet the strictest known rule, Mistral's."""

import hashlib
import re
import string
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from tenure.core.messages import AssistantMessage, Message, ToolMessage

_ALPHABET = string.ascii_letters + string.digits
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class Renaming:
    """Names each call and its result alike. A new id depends only on what precedes it, so prefixes stay equal."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._unanswered: dict[str, list[str]] = {}

    def of_calls(self, message: AssistantMessage) -> list[str]:
        if message.calls:
            self._unanswered = {}
        ids = []
        for call in message.calls:
            fresh = _digest(call.id)
            while fresh in self._taken:
                fresh = _digest(fresh)
            self._taken.add(fresh)
            self._unanswered.setdefault(call.id, []).append(fresh)
            ids.append(fresh)
        return ids

    def of_result(self, message: ToolMessage) -> str:
        waiting = self._unanswered.get(message.call_id)
        return waiting.pop(0) if waiting else _digest(message.call_id)


def portable(messages: Iterable[Message]) -> tuple[Message, ...]:
    renaming, renamed = Renaming(), list[Message]()
    for message in messages:
        if isinstance(message, AssistantMessage):
            pairs = zip(message.calls, renaming.of_calls(message), strict=True)
            message = replace(message, calls=tuple(replace(call, id=id) for call, id in pairs))
        elif isinstance(message, ToolMessage):
            message = replace(message, call_id=renaming.of_result(message))
        renamed.append(message)
    return tuple(renamed)


@lru_cache(4096)  # every request holds all the calls before it
def _digest(text: str) -> str:
    digest = hashlib.blake2s(text.encode(errors="surrogatepass"), digest_size=9).digest()
    return "".join([_ALPHABET[byte % len(_ALPHABET)] for byte in digest])


def legal_name(tool: str) -> str:
    """A model may have made up a name that providers refuse to see in a history."""
    return _NOT_IN_A_NAME.sub("_", tool)[:64] or "unnamed"
