"""Keeps a lasting fact: merged with its twin, in place of what it corrects, or beside what it may contradict."""

import time
from dataclasses import dataclass, replace
from typing import Literal, get_args

from tenure.core.errors import ConflictError, InputError
from tenure.core.memory import Memory, Priority, Scope, space_of
from tenure.core.text import first_few
from tenure.memory import lines, paths
from tenure.memory.episodes import ERASED
from tenure.memory.keeper import Keeper
from tenure.memory.likeness import may_conflict
from tenure.store.memories import Change, Shelf

LONGEST_FACT = 2000  # characters
MAKE_ROOM = f"Forget or shorten an entry of {paths.PROFILE}, or raise memory.profile_tokens."
_RANK = get_args(Priority).index


@dataclass(frozen=True)
class Kept:
    memory: Memory
    outcome: Literal["added", "merged", "replaced"]
    conflict: Memory | None = None
    crowded_out_by: tuple[Memory, ...] | None = None  # the profile, if it had no room for this


def keep(
    keeper: Keeper,
    draft: Memory,
    scope: Scope,
    replaces: str = "",
    *,
    placed: bool = True,
    swayed: bool = False,
    version: int | None = None,
) -> Kept:
    """`scope` is what its author may see. A correction stays where the old fact is, unless `placed` elsewhere.

    An author is `swayed` by untrusted content, even if these words are the user's. A correction with a `version`
    is refused if the old fact has a later one.
    """
    text, now = keeper.redact(paths.storable(draft.text)), time.time()
    if not text.replace(ERASED, "").strip() or len(text) > LONGEST_FACT:
        raise InputError(f"A memory holds one fact, in 1 to {LONGEST_FACT:,} characters. Nothing was saved.")
    draft = replace(draft, text=text, created=draft.created or now, used=now)
    similar = [hit.memory for hit in keeper.retriever.search(text, scope, 10, "words").hits]
    with keeper.memories.changing() as change:
        old, disputed = paths.current(change, replaces) if replaces else None, None
        if old and not replace(scope, archived=True).admits(old):
            raise InputError(f"There is no memory {replaces!r} that you may replace. Search for it, and give its path.")
        if old and version not in (None, old.version):
            raise ConflictError(f"{old.path} has been corrected since you opened it, so nothing was saved.")
        # Or else a page could talk a run into dropping one of the user's rules.
        if old and not old.tainted and (draft.tainted or (swayed and not may_conflict(old.text, text))):
            old, disputed = None, old
        if old and not placed:
            draft = replace(draft, folder=old.folder, workspace=old.workspace, priority=old.priority)
        draft = replace(draft, name=paths.new_names(change, 1)[0])
        kept = _store(change, draft, old, keeper.config.profile_tokens)
        if kept.outcome != "merged":
            candidates = _still_current(change, [each for each in similar if _contradicts(each, kept.memory)])
            kept = _beside(change, kept, disputed or next(iter(candidates), None))
    keeper.added = True
    return kept


def profile(shelf: Shelf, budget: int, workspace: str | None) -> list[Memory]:
    """What is always loaded. If not all of it fits, priority and then age decide; the rest is recalled as usual."""
    entries = sorted(_meant_for_profile(shelf, workspace), key=lambda each: (-_RANK(each.priority), each.key))
    return sorted(lines.fitting(([(each, lines.brief(each))] for each in entries), budget), key=lambda each: each.key)


def overflow(keeper: Keeper, workspace: str) -> str:
    """A warning, if the profile holds more than is loaded."""
    with keeper.memories.reading() as shelf:
        loaded = profile(shelf, keeper.config.profile_tokens, workspace)
        left = [each.path for each in _meant_for_profile(shelf, workspace) if each not in loaded]
    if not left:
        return ""
    return f"The profile is full, so {first_few(left, 5)} will be recalled only when relevant. {MAKE_ROOM}"


