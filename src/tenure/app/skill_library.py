"""What a person sees of skills, and does with them. All of this blocks."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from tenure.app import skills
from tenure.app.system import System
from tenure.core.errors import ConflictError, InputError, NotFoundError
from tenure.core.runs import ASSISTANT
from tenure.core.text import valid_unicode
from tenure.skills import diffs, scanner
from tenure.skills.bundle import MAIN, File
from tenure.skills.catalog import Catalog, Source
from tenure.skills.drafts import prepare
from tenure.skills.folders import Problem
from tenure.skills.format import checked_name, slug
from tenure.skills.frontmatter import revised
from tenure.skills.library import ChangedError, Library, Stored
from tenure.skills.scanner import Finding
from tenure.store.skills import Version


@dataclass(frozen=True)
class ListedSkill:
    name: str
    version: int
    source: str
    path: str
    description: str
    category: str
    manual: bool
    untrusted: bool
    probation: bool


@dataclass(frozen=True)
class SkillList:
    skills: list[ListedSkill]
    skipped: list[Problem]
    removed: list[str]  # those that a rollback would bring back


@dataclass(frozen=True)
class SkillVersion:
    name: str
    version: int
    digest: str
    author: str
    run: str
    origin: str
    note: str
    approver: str
    category: str
    state: str
    tainted: bool
    created: str  # ISO 8601
    proven: bool


@dataclass(frozen=True)
class ShownSkill(SkillVersion):
    description: str
    body: str
    files: list[str]
    source: str
    path: str | None
    problem: str
    platforms: tuple[str, ...]
    allowed_tools: tuple[str, ...] | None
    permissions: tuple[str, ...]
    secrets: tuple[str, ...]
    entry: str


@dataclass(frozen=True)
class SkillFile:
    path: str
    digest: str  # of the whole version
    size: int
    executable: bool
    text: str | None  # None if it is not text


@dataclass(frozen=True)
class SkillDiff:
    name: str
    old: int
    new: int
    diff: str


@dataclass(frozen=True)
class Shelves:
    """The skills of one agent in one workspace. The assistant's own are the owner's."""

    system: System
    workspace: Path
    whose: str | None = None

    @cached_property
    def agent(self) -> str:
        return skills.agent_named(self.system, self.whose)

    @cached_property
    def own(self) -> Library:
        return skills.library_of(self.system, self.agent)

    @cached_property
    def catalog(self) -> Catalog:
        return skills.catalog_at(self.system, self.workspace, self.agent)

    def listed(self, words: str = "") -> SkillList:
        """With `words`, those that match, the best first."""
        from tenure.skills.offering import search

        entries = self.catalog.entries
        named = [each for name, each in entries.items() if words.strip().lower() in name]
        found = {each.name: each for each in (*named, *(search(words, entries) if words.strip() else ()))}
        rows = [
            ListedSkill(
                *(each.name, each.version, each.source.kind, each.path, each.card.description, each.card.category),
                *(each.card.manual, each.untrusted, each.on_probation),
            )
            for each in found.values()
        ]
        removed = sorted(name for name, head in self.own.shelf.heads().items() if head.removed)
        return SkillList(rows, self.catalog.skipped, removed)

    def open(self, name: str, version: int | None = None, *, removed: bool = False) -> tuple[Source, Stored]:
        return self.catalog.look_up(name, version, removed=removed or version is not None)

    def show(self, name: str, version: int | None = None, *, removed: bool = False) -> ShownSkill:
        source, stored = self.open(name, version, removed=removed)
        skill, facts = stored.skill, dict(vars(described(stored.version)))
        state = "removed" if stored.removed else "blocked" if stored.problem else facts["state"]
        declared = ("description", "body", "platforms", "allowed_tools", "permissions", "secrets", "entry")
        facts.update(state=state, category=skill.category or stored.version.category)
        return ShownSkill(
            **facts,
            **{key: getattr(skill, key) for key in declared},
            files=list(stored.files),
            source=source.kind,
            path=str(stored.folder) if stored.folder else None,
            problem=stored.problem,
        )

    def history(self, name: str) -> list[SkillVersion]:
        return list(map(described, self.open(name, removed=True)[0].library.history(name)))

    def diff(self, name: str, old: int | None = None, new: int | None = None) -> SkillDiff:
        """By default `new` is the version in use, and `old` the one before it."""
        after = self.open(name, new, removed=True)[1]
        old = old or after.version.version - 1
        text = diffs.diff(self.open(name, old)[1].files if old else {}, after.files)
        return SkillDiff(after.version.name, old, after.version.version, text)

    def file(self, name: str, path: str, version: int | None = None) -> SkillFile:
        stored = self.open(name, version, removed=True)[1]
        if not (found := stored.files.get(path)):
            raise NotFoundError(f"{stored.version.name} has no file {path[:80]!r}.")
        return SkillFile(path, stored.version.digest, len(found.data), found.executable, found.text)

    def findings(self, name: str, version: int | None = None) -> list[Finding]:
        stored = self.open(name, version, removed=True)[1]
        return scanner.scan(stored.version.name, stored.files)

    def new(self, name: str, description: str = "", body: str = "") -> Stored:
        name = checked_name(name)
        description = description.strip() or "What it does, and when to use it."
        body = body.strip() or "The steps, the exact commands, and how to check the result."
        text = revised(f"---\nname: {name}\n---\n", description, body)
        if (stock := self.own.stock()).digest(name) or name in stock.copies:
            whose = "You have" if self.agent == ASSISTANT else f"{self.agent} has"
            raise ConflictError(f"{whose} a skill named {name} already. `tenure skills show {name}` says where.")
        self.own.add(prepare({MAIN: File(text.encode(errors="replace"))}), expect={name: ""})
        stored = self.own.get(name)
        assert stored
        return stored

    def edit(self, name: str, digest: str, texts: Mapping[str, str | None]) -> SkillVersion:
        """Writes these files, and deletes those given as None. It is refused unless the skill still has `digest`."""
        self._check_own(name)
        stored = self.open(name)[1]
        name, files = stored.version.name, dict(stored.files)
        if stored.version.digest != digest:
            raise ChangedError(f"{name} has changed since you opened it, so nothing was written.")
        for path, text in texts.items():
            old = files.pop(path, None)
            if text is not None:
                files[path] = File(valid_unicode(text).encode(), bool(old and old.executable))
        draft = prepare(files, name)
        if draft.skill.name != name:
            raise InputError(f"A skill keeps its name. Put `name: {name}` back, or make a new skill.")
        carried: dict[str, Any] = {"tainted": stored.version.tainted, "approver": stored.version.approver}
        return described(self.own.add(draft, expect={name: digest}, note="edited", **carried)[0])

    def rollback(self, name: str, version: int | None = None, digest: str | None = None) -> SkillVersion:
        """With `digest`, it is refused unless the version in use still has it."""
        self._check_own(name)
        return described(self.own.rollback(name, version, digest))

    def remove(self, name: str, digest: str | None = None) -> str:
        """`digest` is as for `rollback`."""
        name = slug(name)
        if digest and self.own.stock().digest(name):
            self.own.change([], [name], {name: digest})
        elif not self.own.remove(name):
            self._check_own(name)
            raise InputError(f"{name} is removed already.")
        return name

    def _check_own(self, name: str) -> None:
        if self.own.history(name):
            return
        source, stored = self.open(name)
        name = stored.version.name
        if source.kind == "user":
            raise InputError(f"{name} is one of your skills, and not {self.whose}'s own. Leave out --agent.")
        advice = "Set `skills: {shipped: false}`, or give a skill of yours its name."
        if source.kind == "workspace":
            advice = f"Change its files in {stored.folder}."
        raise InputError(f"{name} is a {source.kind} skill, not one of your own. {advice}")


def described(version: Version) -> SkillVersion:
    created, proven = datetime.fromtimestamp(version.created / 1e6, UTC).isoformat(), version.state == "proven"
    state = "active" if proven else version.state
    changed: dict[str, Any] = {"created": created, "state": state, "proven": proven}
    return SkillVersion(**vars(version) | changed)
