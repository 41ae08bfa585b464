"""What Hermes knew: its persona, its memories and its skills."""

import json
import re
import time
from pathlib import Path

from tenure.agents.position import LONGEST_INSTRUCTIONS
from tenure.app import atomic, skills, yamlfile
from tenure.app.assistant import PERSONA
from tenure.app.hermes.source import Source, listed, mapping
from tenure.core.errors import InputError
from tenure.core.memory import Memory, space_of
from tenure.core.runs import ASSISTANT
from tenure.core.text import one_line
from tenure.memory import importing, paths
from tenure.skills import folders
from tenure.skills.drafts import prepare
from tenure.skills.format import slug

_STOCK = ("You are Hermes Agent,", 513)  # how the persona that Hermes writes by itself begins, and its bytes


def soul(source: Source) -> str:
    """Empty unless the user wrote it."""
    with source.reading("SOUL.md"):
        text = re.sub(r"(?s)<!--.*?-->|\A# Hermes Agent Persona\n", "", source.text("SOUL.md")[: 10**5]).strip()
        if len(text) > LONGEST_INSTRUCTIONS:
            source.skip("persona", "SOUL.md", f"Only its first {LONGEST_INSTRUCTIONS:,} characters are carried over.")
        if not (text.startswith(_STOCK[0]) and len(text.encode()) == _STOCK[1]):
            return source.redact(paths.storable(text[:LONGEST_INSTRUCTIONS]))
    return ""


def persona(source: Source) -> None:
    if not (text := soul(source)):
        return
    path = source.system.home / PERSONA
    if (had := (yamlfile.read_text(path) or "").strip()) and had != text:
        source.skip("persona", "SOUL.md", f"You have written {path}, which stays.")
    elif source.takes("persona", "SOUL.md", f"as {path}", present=had, key=text):
        atomic.rewrite(path, lambda _: f"{text}\n")


def memories(source: Source) -> None:
    keeper, now, drafts = source.system.memory, time.time(), []
    author = f"{source.system.principal.user} (imported)"
    for file, usual in (("USER.md", paths.PROFILE), ("MEMORY.md", paths.IMPORTED)):
        folder = usual if source.agent == ASSISTANT else f"/agents/{source.agent}"
        with source.reading(f"memories/{file}"):
            entries = map(paths.storable, re.split(r"(?m)^[ \t]*§[ \t]*$", source.text(f"memories/{file}")))
            for text in dict.fromkeys(map(source.redact, filter(None, entries))):
                with keeper.memories.reading() as shelf:  # a version that has since been corrected counts too
                    present = any(space_of(each.folder) == space_of(folder) for each in shelf.saying([text]))
                if source.takes("memory", one_line(text, 70), f"in {folder}", present=present, key=text):
                    drafts.append(Memory(folder=folder, name="", text=text, created=now, used=now, author=author))
    keeper.added |= bool(importing.store(keeper.memories, drafts)["added"])


def own_skills(source: Source) -> None:
    """One that Tenure has had under that name, even if it was since changed or removed, is left alone."""
    root, library = source.folder / "skills", skills.library_of(source.system, source.agent)
    found, problems = folders.find([root], lambda folder: not Path(folder, "pyvenv.cfg").exists(), below=True)
    for problem in problems:
        source.skip("skill", problem.path.removeprefix(f"{root}/"), problem.reason)
    bundled, archived, heads, seen, shipped = *_labels(source), library.stock().heads, set(), []
    for each in found:
        if (name := slug(Path(each.path).name)) in bundled:
            shipped.append(name)
            continue
        with source.trying("skill", name):
            draft = prepare(folders.read(each.real), name, origin=each.real, category=each.category)
            if (name := draft.skill.name) in bundled:
                shipped.append(name)
            elif name in archived:
                raise InputError("Hermes had archived it.")
            elif name in seen or (name in heads and all(it.digest != draft.digest for it in library.history(name))):
                raise InputError(f"Another skill has that name. To replace it: tenure skills import {each.path}")
            elif source.takes("skill", name, "; ".join(map(str, draft.warnings)), present=name in heads):
                library.add(draft, note="imported from Hermes")
            seen.add(name)
    _other_skills(source, shipped)


def _labels(source: Source) -> tuple[set[str], set[str]]:
    """The skills that came with Hermes, and those that it has archived."""
    bundled, usage = set(), {}
    with source.reading("skills/.bundled_manifest"):
        bundled = {slug(line.partition(":")[0]) for line in source.text("skills/.bundled_manifest").split()}
    with source.reading("skills/.usage.json"):
        usage = mapping(parsed(source, "skills/.usage.json"))
    return bundled, {slug(name) for name, each in usage.items() if mapping(each).get("state") == "archived"}


def _other_skills(source: Source, shipped: list[str]) -> None:
    source.used.add("skills.external_dirs")
    advice = "`tenure skills import PATH` takes any that you want."
    if shipped:
        source.skip("skill", ", ".join(shipped), f"These came with Hermes, for its own tools. {advice}")
    if any((source.folder / "skills/.archive").glob("*")):
        source.skip("skill", "skills/.archive", f"Hermes had archived these. {advice}")
    for folder in listed(mapping(source.config.get("skills")).get("external_dirs")):
        source.skip("skill", str(folder), f"It lies outside Hermes's home. {advice}")


def parsed(source: Source, name: str) -> object:
    try:
        return json.loads(source.text(name).strip() or "null", strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.folder / name} is not JSON: {error}.") from None
