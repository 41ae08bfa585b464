"""Follows one workspace's files, for its hooks on file_changed."""

import asyncio
import os
import re
import secrets
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from watchfiles import Change, awatch

from tenure.app.services.hooks.firing import log_of
from tenure.app.services.hooks.polling import polled
from tenure.app.system import System
from tenure.core.sandbox import Boundary, under
from tenure.core.text import storable
from tenure.sandbox import ignoring
from tenure.store.hooks import UNDER_WAY, Firing
from tenure.triggers.hooks import Hook, Occasion

MOST_FILES = 500  # in one firing; the rest go in the next
PATIENCE = 20  # times its debounce, for files that never go quiet
BUSY_MS, IDLE_MS = 100, 1000
_EDITORS = re.compile(r".*(\.sw[a-p]|~|\.tmp)|\.#.*|#.*#|\.DS_Store")


@dataclass
class _Pending:
    seen: dict[str, float] = field(default_factory=dict)  # by path: when it last changed
    since: float = field(default_factory=time.time)

    def is_due(self, debounce: float) -> bool:
        now = time.time()
        return now - max(self.seen.values()) >= debounce or now - self.since >= PATIENCE * debounce


class Watcher:
    def __init__(self, system: System, workspace: Path) -> None:
        self.hooks: Sequence[Hook] = ()
        self._system, self._root = system, workspace
        self._pending: dict[str, _Pending] = {}  # by hook
        self._new: set[str] = set()  # files that were made since the last firing

    async def watch(self) -> None:
        """The folder may be missing for a while, or be replaced by another."""
        watched = _identity(self._root)
        while True:
            if not (now := _identity(self._root)):
                watched = None
                await asyncio.sleep(IDLE_MS / 1000)
                continue
            arrived = {(Change.added, str(self._root))} if now != watched else set()
            watched = now
            with suppress(FileNotFoundError):
                await self._follow(watched, arrived)

    async def _follow(self, watched: tuple[int, int], arrived: set[tuple[Change, str]]) -> None:
        async with aclosing(polled(self._root) if self._system.confined else _notified(self._root)) as batches:
            async for changes in batches:
                if changes := {each for each in changes | arrived if not self._is_unseen(each[1])}:
                    await asyncio.to_thread(self._take, changes)
                arrived = set()
                await self._fire_due()
                if _identity(self._root) != watched:
                    return

    def _is_unseen(self, path: str) -> bool:
        home = self._system.server.home
        return "/.git/" in f"{path[len(str(self._root)) :]}/" or (under(path, home) and not under(self._root, home))

    def _take(self, changes: set[tuple[Change, str]]) -> None:
        ignored, now = _Ignored(self._root), time.time()
        everything = any(each.ignored for each in self.hooks)
        for change, name in changes:
            if not os.path.isdir(name) or os.path.islink(name):  # noqa: PTH112, PTH114 (these never raise)
                paths = [Path(name)]
                self._new |= {name} if change is Change.added else set()
            else:  # a folder that is moved into place gives no event for what it holds
                paths = (
                    list(self._inside(Path(name), None if everything else ignored)) if change is Change.added else []
                )
            for path in paths:
                for hook in self.hooks:
                    if path != self._root and hook.wants(path, self._root) and (hook.ignored or not ignored(path)):
                        self._pending.setdefault(hook.key, _Pending()).seen[str(path)] = now

    def _inside(self, folder: Path, ignored: "_Ignored | None") -> Iterator[Path]:
        for above, folders, files in os.walk(folder):
            if self._is_unseen(above) or (ignored and ignored.folder(Path(above))):
                folders.clear()
            else:
                yield from (Path(above, name) for name in files)

    async def _fire_due(self) -> None:
        hooks = {each.key: each for each in self.hooks}
        for key, pending in list(self._pending.items()):
            if key in hooks and pending.is_due(hooks[key].debounce):
                await asyncio.to_thread(self._fire, hooks[key], pending)
                self._system.bell.set()
            if key not in hooks or not pending.seen:
                del self._pending[key]
        if not self._pending:
            self._new.clear()

    def _fire(self, hook: Hook, pending: _Pending) -> None:
        """Changes wait for the hook's last action to end. Whichever worker claims a change first fires for it."""
        system, seen = self._system, dict(islice(pending.seen.items(), MOST_FILES))
        standing = system.workspaces.standing(self._root)
        with log_of(system).turn(hook.source, hook.name) as turn:
            if turn.count(states=UNDER_WAY):
                return
            found = {path: _status(path) for path in seen}
            stamps = {storable(p): _stamp(status) for p, status in found.items() if status or p not in self._new}
            claimed = set(turn.claim(stamps))
            if files := sorted(path for path in seen if storable(path) in claimed):
                spans = [_when(found[path], seen[path]) for path in files]
                writers = turn.writers(min(spans)[0])
                occasion = Occasion(
                    on="file_changed",
                    key=secrets.token_hex(8),
                    workspace=self._root,
                    facts={"files": files, "deleted": [path for path in files if not found[path]]},
                    untrusted=not (standing and standing.trusted),
                    chain=min((self._cause(writers, *each) for each in spans), key=len),
                )
                system.hooks.runtime.firings.admit(turn, hook, occasion)
        pending.seen, pending.since = {p: at for p, at in pending.seen.items() if p not in seen}, time.time()

    def _cause(self, writers: Sequence[Firing], earliest: float, latest: float) -> tuple[str, ...]:
        """A change is put down to an action that was at work here when it was made."""
        here = (each for each in writers if under(each.workspace, self._root) or under(self._root, each.workspace))
        then = (each for each in here if (each.started or 0) <= latest and earliest <= (each.ended or latest))
        return max((each.chain for each in then), key=len, default=())


def _notified(root: Path) -> AsyncGenerator[set[tuple[Change, str]], None]:
    return awatch(
        root,
        watch_filter=None,
        step=BUSY_MS // 2,
        debounce=BUSY_MS,
        rust_timeout=BUSY_MS * 2,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )


class _Ignored:
    """By git, or as an editor's litter."""

    def __init__(self, root: Path) -> None:
        self._root, self._boundary = root, Boundary(root, root)
        self._rules = cache(self._rules_in)

    def __call__(self, path: Path) -> bool:
        rules = self._rules(path.parent)
        return rules is None or bool(_EDITORS.fullmatch(path.name)) or ignoring.ignores(rules, str(path), path.name)

    def folder(self, path: Path) -> bool:
        return self._rules(path) is None

    def _rules_in(self, folder: Path) -> ignoring.Rules | None:
        """None if the folder is itself ignored."""
        if folder == self._root:
            above = ignoring.inherited(self._boundary, folder)
        elif (found := self._rules(folder.parent)) is None or ignoring.ignores(found, f"{folder}/", f"{folder.name}/"):
            return None
        else:
            above = found
        return ignoring.entering(folder, ignoring.declared(self._boundary, folder), above)


def _status(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _when(status: os.stat_result | None, seen: float) -> tuple[float, float]:
    """The earliest and latest that it can have changed. A file's clock lags a little, and so does word of its end."""
    return (status.st_ctime, status.st_ctime + 0.01) if status else (seen - 0.3, seen)


def _stamp(status: os.stat_result | None) -> str:
    return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}" if status else "gone"


def _identity(folder: Path) -> tuple[int, int] | None:
    return (status.st_dev, status.st_ino) if (status := _status(folder)) else None
