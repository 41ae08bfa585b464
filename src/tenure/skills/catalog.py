"""The skills that apply in one place, from all shelves."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tenure.skills.bundle import MissingError, SkillError
from tenure.skills.choice import nearest
from tenure.skills.drafts import Card
from tenure.skills.folders import Problem
from tenure.skills.format import slug
from tenure.skills.library import Library, Stock, Stored
from tenure.skills.own import Held

PLATFORM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


@dataclass(frozen=True)
class Source:
    kind: Literal["own", "user", "workspace", "shipped"]  # `own` is a specialist's, or what a trial lays over a shelf
    library: Library | Held
    trusted: bool = True
    shows: Callable[[str], bool] | None = None  # by name; the rest might as well not be there

    def stock(self) -> Stock:
        whole, shows = self.library.stock(), self.shows
        if not shows:
            return whole
        return Stock(
            {name: each for name, each in whole.heads.items() if shows(name)},
            {name: each for name, each in whole.cards.items() if shows(name)},
            {name: each for name, each in whole.copies.items() if shows(name)},
        )


class Entry(NamedTuple):
    name: str
    version: int
    card: Card
    source: Source
    stock: Stock

    @property
    def untrusted(self) -> bool:
        return self.card.untrusted or not self.source.trusted

    @property
    def on_probation(self) -> bool:
        return self.stock.heads[self.name].state == "probation"

    @property
    def path(self) -> str:
        return copy.path if (copy := self.stock.copies.get(self.name)) else self.name

    def open(self) -> Stored:
        stored = self.source.library.get(self.name, self.version, self.stock)
        assert stored
        return stored


class Catalog:
    """As things stand when it is made, which blocks. Of skills with one name, the first source's is used."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.entries: dict[str, Entry] = {}
        self.skipped: list[Problem] = []
        self.faults: list[Problem] = []  # those of the skipped that the user can hardly have meant
        self._shelves = [(source, source.stock()) for source in sources]
        self._withheld: dict[str, str] = {}
        for source, stock in self._shelves:
            self.skipped += stock.problems
            self.faults += stock.problems
            for name, copy in stock.copies.items():
                if copy.problem:
                    self._withhold(source, name, copy.problem)
            for name, card in stock.cards.items():
                if name not in stock.copies or not stock.copies[name].problem:
                    self._enter(Entry(name, stock.heads[name].version, card, source, stock))
        self.entries = dict(sorted(self.entries.items()))

    def _enter(self, entry: Entry) -> None:
        reason, platforms = entry.card.problem, entry.card.platforms
        if platforms and PLATFORM not in platforms:
            reason = f"It is for {', '.join(platforms)}, and this is {PLATFORM}."
        if reason:
            self._withhold(entry.source, entry.name, reason)
            self.skipped.append(Problem(entry.path, reason))
        elif (first := self.entries.setdefault(entry.name, entry)) is not entry:
            why = "" if entry.source.trusted else " A workspace that you have not trusted replaces no skill."
            self.skipped.append(Problem(entry.path, f"{first.path} has the same name, and is used.{why}"))
            self.faults += self.skipped[-1:] * (entry.source.kind != "shipped")

    def _withhold(self, source: Source, name: str, reason: str) -> None:
        """A reason can quote the skill, and goes to the model."""
        self._withheld.setdefault(name, reason if source.trusted else "`tenure skills list` says why.")

    def look_up(self, name: str, version: int | None = None, *, removed: bool = False) -> tuple[Source, Stored]:
        """For people, who may also see a skill that cannot be used."""
        name = slug(name)
        heads = [(source, stock, stock.heads[name]) for source, stock in self._shelves if name in stock.heads]
        # With a broken edit, a skill is still the one that its owner means.
        for source, stock, head in sorted(heads, key=lambda each: each[2].removed):
            if head.removed and not removed:
                back = f" `tenure skills rollback {name}` brings it back." * (source.kind == "user")
                raise MissingError(f"The skill {name} was removed.{back}")
            if stored := source.library.get(name, version or head.version, stock):
                return source, stored
        entry = self.find(name)
        return entry.source, entry.open()

    def find(self, name: str) -> Entry:
        """A skill that may be used. Otherwise raises SkillError, with the reason or the nearest names."""
        if entry := self.entries.get(slug(name)):
            return entry
        if reason := self._withheld.get(slug(name)):
            raise SkillError(f"The skill {slug(name)} cannot be used. {reason}")
        close = nearest(slug(name), [each for each, entry in self.entries.items() if not entry.untrusted])
        advice = f"Did you mean {' or '.join(close)}?" if close else "`tenure skills list` shows those there are."
        raise MissingError(f"There is no skill named {name[:80]!r}. {advice}")
