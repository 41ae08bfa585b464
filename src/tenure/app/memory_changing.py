"""What a person does to memory: adds, corrects, labels and erases. What is not async blocks."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure.app.memory_reading import Remembered, labels, shown
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.memory import Memory, Priority, Scope, space_of
from tenure.memory import episodes, facts, paths

if TYPE_CHECKING:
    from tenure.app.live import Launched, Surface
    from tenure.app.result import Result


@dataclass(frozen=True)
class KeptMemory(Remembered):
    outcome: str  # added, merged or replaced
    crowded_out: bool  # of the profile, which is full
    disputes: str  # the path of a memory that it may conflict with


@dataclass(frozen=True)
class Unsettled:
    accepted: list[str]
    waiting: list[Remembered]


@dataclass(frozen=True)
class ToForget:
    memories: list[Remembered]
    sentences: list[str]  # of conversations
    warnings: list[str]


@dataclass(frozen=True)
class Extracted:
    memories: list[Remembered]
    error: str | None


def add(
    system: System,
    text: str,
    *,
    to: str | None = None,
    only_in: Path | None = None,
    priority: Priority | None = None,
    replaces: str = "",
    version: int | None = None,
) -> KeptMemory:
    """A correction keeps the labels that are not given. With `version`, it is refused if there is a later one."""
    system.secrets.refresh()
    with system.memory.memories.reading() as shelf:
        old = paths.current(shelf, replaces) if replaces else Memory(folder=paths.USER, name="", text="")
    draft = Memory(
        folder=paths.writable(to or old.folder),
        name="",
        text=text,
        author=system.principal.user,
        workspace=str(only_in) if only_in else old.workspace,
        priority=priority or old.priority,
    )
    scope = Scope((space_of(draft.folder), space_of(old.folder)), workspace=draft.workspace or None)
    kept = facts.keep(system.memory, draft, scope, old.path if replaces else "", version=version)
    disputes = kept.conflict.path if kept.conflict else ""
    return KeptMemory(
        **labels(kept.memory), outcome=kept.outcome, crowded_out=kept.crowded_out_by is not None, disputes=disputes
    )


def mark(system: System, wanted: str, priority: Priority | None, archive: bool | None) -> Remembered:
    new: dict[str, Any] = {"priority": priority} if priority else {}
    new |= {} if archive is None else {"state": "archived" if archive else "active"}
    with system.memory.memories.changing() as change:
        found = paths.current(change, wanted)
        marked = change.relabel(found, **new) if new else found
        change.use([marked] if archive is False else [])  # or the next round would archive it again
    return shown(marked)


def review(system: System, accepted: Sequence[str] = ()) -> Unsettled:
    """Vouches for some memories as they stand, and lists those that are still untrusted or may conflict."""
    memories = system.memory.memories
    chosen: list[Memory] = []
    if accepted:
        with memories.changing() as change:
            chosen = [change.relabel(paths.current(change, each), tainted=False) for each in accepted]
            change.settle(chosen)
    with memories.reading() as shelf:
        waiting = shelf.unsettled(paths.lasting(shelf.spaces()))
    return Unsettled([each.path for each in chosen], list(map(shown, waiting)))


def to_forget(system: System, wanted: Sequence[str], recursive: bool) -> ToForget:
    """What `forget` would erase."""
    from tenure.memory import forgetting

    plan = forgetting.plan(system.memory, forgetting.together(forgetting.chosen(system.memory, wanted, recursive)))
    return ToForget(list(map(shown, plan.memories)), plan.sentences, list(plan.warnings))


async def forget(
    system: System, surface: "Surface", workspace: Path, wanted: Sequence[str], recursive: bool
) -> "Launched":
    """It is a call through the gate, so a rule can refuse it or ask for an approver."""
    from tenure.app.direct import perform
    from tenure.memory import forgetting

    chosen = await asyncio.to_thread(forgetting.chosen, system.memory, wanted, recursive)
    if "forget" not in system.toolbox.tools:
        raise InputError("Memory's `forget` is disabled. Take it out of `disable` in config.yaml for this.")
    arguments = {"memories": list(chosen), "recursive": recursive}  # as paths, to keep their text out of the journal
    return await perform(system, surface, "memory forget", system.settings(workspace, ""), "forget", arguments)


def check_extraction(system: System) -> None:
    from tenure.app import extracting

    if not extracting.is_on(system):
        raise InputError("Extraction is turned off in config.yaml, by memory.extract_tokens or by `disable`.")


async def extract(system: System, workspace: Path, follow: "Callable[[Launched], Awaitable[Result]]") -> Extracted:
    """From every recent conversation, finished or not."""
    from tenure.app import extracting, preparing

    check_extraction(system)
    settings = await preparing.prepare(system, workspace)
    sessions = await asyncio.to_thread(extracting.finished, system, settings, lambda _: True)
    cited, error = await extracting.extract(system, settings, sessions, follow)
    with system.memory.memories.reading() as shelf:
        saved = [shown(each) for path in cited for each in paths.versions(shelf, path)[-1:]]
    return Extracted(saved, error or None)


def reindex(system: System, progress: Callable[[int, int], None] = lambda *_: None) -> tuple[dict[str, int], str]:
    """Returns counts, and why search is degraded if it is."""
    keeper = system.memory
    episodes.catch_up(keeper)
    archived = facts.archive(keeper)
    keeper.retriever.rebuild()
    degraded, status = embed(system, progress), keeper.retriever.status()
    return {"indexed": status.rows, "embedded": status.embedded, "archived": archived}, degraded


def embed(system: System, progress: Callable[[int, int], None] = lambda *_: None) -> str:
    """Fetches the search models if they are missing. Returns why search is degraded, if it is."""
    retriever = system.memory.retriever
    trouble = retriever.obtain()
    retriever.catch_up(progress)
    return trouble or retriever.status().degraded
