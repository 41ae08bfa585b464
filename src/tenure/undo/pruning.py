"""Keeps the store bounded."""

import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tenure.undo import notes
from tenure.undo.scan import listing_of, tree_from
from tenure.undo.steps import steps_of
from tenure.undo.store import DamagedError, Store, names_in, read_json, root_of

KEEP_RUNS = 100
KEEP_SECONDS = 30 * 86400
KEEP_BYTES = 10**9  # of old versions, beside the copy of the workspace as it is
# Pruning reads every listing, so it waits until one of these has built up.
SPARE_RUNS = 20
SPARE_SECONDS = 86400
SPARE_BYTES = 250 * 10**6


def prune_if_due(home: Path, workspace: Path) -> None:
    store = Store.of(home, workspace)
    marker = store.folder / "pruned"
    with store.locked():
        due = (
            len(names_in(store.runs)) > KEEP_RUNS + SPARE_RUNS
            or (read_json(store.growth) or 0) > SPARE_BYTES
            or (marker.exists() and _age(marker) > SPARE_SECONDS)
        )
        if due:
            _prune(store)
        elif marker.exists():
            return
        marker.touch(0o600)
    _forget_unused(home)


def forget(home: Path, runs: Collection[str]) -> None:
    """Drop some runs' checkpoints, in whichever workspace."""
    for lock in root_of(home).glob("*.lock"):
        store = Store(lock.with_suffix(""))
        if any(name in runs for name in names_in(store.runs)):
            with store.locked():
                for name in filter(runs.__contains__, names_in(store.runs)):
                    _delete(store.runs / name)
                if names_in(store.runs) or names_in(store.open):
                    _prune(store)
                else:  # its last scan has old contents too
                    _delete(store.folder)


def _prune(store: Store) -> None:
    needed, size = _in_use(store), 0
    for rank, run in enumerate(sorted(names_in(store.runs), key=lambda run: _age(store.runs / run))):
        old = {old.content for step in steps_of(store, run) for old, _ in step.changes.values() if old and not old.gap}
        size += sum(store.size_of(digest) or 0 for digest in old - needed if digest)
        if rank >= KEEP_RUNS or _age(store.runs / run) > KEEP_SECONDS or (rank and size > KEEP_BYTES):
            _delete(store.runs / run)
        else:
            needed |= old
    for start in names_in(store.objects):
        for rest in names_in(store.objects / start):
            if start + rest not in needed:
                (store.objects / start / rest).unlink()
    store.growth.unlink(missing_ok=True)


def _in_use(store: Store) -> set[str]:
    """What the latest scan and the unfinished calls refer to."""
    unfinished = [saved for name in names_in(store.open) if (saved := read_json(store.open / name))]
    needed = {entry[1] for saved in unfinished for entry in saved["named"].values() if entry}
    for tree in (read_json(store.index), *(saved["tree"] for saved in unfinished)):
        for folder in tree_from(tree).values():
            with suppress(DamagedError):  # what it listed is out of reach already
                needed.update((folder.listing, *(entry[1] for entry in listing_of(store, folder).values())))
    return needed


def _forget_unused(home: Path) -> None:
    for name in names_in(notes.folder_of(home)):
        with suppress(FileNotFoundError):  # another process is at it too
            if _age(notes.folder_of(home) / name) > KEEP_SECONDS:
                (notes.folder_of(home) / name).unlink()
    for lock in root_of(home).glob("*.lock"):
        store = Store(lock.with_suffix(""))
        with suppress(BlockingIOError, FileNotFoundError):  # it is in use, or gone
            if _age(store.open) > KEEP_SECONDS:
                with store.locked(wait=False):
                    _delete(store.folder)


def _delete(folder: Path) -> None:
    """Renamed first, so that a crash cannot leave half of it in use."""
    aside = folder.with_name(".deleted")
    shutil.rmtree(aside, ignore_errors=True)
    folder.rename(aside)
    shutil.rmtree(aside, ignore_errors=True)


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
