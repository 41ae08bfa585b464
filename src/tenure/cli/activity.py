"""What a run is doing right now, as the lines above the input."""

import time
from collections.abc import Callable
from dataclasses import replace

from tenure.cli import markdown, view
from tenure.cli.terminal import paint
from tenure.core import events as ev
from tenure.core.progress import HiddenDelta, Progress, Retrying, TextDelta, ThinkingDelta
from tenure.core.text import one_line

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Activity:
    def __init__(self, say: Callable[[str], None], width: Callable[[], int]) -> None:
        """`say` prints what is settled."""
        self._say = say
        self._width = width
        self._text = ""
        self._drawn = ("", "")  # the last text rendered, and its rendering
        self._thinking = ""
        self._hidden = 0
        self._asked_at: float | None = None
        self._calls: dict[str, tuple[str, float]] = {}
        self._previews: dict[str, str] = {}
        self._steers: list[str] = []
        self._after_call = False

    def watch(self, event: ev.Event | Progress) -> None:
        match event:
            case TextDelta():
                self._text += event.text
                if "\n" in self._text[-len(event.text) - 1 :]:
                    finished, self._text = markdown.split_finished(self._text)
                    self._print(finished)
            case ThinkingDelta() | HiddenDelta():
                self._muse(event)
            case ev.Continued():
                self._asked_at = time.monotonic()
                for text in self._steers:
                    self._say(f"{paint('>', 'cyan')} {paint(text, 'bold')}\n")
                self._steers.clear()
            case ev.Steered(sender=""):
                self._steers.append(event.text)
            case ev.Replied() | ev.RunEnded() | ev.FailedOver() | Retrying():
                self._end_reply(event)
            case ev.ApprovalRequested():
                self._previews[event.call_id] = event.preview
            case ev.CallStarted():
                self._calls[event.call_id] = (view.call_title(event.tool, event.summary), time.monotonic())
            case ev.CallFinished():
                event = self._end_call(event)
        if lines := view.describe(event):
            self._say(lines)

    def lines(self) -> list[str]:
        now = time.monotonic()
        spinner = paint(SPINNER[int(now * 10) % len(SPINNER)], "cyan")
        lines = [f"{spinner} {title} {paint(f'{now - since:.0f}s', 'dim')}" for title, since in self._calls.values()]
        if self._text.strip():
            if self._drawn[0] != self._text:
                self._drawn = (self._text, markdown.render(self._text, self._width()))
            lines += self._drawn[1].split("\n")
        elif self._hidden:
            lines.append(f"{spinner} {paint(f'Writing, {self._hidden:,} characters so far', 'dim')}")
        elif self._asked_at is not None:
            thought = " ".join(self._thinking.split())[-max(self._width() - 24, 1) :]
            lines.append(f"{spinner} {paint(f'Thinking {now - self._asked_at:.0f}s  {thought}', 'dim')}")
        return lines + [paint(f"> {one_line(text)} (goes in with the next step)", "dim") for text in self._steers]

    def _muse(self, event: ThinkingDelta | HiddenDelta) -> None:
        if isinstance(event, ThinkingDelta):
            self._thinking = (self._thinking + event.text)[-400:]
        else:
            self._hidden += len(event.text)
            self._print(self._text)  # the text before a call is finished
            self._text = ""

    def _end_reply(self, event: ev.Replied | ev.RunEnded | ev.FailedOver | Retrying) -> None:
        text, self._text, self._thinking = self._text, "", ""
        self._hidden = 0
        if isinstance(event, ev.Replied | ev.RunEnded):
            self._asked_at = None
            self._print(text)
        if isinstance(event, ev.RunEnded):
            self._steers.clear()
            self._after_call = False

    def _end_call(self, event: ev.CallFinished) -> ev.CallFinished:
        self._calls.pop(event.call_id, None)
        self._after_call = True
        seen = self._previews.pop(event.call_id, None)
        return replace(event, display={**event.display, "diff": ""}) if event.display.get("diff") == seen else event

    def _print(self, text: str) -> None:
        if text.strip():
            self._say("\n" * self._after_call + markdown.render(text, self._width()) + "\n")
            self._after_call = False
