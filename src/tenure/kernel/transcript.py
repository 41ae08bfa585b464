"""What the model sees, folded from a session's events. Between compactions, each request is a prefix of the next."""

import json
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from tenure.core import events as ev
from tenure.core.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from tenure.core.model import Request, ToolSpec
from tenure.kernel.notes import note
from tenure.kernel.pieces import BYTES_PER_TOKEN, Piece, tokens


class _Count(NamedTuple):
    """The size of the last request."""

    model: str
    tokens: int
    estimate: int


class Transcript:
    def __init__(self) -> None:
        self.sections: dict[str, str] = {}
        self.tools: tuple[ToolSpec, ...] | None = None
        self.call_ids: set[str] = set()
        self.pieces: list[Piece] = []
        self.task_ref = 0  # the place of the current run's task
        self.open_ref = 0  # and of the first one since the last answer: "go on" refers to that
        self.kept: list[Piece] = []  # what the user said in the turns that were collapsed
        self.pins: dict[str, str] = {}
        self.room = 0  # in the window, at the last reply
        self.logged: list[Piece] = []  # all that was collapsed since the last summary
        self.summary = ""
        self.windows: dict[str, int] = {}  # by model, as learned from this run's overflows
        self.scale = 1.0  # the provider's tokens for each estimated one
        self.prompt_size = 0  # of the system prompt and the tools
        self._system: str | None = None
        self._ref = -1
        self._turn = 0
        self._counted: _Count | None = None
        # Results and the user's words wait here for the next request, so that nothing lands
        # between a call and its result, or before a reply that never saw it.
        self._calls: tuple[ToolCall, ...] = ()
        self._results: dict[str, Piece] = {}
        self._waiting: list[Piece] = []
        self._from_task = 0  # how many of those are the task and what followed it

    def request(self) -> Request:
        messages: list[Message] = []
        for piece in self.pieces:
            message = piece.message
            if piece.joins and isinstance(message, UserMessage) and isinstance(before := messages[-1], UserMessage):
                messages[-1] = UserMessage(f"{before.text}\n\n{message.text}", before.images + message.images)
            else:
                messages.append(message)
        return Request(self._system or "", tuple(messages), self.tools or ())

    @property
    def size(self) -> int:
        """In estimated tokens."""
        return self.prompt_size + sum(map(attrgetter("size"), self.pieces))

    def most_tokens(self, model: str) -> int:
        """A bound on what the request will be billed as: the last count, and a token for each byte since."""
        last = self._counted if self._counted and self._counted.model == model else _Count(model, 0, 0)
        return last.tokens + BYTES_PER_TOKEN * (self.size - last.estimate)

    @property
    def has_images(self) -> bool:
        return any(map(_has_images, self.pieces))

    def apply(self, event: ev.Event) -> None:
        self._ref += 1
        match event:
            case ev.RunStarted() | ev.Steered() | ev.Attached() | ev.Recalled() | ev.RunEnded():
                self._hear(event)
            case ev.Briefed():
                self._brief(event)
            case ev.Continued():
                self._flush(event)
            case ev.Replied():
                self._reply(event)
            case ev.CallFinished():
                result = ToolMessage(event.call_id, event.tool, event.text, event.images, event.outcome != "ok")
                self._results[event.call_id] = Piece(self._ref, event, result)
                self.pins = {name: text for name, text in (self.pins | event.pins).items() if text}
            case ev.ImagesDropped():
                self._drop_images()
            case ev.Overflowed():
                self.windows[event.model] = event.window
            case ev.Compacted():
                self._compact(event)

    def _hear(self, event: ev.RunStarted | ev.Steered | ev.Attached | ev.Recalled | ev.RunEnded) -> None:
        match event:
            case ev.RunStarted(forked=True):
                for call in self._calls:
                    lacking = ev.CallFinished(call.id, call.name, "unknown", note("forked"))
                    result = ToolMessage(call.id, call.name, lacking.text, is_error=True)
                    self._results.setdefault(call.id, Piece(self._ref, lacking, result))
            case ev.RunStarted():
                self._waiting.append(Piece(self._ref, event, UserMessage(event.task)))
                self.task_ref, self._from_task, self.windows = self._ref, 1, {}
            case ev.RunEnded(stop_reason="answered"):
                self.open_ref = self._ref
            case ev.Steered():
                self._waiting.append(Piece(self._ref, event, UserMessage(event.text)))
                self._from_task += 1
            case ev.Attached():
                self._before_task(
                    event, UserMessage(f'<file name="{event.name}">\n{event.text}\n</file>', event.images)
                )
            case ev.Recalled():
                self._before_task(event, UserMessage(event.text))
            case ev.RunEnded(stop_reason="interrupted"):
                self._waiting.append(Piece(self._ref, event, UserMessage(note("interrupted"))))
            case ev.RunEnded(stop_reason="context_full"):
                self.windows.clear()  # the user may now give the server a larger one

    def _before_task(self, event: ev.Event, message: UserMessage) -> None:
        self._waiting.insert(len(self._waiting) - self._from_task, Piece(self._ref, event, message))

    def _brief(self, event: ev.Briefed) -> None:
        self.sections |= event.sections
        if event.tools is not None:
            self.tools, self._counted = event.tools, None
        if self._system is None:
            self._system = "\n\n".join(event.sections.values())
        else:
            for name, text in event.sections.items():
                self._before_task(event, UserMessage(note("section", name=name, text=text or note("section_gone"))))
        self._measure_prompt()

    def _measure_prompt(self) -> None:
        self.prompt_size = tokens(self._system or "") + tokens(json.dumps(self.tools or (), default=vars))

    def _reply(self, event: ev.Replied) -> None:
        message, counted, estimate = event.message, event.usage.input_tokens, self.size
        self.room = event.room or self.room
        if counted:
            self._counted = _Count(message.model, counted, estimate)
            # Far too few means that the server cut the prompt, or does not really count.
            self.scale = min(counted / estimate, 4) if counted > estimate / 2 else 1
        if message.calls or message.text.strip():
            self._turn = self._ref
            self.pieces.append(Piece(self._ref, event, message, self._turn))
            self._calls = message.calls
            self.call_ids.update(call.id for call in message.calls)

    def _flush(self, event: ev.Continued) -> None:
        for call in self._calls:
            unknown = ToolMessage(call.id, call.name, note("outcome_unknown"), is_error=True)
            piece = self._results.get(call.id) or Piece(self._ref, event, unknown)
            assert isinstance(piece.original, ToolMessage)
            self.pieces.append(replace(piece, original=replace(piece.original, name=call.name), turn=self._turn))
        said = [Piece(self._ref, event, UserMessage(event.note)), *self._waiting] if event.note else self._waiting
        self._turn = max(self._turn, self.task_ref)
        self.pieces += [replace(piece, turn=self._turn, joins=index > 0) for index, piece in enumerate(said)]
        self._calls, self._results, self._waiting, self._from_task = (), {}, [], 0

    def _drop_images(self) -> None:
        """Blame the images that came after the last reply if there are any, since the model took the others."""
        last_reply = max((piece.turn for piece in self.pieces if isinstance(piece.event, ev.Replied)), default=0)
        start = last_reply if any(_has_images(piece) and piece.turn >= last_reply for piece in self.pieces) else 0
        for index, piece in enumerate(self.pieces):
            message = piece.original
            if _has_images(piece) and not isinstance(message, AssistantMessage) and piece.turn >= start:
                bare = replace(message, text=f"{message.text}\n{note('image_dropped')}", images=())
                self.pieces[index] = replace(piece, original=bare)
        self._counted = None

    def _compact(self, event: ev.Compacted) -> None:
        self._counted = None
        self.pieces = [replace(p, keep=event.keep[p.ref]) if p.ref in event.keep else p for p in self.pieces]
        if event.through is None:
            return
        gone = [piece for piece in self.pieces if piece.turn <= event.through]
        self.kept += [piece for piece in gone if piece.is_users]
        self.logged += [piece for piece in gone if piece.line]
        if event.summary:
            self.summary, self.logged = event.summary, []
        rest = [
            replace(piece, joins=True) if index == 0 else piece for index, piece in enumerate(self.pieces[len(gone) :])
        ]
        self.pieces = [Piece(self._ref, event, UserMessage(event.digest), event.through), *rest]
        # The cached prefix is lost anyway, so the sections that were appended since can take their proper place.
        self._system = "\n\n".join(filter(None, self.sections.values()))
        self._measure_prompt()


def _has_images(piece: Piece) -> bool:
    return not isinstance(piece.message, AssistantMessage) and bool(piece.message.images)
