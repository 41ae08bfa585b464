"""Follows the journal, and takes a checkpoint around each call that may change the workspace."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.core.context import Context
from tenure.core.effects import Effect
from tenure.core.errors import TenureError
from tenure.core.events import CallFinished, CallStarted, Event, RunEnded
from tenure.core.sandbox import Boundary, under
from tenure.core.text import MASK
from tenure.undo import Limits

if TYPE_CHECKING:  # a run that only reads never imports these
    from tenure.undo.steps import Checkpoint, Recorder

# These can rank above `read` for where they reach, but they write no file. What changes meanwhile is the user's.
_READERS = ("read_file", "search_files", "sql_query", "web_fetch", "web_search", "http_request", "ask_models")
_FILE_WRITERS = ("write_file", "edit_file")


class NotCoveredError(TenureError):
    """Something cannot be undone. Raising it is how a listener tells the user; the call goes on."""


@dataclass(frozen=True)
class _Call:
    recorder: "Recorder"
    checkpoint: "Checkpoint"
    beating: asyncio.Task[None]


class Listener:
    def __init__(self, home: Path, limits: Limits) -> None:
        self._home, self._limits = home, limits
        self._calls: dict[tuple[str, str], _Call] = {}  # by run and call id
        self._changed: set[str] = set()  # the live runs that have taken a checkpoint
        self._said: set[tuple[str, str]] = set()  # by session and topic

    async def hear(self, context: Context, event: Event) -> None:
        try:
            match event:
                case CallStarted() if _may_write(event):
                    await self._begin(context, event)
                case CallFinished() if (context.run, event.call_id) in self._calls:
                    await self._finish(context, event.call_id)
                case RunEnded() if context.run in self._changed:
                    await self._end(context)
        except OSError as error:
            self._say_once(context, "disk", f"No checkpoint could be saved, so undo will miss changes: {error}")

    async def close(self) -> None:
        while self._calls:
            call = self._calls.popitem()[1]
            call.beating.cancel()
            call.checkpoint.file.close()

    async def _begin(self, context: Context, event: CallStarted) -> None:
        if context.settings.desk:
            # A desk is thrown away. Only what a call carries from there to the user's own files can be taken back.
            own = Path(os.path.realpath(context.settings.workspace))
            carried = any(under(path, own) and not under(path, context.workspace) for path in event.paths)
            if not (carried and event.effect is Effect.WRITE):
                return
            context = replace(context, boundary=_around(own, context.boundary))

        from tenure.undo.steps import BEAT_SECONDS, Recorder
        from tenure.undo.store import Store

        recorder = Recorder(Store.of(self._home, context.workspace), context.boundary, self._limits)
        paths = [Path(path) for path in event.paths]
        if event.tool not in _FILE_WRITERS:  # a part of a repository, put back alone, would not fit the rest
            paths = [path for path in paths if ".git" not in path.parts[len(context.workspace.parts) :]]
        whole = not _stays_within_its_paths(event) and (context.session, "workspace") not in self._said
        self._changed.add(context.run)
        checkpoint = await asyncio.to_thread(recorder.begin, context.run, paths, whole)

        async def beat() -> None:
            while True:
                os.utime(checkpoint.file.fileno())
                await asyncio.sleep(BEAT_SECONDS)

        self._calls[context.run, event.call_id] = _Call(recorder, checkpoint, asyncio.create_task(beat()))
        if checkpoint.gap:
            self._say_once(
                context,
                "workspace",
                f"What commands do in {context.workspace} cannot be undone, because {checkpoint.gap}. "
                "Edits by the file tools still can. Start in a smaller folder, or list more in .gitignore.",
            )
        inside = (context.workspace, context.boundary.scratch)
        if event.tool in _FILE_WRITERS and not all(any(map(path.is_relative_to, inside)) for path in paths):
            self._say_once(context, "outside", f"Changes outside the workspace, as to {paths[0]}, cannot be undone.")

    async def _finish(self, context: Context, call_id: str) -> None:
        call = self._calls.pop((context.run, call_id))
        call.beating.cancel()
        changes = await asyncio.to_thread(call.recorder.finish, call.checkpoint)
        if lost := sorted(path for path, (old, _) in changes.items() if old and old.gap in ("large", "unreadable")):
            self._say_once(
                context,
                "files",
                f"The change to {lost[0]} cannot be undone: files that are unreadable or over "
                f"{self._limits.max_file_mb:g} MB (plugins.undo.max_file_mb) are not saved.",
            )

    async def _end(self, context: Context) -> None:
        from tenure.undo.pruning import prune_if_due

        self._changed.discard(context.run)
        for run, call_id in list(self._calls):
            if run == context.run:
                await self._finish(context, call_id)
        await asyncio.to_thread(prune_if_due, self._home, Path(os.path.realpath(context.settings.workspace)))

    def _say_once(self, context: Context, topic: str, text: str) -> None:
        if (context.session, topic) not in self._said:
            self._said.add((context.session, topic))
            raise NotCoveredError(text)


def _around(workspace: Path, desk: Boundary) -> Boundary:
    """The boundary of a desk, moved to its workspace."""
    veils = tuple(place for place in desk.hidden if under(workspace, place))
    hidden = tuple(place for place in desk.hidden if place not in veils)
    return replace(desk, workspace=workspace, hidden=hidden, veiled=(*desk.veiled, *veils))


def _may_write(event: CallStarted) -> bool:
    return event.followed or (event.effect.rank >= Effect.WRITE.rank and event.tool not in _READERS)


def _stays_within_its_paths(event: CallStarted) -> bool:
    if event.followed:
        return False
    if not event.paths or any(MASK in path or "\ufffd" in path for path in event.paths):  # altered for the journal
        return False
    if event.tool in _FILE_WRITERS:
        return True
    # A command's paths have their links resolved, so they miss a link that it replaces.
    return event.effect is Effect.WRITE and event.tool != "shell" and not any(map(os.path.isdir, event.paths))
