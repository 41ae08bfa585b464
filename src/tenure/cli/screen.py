"""The live terminal: output scrolls above an input that stays open while a run works."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Self

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from tenure.app.approvals import Answer
from tenure.app.live import Launched, Surface
from tenure.app.memory import TYPED
from tenure.app.result import Result
from tenure.app.system import System
from tenure.cli import view
from tenure.cli.activity import Activity
from tenure.cli.front import parse_answer, stopped_by_signals
from tenure.cli.terminal import out, paint
from tenure.core.events import ApprovalRequested, Event, Replied, Spent
from tenure.core.model import Usage
from tenure.core.progress import FromChild, Progress

FRAME_SECONDS = 0.1


class Screen:
    def __init__(self, system: System, commands: Mapping[str, str]) -> None:
        self.surface = Surface(self._watch, self._ask)
        self.status = ""
        self._commands = commands
        self._activity = Activity(self.say, lambda: self._app.output.get_size().columns - 1)
        self._messages: asyncio.Queue[str | None] = asyncio.Queue()
        self._launched: Launched | None = None
        self._question: tuple[ApprovalRequested, asyncio.Future[Answer | None]] | None = None
        self._usage = Usage()
        self._takes_blank = False
        self._session: PromptSession[None] = PromptSession(
            self._above_input,
            multiline=True,
            prompt_continuation="  ",
            history=_History(system.home / TYPED, system.redact),
            completer=_Completer(commands),
            reserve_space_for_menu=0,
            key_bindings=self._keys(),
            erase_when_done=True,
        )
        self._app = self._session.app
        self._app.min_redraw_interval = 0.03

    async def __aenter__(self) -> Self:
        ready = asyncio.Event()
        self._running = asyncio.create_task(self._app.run_async(ready.set, False, handle_sigint=False))
        self._running.add_done_callback(self._terminal_gone)
        await ready.wait()
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._running.done():
            self._app.exit()
        await asyncio.gather(self._running, return_exceptions=True)

    def say(self, text: str) -> None:
        if not self._running.done():
            self._app.renderer.erase()
            out(text)
            self._app.invalidate()

    async def read(self, *, blank: bool = False) -> str | None:
        self._app.invalidate()
        self._takes_blank = blank
        text = await self._messages.get()
        self._takes_blank = False
        if text:
            self.say(f"{paint('>', 'cyan')} {paint(text.replace(chr(10), chr(10) + '  '), 'bold')}\n")
        return text

    async def follow(self, launched: Launched) -> Result:
        self._launched = launched
        try:
            with stopped_by_signals(launched):
                while not launched.done.done():
                    await asyncio.wait([launched.done], timeout=FRAME_SECONDS)
                    self._app.invalidate()
        finally:
            self._launched, self._usage = None, Usage()
        return await launched.done

    def suspended(self) -> AbstractAsyncContextManager[None]:
        return in_terminal()

    def _watch(self, event: Event | Progress) -> None:
        if isinstance(paid := event.event if isinstance(event, FromChild) else event, Replied | Spent):
            self._usage += paid.usage
        self._activity.watch(event)
        self._app.invalidate()

    async def _ask(self, request: ApprovalRequested) -> Answer | None:
        """A half-typed message is put aside meanwhile, so that it cannot be taken for the answer."""
        buffer = self._session.default_buffer
        draft, self._question = buffer.document, (request, asyncio.get_running_loop().create_future())
        buffer.reset()
        self.say(view.question(request))
        try:
            return await self._question[1]
        finally:
            self._question = None
            buffer.reset(draft)

    def _above_input(self) -> ANSI:
        if self._question:
            return ANSI(f"\n{view.choices(self._question[0])}\n{paint('Allow?', 'yellow')} ")
        room = max(self._app.output.get_size().rows - 6, 1)
        facts = [self.status] if self.status else []
        if self._launched:
            facts += [f"this turn {view.spend(self._usage)}"] * bool(self._usage.model_calls)
            facts.append("stopping" if self._launched.run.interrupted else "type to steer, Ctrl-C stops")
        lines = [*self._activity.lines()[-room:], paint(" · ".join(facts), "dim"), f"{paint('>', 'cyan')} "]
        return ANSI("\n".join(lines))

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        keys.add("enter")(self._enter)
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-c")(self._control_c)
        keys.add("c-d")(self._control_d)
        return keys

    def _enter(self, event: KeyPressEvent) -> None:
        text = event.current_buffer.text
        if event.current_buffer.document.char_before_cursor == "\\":
            event.current_buffer.delete_before_cursor()
            event.current_buffer.insert_text("\n")
        elif self._question:
            event.current_buffer.reset()
            if (answer := parse_answer(text, self._question[0])) and not self._question[1].done():
                self._question[1].set_result(answer)
        elif text.strip():
            event.current_buffer.reset(append_to_history=True)
            event.app.create_background_task(self._send(text))
        elif self._takes_blank:
            self._messages.put_nowait("")

    async def _send(self, text: str) -> None:
        """Steer the run with it, or else keep it for when the run is over."""
        is_command = text.split()[0] in self._commands
        if is_command or not (self._launched and await self._launched.run.steer(text)):
            self._messages.put_nowait(text)

    def _control_c(self, event: KeyPressEvent) -> None:
        if self._launched:
            self._launched.run.interrupt()
        elif event.current_buffer.text:
            event.current_buffer.reset()
        else:
            self.say(paint("Ctrl-D or /exit leaves.", "dim"))

    def _control_d(self, event: KeyPressEvent) -> None:
        if event.current_buffer.text:
            event.current_buffer.delete()
        elif self._question and not self._question[1].done():
            self._question[1].set_result(None)  # the run parks, for `tenure approve` later
        elif not self._launched:
            self._messages.put_nowait(None)

    def _terminal_gone(self, _: object) -> None:
        self._messages.put_nowait(None)
        if self._launched:
            self._launched.run.interrupt()


class _History(FileHistory):
    def __init__(self, path: Path, redact: Callable[[str], str]) -> None:
        path.touch(mode=0o600)
        super().__init__(path)
        self._redact = redact

    def store_string(self, string: str) -> None:
        super().store_string(self._redact(string))


class _Completer(Completer):
    def __init__(self, commands: Mapping[str, str]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if typed.startswith("/") and " " not in typed:
            matching = [name for name in self._commands if name.startswith(typed)]
            yield from (Completion(name, -len(typed), display_meta=self._commands[name]) for name in matching)
        elif complete_event.completion_requested:
            word = Document(document.get_word_before_cursor(WORD=True))
            yield from PathCompleter(expanduser=True).get_completions(word, complete_event)