def _meant_for_profile(shelf: Shelf, workspace: str | None) -> list[Memory]:
    scope = Scope((paths.USER,), workspace=workspace)
    return [each for each in shelf.inside(paths.PROFILE, latest=1000) if scope.admits(each) and not each.tainted]


def archive(keeper: Keeper) -> int:
    if not keeper.config.archive_after_days:
        return 0
    with keeper.memories.changing() as change:
        return change.archive(time.time() - keeper.config.archive_after_days * 86_400, but=paths.PROFILE)


def _store(change: Change, draft: Memory, old: Memory | None, budget: int) -> Kept:
    twin = next((each for each in change.saying([draft.text]) if _same(each, draft) and each != old), None)
    if twin and draft.tainted:  # it adds nothing, so it may change nothing
        return Kept(twin, "merged")
    if twin:  # what results holds wherever either did
        folder = paths.PROFILE if twin.folder == paths.PROFILE and not twin.tainted else draft.folder
        workspace = twin.workspace if twin.workspace == draft.workspace else ""
        draft = replace(
            draft, folder=folder, workspace=workspace, priority=max(twin.priority, draft.priority, key=_RANK)
        )
    replaced = [each for each in (old, twin) if each]
    crowd = _crowd(change, draft, replaced, budget)
    draft = draft if crowd is None else replace(draft, folder=paths.USER)
    if twin and not old and (draft.folder != paths.PROFILE or twin.folder == paths.PROFILE):
        change.use([twin])
        twin = change.relabel(twin, state="active", tainted=False, priority=draft.priority, workspace=draft.workspace)
        return Kept(twin, "merged", crowded_out_by=crowd)
    change.supersede(replaced)
    if replaced:
        draft = _following(change, draft, replaced[0])
    return Kept(change.add([draft])[0], "replaced" if replaced else "added", crowded_out_by=crowd)


def _following(change: Change, draft: Memory, before: Memory) -> Memory:
    if before.given_id is None or before.folder == draft.folder:
        return replace(draft, name=before.name, given_id=before.given_id, version=before.version + 1)
    for each in paths.history(change, [before]):  # an imported id belongs to its folder, so the history is renamed
        change.relabel(each, name=draft.name, given_id=None)
    return replace(draft, version=before.version + 1)


def _crowd(change: Change, draft: Memory, leaving: list[Memory], budget: int) -> tuple[Memory, ...] | None:
    """The profile, if the draft is meant for it and does not fit."""
    if draft.folder != paths.PROFILE or draft.tainted:
        return None
    staying = [each for each in profile(change, budget, draft.workspace or None) if each not in leaving]
    wanted = [(each, lines.brief(each)) for each in (*staying, draft)]
    return None if lines.fitting([wanted], budget) else tuple(staying)


def _same(stored: Memory, draft: Memory) -> bool:
    here = space_of(stored.folder) == space_of(draft.folder) and stored.state != "superseded"
    overlapping = stored.workspace == draft.workspace or not (stored.workspace and draft.workspace)
    return here and overlapping and not (stored.thread or stored.speaker)


def _contradicts(other: Memory, new: Memory) -> bool:
    return not (other.thread or other.speaker) and may_conflict(other.text, new.text)


def _still_current(change: Change, found: list[Memory]) -> list[Memory]:
    now = {each.key: each for each in change.named({each.name for each in found}) if each.state == "active"}
    return [now[each.key] for each in found if each.key in now]


def _beside(change: Change, kept: Kept, other: Memory | None) -> Kept:
    if other is None:
        return kept
    # A trusted fact never points at an untrusted one, which would then be recalled with it and taint its readers.
    if other.tainted or not kept.memory.tainted:
        other = change.relabel(other, conflict=kept.memory.path)
    pointing = kept.memory.tainted or not other.tainted
    return replace(kept, memory=change.relabel(kept.memory, conflict=other.path * pointing), conflict=other)
