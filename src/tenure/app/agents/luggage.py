"""A specialist's private memories and skills, as they travel in its position's file. All of this blocks."""

import base64
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tenure.app.learning import craft
from tenure.app.system import System
from tenure.app.yamlfile import Document, Place
from tenure.core.errors import InputError
from tenure.core.memory import Memory
from tenure.memory import paths
from tenure.memory.facts import LONGEST_FACT
from tenure.skills.bundle import File, SkillError
from tenure.skills.drafts import Draft, prepare


@dataclass(frozen=True)
class Luggage:
    memories: tuple[Memory, ...] = ()  # their folders are relative to the agent's
    skills: tuple[tuple[Draft, bool], ...] = ()  # each with whether it is untrusted


def packed_memories(system: System, agent: str) -> list[object]:
    top = f"/agents/{agent}"
    with system.memory.memories.reading() as shelf:
        found = [each for each in shelf.under(top) if each.state == "active"]
    packed: list[object] = []
    for each in found:
        labels = {"folder": each.folder.removeprefix(top), "workspace": each.workspace, "untrusted": each.tainted}
        labels = {key: value for key, value in labels.items() if value}
        packed.append({"text": each.text, **labels} if labels else each.text)
    return packed


def packed_skills(system: System, agent: str) -> dict[str, object]:
    library = craft.library(system, agent)
    stock, packed = library.stock(), dict[str, object]()
    for name in sorted(stock.cards):
        if stored := library.get(name, stock=stock):
            files = {path: _packed_file(file) for path, file in stored.files.items()}
            packed[name] = {"files": files} | ({"untrusted": True} if stock.cards[name].untrusted else {})
    return packed


def read(document: Document) -> Luggage:
    """Refuses the whole file if the scanner blocks one of its skills."""
    memories, skills = document.data.get("memories") or [], document.data.get("own_skills") or {}
    if not isinstance(memories, list):
        raise document.error(("memories",), "memories: expected a list, with one fact on each line.")
    if not isinstance(skills, dict):
        raise document.error(("own_skills",), "own_skills: expected each skill's name, with its `files` under it.")
    return Luggage(
        tuple(_memory(document, ("memories", index), each) for index, each in enumerate(memories)),
        tuple(_skill(document, name, each) for name, each in skills.items()),
    )


def unpack(system: System, agent: str, luggage: Luggage) -> None:
    if luggage.skills:
        writes = [(draft, {"note": "imported", "tainted": untrusted}) for draft, untrusted in luggage.skills]
        craft.library(system, agent).change(writes)
    if luggage.memories:
        system.secrets.refresh()
        with system.memory.memories.changing() as change:
            change.add(list(_placed(system, agent, luggage, paths.new_names(change, len(luggage.memories)))))
        system.memory.added = True


def _placed(system: System, agent: str, luggage: Luggage, names: list[str]) -> Iterator[Memory]:
    now = time.time()
    for each, name in zip(luggage.memories, names, strict=True):
        each = replace(each, folder=f"/agents/{agent}{each.folder}", name=name, text=system.redact(each.text))
        yield replace(each, author=system.principal.user, created=now, used=now)


def _packed_file(file: File) -> object:
    try:
        content = {"text": file.data.decode()}
    except UnicodeDecodeError:
        content = {"base64": base64.encodebytes(file.data).decode()}
    if file.executable:
        return {**content, "executable": True}
    return content.get("text", content)


def _memory(document: Document, place: Place, value: Any) -> Memory:
    given = value if isinstance(value, dict) else {"text": value}
    text = paths.storable(str(given.get("text") or ""))
    if given.keys() - {"text", "folder", "workspace", "untrusted"} or not 0 < len(text) <= LONGEST_FACT:
        raise document.error(place, f"a memory is 1 to {LONGEST_FACT:,} characters of text. Quote one that holds `: `.")
    try:
        folder = paths.writable(f"/agents/NAME/{given.get('folder') or ''}").removeprefix("/agents/NAME")
    except InputError as error:
        raise document.error(place, str(error)) from None
    workspace = paths.storable(str(given.get("workspace") or ""))
    return Memory(folder=folder, name="", text=text, workspace=workspace, tainted=bool(given.get("untrusted")))


def _skill(document: Document, name: str, value: Any) -> tuple[Draft, bool]:
    place = ("own_skills", name)
    try:
        files = {path: _file(each) for path, each in value["files"].items()}
    except (KeyError, TypeError, AttributeError, ValueError):
        raise document.error(place, f"the skill {name} needs `files`: each path, with its text.") from None
    try:
        origin = document.path if document.sent else document.path.absolute()
        return prepare(files, name, origin=str(origin)), bool(value.get("untrusted"))
    except SkillError as error:
        raise document.error(place, f"the skill {name} is refused, so nothing was imported. {error}") from None


def _file(value: Any) -> File:
    given = {"text": value} if isinstance(value, str) else value
    data = base64.b64decode(given["base64"]) if "base64" in given else given["text"].encode()
    return File(data, bool(given.get("executable")))
