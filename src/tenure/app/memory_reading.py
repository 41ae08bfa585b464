"""What a person sees of memory: folders, single memories with their versions, and searches. All of this blocks."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from typing import Any

from tenure.app.system import System
from tenure.core.errors import ForbiddenError, InputError, NotFoundError
from tenure.core.memory import Memory, Priority, Scope, State
from tenure.memory import episodes, paths

LONGEST_QUERY = 10_000  # characters


@dataclass(frozen=True)
class Remembered:
    """A memory, as commands and routes give it."""

    id: str | int
    path: str
    version: int
    text: str
    speaker: str
    thread: str
    time: str
    created: float
    author: str
    run: str
    workspace: str
    priority: Priority
    tainted: bool
    state: State
    conflict: str
    uses: int
    used: float


@dataclass(frozen=True)
class MemoryHit(Remembered):
    score: float


@dataclass(frozen=True)
class MemorySearch:
    query: str
    hits: list[MemoryHit]
    degraded: str | None  # why it went by words alone


@dataclass(frozen=True)
class Subfolder:
    path: str
    memories: int  # at any depth


@dataclass(frozen=True)
class MemoryFolder:
    path: str
    folders: list[Subfolder]
    memories: list[Remembered]  # the latest, oldest first
    more: int  # that are archived or beyond the limit


def shown(memory: Memory) -> Remembered:
    return Remembered(**labels(memory))


def labels(memory: Memory) -> dict[str, Any]:
    return {each.name: getattr(memory, each.name) for each in fields(Remembered)}


def folder(system: System, path: str, archived: bool = False, limit: int = 100) -> MemoryFolder:
    """The path of a memory lists that one."""
    top = paths.tidy(path)
    if not top or paths.is_episode(top):
        _index_episodes(system)
    with system.memory.memories.reading() as shelf:
        counts, inside = shelf.folders(top), shelf.inside(top, archived, limit)
        if not counts and top not in ("", *paths.STANDARD):
            inside = [paths.current(shelf, path)]
    below: Counter[str] = Counter()
    for each, count in counts.items():
        if each != top:
            below[f"{top}/{each[len(top) + 1 :].partition('/')[0]}"] += count
    folders = [Subfolder(*each) for each in below.items()]
    return MemoryFolder(top or "/", folders, list(map(shown, inside)), max(counts.get(top, 0) - len(inside), 0))


def current(system: System, wanted: str) -> Remembered:
    with system.memory.memories.reading() as shelf:
        return shown(paths.current(shelf, wanted))


def history(system: System, wanted: str) -> list[Remembered]:
    """Oldest first."""
    with system.memory.memories.reading() as shelf:
        return list(map(shown, paths.versions(shelf, wanted) or [paths.current(shelf, wanted)]))


def scope(system: System, path: str = "", archived: bool = False) -> Scope:
    """For a search. It also embeds what was stored since the last time, if the model is on disk."""
    keeper, top = system.memory, paths.tidy(path)
    if top and f"/{top.split('/')[1]}" not in paths.STANDARD:
        raise _no_folder(path)
    if paths.is_episode(top):
        _index_episodes(system)
    with suppress(ForbiddenError):
        keeper.retriever.catch_up(most=200)
    with keeper.memories.reading() as shelf:
        spaces = tuple(shelf.spaces()) if top else paths.lasting(shelf.spaces())
    within = tuple(each for each in spaces if f"{each}/".startswith(f"{top}/") or top.startswith(f"{each}/"))
    return Scope(within, top, archived=archived)


def check_query(query: str) -> None:
    if not query.strip():
        raise InputError("The query is empty. Say what to look for.")


def search(system: System, query: str, within: Scope, limit: int = 10, rerank: bool = True) -> MemorySearch:
    if len(query) > LONGEST_QUERY:
        raise InputError(f"A query can have {LONGEST_QUERY:,} characters at most.")
    found = system.memory.retriever.search(paths.storable(query), within, limit, "full" if rerank else "quick")
    hits = [MemoryHit(**labels(each.memory), score=each.score) for each in found.hits]
    return MemorySearch(query, hits, found.degraded or None)


@contextmanager
def everything(system: System, path: str) -> Iterator[Iterator[Memory]]:
    """In a folder, at any depth. The root leaves out past conversations."""
    top = paths.tidy(path)
    if paths.is_episode(top):
        _index_episodes(system)
    with system.memory.memories.reading() as shelf:
        if top not in ("", *paths.STANDARD) and not shelf.folders(top):
            raise _no_folder(path)
        yield (each for each in shelf.under(top) if top or not paths.is_episode(each.folder))


def _index_episodes(system: System) -> None:
    with suppress(ForbiddenError):  # a viewer, who can store nothing, sees what was indexed before
        episodes.catch_up(system.memory)


def _no_folder(path: str) -> NotFoundError:
    return NotFoundError(f"There is no folder {path!r}. `tenure memory ls` shows them.")
