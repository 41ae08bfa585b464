"""The kinds of thing that can be shared: how each is read, copied to another user, and taken back. It all blocks."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.agents.position import LONGEST_NAME, checked_name
from tenure.app import skills, yamlfile
from tenure.app.agents import hiring, luggage, positionfile
from tenure.app.services.workflows import library, records
from tenure.app.system import System
from tenure.app.users.confinement import check_checks
from tenure.core.errors import ConflictError, InputError, NotFoundError
from tenure.core.memory import Memory
from tenure.memory import paths
from tenure.skills.bundle import digest
from tenure.skills.drafts import prepare
from tenure.store.users_shares import Offer

MOST_MEMORIES = 5000


@dataclass(frozen=True)
class Thing:
    """As it is now."""

    name: str
    text: str  # for a person to read before taking it
    digest: str
    # Given the taker, the offer, and the name of their earlier copy if it may be replaced. Returns the copy's name.
    give: Callable[[System, Offer, str], str]
    remove: Callable[[], object]


def _skill(system: System, name: str) -> Thing | None:
    if not (stored := skills.library(system).get(name)) or stored.problem:
        return None
    name, files = stored.skill.name, stored.files

    def give(taker: System, offer: Offer, earlier: str) -> str:
        if not earlier and skills.library(taker).stock().digest(name):
            raise _taken("a skill", name)
        draft = prepare(files, name, origin=f"shared by {offer.owner}")  # which scans it
        tainted = stored.version.tainted and not stored.version.approver
        skills.library(taker).add(draft, note=f"from {offer.owner}", tainted=tainted)
        return name

    shown = (f"--- {path}\n{file.text or f'({len(file.data):,} bytes)'}" for path, file in sorted(files.items()))
    return Thing(name, "\n".join(shown), digest(files), give, lambda: skills.library(system).remove(name))


def _specialist(system: System, name: str) -> Thing | None:
    """Its position and the skills that it has learned. Its memories, cases, tier, grants and host stay behind."""
    if not (found := system.staff.find(name)) or found.standing.state == "retired":
        return None
    name = found.position.name
    text = positionfile.write(
        replace(found.position, grants=(), host=None), own_skills=luggage.packed_skills(system, name)
    )

    def give(taker: System, offer: Offer, earlier: str) -> str:
        own = earlier or _free_name(taker, name, offer.owner)
        document = replace(yamlfile.parse(Path(f"{offer.owner}'s {name}"), text), sent=True)
        document.data["name"] = own
        if earlier:
            brought = luggage.read(document)
            hiring.edit(taker, own, positionfile.Given({}), document)
            luggage.unpack(taker, own, brought)
        else:
            hiring.hire(taker, own, positionfile.Given({}), None, document)
        return own

    whole = _digest(text, repr(found.position))
    return Thing(name, text, whole, give, lambda: system.staff.set_state(name, "retired"))


def _workflow(system: System, name: str) -> Thing | None:
    """Without the rules that its owner granted."""
    try:
        found = library.get(system, name)
    except NotFoundError:
        return None
    name = found.workflow.name

    def give(taker: System, _: Offer, earlier: str) -> str:
        if not earlier and _workflow(taker, name):
            raise _taken("a workflow", name)
        check_checks(taker, (check for task in found.workflow.tasks for check in task.checks))
        library.add(taker, library.Definition(found.workflow, found.source), granted=())
        return name

    return Thing(
        name, found.source, _digest(records.encode(found.workflow)), give, lambda: library.remove(system, name)
    )


def _memory(system: System, name: str) -> Thing | None:
    """One, or a folder of them. They arrive as another's words: untrusted until their taker confirms them."""
    if not (found := _memories(system, name)):
        return None
    name = paths.tidy(name) if _is_within(found[0], name) else found[0].path

    def give(taker: System, offer: Offer, earlier: str) -> str:
        folder, now = f"{paths.SHARED}/{offer.owner}/{offer.id}", time.time()
        _drop(taker, folder)
        taker.secrets.refresh()
        with taker.memory.memories.changing() as change:
            usual = Memory(folder=folder, name="", text="", author=offer.owner, tainted=True, created=now, used=now)
            named = zip(found, paths.new_names(change, len(found)), strict=True)
            change.add([replace(usual, name=own, text=taker.redact(each.text)) for each, own in named])
        taker.memory.added = True
        return folder

    texts = sorted(each.text for each in found)
    return Thing(
        name, "\n".join(f"- {each.text}" for each in found), _digest(*texts), give, lambda: _drop(system, name)
    )


def _memories(system: System, name: str) -> list[Memory]:
    folder = paths.tidy(name)
    with system.memory.memories.reading() as shelf:
        inside = list(shelf.under(folder)) if name.startswith("/") and folder else []
        found = [each for each in inside or paths.versions(shelf, name)[-1:] if each.state == "active"]
    if any(paths.is_episode(each.folder) for each in found):
        raise InputError("Conversations cannot be shared. Store what matters as a memory, and share that.")
    if len(found) > MOST_MEMORIES:
        raise InputError(f"A shared folder holds {MOST_MEMORIES:,} memories at most. Share one of its folders.")
    return found


def _is_within(memory: Memory, folder: str) -> bool:
    return folder.startswith("/") and memory.path.startswith(f"{paths.tidy(folder)}/")


def _drop(system: System, folder: str) -> None:
    with system.memory.memories.changing() as change:
        if gone := list(change.under(folder, superseded=True)):
            change.delete(gone)
    system.memory.retriever.forget([each.key for each in gone])


def _free_name(system: System, name: str, giver: str) -> str:
    """An agent's name is never used twice, even after it has retired."""
    suffix = "".join(each for each in giver if each.isalnum())[:12]
    stem = f"{name[: LONGEST_NAME - len(suffix) - 5].rstrip('-')}-{suffix}"
    names = (name, stem, *(f"{stem}-{number}" for number in range(2, 1000)))
    return checked_name(next((each for each in names if not system.staff.find(each)), name))


def _taken(what: str, name: str) -> ConflictError:
    return ConflictError(f"You have {what} of your own named {name}. Remove it first, or leave this one.")


def _digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()


READERS: dict[str, Callable[[System, str], Thing | None]] = {
    "skill": _skill,
    "specialist": _specialist,
    "workflow": _workflow,
    "memory": _memory,
}
