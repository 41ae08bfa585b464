"""Takes a candidate in: what it would replace, and whether it has been here before. All of this blocks."""

import secrets
import time
from collections.abc import Iterable
from typing import NamedTuple

from tenure.app import skills
from tenure.app.learning import craft
from tenure.app.system import System
from tenure.core.runs import ASSISTANT
from tenure.core.text import storable
from tenure.learning.candidates import Base, Candidate, Judgement, Place
from tenure.skills import diffs
from tenure.skills.bundle import Bundle, SkillError, check_size, digest, tidy
from tenure.skills.format import checked_name
from tenure.skills.library import Library, Stored


class Incumbent(NamedTuple):
    base: Base
    stored: Stored


def incumbents(system: System, agent: str, names: Iterable[str]) -> dict[str, Incumbent]:
    """The versions that the agent has now under these names."""
    found, shared = {}, skills.shared_with(system, agent)
    shelves: dict[Place, Library | None] = {
        "own": None if agent == ASSISTANT else craft.library(system, agent),
        "user": skills.library(system),
        "shipped": skills.shipped(system),
    }
    for name in names:
        for place, library in shelves.items():
            if library and (place == "own" or shared(name)) and (stored := library.get(name)):
                version = stored.version
                base = Base(place, version.version, version.digest, version.tainted and not version.approver)
                found[name] = Incumbent(base, stored)
                break
    return found


def enter(system: System, candidate: Candidate) -> Judgement:
    """Its record: an earlier one if the same change has been tried. One that changes nothing is not stored."""
    changes = {checked_name(name): files and _tidied(files) for name, files in candidate.changes.items()}
    now = incumbents(system, candidate.agent, changes)
    before = {name: now[name].stored.files if name in now else None for name in changes}
    differing = [name for name in changes if changes[name] != before[name]]
    names = differing or list(changes)
    if shipped := [name for name in differing if not changes[name] and now[name].base.shelf == "shipped"]:
        raise SkillError(f"{shipped[0]} is a shipped skill, which cannot be retired.")
    bases = {name: now[name].base if name in now else None for name in names}
    diff = "".join(diffs.diff(_below(name, before[name]), _below(name, changes[name])) for name in names)
    new = Judgement(
        id=secrets.token_hex(4),
        agent=candidate.agent,
        kind=candidate.kind,
        why=system.redact(storable(candidate.why)),
        lessons={system.redact(storable(text)): cases for text, cases in candidate.lessons.items()},
        behind=tuple(candidate.evidence),
        tainted=candidate.tainted or any(base and base.tainted for base in bases.values()),
        author=system.principal.user if candidate.kind == "manual" else craft.author(candidate.agent),
        created=time.time(),
        before=bases,
        after={name: digest(files) if (files := changes[name]) else "" for name in names},
        diff=system.redact(storable(diff)),
        state="open" if differing else "void",
        reason="" if differing else "It is the same as the version in use.",
    )
    if earlier := _earlier(system, new):
        return earlier
    if differing:
        craft.enter(system, new, {name: before[name] for name in names}, {name: changes[name] for name in names})
    return new


def refreshed(system: System, judgement: Judgement) -> Judgement:
    """With the state that follows from what has happened to the shelf since."""
    if not (judgement.serves or judgement.waits):
        return judgement
    now = incumbents(system, judgement.agent, judgement.after)
    digests = {name: now[name].base.digest if name in now else "" for name in judgement.after}
    if judgement.serves:
        undone = digests == judgement.replaces
        return craft.amend(system, judgement, state="rolled back", reason="It was undone.") if undone else judgement
    # A trial that was killed may have put it in place, and not yet said so.
    placed = digests == judgement.after and all(each.stored.version.origin == judgement.origin for each in now.values())
    if digests == judgement.replaces or (placed and judgement.verdict != "undecided"):
        return judgement
    return craft.amend(system, judgement, state="void", reason="What it would replace has changed since.")


def is_in_place(system: System, judgement: Judgement) -> bool:
    now = incumbents(system, judgement.agent, judgement.after)
    return craft.is_in_place(judgement, {name: each.stored.version for name, each in now.items()})


def _earlier(system: System, new: Judgement) -> Judgement | None:
    by_hand, edit = new.kind == "manual", _edit(new.diff)
    for earlier in reversed(craft.history(system, new.agent)):
        if (earlier.kind == "manual") != by_hand:
            continue
        same = earlier.after == new.after
        if not (same or (not by_hand and edit and _edit(earlier.diff) == edit)):
            continue
        earlier = refreshed(system, earlier)
        same_base = same and earlier.replaces == new.replaces
        if earlier.state in ("rejected", "rolled back", "declined") and (same_base or not by_hand):
            again = by_hand and earlier.verdict != "rejected"  # its owner undid it, and now asks for it again
            return craft.amend(system, earlier, state="open", reason="") if again else earlier
        if same and (earlier.waits or (earlier.serves and new.replaces == new.after)):
            return earlier
    return None


def _edit(diff: str) -> list[str]:
    """What a diff adds and removes, wherever in the file and however it is spaced."""
    lines = [" ".join(line.split()) for line in diff.split("\n") if line.startswith(("+", "-", "\\"))]
    return [line for line in lines if line not in ("+", "-")]


def _below(name: str, files: Bundle | None) -> Bundle:
    return {f"{name}/{path}": file for path, file in (files or {}).items()}


def _tidied(files: Bundle) -> Bundle:
    check_size(len(files), sum(len(file.data) for file in files.values()))
    try:
        return tidy(files)
    except SkillError:  # its screening says so, and the refusal is then remembered
        return files
