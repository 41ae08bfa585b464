"""One specialist's cases, and the wall between the development set and the sealed set."""

import hmac
import json
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import PurePath
from typing import Any

from tenure.core.checks import Check
from tenure.core.errors import InputError, NotFoundError
from tenure.core.text import map_text, storable
from tenure.learning import likeness
from tenure.learning.cases import Case, too_large
from tenure.learning.clusters import cause_of
from tenure.store.cases import CaseRows, Drawer, Entry

MOST_CASES = 5_000
MOST_STORED = 500_000_000  # bytes
LONGEST_OUTPUT = 50_000  # characters kept of an answer, or of what a check printed
_IN_BODY = [
    each.name
    for each in fields(Case)
    if each.name not in ("id", "agent", "files", "sealed", "group", "pinned", "created")
]


@dataclass(frozen=True)
class Bank:
    """Whatever proposes a change reads `development`, and only a trial reads `sealed`. Every method blocks."""

    rows: CaseRows
    key: bytes  # decides which set a case goes to
    redact: Callable[[str], str]
    position_has_checks: bool = False

    @property
    def agent(self) -> str:
        return self.rows.agent

    def development(self) -> list[Case]:
        """Oldest first, as are all lists here."""
        return [each for each in self._for_agents() if not (each.sealed or each.transient)]

    def sealed(self) -> list[Case]:
        return [each for each in self._for_agents() if each.sealed and not each.transient and self.can_judge(each)]

    def pinned(self) -> list[Case]:
        return [each for each in self._for_agents() if each.pinned and self.can_judge(each)]

    def sources(self) -> set[str]:
        """The case files that were imported. They hold sealed answers."""
        return {each.source for each in self.for_owner() if each.source}

    def for_owner(self) -> list[Case]:
        """All of them, for a person's eyes."""
        with self.rows.reading() as drawer:
            return [self._case(*each) for each in drawer.whole()]

    def named(self, ids: Iterable[str]) -> list[Case]:
        """By a person, who may give just how an id begins."""
        cases, found = self.for_owner(), {}
        for id in ids:
            meant = [each for each in cases if id.strip() and each.id.startswith(id.strip().lower())]
            if len(meant) != 1:
                fault = f"{len(meant)} cases whose ids begin {id!r}" if meant else f"no case {id[:40]!r}"
                kind = InputError if meant else NotFoundError
                raise kind(f"{self.agent} has {fault}. `tenure cases list {self.agent}` shows them.")
            found[meant[0].id] = meant[0]
        return list(found.values())

    def can_judge(self, case: Case) -> bool:
        return case.can_judge(self.position_has_checks)

    def cleaned(self, case: Case) -> Case:
        """As it is stored, and with the id that it then has."""

        def clean(text: str) -> str:
            return self.redact(storable(text))

        files = {storable(path): data for path, data in case.files.items()}
        if too_large(files):
            files, case = {}, replace(case, incomplete=True, attached=())
        case = map_text(replace(case, files={}), clean)
        cut = {name: getattr(case, name)[:LONGEST_OUTPUT] for name in ("answer", "check_output", "solution")}
        return replace(case, id="", agent=self.agent, files=_changed(files, self.redact), **cut)

    def add(self, cases: Iterable[Case], sealed: bool | None = None) -> list[Case]:
        """Returns them as stored. A repeat updates its case.

        `sealed` takes the place of chance, but never seals a development case or a near-duplicate of one.
        """
        arrivals = [self.cleaned(each) for each in cases]
        sketches = {each.id: likeness.sketch(each) for each in arrivals}
        with self.rows.changing() as drawer:
            known = drawer.entries()
            old = [likeness.Sketch(each.id, likeness.unpacked(each.phrases), each.answer) for each in known.values()]
            alike = likeness.near_duplicates([each for id, each in sketches.items() if id not in known], old)
            stored = {}
            for case in arrivals:
                files = case.files
                if case.id in known:
                    case = _updated(self._case(*drawer.whole(id=case.id)[0]), case)
                else:
                    case = replace(
                        case, group=case.id, created=0, sealed=self._drawn(case) if sealed is None else sealed
                    )
                case = replace(case, cause=case.cause or cause_of(case))
                opened = case.pinned or sealed is False or not self.can_judge(case)  # such a one can only teach
                case = _join(drawer, known, case, alike.pop(case.id, ()), opened, sealed is None)
                known[case.id] = _store(drawer, case, files, sketches[case.id].phrases)
                stored[case.id] = replace(case, files=files)
            _make_room(drawer, known, stored)
        return [replace(each, sealed=known[id].sealed, group=known[id].family) for id, each in stored.items()]

    def note(self, went: Case) -> None:
        """How a case went when it was run again. A fault sets it aside."""
        names = ("run", "passed", "answer", "check_output", "stop_reason", "errors", "tainted")
        clean = self.cleaned(replace(went, files={}))
        said = {name: getattr(clean, name) for name in (("transient",) if went.transient else names)}
        with self.rows.changing() as drawer:
            for entry, body in drawer.whole(id=went.id):
                case = replace(self._case(entry, body), **said)
                body = _body(replace(case, cause=cause_of(case)))
                drawer.put(entry._replace(aside=bool(case.transient), passed=case.passed, size=len(body)), body)

    def retire(self, ids: Collection[str]) -> None:
        """To the development set, for good, and with their near-duplicates."""
        with self.rows.changing() as drawer:
            _retire(drawer, ids)

    def pin(self, ids: Collection[str], pinned: bool = True) -> None:
        """No change may break a pinned case. That says something of it to the proposer, so it is retired."""
        with self.rows.changing() as drawer:
            drawer.update(ids, pinned=pinned, **({"aside": False} if pinned else {}))
            _retire(drawer, ids if pinned else ())

    def delete(self, ids: Collection[str]) -> None:
        with self.rows.changing() as drawer:
            drawer.delete(ids)

    def erase(self, erase: Callable[[str], str]) -> None:
        """Take words out of every case's texts. One that loses some of its task can no longer judge."""
        with self.rows.changing() as drawer:
            for entry, body in drawer.whole():
                case = self._case(entry, body)
                names = ("input", "expected", "answer", "check_output", "solution", "correction", "errors")
                erased = replace(case, **{name: map_text(getattr(case, name), erase) for name in names})
                if _body(erased) != _body(case):
                    harmed = (erased.input, erased.expected) != (case.input, case.expected)
                    body = _body(replace(erased, cause=cause_of(erased), incomplete=case.incomplete or harmed))
                    drawer.put(entry._replace(phrases=b"", answer="") if harmed else entry, body)

    def _drawn(self, case: Case) -> bool:
        return bool(hmac.digest(self.key, case.id.encode(), "sha256")[0] & 1)

    def _for_agents(self) -> list[Case]:
        """A live task's files may be its whole workspace, with a case file among them."""
        cases = self.for_owner()
        names = {PurePath(source).name for source in {each.source for each in cases} if source}

        def screened(case: Case) -> Case:
            assert isinstance(case.files, _Files)
            barred = {name for name in names if name not in case.input and name not in case.attached}
            return replace(case, files=case.files.without(barred))

        return [screened(each) if names and each.files and not each.source else each for each in cases]

    def _case(self, entry: Entry, body: str) -> Case:
        said: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(body).items()
        }
        said["checks"] = tuple(
            Check(**each | {"files": None if each["files"] is None else tuple(each["files"])})
            for each in said["checks"]
        )
        said["transient"] = said["transient"] if entry.aside else ""
        said |= {"sealed": entry.sealed, "group": entry.family, "pinned": entry.pinned, "created": entry.created / 1e6}
        return Case(id=entry.id, agent=self.agent, files=_Files(self.rows, entry.hashes), **said)


