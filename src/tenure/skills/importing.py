"""Copies a tree of skills into a library."""

from dataclasses import dataclass, field
from pathlib import Path

from tenure.skills import folders
from tenure.skills.bundle import SkillError
from tenure.skills.drafts import Draft, prepare
from tenure.skills.folders import Problem
from tenure.skills.library import MOST_AT_ONCE, Library


@dataclass
class Imported:
    imported: list[str] = field(default_factory=list)
    refused: list[Problem] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)  # those of `imported` that replaced another version
    warnings: list[Problem] = field(default_factory=list)


def import_tree(library: Library, path: Path, origin: str = "") -> Imported:
    """`origin` is recorded in place of each skill's folder."""
    found, problems = folders.found_in(path)
    done, before = Imported(refused=problems), library.stock()
    first: dict[str, str] = {}
    waiting: list[Draft] = []
    size = 0
    for each in found:
        try:
            files, source = folders.read(each.real), origin or each.real
            draft = prepare(files, Path(each.real).name, origin=source, category=each.category)
            if first.setdefault(name := draft.skill.name, each.path) != each.path:
                raise SkillError(f"{first[name]} has the same name, {name}, and was imported.")
        except SkillError as error:
            done.refused.append(Problem(each.path, str(error)))
            continue
        done.imported.append(name)
        done.updated += [name] * (before.digest(name) not in ("", draft.digest))
        done.warnings += [Problem(each.path, str(finding)) for finding in draft.warnings]
        waiting.append(draft)
        if (size := size + draft.size) > MOST_AT_ONCE:
            library.add(*waiting, note="imported")
            waiting, size = [], 0
    library.add(*waiting, note="imported")
    return done
