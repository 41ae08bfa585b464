"""Erases memories: every version, their entries in the indexes, and the words of conversations that state them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from tenure.core.errors import InputError, NotFoundError
from tenure.core.memory import Memory
from tenure.core.text import one_line
from tenure.memory import copies, episodes, lines, paths
from tenure.memory.eraser import Eraser
from tenure.memory.keeper import Keeper
from tenure.memory.likeness import sentences
from tenure.store import amending
from tenure.store.memories import Shelf

MOST_PREVIEWED = 30  # memories, and as many sentences


@dataclass(frozen=True)
class Plan:
    gone: Sequence[Memory]  # every version
    eraser: Eraser
    stating: Mapping[str, Sequence[tuple[str, int]]]  # by session, the run and seq of each event to amend
    warnings: Sequence[str]
    imported: Sequence[Memory] = ()  # turns that state them, of conversations that the journal does not have

    @property
    def memories(self) -> list[Memory]:
        return [each for each in self.gone if each.state != "superseded"]

    @property
    def sentences(self) -> list[str]:
        """Those that go from conversations, other than the memories' own."""
        return sorted(self.eraser.erased - {each.strip() for memory in self.gone for each in sentences(memory.text)})

    def preview(self) -> str:
        """Each line begins with a path that is about to go, so that the eraser takes this text too."""
        said = [f"- [{self.gone[0].path}, said] {one_line(each, 200)}" for each in self.sentences]
        shown = [*(lines.line(each, 200) for each in self.memories[:MOST_PREVIEWED]), *said[:MOST_PREVIEWED]]
        more = len(self.memories) + len(said) - len(shown)
        return "\n".join(shown + [f"and {more:,} more"] * bool(more))


@dataclass(frozen=True)
class Forgotten:
    memories: int
    versions: int
    events: int  # of the journal, that were amended
    warnings: tuple[str, ...]


def chosen(keeper: Keeper, wanted: Sequence[str], recursive: bool) -> dict[str, list[Memory]]:
    """By the path of each memory or folder that is wanted, every version of what it stands for."""
    if any(paths.is_episode(paths.tidy(each)) for each in wanted):
        episodes.catch_up(keeper)
    with keeper.memories.reading() as shelf:
        return dict(_chosen(shelf, each, recursive) for each in wanted)


def together(chosen: Mapping[str, Sequence[Memory]]) -> list[Memory]:
    return list(dict.fromkeys(each for versions in chosen.values() for each in versions))


def _chosen(shelf: Shelf, wanted: str, recursive: bool) -> tuple[str, list[Memory]]:
    folder = paths.tidy(wanted)
    if wanted.startswith("/") and shelf.folders(folder):
        if not recursive:
            raise InputError(f"{wanted} is a folder. To erase all that is in it, add --recursive.")
        inside = paths.history(shelf, list(shelf.under(folder, superseded=True)))
        moved = {paths.identity(each) for each in inside if each.state != "superseded" and not _within(each, folder)}
        path, found = folder or "/", [each for each in inside if paths.identity(each) not in moved]
    elif found := paths.versions(shelf, wanted):
        path = found[-1].path
    else:
        raise NotFoundError(f"There is no memory {wanted!r}, so nothing was erased. Search for it, and give its path.")
    # A duplicate that was merged into one of them has no current version through which to reach it.
    twins = paths.history(shelf, [each for each in shelf.saying(each.text for each in found) if not each.thread])
    living = {each.name for each in twins if each.state != "superseded"}
    return path, list(dict.fromkeys([*found, *(each for each in twins if each.name not in living)]))


def _within(memory: Memory, folder: str) -> bool:
    return memory.path.startswith(f"{folder}/")


def plan(keeper: Keeper, gone: Sequence[Memory], own_run: str = "") -> Plan:
    """Reads the whole journal, and changes nothing."""
    eraser, needles = Eraser(copies.knowing(keeper.journal, gone)), copies.needles(gone)
    stating: dict[str, list[tuple[str, int]]] = defaultdict(list)
    kept_in, unfinished = dict[str, None](), dict[str, None]()
    for stored in amending.scan(keeper.journal):
        erased = eraser.event(stored.event, stored.session)
        if erased != stored.event:
            stating[stored.session].append((stored.run, stored.seq))
            if stored.status in ("running", "waiting") and stored.run != own_run:
                unfinished[stored.run] = None
        if any(needle in place for place in copies.out_of_reach(erased) for needle in needles):
            kept_in[stored.run] = None
    warnings = {
        "It also stands in an attachment or a tool call, which the journal keeps: run {}.": kept_in,
        "An unfinished run will go on without those words, so check it before it does: {}.": unfinished,
    }
    with keeper.memories.reading() as shelf:
        imported = [
            each for each in shelf.under(paths.SESSIONS) if not each.run and eraser.text(each.text) != each.text
        ]
    said = [text.format(", ".join([*runs][:10])) for text, runs in warnings.items() if runs]
    return Plan(gone, eraser, stating, said, imported)


def forget(keeper: Keeper, plan: Plan) -> Forgotten:
    """The memories go last, in one transaction with the journal: until then they can be named, to try again."""
    keeper.erase_elsewhere(plan.eraser.typed)
    with keeper.memories.changing() as change:
        for session, places in plan.stating.items():
            for run, seq in places:
                amending.amend(change.connection, keeper.journal, run, seq, partial(plan.eraser.event, session=session))
        amending.rewind(change.connection, keeper.journal, episodes.READER, plan.stating)
        folders = [folder for folder in change.folders(paths.SESSIONS) if folder.rpartition("/")[2] in plan.stating]
        # Read again, since one may have got a new version meanwhile.
        rows = {*paths.history(change, plan.gone), *(each for folder in folders for each in change.inside(folder))}
        change.delete(list(rows := rows.union(plan.imported)))
    warnings = [*plan.warnings, keeper.retriever.forget([each.key for each in rows])]
    if not keeper.memories.database.shred():
        warnings.append("Another program is reading the database, so its log keeps a copy until that one closes.")
    events = sum(map(len, plan.stating.values()))
    return Forgotten(len(plan.memories), len(plan.gone), events, tuple(filter(None, warnings)))