class _Files(Mapping[str, bytes]):
    """Read only when they are wanted, since a bank's files may not fit in memory."""

    def __init__(self, rows: CaseRows, hashes: Mapping[str, str]) -> None:
        self._rows, self._hashes = rows, hashes

    def without(self, names: Collection[str]) -> "_Files":
        kept = {path: hash for path, hash in self._hashes.items() if path.rpartition("/")[2] not in names}
        return _Files(self._rows, kept)

    def __getitem__(self, path: str) -> bytes:
        return self._rows.file(self._hashes[path])

    def __contains__(self, path: object) -> bool:
        return path in self._hashes

    def __iter__(self) -> Iterator[str]:
        return iter(self._hashes)

    def __len__(self) -> int:
        return len(self._hashes)


def _changed(files: Mapping[str, bytes], change: Callable[[str], str]) -> dict[str, bytes]:
    """Text files only, and every other byte stays."""
    texts = {path: data.decode(errors="surrogateescape") for path, data in files.items() if _is_text(data)}
    return {**files, **{path: change(text).encode(errors="surrogateescape") for path, text in texts.items()}}


def _is_text(data: bytes) -> bool:
    return b"\0" not in data[:8192] and not data.startswith(b"%PDF")


def _updated(old: Case, new: Case) -> Case:
    """How it went comes from its latest run, if that says anything. What a person gave it stays."""
    ran = bool(new.run) and not (new.transient and not old.transient)
    case = new if ran else replace(old, transient=old.transient if new.run else "")
    if not new.run and new.passed is not None:
        case = replace(case, passed=new.passed)
    return replace(
        case,
        expected=old.expected if new.expected is None and not (new.reviewed and new.unsound) else new.expected,
        source=new.source or old.source,
        checks=new.checks or old.checks,
        correction=new.correction or old.correction,
        solution=new.solution or old.solution,
        reviewed=old.reviewed or new.reviewed,
        unsound=case.unsound or (old.unsound and old.reviewed and not new.reviewed),
        tainted=old.tainted or new.tainted,
        pinned=old.pinned or new.pinned,
        cause=new.cause,
        sealed=old.sealed,
        group=old.group,
        created=old.created,
    )


