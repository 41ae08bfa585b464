"""Skills that a run holds as its own: a specialist's, and the versions that a trial lays over a shelf."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tenure.skills.bundle import Bundle
from tenure.skills.drafts import Card, prepare
from tenure.skills.format import Skill
from tenure.skills.library import Stock, Stored
from tenure.store.skills import Head, Version

PROMPT_BYTES = 12_000  # of the bodies that are put whole into a specialist's prompt


@dataclass(frozen=True)
class Held:
    """Chosen versions, which a catalog reads as it does a library."""

    skills: Mapping[str, Stored]

    def stock(self) -> Stock:
        stock = Stock({})
        for name, stored in self.skills.items():
            version = stored.version
            card = Card.of(stored.skill, version.category, version.tainted and not version.approver)
            # Such a script is for checked tasks alone, so the model is not to choose it.
            stock.cards[name] = replace(card, manual=card.manual or (is_backed(stored.skill) and on_probation(stored)))
            stock.heads[name] = Head(name, version.version, version.digest, False, "", version.state)
        return stock

    def get(self, name: str, version: int | None = None, stock: Stock | None = None) -> Stored | None:
        return self.skills.get(name)

    def history(self, name: str) -> list[Version]:
        return [self.skills[name].version]


def unstored(name: str, files: Bundle, *, tainted: bool = False) -> Stored:
    """Version 0 of files that have been scanned."""
    draft = prepare(files, name, scan=False)
    version = Version(name=name, digest=draft.digest, author="", tainted=tainted)
    return Stored(version, draft.skill, draft.files, None, False, "")


def is_backed(skill: Skill) -> bool:
    """Whether it is a script that says which tasks it takes, and leaves the others to the model."""
    return bool(skill.entry and skill.metadata.get("accepts"))


def on_probation(stored: Stored) -> bool:
    return stored.version.state == "probation"


def may_serve(stored: Stored) -> bool:
    """Prose from a tainted run must be proven, or approved by a person."""
    version = stored.version
    vouched = not version.tainted or version.approver or version.state == "proven" or is_backed(stored.skill)
    return bool(vouched) and not stored.problem


def in_prompt(skills: Iterable[Skill], room: float = PROMPT_BYTES) -> list[str]:
    """The names of the prose skills that fit, the shortest first."""
    names = []
    for skill in sorted(skills, key=lambda each: (len(each.body.encode()), each.name)):
        if not (skill.entry or skill.manual) and (room := room - len(skill.body.encode())) >= 0:
            names.append(skill.name)
    return sorted(names)
