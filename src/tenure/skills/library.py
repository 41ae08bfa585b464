"""One shelf of skills: versions in the database, kept in step with folders that people edit.

The database changes first, in one transaction, and the folders follow. If that is cut short, the next look mends it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tenure.core.errors import ConflictError
from tenure.skills.bundle import MOST_BYTES, Bundle, File, MissingError, SkillError
from tenure.skills.copies import Copies, Copy
from tenure.skills.drafts import RULES, Card, Draft, prepare
from tenure.skills.folders import Problem
from tenure.skills.format import Skill, parse, slug
from tenure.store.skills import Change, Head, Shelf, Version

MOST_AT_ONCE = 5 * MOST_BYTES  # of drafts that wait in memory, to be stored in one transaction


class ChangedError(SkillError, ConflictError):
    """A skill is no longer what a change to it was based on."""


@dataclass(frozen=True)
class Stored:
    version: Version
    skill: Skill
    files: Bundle = field(repr=False)
    folder: Path | None  # where it is edited
    removed: bool
    problem: str  # why the skill may not be used now


@dataclass
class Stock:
    heads: dict[str, Head]
    cards: dict[str, Card] = field(default_factory=dict)  # of those that are not removed
    copies: dict[str, Copy] = field(default_factory=dict)  # by the skill's name
    spare: list[Copy] = field(default_factory=list)  # those whose name another folder has
    problems: list[Problem] = field(default_factory=list)

    def digest(self, name: str) -> str:
        """Empty if there is no such skill now."""
        head = self.heads.get(name)
        return head.digest if head and not head.removed else ""

    def problem(self, name: str) -> str:
        copy, card = self.copies.get(name), self.cards.get(name)
        return (copy.problem if copy else "") or (card.problem if card else "")


@dataclass(frozen=True)
class Library:
    """Its methods block. Each first takes in what was edited on disk."""

    shelf: Shelf
    copies: Copies | None = None
    editor: str = ""  # the author of what is edited on disk, if not the owner
    check_room: Callable[[int], None] | None = None  # raises if so many more bytes may not be stored

    def stock(self) -> Stock:
        with self._current() as stock:
            return stock

    def get(self, name: str, version: int | None = None, stock: Stock | None = None) -> Stored | None:
        """A version, by default the one in use. Pass a `stock` to save looking at the disk again."""
        name, stock = slug(name), stock or self.stock()
        head = stock.heads.get(name)
        if not head or (head.removed and version is None):
            return None
        versions = {each.version: each for each in self.shelf.versions(name)}
        if not (chosen := versions.get(head.version if version is None else version)):
            raise MissingError(f"{name} has no version {version}. `tenure skills history {name}` lists them.")
        files, copy = self.files(name, chosen.version), stock.copies.get(name)
        folder = Path(copy.path) if copy else None
        return Stored(chosen, parse(files, name), files, folder, bool(head.removed), stock.problem(name))

    def history(self, name: str) -> list[Version]:
        self.stock()
        return self.shelf.versions(slug(name))

    def files(self, name: str, version: int) -> Bundle:
        return {path: File(*file) for path, file in self.shelf.files(name, version).items()}

    def add(self, *drafts: Draft, expect: Mapping[str, str] | None = None, **facts: Any) -> list[Version]:
        """All or nothing. A draft that equals the version in use makes no new one.

        `facts` are fields of Version. `expect` gives the digests that skills must still have; "" for a new one.
        """
        return self.change([(each, facts) for each in drafts], expect=expect)

    def change(
        self,
        writes: Sequence[tuple[Draft, Mapping[str, Any]]],
        removals: Sequence[str] = (),
        expect: Mapping[str, str] | None = None,
    ) -> list[Version]:
        """As `add`, with each draft's own facts, and with skills to remove in the same transaction."""
        drafts = {draft.skill.name: draft for draft, _ in writes}
        if self.check_room and drafts:
            self.check_room(sum(len(file.data) for draft in drafts.values() for file in draft.files.values()))
        with self._current() as stock:
            earlier = {name: self.shelf.versions(name) for name in drafts}
            with self._following(stock, drafts), self.shelf.changing() as change:
                now = Stock(change.heads()) if expect else stock
                for name, wanted in (expect or {}).items():
                    if now.digest(name) != wanted:
                        raise ChangedError(f"{name} has changed meanwhile, so nothing was written. Look at it again.")
                for name in removals:
                    change.remove(name)
                versions = [self._store(change, stock, each, earlier[each.skill.name], facts) for each, facts in writes]
            for name in removals:
                self._delete(stock, name)
            return versions

    def rollback(self, name: str, version: int | None = None, digest: str | None = None) -> Version:
        """Makes an earlier version the newest: by default the one before, or the last if it is removed or broken.

        `digest` is what the version in use must still have.
        """
        name, stock = slug(name), self.stock()
        if not (head := stock.heads.get(name)):
            raise MissingError(f"There is no skill named {name}.")
        if version is None:
            version = head.version if head.removed or stock.problem(name) else head.version - 1
            if not version:
                raise SkillError(f"{name} has only one version, so there is nothing to go back to.")
        old = self.get(name, version, stock)
        assert old
        draft = prepare(old.files, name, origin=old.version.origin)
        carried: dict[str, Any] = {"tainted": old.version.tainted, "approver": old.version.approver}
        if old.version.state == "proven":
            carried["state"] = "proven"
        expect = None if digest is None else {name: digest}
        return self.add(draft, expect=expect, note=f"rolled back to version {version}", **carried)[0]

    def remove(self, name: str) -> bool:
        """Its versions stay, for `rollback`."""
        name = slug(name)
        with self._current() as stock:
            if not stock.digest(name) and name not in stock.copies:
                return False
            with self.shelf.changing() as change:
                change.remove(name)
            self._delete(stock, name)
            return True

    @contextmanager
    def _current(self) -> Iterator[Stock]:
        if not self.copies:
            stock = Stock(self.shelf.heads())
            self._read_cards(stock)
            yield stock
            return
        try:
            with self.copies.locked():
                stock, known = Stock(self.shelf.heads()), self.copies.remembered()
                self._take_in(stock, self.copies, known)
                self._read_cards(stock)
                try:
                    yield stock
                finally:
                    if (now := {each.path: each for each in (*stock.copies.values(), *stock.spare)}) != known:
                        self.copies.remember(list(now.values()))
        except OSError as error:
            raise SkillError(
                f"Cannot keep skills in {error.filename or self.copies.roots[0]}: {error.strerror}."
            ) from None

    def _take_in(self, stock: Stock, copies: Copies, known: dict[str, Copy]) -> None:
        surveyed, stock.problems = copies.survey(known)
        if copies.writable:  # a newcomer never takes the name of a skill that is in use
            surveyed.sort(key=lambda each: not each[1].stored)
        edited, behind = [], []
        for found, copy, draft in surveyed:
            if first := stock.copies.get(copy.name):
                stock.spare.append(copy._replace(stored=""))
                stock.problems.append(
                    Problem(copy.path, copy.problem or f"{first.path} has the same name, and is used.")
                )
                continue
            stock.copies[copy.name] = copy
            if copy.problem:
                stock.problems.append(Problem(copy.path, copy.problem))
            elif copy.digest == stock.digest(copy.name):
                stock.copies[copy.name] = copy if copy.recorded else copy._replace(stored=copy.digest)
            elif copies.writable and copy.recorded and self._holds(copy):
                behind.append(copy.name)
            elif draft := draft or copies.examine(found, None)[1]:
                edited.append(draft)
        deleted = {(each.name, each.stored) for each in known.values()}
        gone: list[str] = []
        for name, head in stock.heads.items():
            if not head.removed and name not in stock.copies:
                (behind if copies.writable and (name, head.digest) not in deleted else gone).append(name)
        if edited or gone:
            self._record(stock, edited, gone)
        for name in behind:
            self._catch_up(stock, name)

    def _holds(self, copy: Copy) -> bool:
        return any(each.digest == copy.digest for each in self.shelf.versions(copy.name))

    def _record(self, stock: Stock, edited: Sequence[Draft], gone: Sequence[str]) -> None:
        earlier = {each.skill.name: self.shelf.versions(each.skill.name) for each in edited}
        with self.shelf.changing() as change:
            for draft in edited:
                name, versions = draft.skill.name, earlier[draft.skill.name]
                facts: dict[str, Any] = {"note": "edited on disk" if versions else "found on disk"}
                if self.editor:
                    facts["author"] = self.editor
                if head := stock.heads.get(name):
                    last = versions[head.version - 1]
                    facts |= {"tainted": last.tainted, "approver": last.approver}
                    if head.digest == draft.digest:  # one that is put back as it was is no new version
                        stock.heads[name] = head._replace(removed=False)
                self._store(change, stock, draft, versions, facts)
                if name in stock.copies:
                    stock.copies[name] = stock.copies[name]._replace(stored=draft.digest)
            for name in gone:
                change.remove(name)
                stock.heads[name] = stock.heads[name]._replace(removed=True)

    def _store(
        self, change: Change, stock: Stock, draft: Draft, earlier: Sequence[Version], facts: Mapping[str, Any]
    ) -> Version:
        name = draft.skill.name
        if stock.digest(name) == draft.digest:
            version = next(each for each in reversed(earlier) if each.digest == draft.digest)
        else:
            if earlier and not stock.digest(name) and all(each.digest != draft.digest for each in earlier):
                change.forget_origin(name)  # another skill takes the name of one that was removed
            category = draft.category or (earlier[-1].category if earlier else "")
            new = Version(
                name=name, digest=draft.digest, author=self.shelf.owner, origin=draft.origin, category=category
            )
            files = {path: (file.data, file.executable) for path, file in draft.files.items()}
            version = change.add(replace(new, **facts), files)
        card = str(Card.of(draft.skill, version.category, version.tainted and not version.approver))
        change.serve(name, version.version, card)
        stock.heads[name] = Head(name, version.version, version.digest, False, card, version.state)
        return version

    def _catch_up(self, stock: Stock, name: str) -> None:
        """After a crash, or a change by another machine that shares the database."""
        head = stock.heads[name]
        if head.removed:
            self._delete(stock, name)
            return
        try:
            with self._following(stock, {name: prepare(self.files(name, head.version), name, scan=False)}):
                pass
        except (OSError, SkillError) as error:
            stock.problems.append(Problem(name, f"Its folder cannot be brought up to date: {error}"))

    @contextmanager
    def _following(self, stock: Stock, drafts: Mapping[str, Draft]) -> Iterator[None]:
        """Once the block has succeeded, the folders hold these drafts."""
        written: dict[str, Copy] = {}
        taken: list[Path] = []
        with ExitStack() as stack:
            for name, draft in drafts.items() if self.copies else ():
                assert self.copies
                copy = stock.copies.get(name)
                if copy and copy.digest == draft.digest:
                    continue
                taken.append(place := Path(copy.path) if copy else self.copies.free_place(name, taken))
                stack.enter_context(self.copies.staged(draft.files, place, not copy or copy.recorded))
                written[name] = Copy(str(place), "", name, draft.digest, "", RULES, draft.digest)
            yield
        stock.copies |= written

    def _delete(self, stock: Stock, name: str) -> None:
        if self.copies and (copy := stock.copies.get(name)):
            self.copies.delete(Path(copy.path), copy.recorded)
            del stock.copies[name]

    def _read_cards(self, stock: Stock) -> None:
        redone = {}
        for name, head in stock.heads.items():
            if not head.removed:
                if not (card := Card.read(head.card)):
                    card = redone[name] = self._card(head)
                stock.cards[name] = card
        if redone:
            with self.shelf.changing() as change:
                for name, card in redone.items():
                    change.serve(name, stock.heads[name].version, str(card))

    def _card(self, head: Head) -> Card:
        version = self.shelf.versions(head.name)[head.version - 1]
        try:
            draft = prepare(self.files(head.name, head.version), head.name, scan=not self.copies or self.copies.scanned)
        except SkillError as error:
            return Card(RULES, problem=str(error))
        return Card.of(draft.skill, version.category, version.tainted and not version.approver)