def _join(drawer: Drawer, known: dict[str, Entry], case: Case, alike: Iterable[str], opened: bool, drawn: bool) -> Case:
    """Makes one group of a case and those of its near-duplicates. It is sealed only if each of them was."""
    families = {known[id].family for id in (*alike, case.id) if id in known}
    members = [each for each in known.values() if each.family in families] if families else []
    sealed = not opened and all(each.sealed for each in members) and (case.sealed or (drawn and bool(members)))
    family = members[0].family if members else case.group
    if moved := [each for each in members if (each.family, each.sealed) != (family, sealed)]:
        drawer.update([each.id for each in moved], family=family, sealed=sealed)
        known |= {each.id: each._replace(family=family, sealed=sealed) for each in moved}
    latest = known[next(reversed(known))].created / 1e6 + 1e-5 if known else 0  # so that they stay in order
    return replace(case, group=family, sealed=sealed, created=case.created or round(max(time.time(), latest), 6))


def _store(drawer: Drawer, case: Case, files: Mapping[str, bytes], phrases: Iterable[int]) -> Entry:
    body = _body(case)
    entry = Entry(
        id=case.id,
        files=drawer.keep(files),
        phrases=likeness.packed(phrases),
        answer=likeness.answer_digest(case.expected),
        family=case.group,
        sealed=case.sealed,
        pinned=case.pinned,
        aside=bool(case.transient),
        passed=case.passed,
        size=len(body),
        created=round(case.created * 1e6),
    )
    drawer.put(entry, body)
    return entry


def _body(case: Case) -> str:
    return json.dumps({name: getattr(case, name) for name in _IN_BODY}, default=vars, ensure_ascii=False)


def _retire(drawer: Drawer, ids: Collection[str]) -> None:
    known = drawer.entries()
    families = {known[id].family for id in ids if id in known}
    drawer.update([id for id, each in known.items() if each.family in families], sealed=False)


def _make_room(drawer: Drawer, known: Mapping[str, Entry], spared: Collection[str]) -> None:
    """The oldest go first: of those set aside, then of development cases that did not fail, then of the rest."""
    sizes = drawer.file_sizes()
    count, size = len(known), sum(sizes.values()) + sum(each.size for each in known.values())
    if count <= MOST_CASES and size <= MOST_STORED:
        return
    uses = Counter(hash for each in known.values() for hash in each.hashes.values())
    loose: Sequence[Entry] = [each for each in known.values() if not each.pinned and each.id not in spared]
    gone = []
    for entry in sorted(loose, key=lambda each: (not each.aside, each.sealed or each.passed is False)):
        if count <= MOST_CASES and size <= MOST_STORED:
            break
        uses.subtract(entry.hashes.values())
        count, size = (
            count - 1,
            size - entry.size - sum(sizes[each] for each in {*entry.hashes.values()} if not uses[each]),
        )
        gone.append(entry.id)
    if count > MOST_CASES or size > MOST_STORED:
        raise InputError(
            f"A bank holds {MOST_CASES:,} cases and {MOST_STORED // 10**6} MB at most, so nothing was added. "
            "Add fewer, or unpin some."
        )
    drawer.delete(gone)
