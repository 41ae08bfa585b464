"""The parts of a conversation, their sizes, and their shortened forms."""

import json
import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tenure.core import events as ev
from tenure.core.messages import AssistantMessage, Message, ToolCall
from tenure.core.text import map_text, one_line
from tenure.kernel.notes import note

BYTES_PER_TOKEN = 3  # on the safe side for English and code; the provider's own counts then correct it
IMAGE_TOKENS = 1600
LONGEST_OLD_ARGUMENT = 200  # characters

CUT_MARK = re.compile(r"\[\d+ characters cut from #\d+")


def tokens(text: str) -> int:
    return math.ceil(len(text if text.isascii() else text.encode()) / BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Piece:
    ref: int  # its event's place in the session, by which the model can read the original
    event: ev.Event
    original: Message
    # The place of the reply or the task that began its turn. A turn is collapsed whole, so calls keep their results.
    turn: int = 0
    joins: bool = False  # is it one message with the piece before?
    keep: int | None = None  # how many characters of it are still shown

    @cached_property
    def message(self) -> Message:
        message = self.original
        if isinstance(message, AssistantMessage):
            return message if self.keep is None else replace(message, calls=tuple(map(self._short_call, message.calls)))
        if self.keep is None:
            return message
        text = cut(message.text, self.keep, self.ref)
        pins = self.event.pins.values() if isinstance(self.event, ev.CallFinished) else ()
        text = "\n".join([text, *(note("pinned", text=pin) for pin in pins if pin not in text)])
        return replace(message, text=text, images=message.images if self.keep else ())

    @cached_property
    def size(self) -> int:
        message = self.message
        if isinstance(message, AssistantMessage):
            calls = sum(tokens(call.arguments) + 30 for call in message.calls)
            return 10 + tokens(message.text) + tokens(message.thinking) + calls
        return 15 + tokens(message.text) + IMAGE_TOKENS * len(message.images)

    @property
    def is_users(self) -> bool:
        return isinstance(self.event, ev.RunStarted | ev.Steered) and not self._is_an_agents

    @property
    def _is_an_agents(self) -> bool:
        return isinstance(self.event, ev.Steered) and bool(self.event.sender)

    @property
    def is_material(self) -> bool:
        """Results, attachments and what was recalled, which can be shortened because they can be read again."""
        return isinstance(self.event, ev.CallFinished | ev.Attached | ev.Recalled) or self._is_an_agents

    @cached_property
    def line(self) -> str:
        """What is left of it in the log of a finished stretch."""
        match self.event:
            case ev.CallFinished() as done:
                return (
                    f"#{self.ref} {done.tool} {one_line(done.summary, 80)} -> {done.outcome}: {one_line(done.text, 60)}"
                )
            case ev.Attached():
                return f"#{self.ref} the user attached {self.event.name}"
            case ev.Replied() if self.original.text.strip():
                return f"#{self.ref} you said: {one_line(self.original.text, 300)}"
            case ev.Steered(sender=sender) if sender:
                return f"#{self.ref} {one_line(self.original.text, 300)}"
            case ev.RunStarted() | ev.Steered():
                return f"#{self.ref} the user sent a message"
        return ""

    def _short_call(self, call: ToolCall) -> ToolCall:
        """Only values are shortened, so that the arguments stay JSON."""
        try:
            values: Any = json.loads(call.arguments, strict=False)
            short = map_text(values, lambda text: cut(text, LONGEST_OLD_ARGUMENT, self.ref))
        except (ValueError, RecursionError):
            return replace(call, arguments=call.arguments[:LONGEST_OLD_ARGUMENT])
        return call if short == values else replace(call, arguments=json.dumps(short, ensure_ascii=False))


def cut(text: str, keep: int, ref: int) -> str:
    """The start and the end of `text`, and how to get at the rest."""
    head, tail = keep - keep // 4, keep // 4
    mark = note("cut" if keep > LONGEST_OLD_ARGUMENT else "cleared", count=len(text) - keep, ref=ref, offset=head)
    return (
        text
        if len(text) <= keep + len(mark)
        else "\n".join(filter(None, [text[:head], mark, text[len(text) - tail :]]))
    )
